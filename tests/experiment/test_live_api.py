"""Users' code against live nodes. Nothing here depends on the host keeping time."""

import asyncio
import copy
import json
import runpy
from itertools import count
from types import SimpleNamespace

import gymnasium
import numpy as np
import psutil
import pytest

from edgeledger.experiment import BadInput, DevicesEnv, compare, load_scenario
from edgeledger.experiment.live import running
from tests.experiment.commands import EXAMPLES

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:This episode was not faithful")]

SMALL = ["duration=3 s", "drain=30 s", "cells.count=2"]


def test_a_gymnasium_environment_is_backed_by_live_nodes():
    before = set(psutil.Process().children())
    with gymnasium.make("edgeledger/Cells-v0", on="local", overrides=SMALL) as env:
        env.reset(seed=0)
        observation, _ = env.reset(seed=1)
        with pytest.raises(TypeError, match="live nodes cannot be copied"):
            copy.deepcopy(env)
        total, over = 0.0, False
        while not over:
            assert observation in env.observation_space
            observation, reward, _, over, info = env.step(np.array([0, 1, 0, 1, 1]))
            total += reward
    assert info["figures"]["tasks"]["on_time"] + info["figures"]["tasks"]["late"] > 0
    assert total == pytest.approx(3 * info["figures"]["reward_per_slot"])
    assert set(psutil.Process().children()) <= before


def test_a_pettingzoo_environment_is_backed_by_live_nodes():
    env, total = DevicesEnv(on="local", overrides=SMALL), 0.0
    try:
        env.reset(seed=1)
        while env.agents:
            _, rewards, _, _, infos = env.step(dict.fromkeys(env.agents, np.zeros(10)))
            total += np.mean(list(rewards.values()))
    finally:
        env.close()
    assert infos["agent_0"]["figures"]["tasks"]["offered"] == 30
    assert total == pytest.approx(3 * infos["agent_0"]["figures"]["reward_per_slot"])


def test_the_stable_baselines_example_runs_live_from_a_running_loop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main = runpy.run_path(f"{EXAMPLES}/stable_baselines.py")["main"]

    async def notebook():
        return main(steps=512, overrides=SMALL)

    run = asyncio.run(notebook())
    assert (run.summary["engine"], run.summary["policy"], run.summary["ledger"]["agree"]) == ("local", "Ppo", True)
    assert "Twin against live" in (run.folder / "report.html").read_text()


def test_a_users_policy_reward_and_task_run_live_together(play):
    own = [
        f"reward.function={EXAMPLES}/deadline_reward.py:slack",
        f"workload.function={EXAMPLES}/matrix_task.py:multiply",
    ]
    run = play("factory", *SMALL, *own, on="local", policy=f"{EXAMPLES}/least_work.py:LeastWork", export=True)
    slack = (1 - run.tasks["latency_s"] / run.tasks["deadline_s"]).fill_null(-1).clip(-1)
    assert run.summary["reward_per_slot"] == pytest.approx(slack.sum() / 3)
    assert run.tasks["cpu_s"].sum() > 0
    saved = np.load(run.folder / "experience.npz")
    assert saved["rewards"] == pytest.approx(run.decisions["reward"].to_numpy()[saved["observation_slot"]])


def test_a_policy_that_breaks_only_on_live_nodes_is_reported(play):
    calls = count(1)

    def breaks(observation):
        """The first three calls are the twin's prediction."""
        return 0 if next(calls) <= 3 else np.nan

    with pytest.raises(BadInput, match=r"policy breaks, slot \d: server"):
        play("factory", *SMALL, on="local", policy=breaks)


def test_a_live_comparison_keeps_each_run(tmp_path):
    scenario = load_scenario("factory", SMALL)
    result = compare(scenario, policies=["earliest-finish"], seeds=2, on="local", out=tmp_path, report=False)
    twin = compare(scenario, policies=["earliest-finish"], seeds=2, out=tmp_path / "twin", report=False)
    assert result.episodes["offered"].equals(twin.episodes["offered"])
    assert result.summary["faithful"] == result.episodes["faithful"].all()
    assert all((tmp_path / folder / "ledger/edge-1.sqlite").exists() for folder in result.episodes["folder"])


def test_a_controller_learns_live_and_replicas_that_disagree_fail_the_command(edgeledger, monkeypatch):
    monkeypatch.setattr(running, "compare_replicas", lambda folder: SimpleNamespace(blocks=3, replicas=8, agree=False))
    overrides = [word for override in (*SMALL, "learner.steps=64") for word in ("--set", override)]
    ended = edgeledger("run", *overrides, "--policy", "dqn", "--learn", "--no-baselines", "--no-report", "--json")
    assert ended.status == 1
    assert "do not hold the same chain" in ended.err
    assert json.loads(ended.out)["counts"]["lessons"] > 0
