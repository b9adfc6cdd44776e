"""Users' functions on real nodes."""

import os
import socket

import numpy as np
import polars as pl
import pytest

import edgeledger.experiment as edgeledger
from edgeledger.node.work import digest
from edgeledger.scenario.loading.load import load_scenario
from tests.deploy.support import TINY, command_line, shell
from tests.live.runs import ended, light, play, records_of
from tests.work.support import scenario_of, write_weights

pytestmark = [pytest.mark.full, pytest.mark.alone]


@pytest.mark.parametrize("execution", ["measured", "emulated"])
def test_a_failing_function_fails_only_its_task_and_says_why(tmp_path, execution):
    reasons = {"raise": "raised ValueError: no good at all", "crash ": "crashed", "hang   ": "timed out after"}
    scenario = scenario_of(
        tmp_path, "obey", f"execution={execution}", "time_scale=1", lines=["fine", "good", *reasons], timeout="0.3 s"
    )
    run = edgeledger.run(scenario, policy="random", out=tmp_path / "run", report=False)
    tasks = pl.read_csv(tmp_path / "run" / "tasks.csv")
    for payload, reason in reasons.items():
        struck = tasks.filter(pl.col("bits") == 8 * len(payload))
        assert len(struck) and (struck["outcome"] == "failed").all() and struck["failure"].str.starts_with(reason).all()
    assert set(tasks.filter(pl.col("bits") == 32).select("outcome", "failure").rows()) == {("on_time", None)}
    assert sum(run.summary["failures"].values()) == tasks["failure"].count()
    assert not run.summary["counts"]["restarts"] and run.summary["ledger"]["agree"]


def test_measured_tasks_take_their_real_time_on_every_core_and_the_observation_knows(tmp_path):
    settings = "execution=measured", "servers.*.cores=2", "servers.*.speed=3000 GHz", "ledger.consensus=none"
    scenario, speeds_hz = scenario_of(tmp_path, "obey", *settings, lines=["spin 0.15"]), []

    def watcher(observation):
        speeds_hz.append(observation.speed_hz[0])
        return {"server": [0]}

    tasks = edgeledger.run(scenario, policy=watcher, out=tmp_path / "run", report=False).tasks
    tasks = {name: tasks[name].to_numpy() for name in tasks.columns}
    assert (tasks["execute_s"] >= 0.15).all()
    started_s = tasks["created_s"] + tasks["dispatch_s"] + tasks["upload_s"] + tasks["queue_s"]
    middles_s = (started_s + tasks["execute_s"] / 2)[:, None]
    assert ((started_s < middles_s) & (middles_s < started_s + tasks["execute_s"])).sum(axis=1).max() == 2
    assert 30e6 / speeds_hz[-1] == pytest.approx(np.median(tasks["execute_s"]), rel=0.5)


def test_files_and_inputs_reach_the_function(tmp_path):
    write_weights(tmp_path)
    result = play(scenario_of(tmp_path, "weigh", lines=["one", "two"], files=["weights"]), "random", tmp_path)
    assert ended(result, "on_time").all()
    assert {record.result_digest for record in records_of(tmp_path)} == {digest(b"12345678one"), digest(b"12345678two")}


@pytest.mark.parametrize(("servers", "fault", "convicted"), [(4, "cheat", 1), (2, "cheat", 0), (2, "accuse", 0)])
def test_the_users_comparison_undoes_forgeries_and_spares_honest_results(tmp_path, servers, fault, convicted):
    """Two servers are too few to convict, so there a disputed result is tried again."""
    settings = (
        *("execution=measured", f"servers=[{{name: edge, speed: 3 GHz, count: {servers}}}]", "ledger.audit_share=1"),
        *("duration=4 s", f"faults=[{{at: 0 s, {fault}: edge-1}}]"),
    )
    scenario = scenario_of(tmp_path, "noisy", *settings, exact=False, compare="is_close")
    result = play(scenario, "random", tmp_path)
    trust = result.episode.trust
    assert trust.disputed and ended(result, "on_time", "late").all()
    assert [server for _, server, _ in trust.convictions] == [0] * convicted
    assert bool(trust.forged_redone) == bool(result.extras["counts"]["redone"]) == (fault == "cheat")


def test_inference_embeds_real_texts_and_passes_its_audit(tmp_path):
    result = play(load_scenario("inference", ["duration=4 s", "ledger.audit_share=0.5"]), "greedy", tmp_path)
    assert ended(result, "on_time", "late").all() and result.time_scale == 1
    assert result.episode.trust.checks and not result.episode.trust.disputed
    assert len({record.result_digest for record in records_of(tmp_path)}) > 10


def test_payloads_at_the_limit_succeed_on_an_automatic_clock(tmp_path):
    (tmp_path / "tasks.csv").write_text("t\n0\n0\n0\n")
    trace = f"workload.trace={{file: {tmp_path}/tasks.csv, time: {{column: t, unit: s}}}}"
    scenario = light(*TINY, trace, "workload.size=64 MB", "radio.bandwidth=1 GHz", "slot=0.5 s", "duration=0.5 s")
    result = play(scenario, "random", tmp_path)
    assert ended(result, "on_time").sum() == 3 and result.time_scale > 1


def test_a_hub_that_cannot_be_reached_is_named_with_the_way_out(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        done = shell(*command_line("manifests", "inference"), env=os.environ | hub, status=1)
    assert "could not be downloaded" in done.stderr and "model=FOLDER" in done.stderr
