"""`generalist` for cells: one file for any scenario, its family of scenarios, and what it learns."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import edgeledger.experiment as edgeledger
from edgeledger.controller.cells import problem
from edgeledger.controller.cells.generalist import network
from edgeledger.controller.cells.generalist.agent import GeneralistAgent
from edgeledger.controller.cells.generalist.evolution import episode_rewards, excerpt, for_practice
from edgeledger.controller.cells.generalist.family import draw_scenario
from edgeledger.controller.cells.generalist.kernel import layers
from edgeledger.controller.cells.generalist.objective import stakes_of
from edgeledger.controller.cells.generalist.policy import Generalist
from edgeledger.controller.cells.generalist.settings import Family, GeneralistSettings
from edgeledger.controller.learning import training
from edgeledger.controller.learning.device import CPU
from edgeledger.controller.learning.files import read_policy, write_policy
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from tests.cells.playing import assert_same, episode_of, factory, has, mean_reward, play
from tests.live.runs import SEED, play_faithfully

ROOT = Path(__file__).parents[2]
TINY = "learner={steps: 96, pairs: 2, episode_slots: 4}"
RENT = f"reward.function={ROOT / 'examples/rented_servers.py'}:profit"
ONE_SERVER = ["servers=[{name: only, speed: 100 GHz}]", "ledger.consensus=none"]


def train(scenario, folder, seeds=(0,), name="policy", progress=lambda *_: None, start=None):
    outputs = {seed: folder / f"{name}-{seed}" for seed in seeds}
    problem.train("generalist", scenario, "twin", outputs, "cpu", progress, start)
    return outputs[seeds[-1]]


def weights_of(file):
    return read_policy(file).weights["weights"]


def untrained(scenario):
    return Generalist(scenario, network.first_weights(0)[None])


def wild_weights(seed, rows=1):
    """Far beyond what training would reach, so that no guarantee can rest on good weights."""
    noise = np.random.default_rng(seed).standard_normal((rows, network.SIZE))
    return network.first_weights(seed) + 10 * network.steps() * noise


@pytest.fixture(scope="module")
def family_file(tmp_path_factory):
    return edgeledger.train(factory(TINY), family=True, out=tmp_path_factory.mktemp("family") / "policy.safetensors")


@pytest.mark.parametrize(
    ("name", "model", "overrides"),
    [
        ("factory", "twin", []),
        ("factory", "twin", ONE_SERVER),
        ("factory", "twin", ["workload.rate=0.01/s", "workload.burst=null"]),
        ("factory", "twin", ["workload.arrivals=continuous", "ledger.consensus=pos", "cells.speed=2 GHz"]),
        ("factory", "paper", []),
        ("iiot", "twin", []),
        ("iiot", "paper", []),
        ("continuum", "twin", []),
        ("trust", "twin", ["faults=[{at: 0 s, cheat: edge-1}]"]),
        ("city", "twin", []),
    ],
)
def test_one_file_runs_on_any_scenario(name, model, overrides, family_file):
    scenario = load_scenario(name, ["duration=6 s", *overrides])
    ours = mean_reward(scenario, problem.load(family_file, scenario, model), range(3), model)
    assert ours >= mean_reward(scenario, "random", range(3), model) - 1e-9


@pytest.mark.parametrize("seed", range(25))
def test_any_weights_give_valid_decisions_that_spare_the_dead(seed):
    family = Family(faults=0.8, graphs=0.4, networks=0.4, cell_cpus=0.4, per_cell=0.3)
    scenario = draw_scenario(family, factory(), 8, np.random.default_rng(seed))

    def watch(seen, decision):
        for row, alive in enumerate(seen.alive):
            used = np.append(decision.server[row], decision.task_server[row, : seen.new_tasks[row].sum()])
            assert alive[used[used >= 0]].all()
            sound = (alive & ~seen.convicted[row])[scenario.edges]
            assert (decision.validators[row, scenario.edges] & sound).sum() == min(sound.sum(), scenario.seats)

    play(scenario, Generalist(scenario, wild_weights(seed, rows=2)), range(2), watch=watch)


@pytest.mark.parametrize("choice", ["per_task", "per_cell", "batch"])
def test_cells_keep_their_tasks_while_every_server_is_dead(choice):
    outage = ["faults=[{at: 0 s, kill: only}]", "cells.speed=1 GHz", f"cells.server_choice={choice}", "duration=3 s"]
    scenario = factory(*ONE_SERVER, *outage)
    assert set(episode_of(scenario, untrained(scenario)).tasks["server"]) == {-1}


@pytest.mark.parametrize("field", ["queue_cycles", "link_backlog_s", "link_bps", "route_bps", "speed_hz"])
@pytest.mark.parametrize("value", [0.0, sys.float_info.max])
def test_extreme_reports_give_a_valid_decision(field, value):
    scenario = factory("ledger.audit_share=0.1")
    seen = problem.environment(scenario, "twin", [0]).observe()
    seen = replace(seen, **{field: np.full_like(getattr(seen, field), value)})
    assert problem.check(untrained(scenario).decide(seen), scenario).audit.shape == (1, 6)


def test_an_episode_plays_the_same_alone_in_a_batch_and_again():
    scenario, weights = load_scenario("trust", ["duration=55 s"]), wild_weights(0, rows=3)
    together, alone = play(scenario, Generalist(scenario, weights), range(3))[0], Generalist(scenario, weights[2:])
    for _ in range(2):
        assert_same(together[2], episode_of(scenario, alone, seed=2))


@pytest.mark.parametrize("overrides", [[], [RENT], ["faults=[{at: 1 s, cheat: edge-3}]", "ledger.audit_share=0.05"]])
def test_training_is_paid_what_a_run_reports(overrides):
    scenario, weights = factory(*overrides), network.first_weights(0)[None]
    expected = [episode.slots["reward"].mean() for episode in play(scenario, untrained(scenario), range(3))[0]]
    assert episode_rewards(scenario, weights, range(3)) == pytest.approx(expected)


@pytest.mark.full
def test_the_layout_fits_what_the_kernel_reads():
    """Without the compiler, reading a weight that is not there raises, and one that is never read is noticed."""
    script = """
from edgeledger.controller.cells.generalist import network
from edgeledger.controller.cells.generalist.kernel import layers, ledger, options, servers
from tests.cells.test_generalist import episode_of, factory, untrained
shapes = set()
def evaluate(weights, inputs, units):
    shapes.add((len(inputs), *weights.shape))
    layers.evaluate(weights, inputs, units)
ends = set()
def weighed(units, first, terms):
    ends.add(first + len(terms))
    return layers.weighed(units, first, terms)
ledger.evaluate = options.evaluate = servers.evaluate = evaluate
ledger.weighed = options.weighed = weighed
scenario = factory("duration=1 s")
episode_of(scenario, untrained(scenario))
assert shapes == {(part.inputs, 8 + len(part.outputs), 8 + part.inputs) for part in network.PARTS}, shapes
assert ends >= {len(network.PARTS.task.outputs), len(network.PARTS.ledger.outputs)}, ends
"""
    assert layers.HIDDEN == 8
    ended = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True
    )
    assert ended.returncode == 0, ended.stderr.decode()


def test_it_shuns_a_server_that_drops_orders():
    scenario = load_scenario("trust", ["faults=[{at: 0 s, flaky: edge-7, share: 0.5}]"])
    ours, blind = (episode_of(scenario, policy) for policy in (untrained(scenario), "earliest-finish"))
    assert (ours.tasks["server"] == 6).mean() < (blind.tasks["server"] == 6).mean() / 2
    assert (~has(ours, "on_time")).sum() < (~has(blind, "on_time")).sum() / 2


def test_it_checks_results_only_where_the_scenario_asks_for_checks(family_file):
    def audit(*overrides):
        scenario = factory(*overrides)
        return problem.load(family_file, scenario).decide(problem.environment(scenario, "twin", [0]).observe()).audit

    assert audit().size == 0
    assert audit("ledger.audit_share=0.5").shape == (1, 6)


def test_a_users_price_is_seen_as_the_built_in_one_is():
    prices = [f"servers.{name}.price_per_gcycle=1" for name in ("edge-4", "cloud")]
    built_in, own = stakes_of(factory(*prices, "reward.price_cost=1")).prices, stakes_of(factory(RENT)).prices
    assert (built_in["cycle_s"][0, :6] > 0).tolist() == [False, False, False, True, False, True]
    np.testing.assert_allclose(own["cycle_s"], built_in["cycle_s"], atol=1e-20)
    np.testing.assert_allclose(own["each_s"], 0, atol=1e-9)


def test_a_reward_that_refuses_made_up_tasks_is_told_who_asked(tmp_path):
    (tmp_path / "tiers.py").write_text("def pay(tasks):\n    return [{1: 5, 2: 3}[s] for s in tasks['deadline_s']]\n")
    scenario = factory("workload.deadline={choice: [1 s, 2 s]}", f"reward.function={tmp_path / 'tiers.py'}:pay")
    with pytest.raises(BadInput, match=r"KeyError.*generalist was asking it about made-up tasks"):
        untrained(scenario)


@pytest.mark.parametrize("weights", [{}, {"weights": np.zeros((1, 7))}, {"weights": np.full(network.SIZE, np.nan)}])
def test_a_file_with_another_network_is_refused(weights, family_file, tmp_path):
    write_policy(tmp_path / "other", replace(read_policy(family_file), weights=weights))
    with pytest.raises(BadInput, match=r"other: it lacks the .* weights"):
        problem.load(tmp_path / "other", factory())


def test_a_family_keeps_to_its_ranges_and_takes_the_named_reward():
    family = Family(servers=(5, 6), cells=30, tasks_per_s=(40, 50), graphs=1, adversaries=0, faults=0, prices=0)
    for seed in range(10):
        scenario = draw_scenario(family, factory("reward.penalty=7"), 10, np.random.default_rng(seed))
        assert (len(scenario.servers) in (5, 6), scenario.cells.count, scenario.faults) == (True, 30, ())
        assert 40 <= scenario.offered_per_s.sum() <= 50
        assert scenario.workload.has_graphs
        assert scenario.reward == factory("reward.penalty=7").reward


@pytest.mark.parametrize(
    "ranges",
    [
        {},
        {"servers": 1, "cells": 1},
        {"servers": 2, "networks": 1, "adversaries": 1},
        {"servers": 200, "cells": 500, "tasks_per_s": 0.1},
        {"slot_s": 0.01, "cpu_load": 1.5, "ledger_load": 1.5, "radio_load": 0.01, "slack": 0.1},
        {"slot_s": 10, "tasks_per_s": 10_000, "ledger_load": 0.01, "slack": 100},
    ],
)
def test_every_range_that_is_allowed_draws_valid_scenarios(ranges):
    for seed in range(100 if not ranges else 8):
        assert draw_scenario(Family(**ranges), factory(), 5, np.random.default_rng(seed)).slots >= 5


def test_an_interrupted_training_resumes_to_the_same_policy(family_file, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_EVERY_S", 0)
    scenario = factory(TINY, "learner.family={}")

    def interrupt(share, _figures):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(scenario, tmp_path, progress=interrupt)
    np.testing.assert_array_equal(weights_of(train(scenario, tmp_path)), weights_of(family_file))


def test_a_seed_learns_the_same_alone_and_beside_others(tmp_path):
    alone, beside = (train(factory(TINY), tmp_path, seeds, str(len(seeds))) for seeds in ([4], [3, 4]))
    np.testing.assert_array_equal(weights_of(alone), weights_of(beside))
    assert (weights_of(alone)[0] != network.first_weights(4)).any()


def test_training_starts_from_a_file(family_file, tmp_path):
    kept = train(load_scenario("city", ["learner.steps=0"]), tmp_path, start=family_file)
    np.testing.assert_array_equal(weights_of(kept), weights_of(family_file))


def test_many_links_make_batches_smaller():
    def pairs(*overrides):
        return GeneralistAgent.defaults(GeneralistSettings(), factory("duration=50 s", *overrides), CPU)["pairs"]

    assert pairs("servers=[{name: edge, speed: 1 GHz, count: 250}]") < pairs() / 4


def test_training_sees_all_of_a_file_of_rates(tmp_path):
    (tmp_path / "rates.up").write_text("".join(f"{ms}\n" for ms in range(1, 2000)))
    varying = factory(f"radio.rate={{file: '{tmp_path / 'rates.up'}', format: mahimahi}}")
    assert (for_practice(varying, 5).slots, for_practice(factory(), 5).slots) == (20, 5)


def test_it_does_not_train_on_paper(tmp_path):
    with pytest.raises(BadInput, match="trains in the twin"):
        edgeledger.train("iiot", algo="generalist", on="paper", out=tmp_path / "policy")


def test_learning_during_a_run_changes_the_policy_and_not_its_file(family_file):
    scenario, before = factory(), family_file.read_bytes()
    policy, twin = problem.load(family_file, scenario), problem.environment(scenario, "twin", [0])
    first, seen = mean_reward(scenario, policy, [1]), twin.observe()
    for _ in range(3):
        figures = policy.learn(seen, policy.decide(seen), np.zeros(1), replace(seen, speed_hz=seen.speed_hz / 10))
    assert figures["reward"] < 0 < first
    assert mean_reward(scenario, policy, [1]) != first
    assert family_file.read_bytes() == before


def test_a_lesson_plays_only_the_latest_part_of_a_trace(family_file, tmp_path):
    (tmp_path / "tasks.csv").write_text("\n".join(map(str, ["t", *range(50), 9_000])))
    scenario = factory(
        "duration=9001 s", f"workload.trace={{file: {tmp_path}/tasks.csv, time: {{column: t, unit: s}}}}"
    )
    parts = [excerpt(scenario, 20, until_slot) for until_slot in (1, 65, 500)]
    assert [(part.slots, part.expected_tasks) for part in parts] == [(20, 20), (20, 5), (20, 0)]

    policy, seen = problem.load(family_file, scenario), problem.environment(scenario, "twin", [0]).observe()
    lessons = [policy.learn(seen, None, np.zeros(1), replace(seen, slot=np.array([slot]))) for slot in (30, 500)]
    assert lessons[0]["reward"] > 0 == lessons[1]["reward"]


def test_every_setting_is_documented():
    page = (ROOT / "docs/learning.md").read_text("utf-8")
    assert [key for key in (*GeneralistSettings.model_fields, *Family.model_fields) if f"`{key}`" not in page] == []


@pytest.mark.full
def test_the_default_training_beats_earliest_finish_and_the_untrained_network(tmp_path):
    scenario, seeds = load_scenario("factory"), range(100)
    ours = mean_reward(scenario, problem.load(train(scenario, tmp_path), scenario), seeds)
    assert ours > mean_reward(scenario, untrained(scenario), seeds)
    assert ours > 1.05 * mean_reward(scenario, "earliest-finish", seeds)


@pytest.mark.full
def test_it_learns_a_reward_that_no_rule_plans_for(tmp_path):
    """This one pays for waiting, so the first weights are about the worst there are."""
    (tmp_path / "patient.py").write_text(
        "import numpy as np\ndef pay(tasks):\n    return np.nan_to_num(tasks['latency_s']) * (tasks['outcome'] == 0)\n"
    )
    light = ["workload.burst=null", "workload.rate=2/s", "duration=10 s", "learner.steps=20000"]
    scenario = factory(*light, f"reward.function={tmp_path / 'patient.py'}:pay")
    ours = mean_reward(scenario, problem.load(train(scenario, tmp_path), scenario), range(10))
    assert ours > 1.5 * mean_reward(scenario, untrained(scenario), range(10))


@pytest.mark.full
def test_live_nodes_agree_with_the_twin(family_file, tmp_path):
    scenario = factory("duration=8 s", "workload.burst=null", "workload.rate=4/s", "links.keep=1")
    live = play_faithfully(scenario, family_file, tmp_path).episode
    twin = episode_of(scenario, problem.load(family_file, scenario), SEED)
    assert (live.tasks["server"] == twin.tasks["server"]).mean() > 0.8
    assert np.mean(live.tasks["latency_s"]) == pytest.approx(np.mean(twin.tasks["latency_s"]), rel=0.15)
