import subprocess
import sys
from contextlib import closing
from copy import deepcopy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

from edgeledger.experiment import BadInput, DevicesEnv, flat_decision

pytestmark = pytest.mark.filterwarnings("error")

SHORT = ["duration=6 s"]
ACTION = np.array([0, 1, 2, 3, 5, 4, 1, 2])


def cells(**options):
    return gymnasium.make("edgeledger/Cells-v0", overrides=SHORT, **options)


def episode(env, seed):
    observations, rewards, over = [env.reset(seed=seed)[0]], [], False
    while not over:
        observation, reward, _, over, _ = env.step(ACTION)
        observations.append(observation)
        rewards.append(reward)
    return np.array(observations), np.array(rewards)


@pytest.mark.parametrize("modules", ["gymnasium, edgeledger.experiment", "edgeledger.experiment, gymnasium"])
def test_importing_registers_the_environment_in_either_order(modules):
    subprocess.run([sys.executable, "-c", f"import {modules}; gymnasium.spec('edgeledger/Cells-v0')"], check=True)


@pytest.mark.parametrize(("scenario", "on"), [("factory", "twin"), ("iiot", "paper")])
def test_gymnasium_accepts_it(scenario, on):
    check_env(cells(scenario=scenario, on=on).unwrapped)


@pytest.mark.parametrize("on", ["paper", "twin"])
def test_pettingzoo_accepts_it_and_an_episode_pays_what_a_run_does(play, on):
    from pettingzoo.test import parallel_api_test, parallel_seed_test

    env = DevicesEnv(on=on, overrides=SHORT)
    parallel_api_test(env, num_cycles=20)
    parallel_seed_test(lambda: DevicesEnv(on=on, overrides=SHORT))

    actions, total = np.random.default_rng(0).uniform(-1, 1, (10, 10)), np.zeros(10)
    observations, _ = env.reset(seed=3)
    while env.agents:
        assert all(observations[agent] in env.observation_space(agent) for agent in env.agents)
        observations, rewards, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
        total += list(rewards.values())
    run = play("mobile", on=on, seed=3, policy=lambda _: flat_decision(actions, env.scenario))
    assert total == pytest.approx(run.tasks["reward"].to_numpy().reshape(6, 10).sum(axis=0))


@pytest.mark.parametrize("on", ["paper", "twin"])
def test_an_episode_pays_what_a_run_does(play, on):
    env = cells(on=on)
    run = play(on=on, seed=3, policy=lambda _: flat_decision(ACTION, env.unwrapped.scenario))
    assert episode(env, 3)[1] == pytest.approx(run.decisions["reward"].to_numpy())


def test_the_vector_environment_is_single_ones_side_by_side():
    batch = gymnasium.make_vec("edgeledger/Cells-v0", 3, overrides=SHORT)
    assert type(batch).__name__ == "CellsVectorEnv"
    first, _ = batch.reset(seed=7)
    steps = [batch.step(np.tile(ACTION, (3, 1))) for _ in range(8)]
    assert all(step[0] in batch.observation_space for step in steps)
    assert [step[2].all() for step in steps] == [False] * 5 + [True, False, False]
    assert all(np.array_equal(step[2], step[3]) for step in steps)
    assert not steps[6][1].any()
    for row in range(3):
        observations, rewards = episode(cells(), 7 + row)
        assert np.array_equal(observations, [first[row], *(step[0][row] for step in steps[:6])])
        assert rewards == pytest.approx([step[1][row] for step in steps[:6]])
        assert steps[5][4]["figures"][row]["reward_per_slot"] == pytest.approx(rewards.mean())


def test_gymnasiums_vector_wrappers_see_the_whole_return():
    batch = DictInfoToList(RecordEpisodeStatistics(gymnasium.make_vec("edgeledger/Cells-v0", 2, overrides=SHORT)))
    batch.reset(seed=0)
    infos = [batch.step(np.tile(ACTION, (2, 1)))[4] for _ in range(6)][-1]
    assert [info["episode"]["r"] for info in infos] == pytest.approx(
        [6 * info["figures"]["reward_per_slot"] for info in infos]
    )


@pytest.mark.filterwarnings("ignore:This episode was not faithful")
@pytest.mark.parametrize("on", ["paper", "twin", pytest.param("local", marks=pytest.mark.full)])
def test_the_step_that_pays_for_the_drain_ends_the_episode_for_good(on):
    small = ["duration=3 s", "drain=4 s", "cells.count=2"]
    with gymnasium.make("edgeledger/Cells-v0", on=on, overrides=small) as env:
        env.reset(seed=1)
        steps = [env.step(np.array([0, 1, 0, 1, 1]))]
        while not steps[-1][3]:
            steps.append(env.step(np.array([0, 1, 0, 1, 1])))
    assert [step[2] for step in steps] == [False] * (len(steps) - 1) + [True]
    assert sum(step[1] for step in steps) == pytest.approx(3 * steps[-1][4]["figures"]["reward_per_slot"])

    with closing(DevicesEnv(on=on, overrides=small)) as agents:
        agents.reset(seed=1)
        while agents.agents:
            _, _, terminated, truncated, _ = agents.step(dict.fromkeys(agents.agents, np.zeros(10)))
            assert terminated == truncated == dict.fromkeys(agents.possible_agents, not agents.agents)


def test_stable_baselines_learns_from_the_episodes_rewards_and_no_more():
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", cells(), n_steps=6, batch_size=6, n_epochs=1, seed=0, device="cpu").learn(6)
    assert model.rollout_buffer.rewards.sum() == pytest.approx(model.ep_info_buffer[0]["r"], abs=1e-3)


def test_reset_leaves_no_old_state():
    used = cells()
    used.reset(seed=1)
    for _ in range(4):
        used.step(np.array([0, 0, 0, 0, 0, 2, 3, 0]))
    assert all(map(np.array_equal, episode(used, 2), episode(cells(), 2)))


def test_two_environments_in_one_process_share_nothing():
    one, other = cells(), cells()
    one.reset(seed=2)
    other.reset(seed=2)
    rewards = []
    for _ in range(6):
        other.step(other.action_space.sample())
        rewards.append(one.step(ACTION)[1])
    assert rewards == episode(cells(), 2)[1].tolist()


def test_misuse_is_refused():
    env = cells().unwrapped
    with pytest.raises(RuntimeError, match="reset"):
        env.step(ACTION)
    env.reset(seed=0)
    for action in (ACTION + 5, -ACTION, ACTION[1:], ACTION * np.nan):
        with pytest.raises(ValueError, match="an action is 8 integers"):
            env.step(action)
    with pytest.raises(BadInput, match="DevicesEnv"):
        cells(scenario="mobile")
    with pytest.raises(BadInput, match="single"):
        gymnasium.make_vec("edgeledger/Cells-v0", 2, on="local")


@pytest.mark.parametrize("form", ["flat", "features"])
def test_later_steps_leave_an_observation_as_it_was_given(form):
    environment = gymnasium.make_vec("edgeledger/Cells-v0", 2, overrides=SHORT, observation=form)
    environment.reset(seed=0)
    shown = environment.step([ACTION, ACTION])[0]
    given = [shown, vars(environment.observation)]
    expected = deepcopy(given)
    environment.step([ACTION, ACTION])
    np.testing.assert_equal(given, expected)
    assert environment.observation.slot.tolist() == [2, 2]
