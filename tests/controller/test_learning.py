"""The building blocks that all learners share."""

import copy

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from edgeledger.controller.learning import files
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.files import PolicyFile, read_policy, write_policy
from edgeledger.controller.learning.networks import Adam, Stack, follow
from edgeledger.controller.learning.replay import Replay
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.world import TRAINING_SEEDS

CPU = torch.device("cpu")


def fit_squares(seeds):
    draws = Draws(seeds, CPU)
    network = Stack([3, 16, 1], draws)
    optimiser = Adam(network.parameters(), 1e-2)
    for _ in range(30):
        x = draws.normal(32, 3)
        optimiser.descend((network(x) - x.square().sum(-1, keepdim=True)).square().mean((1, 2)).sum())
    return network


def test_a_seed_trains_the_same_alone_or_stacked():
    for alone, stacked in zip(fit_squares([7]).parameters(), fit_squares([3, 7]).parameters(), strict=True):
        torch.testing.assert_close(alone[0], stacked[1])
        assert not torch.allclose(stacked[0], stacked[1])


def test_one_output_is_that_output_of_the_whole_network():
    draws = Draws([0, 1], CPU)
    network, x, chosen = Stack([3, 8, 5], draws), draws.normal(9, 3), draws.integers(5, 9)
    torch.testing.assert_close(network.one_output(x, chosen), network(x).gather(2, chosen[..., None])[..., 0])


def test_training_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    fit_squares([1])
    assert torch.equal(torch.get_rng_state(), before)


def test_training_worlds_are_never_evaluation_worlds_and_differ_by_round():
    first, second = (Draws([0, 1], CPU, stage).worlds(50) for stage in (1, 2))
    assert min(first + second) >= TRAINING_SEEDS
    assert len({*first, *second}) == 200
    assert Draws([1], CPU, 1).worlds(50) == first[50:]


def test_a_target_network_is_independent_until_it_follows():
    online = Stack([2, 4, 1], Draws([0], CPU))
    target, x = copy.deepcopy(online), torch.ones(1, 1, 2)
    start = target(x).item()
    online.biases[-1].data += 1
    assert target(x).item() == start
    follow(target, online, 0.25)
    assert target(x).item() == pytest.approx(start + 0.25)


@pytest.mark.parametrize("seed", range(5))
def test_replay_keeps_exactly_the_latest_transitions_of_each_member(seed):
    replay, added = Replay(2, 7, {"number": torch.tensor(0)}), 0
    for count in np.random.default_rng(seed).integers(1, 12, size=10):
        numbers = torch.arange(added, added + count)
        replay.add(number=torch.stack([numbers, -numbers]))
        added += count
        kept = replay.take(torch.arange(len(replay)).expand(2, -1))["number"]
        assert sorted(kept[0].tolist()) == list(range(max(0, added - 7), added))
        assert torch.equal(kept[1], -kept[0])


@pytest.fixture
def policy_file(tmp_path):
    file, weights = tmp_path / "policy.safetensors", {"w": np.arange(6, dtype=np.float32).reshape(2, 3).T}
    write_policy(file, PolicyFile("dqn", {"steps": 9}, {"servers": 6}, "factory", "twin", 4, {"loss": [1.5]}, weights))
    return file


def test_a_policy_file_keeps_what_it_was_given(policy_file):
    policy = read_policy(policy_file, {"servers": 6})
    assert (policy.algorithm, policy.settings, policy.seed, policy.curve) == ("dqn", {"steps": 9}, 4, {"loss": [1.5]})
    assert policy.weights["w"].tolist() == [[0, 3], [1, 4], [2, 5]]


def test_a_policy_for_another_topology_is_refused(policy_file):
    with pytest.raises(BadInput, match=r"policy.safetensors: servers: .* for 6 .* has 5.*edgeledger train"):
        read_policy(policy_file, {"servers": 5})


def test_any_changed_byte_or_cut_is_refused(policy_file):
    intact = policy_file.read_bytes()
    for at in range(len(intact)):
        for damaged in (intact[:at], intact[:at] + bytes([intact[at] ^ 1]) + intact[at + 1 :]):
            policy_file.write_bytes(damaged)
            with pytest.raises(BadInput, match=r"policy\.safetensors"):
                read_policy(policy_file)


def test_newer_missing_and_foreign_files_are_refused(policy_file, tmp_path, monkeypatch):
    save_file({"w": np.zeros(1)}, tmp_path / "foreign")
    monkeypatch.setattr(files, "FORMAT", 0)
    for name, cause in [(policy_file.name, "upgrade"), ("missing", "check the path"), ("foreign", "not an edgeledger")]:
        with pytest.raises(BadInput, match=cause):
            read_policy(tmp_path / name)
