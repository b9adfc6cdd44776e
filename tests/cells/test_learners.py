"""Training, loading and running the learners for cells."""

import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from edgeledger.controller.cells import problem, rollouts
from edgeledger.controller.cells.agent import LONGEST_EPISODE, _for_practice
from edgeledger.controller.cells.dqn.agent import Dqn
from edgeledger.controller.cells.rollout_value.agent import RolloutValue
from edgeledger.controller.cells.spaces import flatten_action
from edgeledger.controller.learning import training
from edgeledger.controller.learning.device import CPU
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.files import read_policy
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.twin import episodes
from edgeledger.twin.cpu_backend import CpuBackend
from tests.cells.playing import assert_same, episode_of, factory, mean_reward, play

TINY = ("duration=4 s", "learner={steps: 24, environments: 2, updates: 1, batch: 8, hidden: [8]}")
LARGE = (
    "servers=[{name: edge, speed: 20 GHz, count: 19}, {name: cloud, speed: 40 GHz, tier: cloud}]",
    "cells.count=50",
    "ledger.validators=7",
    "workload.rate=1/s",
    "workload.burst.rate=2/s",
)
FITTED = ("dqn", "rollout-value")
each_learner = pytest.mark.parametrize("algorithm", FITTED)


@pytest.fixture
def train(tmp_path):
    def train(algorithm, scenario, model="twin", seeds=(0,), name="policy", progress=lambda *_: None):
        outputs = {seed: tmp_path / f"{name}-{seed}" for seed in seeds}
        problem.train(algorithm, scenario, model, outputs, "cpu", progress)
        return outputs[seeds[-1]]

    return train


def decisions_of(scenario, policy, model="twin"):
    taken = []
    play(scenario, policy, range(6), model, watch=lambda seen, decision: taken.append((seen, decision)))
    return taken


@each_learner
def test_an_interrupted_training_resumes_to_the_same_policy(algorithm, train, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_EVERY_S", 0)
    scenario, shares = factory(*TINY), []

    def interrupt(share, _figures):
        if share > 0.5:
            raise KeyboardInterrupt

    whole = read_policy(train(algorithm, scenario, name="whole"))
    with pytest.raises(KeyboardInterrupt):
        train(algorithm, scenario, progress=interrupt)
    with pytest.raises(BadInput, match=r"policy-0\.checkpoint: left by an interrupted training"):
        train(algorithm, factory(*TINY, "learner.batch=4"))
    resumed = read_policy(train(algorithm, scenario, progress=lambda share, _: shares.append(share)))
    np.testing.assert_equal(vars(resumed), vars(whole))
    assert (shares, whole.curve["steps"]) == ([1.0], [8, 16, 24])
    assert sorted(file.name for file in tmp_path.iterdir()) == ["policy-0", "whole-0"]


@each_learner
def test_a_seed_learns_the_same_alone_or_stacked(algorithm, train):
    alone, stacked = (read_policy(train(algorithm, factory(*TINY), seeds=seeds)) for seeds in ([5], [1, 5]))
    assert stacked.curve["reward"] == pytest.approx(alone.curve["reward"], rel=1e-4)
    assert stacked.curve["loss"] == pytest.approx(alone.curve["loss"], rel=1e-3)


@each_learner
def test_an_episode_is_the_same_alone_or_in_a_batch(algorithm, train):
    scenario = factory(*TINY)
    policy = problem.load(train(algorithm, scenario), scenario)
    assert_same(play(scenario, policy, [3, 4])[0][1], episode_of(scenario, policy, 4))


@each_learner
def test_a_dead_server_gets_neither_tasks_nor_a_seat(algorithm, train):
    scenario = factory(*TINY, "faults=[{at: 0.5 s, kill: edge-4}, {at: 0.5 s, kill: cloud}]")
    for _, decision in decisions_of(scenario, problem.load(train(algorithm, factory(*TINY)), scenario))[1:]:
        assert not np.isin(decision.server, [3, 5]).any()
        assert not decision.validators[:, 3].any()


@each_learner
@pytest.mark.parametrize(
    "changes",
    [
        ["ledger.consensus=none", "cells.server_choice=batch", "ledger.validators=1"],
        ["ledger.consensus=pos", "ledger.padding=false", "cells.count=1"],
        ["workload.rate=0.01/s", "workload.burst.rate=0.02/s", "ledger.intervals=[1 s]", "duration=1 s"],
    ],
)
def test_learners_train_and_run_on_odd_scenarios(algorithm, changes, train):
    scenario = factory(*TINY, *changes)
    file = train(algorithm, scenario)
    assert all(np.isfinite(weights).all() for weights in read_policy(file).weights.values())
    assert np.isfinite(mean_reward(scenario, problem.load(file, scenario), [0]))


def test_rollout_value_keeps_its_size_with_20_servers_and_50_cells(train):
    scenario = factory(*TINY, *LARGE)
    small, large = train("rollout-value", factory(*TINY), name="small"), train("rollout-value", scenario)
    sizes = [sum(weights.size for weights in read_policy(file).weights.values()) for file in (small, large)]
    assert sizes[0] == sizes[1]
    assert mean_reward(scenario, problem.load(large, scenario), [0]) > mean_reward(scenario, "random", [0])
    with pytest.raises(BadInput, match=r"small-0: servers: this policy was trained for"):
        problem.load(small, scenario)
    with pytest.raises(BadInput, match="50,388 validator sets"):
        train("dqn", scenario)


@pytest.mark.parametrize(("source", "model"), [("iiot", "paper"), ("factory", "twin")])
@pytest.mark.parametrize(("ablation", "choice"), [("fixed-validators", -3), ("fixed-interval", -2), ("fixed-size", -1)])
def test_an_ablation_holds_its_choice(source, model, ablation, choice, train):
    scenario = load_scenario(source, [*TINY, f"learner.ablation={ablation}"])
    file = train("dqn", scenario, model)
    taken = decisions_of(scenario, problem.load(file, scenario), model)
    options = {option for _, decision in taken for option in flatten_action(decision, scenario)[:, choice]}
    assert options == {read_policy(file).settings["fixed_at"]}


def test_the_random_server_ablation_spreads_evenly(train):
    scenario = load_scenario("iiot", [*TINY, "learner.ablation=random-server"])
    policy = problem.load(train("dqn", scenario, "paper"), scenario)
    taken = decisions_of(load_scenario("iiot"), policy, "paper")
    shares = np.bincount(np.concatenate([decision.server[:, 0] for _, decision in taken])) / (6 * len(taken))
    assert shares == pytest.approx([0.2] * 5, abs=0.04)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("learner.learning_rat=0.1", "learner.learning_rat: .*did you mean learning_rate"),
        ("learner.dqn.discount=1", "learner.discount: .*less than 1, not 1"),
        ("learner.dqn=3", "learner.dqn: give a mapping"),
        ("learner.fixed_at=1", "learner.fixed_at: set learner.ablation"),
        ("learner={ablation: fixed-size, fixed_at: 5}", "learner.fixed_at: give an index from 0 to 4"),
    ],
)
def test_a_bad_setting_is_refused_with_its_fix(setting, message, train):
    with pytest.raises(BadInput, match=message):
        train("dqn", factory(*TINY, setting))


def test_a_setting_can_be_for_one_algorithm_alone(train):
    scenario = factory(*TINY, "learner.dqn.batch=3", "learner.rollout-value.branches=2")
    assert [read_policy(train(name, scenario)).settings["batch"] for name in FITTED] == [3, 8]


@each_learner
def test_deciding_goes_on_with_the_old_weights_while_a_lesson_is_under_way(algorithm, train, monkeypatch):
    scenario = factory(*TINY)
    policy = problem.load(train(algorithm, scenario), scenario)
    (seen, decision), (next_seen, _) = (
        (seen[:1], decision[:1]) for seen, decision in decisions_of(scenario, policy)[:2]
    )
    under_way, go_on, update, before = threading.Event(), threading.Event(), policy._agent.update, policy._network

    def held_update(draws):
        loss = update(draws)
        under_way.set()
        go_on.wait()
        return loss

    monkeypatch.setattr(policy._agent, "update", held_update)
    lesson = threading.Thread(target=policy.learn, args=(seen, decision, np.array([5.0]), next_seen), daemon=True)
    lesson.start()
    assert under_way.wait(60)
    np.testing.assert_equal(vars(policy.decide(seen)), vars(decision))
    go_on.set()
    lesson.join()
    assert not torch.equal(policy._network.weights[0], before.weights[0])


class CardLike(CpuBackend):
    """Hands out tensors as the GPU backend does, over the host's memory."""

    xp = torch

    def share(self, array, dtype):
        assert torch.is_tensor(array)
        with torch._C.DisableTorchFunction():
            return super().share(array, dtype)

    def view(self, placed, field=None):
        return torch.from_numpy(super().view(placed, field))

    def copy(self, array):
        return array.clone()

    def raw(self, placed):
        return torch.from_numpy(super().raw(placed))


class NoCopyToHost(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        assert name not in {"cpu", "numpy", "__array__", "tolist", "nonzero", "item", "__float__"}
        if name in {"__bool__", "__int__", "__index__"}:  # Counters are kept on the host.
            assert args[0].ndim == 0 and not args[0].is_floating_point()
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(("kind", "changes"), [(Dqn, ()), (RolloutValue, ()), (RolloutValue, LARGE)])
def test_with_the_twin_on_a_card_a_step_copies_nothing_to_the_host(kind, changes, monkeypatch):
    scenario = factory(*TINY, *changes)

    def agent():
        return kind(scenario, "twin", kind.SETTINGS(**scenario.learner), [0], CPU)

    expected = agent().play_round(0, Draws([0], CPU))
    for module in (episodes, rollouts):
        monkeypatch.setattr(module, "backend_of", lambda _device: CardLike())
    on_card = agent()
    with NoCopyToHost():
        figures = on_card.play_round(0, Draws([0], CPU))
    torch.testing.assert_close(figures["reward"], expected["reward"])


@pytest.mark.full
def test_the_default_training_of_dqn_clearly_beats_static(train):
    scenario = load_scenario("factory")
    policy = problem.load(train("dqn", scenario), scenario)
    assert mean_reward(scenario, policy, range(30)) > mean_reward(scenario, "static", range(30)) + 15


@pytest.mark.full
def test_the_default_training_of_rollout_value_beats_earliest_finish(train):
    scenario = load_scenario("factory")
    policy = problem.load(train("rollout-value", scenario), scenario)
    assert mean_reward(scenario, policy, range(30)) > 1.05 * mean_reward(scenario, "earliest-finish", range(30))


@pytest.mark.parametrize("kind", [Dqn, RolloutValue])
def test_every_setting_is_documented(kind):
    page = (Path(__file__).parents[2] / "docs/learning.md").read_text("utf-8")
    assert [key for key in kind.SETTINGS.model_fields if f"`{key}`" not in page] == []


@pytest.mark.full
def test_learning_wins_back_what_a_slowed_server_costs_dqn(train):
    """Cells shed nothing here, so a slow server costs the most."""
    unshed = ["reward.objective=paper-b", "cells.buffer=1000", "cells.server_choice=per_cell"]
    slowed = load_scenario("factory", [*unshed, "faults=[{at: 0 s, slow: cloud, factor: 0.05}]"])
    policy = problem.load(train("dqn", load_scenario("factory", [*unshed, "learner.steps=150000"])), slowed)
    before, twin = mean_reward(slowed, policy, range(30)), problem.environment(slowed, "twin", [30])
    for _ in range(slowed.slots):
        seen = twin.observe()
        decision = policy.decide(seen)
        policy.learn(seen, decision, twin.step(decision), twin.observe())
    assert mean_reward(slowed, policy, range(30)) > before + 15


def test_a_long_episode_is_cut_unless_its_rates_come_from_a_file(tmp_path):
    (tmp_path / "rates.up").write_text("".join(f"{ms}\n" for ms in range(1, 2000)))
    varying = factory("duration=300 s", f"radio.rate={{file: '{tmp_path / 'rates.up'}', format: mahimahi}}")
    assert (_for_practice(varying).slots, _for_practice(factory("duration=300 s")).slots) == (300, LONGEST_EPISODE)
