"""What holds on both `paper` and `twin`."""

import numpy as np
import pytest

from edgeledger.controller.cells import problem
from edgeledger.controller.cells.spaces import FLAT_LIMIT, Stage, flatten_observation, summarize_new_tasks
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.world import draw_world
from tests.cells.playing import OFFLOADING_RULES, Fixed, assert_same, episode_of, factory, has, play

pytestmark = pytest.mark.parametrize("model", ["paper", "twin"])
STAGES = ("dispatch_s", "upload_s", "queue_s", "execute_s", "finality_s")


@pytest.mark.parametrize("rule", ["random", "greedy"])
def test_a_seed_gives_one_result_alone_or_in_any_batch(model, rule):
    together = play(factory(), rule, [5, 7, 5], model)[0]
    assert_same(together[0], together[2])
    assert_same(together[1], episode_of(factory(), rule, 7, model=model))


def test_tasks_are_the_worlds_and_their_stages_add_up(model):
    scenario = factory("servers.*.buffer=12")
    episode, world = episode_of(scenario, "random", 3, model=model), draw_world(scenario, 3)
    for name in ("cell", "bits", "cycles", "created_s", "deadline_s"):
        np.testing.assert_array_equal(episode.tasks[name], getattr(world, name))
    np.testing.assert_allclose(sum(episode.tasks[stage] for stage in STAGES), episode.tasks["latency_s"])
    final = has(episode, "on_time") | has(episode, "late")
    assert has(episode, "rejected").any()
    np.testing.assert_array_equal(final, episode.tasks["block"] > 0)
    np.testing.assert_array_equal(final, np.isfinite(episode.tasks["latency_s"]))


def test_reset_leaves_nothing_behind(model):
    scenario = factory("duration=5 s")
    used, policy = problem.environment(scenario, model, [1, 2]), Fixed(scenario, server=0)
    used.step(policy.decide(used.observe()))
    used.reset([4])
    for _ in range(scenario.slots):
        used.step(policy.decide(used.observe()))
    with pytest.raises(RuntimeError, match="ended"):
        used.step(policy.decision)
    assert_same(used.finish()[0], episode_of(scenario, policy, 4, model=model))


def test_an_early_finish_keeps_only_the_slots_played(model):
    scenario = factory()
    environment = problem.environment(scenario, model, [0])
    for _ in range(3):
        environment.step(Fixed(scenario).decision)
    (episode,) = environment.finish()
    assert len(episode.slots["reward"]) == 3
    assert len(episode.tasks["cell"]) == (draw_world(scenario, 0).slot < 3).sum()


def test_observations_agree_with_themselves_and_never_change(model):
    scenario, kept = factory(), []
    play(scenario, "random", [0, 1], model, lambda seen, _: kept.append((seen, flatten_observation(seen, scenario))))
    for slot, (seen, flat) in enumerate(kept):
        assert seen.slot.tolist() == [slot, slot]
        np.testing.assert_array_equal(flatten_observation(seen, scenario), flat)
        assert flat.dtype == np.float32 and flat.min() >= 0 and flat.max() < FLAT_LIMIT
        for name, summary in summarize_new_tasks(vars(seen), scenario.cells.count).items():
            np.testing.assert_allclose(getattr(seen, name), summary)
        assert (seen.task_server[seen.task_stage == Stage.NEW] == -1).all()
        assert ((seen.head_cycles > 0) == (seen.queue_tasks > 0)).all()
        assert (seen.head_cycles <= seen.queue_cycles).all()


@pytest.mark.parametrize("rule", OFFLOADING_RULES)
def test_slots_and_whole_runs_without_tasks(model, rule):
    episode = episode_of(factory("workload.rate=0.0001/s", "workload.burst=null", "duration=3 s"), rule, model=model)
    assert len(episode.tasks["cell"]) == 0
    assert not episode.slots["reward"].any()


def test_a_users_reward_replaces_ours(model, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def finals(tasks):\n    return 1.0 * (tasks['outcome'] <= 1) - 3 * (tasks['outcome'] == 2)\n"
    )
    scenario = factory(f"reward.function={tmp_path}/mine.py:finals", "servers.*.buffer=12", "cells.buffer=60")
    episodes, stepped = play(scenario, "random", [0, 1], model)
    for episode, rewards in zip(episodes, stepped, strict=True):
        finals = (has(episode, "on_time") | has(episode, "late")).sum()
        assert episode.slots["reward"].sum() == finals - 3 * has(episode, "rejected").sum()
        np.testing.assert_array_equal(rewards[:-1], episode.slots["reward"][:-1])


@pytest.mark.parametrize(
    ("body", "complaint"),
    [("1.0", "one number a task"), ("tasks['bits'] * float('nan')", "NaN"), ("tasks['joules']", "Its columns are")],
)
def test_a_faulty_reward_function_is_named(model, tmp_path, body, complaint):
    (tmp_path / "mine.py").write_text(f"def reward(tasks):\n    return {body}\n")
    with pytest.raises(BadInput, match=f"mine.py:reward.*{complaint}"):
        play(factory(f"reward.function={tmp_path}/mine.py:reward"), "random", model=model)
