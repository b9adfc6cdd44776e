import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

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
    assert [step[3].all() for step in steps] == [False] * 5 + [True, False, False]
    assert not steps[6][1].any()
    for row in range(3):
        observations, rewards = episode(cells(), 7 + row)
        assert np.array_equal(observations, [first[row], *(step[0][row] for step in steps[:6])])
        assert rewards == pytest.approx([step[1][row] for step in steps[:6]])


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
