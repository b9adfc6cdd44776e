"""One network for all devices: what it can decide, where its file runs, and what it learns."""

import math
from dataclasses import replace

import numpy as np
import pytest

import edgeledger.experiment as edgeledger
from edgeledger.controller.devices import problem
from edgeledger.controller.devices.generalist.family import draw_scenario
from edgeledger.controller.devices.generalist.options import PLATEAU, Options, Setting
from edgeledger.controller.devices.generalist.settings import Family
from edgeledger.controller.learning import training
from edgeledger.controller.learning.files import read_policy
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from tests.devices.plays import episode, mobile, played, score, standing
from tests.live.runs import SEED, play_faithfully

SMALL = ["learner.hidden=[32]", "learner.batch=256"]
ONE_SERVER = ["servers=[{name: a, speed: 4 GHz, position: [0 m, 0 m], range: 600 m}]", "ledger.consensus=none"]
GRID = ", ".join(f"{{name: s{n}, speed: 3 GHz, position: [{n % 4 * 300} m, {n // 4 * 300} m]}}" for n in range(12))


def train(scenario, folder, model="paper", seeds=(0,), name="policy", progress=lambda *_: None, start=None):
    outputs = {seed: folder / f"{name}-{seed}" for seed in seeds}
    problem.train("generalist", scenario, model, outputs, "cpu", progress, start)
    return outputs[seeds[-1]]


@pytest.fixture(scope="module")
def family_file(tmp_path_factory):
    out = tmp_path_factory.mktemp("family") / "policy.safetensors"
    return edgeledger.train(mobile("learner.steps=60000"), family={"devices": (3, 12)}, out=out)


def decided(scenario, share_output, power_output):
    """The tasks of one slot on `paper`, with every device at its nearest server."""
    environment = problem.environment(scenario, "paper", [0])
    options, shape = Options(Setting(scenario, "paper", 3), environment.observe()), (1, scenario.devices.count)
    decision = options.decision(np.zeros(shape, int), np.tile([share_output, power_output], (*shape, 1)))
    environment.step(problem.check(decision, scenario))
    return decision, environment.finish()[0].tasks


def test_the_outputs_count_from_the_deadline_and_reach_every_share():
    scenario = standing([(300, 300), (500, 600)], "workload.size=3 Mbit")
    assert decided(scenario, 0, -50)[1]["latency_s"] == pytest.approx(1, abs=0.002)
    for output, local_share in ((-50, 1), (50, 0)):
        assert decided(scenario, output, 0)[0].shares[..., 0] == pytest.approx(local_share)
    (full, quick), (least, slow) = (decided(scenario, PLATEAU, output) for output in (-50, 50))
    assert full.powers_w.sum(-1) == pytest.approx(1.5) and (least.powers_w.sum(-1) < 1).all()
    assert (quick["latency_s"] < 0.7).all() and slow["latency_s"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("model", "overrides"),
    [
        ("paper", ["devices.count=1", "cells.count=1", *ONE_SERVER]),
        ("paper", ["devices.count=250", f"servers=[{GRID}]"]),
        ("twin", ["devices.count=30", "workload.rate=2/s", "workload.arrivals=continuous", f"servers=[{GRID}]"]),
        ("twin", [*ONE_SERVER, "faults=[{at: 1 s, kill: a, for: 1 s}]"]),
        ("twin", ["workload.size=1 bit", "faults=[{at: 0 s, cheat: edge-1}]", "ledger.audit_share=0.5"]),
    ],
)
def test_one_file_runs_on_any_scenario_and_training_does_too(model, overrides, family_file, tmp_path):
    scenario = mobile("duration=3 s", "learner.steps=100", *overrides)
    for file in (family_file, train(scenario, tmp_path, model, start=family_file)):
        assert np.isfinite(played(scenario, model, problem.load(file, scenario, model))[1]).all()


def test_a_server_that_is_down_or_out_of_range_gets_nothing(family_file):
    scenario = standing([(333, 333), (333, 500), (0, 1000)], "servers.*.range=350 m")
    seen = problem.environment(scenario, "twin", [0]).observe()
    decision = problem.load(family_file, scenario).decide(replace(seen, server_hz=seen.server_hz * [0, 1, 1, 0]))
    assert decision.shares[0, :, [1, 4]].sum() == 0
    assert decision.shares[0, 1, 2] > 0 and decision.shares[0, 2, 0] == 1


def test_the_order_of_devices_and_the_other_episodes_do_not_matter(family_file):
    scenario = mobile("duration=1 s")
    policy, order = problem.load(family_file, scenario), np.random.default_rng(0).permutation(10)
    batch, alone = (problem.environment(scenario, "twin", seeds).observe() for seeds in ([4, 5], [5]))
    of_devices = ("positions_m", "bits", "cycles", "deadline_s", "backlog_s", "new_tasks")
    shuffled = replace(alone, **{name: getattr(alone, name)[:, order] for name in of_devices})
    assert policy.decide(shuffled).shares[0] == pytest.approx(policy.decide(batch).shares[1, order], abs=1e-5)


def test_a_familys_file_leaves_no_time_for_messages_on_paper(family_file):
    scenario = mobile("duration=2 s", "links.delay=20 ms", "workload.size=3 Mbit")
    paper, twin = (edgeledger.run(scenario, on=on, policy=family_file, report=False) for on in ("paper", "twin"))
    assert paper.tasks["privacy"].mean() > twin.tasks["privacy"].mean() + 0.02


def test_a_family_draws_valid_scenarios_within_its_ranges_and_with_the_named_objective():
    named, random = mobile("devices.weights.energy=0.5"), np.random.default_rng(0)
    family = Family(devices=(1, 5), servers=(1, 6), with_faults=0.5, with_arrivals=0.5)
    drawn = [load_scenario(draw_scenario(family, named, "twin", 10, random)) for _ in range(20)]
    assert {each.devices.count for each in drawn} == {1, 2, 3, 4, 5}
    assert {each.devices.weights.energy for each in drawn} == {0.5}
    assert {bool(each.faults) for each in drawn} == {each.one_task_a_slot for each in drawn} == {False, True}


def test_it_finds_a_known_optimum(tmp_path):
    """The reward, -P log2 P, is highest at P = 1/e."""
    weights = "devices.weights={privacy: 1, tokens: 0, delay: 0, energy: 0}"
    scenario = mobile(weights, "workload.size=1 Mbit", "workload.deadline=3 s", "learner.steps=36000", *SMALL)
    policy = problem.load(train(scenario, tmp_path), scenario, "paper")
    assert score(scenario, "paper", policy, [0]) == pytest.approx(1 / (math.e * math.log(2)), abs=0.002)


@pytest.mark.full
def test_it_learns_a_users_reward(tmp_path):
    """Untrained, it sends about a third of a task to the nearest server."""
    (tmp_path / "mine.py").write_text("def pay(tasks):\n    return tasks['tokens'] - 2 * (tasks['server'] == 1)\n")
    scenario = mobile(f"reward.function={tmp_path}/mine.py:pay", "duration=10 s", "learner.steps=240000")
    environment, _ = played(scenario, "twin", problem.load(train(scenario, tmp_path, "twin"), scenario), range(8))
    shares = np.mean([each.slots["shares"] for each in environment.finish()], axis=(0, 1, 2))
    assert shares[0] < 0.1 and shares[2] < 0.03


def test_an_interrupted_training_resumes_to_the_same_policy(family_file, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_EVERY_S", 0)
    scenario = mobile("learner.steps=18000", "learner.family={}")

    def interrupt(share, _figures):
        if share > 0.5:
            raise KeyboardInterrupt

    whole = read_policy(train(scenario, tmp_path, name="whole", start=family_file))
    with pytest.raises(KeyboardInterrupt):
        train(scenario, tmp_path, progress=interrupt, start=family_file)
    with pytest.raises(BadInput, match="left by an interrupted training"):
        train(scenario, tmp_path)
    np.testing.assert_equal(vars(read_policy(train(scenario, tmp_path, start=family_file))), vars(whole))


def test_a_seed_learns_the_same_alone_and_stacked(family_file, tmp_path):
    scenario = mobile("learner.steps=7000", "learner.family={}")
    alone, stacked = (read_policy(train(scenario, tmp_path, seeds=seeds, start=family_file)) for seeds in ([5], [4, 5]))
    for name, weights in alone.weights.items():
        np.testing.assert_allclose(stacked.weights[name], weights, atol=1e-5)


def test_the_papers_learners_refuse_a_family_and_a_start(tmp_path):
    scenario = mobile("duration=3 s", "learner.steps=6")
    first = edgeledger.train(scenario, on="paper", out=tmp_path / "first")
    with pytest.raises(BadInput, match="maac trains on one scenario only"):
        edgeledger.train(scenario, algo="maac", family=True, out=tmp_path / "next")
    with pytest.raises(BadInput, match="start from random networks"):
        edgeledger.train(scenario, on="paper", start=first, out=tmp_path / "next")


@pytest.mark.full
def test_live_nodes_agree_with_the_twin(family_file, tmp_path):
    scenario = mobile("duration=6 s", "drain=30 s", "devices.count=6")
    live = play_faithfully(scenario, family_file, tmp_path).episode.tasks
    twin = episode(scenario, "twin", problem.load(family_file, scenario), SEED).tasks
    assert (live["server"] == twin["server"]).mean() > 0.9
    for name in ("energy_j", "privacy", "latency_s"):
        assert np.nanmean(live[name]) == pytest.approx(np.nanmean(twin[name]), rel=0.1), name


@pytest.mark.full
def test_a_short_training_beats_search_in_the_twin(tmp_path):
    scenario, seeds = mobile("learner.steps=500000"), range(10)
    ours = score(scenario, "twin", problem.load(train(scenario, tmp_path, "twin"), scenario), seeds)
    assert ours > score(scenario, "twin", problem.rule("search", scenario, "twin", seeds), seeds)
