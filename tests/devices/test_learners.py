import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from edgeledger.controller.devices import problem
from edgeledger.controller.devices.learners import TEAMS, new_learner
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.files import read_policy
from edgeledger.scenario.errors import BadInput
from tests.devices.plays import episode, mobile, score, standing

TINY = ["duration=3 s", "learner.steps=6", "learner.batch=8"]


def train(algorithm, scenario, folder, model="paper", seeds=(0,)):
    outputs = {seed: folder / f"{seed}.safetensors" for seed in seeds}
    problem.train(algorithm, scenario, model, outputs, "cpu", lambda *_: None)
    return outputs[seeds[-1]]


def trained(algorithm, scenario, folder, model="paper"):
    return problem.load(train(algorithm, scenario, folder, model), scenario)


def practised(algorithm, scenario, rounds=1):
    draws = Draws([0], torch.device("cpu"))
    learner = new_learner(algorithm, scenario, "paper", draws)
    for index in range(rounds):
        learner.play_round(index, draws)
    return learner, draws


def privacy_alone(*overrides):
    """Two devices that each meet the deadline on one server only. The reward, -P log2 P, is highest at P = 1/e."""
    weights = "devices.weights={privacy: 1, tokens: 0, delay: 0, energy: 0}"
    small = ["workload.size=1 Mbit", "duration=10 s", "learner.hidden=[32, 32]", "learner.batch=64"]
    return standing([(300, 300), (700, 700)], weights, "devices.path_loss=3", *small, *overrides)


@pytest.mark.parametrize("algorithm", TEAMS)
def test_each_learner_finds_a_known_optimum(algorithm, tmp_path):
    scenario = privacy_alone("learner.steps=1000", "learner.updates_per_step=0.5")
    tasks = episode(scenario, "paper", trained(algorithm, scenario, tmp_path)).tasks
    assert tasks["server"][:2].tolist() == [0, 3]
    assert tasks["reward"].mean() == pytest.approx(1 / (math.e * math.log(2)), abs=0.03)


@pytest.mark.parametrize("algorithm", ["maac", "jodrl-pp", "vdn"])
def test_with_a_discount_values_reach_the_sum_of_rewards(algorithm):
    """Every task earns the penalty of -1, so each agent's value is -1 / (1 - 0.5)."""
    settings = ["learner.discount=0.5", "learner.soft_update=0.2", "learner.steps=400"]
    learner, draws = practised(algorithm, privacy_alone("workload.deadline=1 ms", *settings), rounds=20)
    if algorithm == "vdn":
        state = learner.memory.take(draws.integers(10, 1))["state"]
        values = learner.policy.networks(state[0].transpose(0, 1)).amax(-1)
    else:
        batch = learner.sample(draws)
        values = learner.critics.value(learner.critics.context(batch["context"]), batch["action"])
    assert values.mean().item() == pytest.approx(-2, abs=0.3)


@pytest.mark.parametrize(("devices", "model"), [(1, "paper"), (10, "twin"), (30, "paper")])
@pytest.mark.parametrize("algorithm", TEAMS)
def test_each_device_acts_on_its_own_observation_only(algorithm, devices, model, tmp_path):
    scenario = mobile(*TINY, f"devices.count={devices}", "cells.count=1", "learner.discount=0.5")
    policy, both = trained(algorithm, scenario, tmp_path, model), problem.environment(scenario, model, [0, 1]).observe()
    positions_m, bits = both.positions_m.copy(), both.bits.copy()
    positions_m[1, 0], bits[1, 0] = positions_m[0, 0], bits[0, 0]
    shares = problem.check(
        policy.decide(replace(both, positions_m=positions_m, bits=bits, cycles=500 * bits)), scenario
    ).shares
    assert shares[0, 0] == pytest.approx(shares[1, 0])
    assert devices == 1 or not np.allclose(shares[0, 1:], shares[1, 1:], atol=1e-9)


@pytest.mark.parametrize("algorithm", ["maac", "jodrl-pp", "qmix"])
def test_a_seed_learns_the_same_alone_and_stacked(algorithm, tmp_path):
    scenario = mobile(*TINY, "devices.count=3", "learner.discount=0.5")
    alone, stacked = (read_policy(train(algorithm, scenario, tmp_path, seeds=seeds)) for seeds in ([5], [4, 5]))
    assert stacked.curve["loss"] == pytest.approx(alone.curve["loss"], rel=1e-3)


@pytest.mark.parametrize(("pool", "others"), [("true", True), ("false", False)])
def test_only_the_global_pool_shows_an_agent_the_others_experience(pool, others):
    learner, draws = practised("maac", privacy_alone(f"learner.global_pool={pool}", "learner.steps=10"))
    seen_x = learner.sample(draws)["own"][..., 0]
    assert ((seen_x[0] > 0).any().item(), (seen_x[1] < 0).any().item()) == (others, others)


@pytest.mark.parametrize(("noise", "varied"), [(0.8, True), (0, False)])
def test_only_noise_varies_the_actions_in_one_state(noise, varied):
    learner, draws = practised(
        "maac", privacy_alone(f"learner.noise={noise}", "learner.global_pool=false", "learner.steps=10")
    )
    assert (learner.sample(draws)["action"].std(dim=1).max() > 1e-6) == varied


def test_a_policy_for_other_devices_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"devices\.count: this policy was trained for 10"):
        problem.load(train("iql", mobile(*TINY), tmp_path), mobile("devices.count=12"))


@pytest.mark.parametrize(
    ("algorithm", "override", "message"),
    [
        ("dqn", "duration=1 s", "use one of generalist, maac"),
        ("iql", "learner.noise=0", "iql has no such setting"),
        ("maac", "learner.discount=1", r"learner\.discount"),
        ("maac", "devices.count=201", "at most 200"),
    ],
)
def test_bad_settings_are_refused_before_training(algorithm, override, message):
    with pytest.raises(BadInput, match=message):
        problem.check_learner(algorithm, mobile(override))


@pytest.mark.full
def test_maac_clearly_beats_nearest_on_held_out_seeds(tmp_path):
    assert score(mobile(), "paper", trained("maac", mobile(), tmp_path), range(30)) >= 0.24
