import copy
import pickle
from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import edgeledger.experiment as edgeledger
from edgeledger.controller.cells.action_features import SERVER_FEATURES
from edgeledger.scenario.world import TRAINING_SEEDS

SHORT = ["duration=6 s"]
CRASH = "faults=[{at: 1 s, kill: edge-2}]"


def cells(scenario="factory", *overrides, **options):
    return gymnasium.make("edgeledger/Cells-v0", scenario=scenario, overrides=[*SHORT, *overrides], **options).unwrapped


def feature(env, name, **changes):
    shown = edgeledger.feature_observation(replace(env.observation, **changes), env.scenario)
    return shown["servers"][..., SERVER_FEATURES.index(name)]


@pytest.mark.parametrize(
    ("given", "options"),
    [
        (["factory"], {"ranked": True}),
        (["factory", "ledger.consensus=none", "cells.speed=2 GHz"], {}),
        (["factory", "ledger.consensus=pos", "workload.arrivals=continuous"], {}),
        (["continuum"], {"ranked": True}),
        (["iiot"], {"on": "paper", "action": "discrete", "ranked": True}),
    ],
)
def test_gymnasium_accepts_every_form(given, options):
    env = cells(*given, observation="features", render_mode=None, **options)
    check_env(env)
    env.reset(seed=0)
    assert all(env.step(env.action_space.sample())[0] in env.observation_space for _ in range(5))


@pytest.mark.parametrize("ranked", [False, True])
def test_a_policy_sees_and_earns_in_a_run_what_it_does_in_the_environment(play, ranked):
    env = cells(observation="features", ranked=ranked)

    def model(shown):
        return np.array([*(1000 * shown["servers"][:, :, :5].sum(axis=(1, 2))).astype(int) % 3, 1, 1, 2])

    def policy(observation):
        action = model(edgeledger.feature_observation(observation, env.scenario, ranked=ranked))
        if ranked:
            return edgeledger.ranked_decision(action, observation, env.scenario)
        return edgeledger.flat_decision(action, env.scenario)

    shown, rewards = env.reset(seed=3)[0], []
    for _ in range(6):
        shown, reward, *_ = env.step(model(shown))
        rewards.append(reward)
    assert rewards == pytest.approx(play(on="twin", seed=3, policy=policy).decisions["reward"].to_numpy())


def test_a_ranked_action_takes_the_choice_that_its_row_describes():
    env = cells(observation="features", ranked=True)
    ranked, rng = env.reset(seed=0)[0], np.random.default_rng(0)
    plain = edgeledger.feature_observation(env.observation, env.scenario)
    assert (np.diff(ranked["servers"][..., SERVER_FEATURES.index("excess")]) >= 0).all()
    for action in rng.integers(env.action_space.nvec, size=(20, 8)):
        decision = edgeledger.ranked_decision(action, env.observation, env.scenario)
        assert np.array_equal(ranked["servers"][range(5), action[:5]], plain["servers"][range(5), decision["server"]])
        assert np.array_equal(
            ranked["blocks"][action[6], action[7]], plain["blocks"][decision["interval"], decision["block_size"]]
        )


def test_features_follow_routes_and_reputation_but_not_a_boasted_speed():
    env = cells()
    env.reset(seed=0)
    seen, second = env.observation, np.arange(6) == 1
    later = feature(env, "upload", route_backlog_s=seen.route_backlog_s + second) > feature(env, "upload")
    assert (later == second).all()
    assert (feature(env, "distrust", reputation=np.where(second, 0.0, 0.9)) == second).all()
    assert np.array_equal(feature(env, "execution", speed_hz=2 * seen.speed_hz), feature(env, "execution"))


@pytest.mark.parametrize("ranked", [False, True])
def test_masks_leave_out_exactly_the_actions_that_use_a_dead_server(ranked):
    env = cells("iiot", CRASH, action="discrete", observation="features", ranked=ranked)
    assert env.action_space == gymnasium.spaces.Discrete(400)
    env.reset(seed=0)
    assert env.action_masks().all()
    for _ in range(5):
        env.step(0)
    seen, mask = env.observation, env.action_masks()
    assert np.array_equal(mask, edgeledger.action_masks(seen, env.scenario, discrete=True, ranked=ranked))
    assert (mask.sum(), edgeledger.action_masks(seen, env.scenario).sum()) == (4 * 1 * 4 * 5, 4 + 1 + 4 + 5)
    for action in range(0, 400, 19):
        taken = (
            edgeledger.ranked_decision(action, seen, env.scenario)
            if ranked
            else edgeledger.flat_decision(action, env.scenario)
        )
        assert mask[action] == (1 not in taken["server"] and not taken["validators"][1])


@pytest.mark.parametrize("on", ["paper", "twin"])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original_does(on, clone):
    one, agents = cells(on=on), edgeledger.DevicesEnv(on=on, overrides=SHORT)
    splits = dict(zip(agents.possible_agents, np.random.default_rng(0).uniform(-1, 1, (10, 10)), strict=True))
    for env, action in ((one, np.array([0, 1, 2, 3, 5, 4, 1, 2])), (agents, splits)):
        env.reset(seed=0)
        env.step(action)
        other = clone(env)
        np.testing.assert_equal([other.step(action) for _ in range(5)], [env.step(action) for _ in range(5)])


def test_the_state_is_every_agents_observation():
    env = edgeledger.DevicesEnv(overrides=SHORT, render_mode=None)
    observations, _ = env.reset(seed=0)
    assert env.state() in env.state_space
    assert np.array_equal(env.state(), np.concatenate([observations[f"agent_{number}"] for number in range(10)]))
    assert edgeledger.DevicesEnv(agent_prefix="device").possible_agents[0] == "device_0"


def test_stable_baselines_gets_whole_episodes_on_training_seeds_and_their_figures():
    with closing(edgeledger.stable_baselines_env(3, overrides=SHORT, observation="features")) as batch:
        batch.seed(0)
        first = batch.reset()
        assert min(batch.get_attr("_session")[0]._seeds) >= TRAINING_SEEDS
        assert np.stack(batch.env_method("action_masks")).shape == (3, 5 * 6 + 5 + 4 + 5)
        steps = [batch.step(np.zeros((3, 8), int)) for _ in range(12)]
        assert [step[2].all() for step in steps] == 2 * ([False] * 5 + [True])
        for info in steps[11][3]:
            assert info["episode"]["r"] == pytest.approx(6 * info["figures"]["reward_per_slot"], abs=1e-3)
            assert info["terminal_observation"] in batch.observation_space
        batch.seed(0)
        np.testing.assert_equal(batch.reset(), first)


def test_a_stock_dqn_trains_on_the_discrete_action():
    from stable_baselines3 import DQN

    batch = edgeledger.stable_baselines_env(2, scenario="iiot", overrides=SHORT, action="discrete")
    assert len(DQN("MlpPolicy", batch, buffer_size=64, learning_starts=8, device="cpu").learn(24).ep_info_buffer) == 4


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"action": "discrete"}, "server_choice: batch"),
        ({"observation": "feature"}, "did you mean features"),
        ({"ranked": True}, "features"),
    ],
)
def test_forms_that_cannot_be_had_are_refused(options, named):
    with pytest.raises(edgeledger.BadInput, match=named):
        cells(**options)
