"""Classes, cells' own CPUs and devices with any number of tasks, from the engine to the files."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from edgeledger.experiment import DevicesEnv
from tests.experiment.commands import SHORT
from tests.experiment.test_report import FORMULA, MARKUP, check_page

CLASSES = f"""workload.classes=[{{name: '{FORMULA}', rate: 3/s, deadline: 1 s}}, {{name: "{MARKUP}", rate: 2/s}}]"""
ARRIVING = ["devices.tasks=workload", "workload.rate=1/s", "devices.count=4", "warmup=0 s"]


def test_a_run_gives_each_class_in_its_summary_the_terminal_and_the_report(edgeledger):
    words = ["--on=twin", "--policy=random", *SHORT, "--set", CLASSES, "--no-baselines", "--json", "--out=a"]
    ended = edgeledger("run", *words)
    classes, tasks = ended.summary["classes"], pl.read_csv("a/tasks.csv")
    for name, written in ((FORMULA, f"'{FORMULA}"), (MARKUP, MARKUP)):
        own = tasks.filter(pl.col("class") == written)
        assert classes[name]["tasks"]["offered"] == len(own) > 0
        assert classes[name]["latency_s"]["mean"] == pytest.approx(own["latency_s"].mean())
        assert classes[name]["energy_j"] == pytest.approx(own["energy_j"].mean())
        assert name in ended.err and name in check_page(Path("a/report.html").read_text(), Path("a")).text


def test_a_comparison_gives_each_class(edgeledger, play):
    ended = edgeledger("compare", "--policy", "random", "round-robin", "--seeds=1", *SHORT, "--set", CLASSES, "--out=a")
    means = pl.read_csv("a/means.csv").filter(policy="random", measure=f"classes.{MARKUP}.latency_mean_s")
    alone = play("factory", CLASSES, policy="random").summary["classes"][MARKUP]
    assert means["mean"].item() == pytest.approx(alone["latency_s"]["mean"])
    assert "Paired differences from random for each class" in ended.out
    page = check_page(Path("a/report.html").read_text(), Path("a"))
    assert {"class-1", "class-2"} <= set(page.figures) and MARKUP in page.text


def test_the_export_has_each_task_that_was_placed_singly(play):
    def by_id(observation):
        return {"server": -1, "task_server": observation.task_id[observation.task_stage == 1] % 3 - 1}

    run = play("factory", "cells.speed=20 GHz", policy=by_id, export=True, report=True)
    saved = np.load(run.folder / "experience.npz")
    assert len(saved["actions"]) == len(saved["rewards"]) == 6
    assert saved["action_task_server"].tolist() == (saved["action_task_id"] % 3 - 1).tolist()
    tasks = run.tasks[saved["action_task_id"]]
    assert len(tasks) == len(run.tasks)
    assert tasks["created_s"].to_list() == saved["action_task_slot"].tolist()
    assert (tasks["server"] == tasks["cell"]).to_list() == (saved["action_task_server"] == -1).tolist()
    assert set(run.decisions["server_cell-2"]) == {"cell-2"}


def test_devices_with_no_or_many_tasks_in_a_slot_are_each_paid_for_their_own(play):
    run = play("mobile", *ARRIVING, policy="random", export=True, report=True)
    counts = run.tasks.group_by("created_s", "device").len()["len"]
    assert counts.max() > 1 and len(counts) < 4 * run.scenario.slots
    saved = np.load(run.folder / "experience.npz")
    assert saved["device_rewards"].mean(axis=1) == pytest.approx(saved["rewards"])
    earned = run.tasks.group_by("device").agg(pl.col("reward").sum()).sort("device")["reward"]
    assert saved["device_rewards"].sum(axis=0) == pytest.approx(earned.to_numpy())
    assert "map" in check_page((run.folder / "report.html").read_text(), run.folder).figures


def test_an_environment_pays_such_devices_what_a_run_does():
    env = DevicesEnv("mobile", overrides=[*ARRIVING, "duration=6 s"])
    env.reset(seed=0)
    paid = 0.0
    while env.agents:
        _, rewards, *_, infos = env.step({agent: np.zeros(env.action_space(agent).shape) for agent in env.agents})
        paid += np.mean(list(rewards.values()))
    assert paid / env.scenario.slots == pytest.approx(infos["agent_0"]["figures"]["reward_per_slot"])
