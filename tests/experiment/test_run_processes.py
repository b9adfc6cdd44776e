"""Whole commands in processes of their own: live nodes, signals and exit statuses."""

import json
import signal

import polars as pl
import psutil
import pytest

from tests.experiment.commands import SHORT, TINY_TRAINING, finish, read_until, start

pytestmark = pytest.mark.full

DRAWN = ["task_id", "cell", "bits", "cycles", "created_s", "deadline_s"]
RULE = ["--policy", "round-robin", "--no-baselines"]


def test_the_default_run_trains_and_then_plays_on_live_nodes(tmp_path):
    ended = finish(start("run", *SHORT, *TINY_TRAINING, "--json", "--no-baselines", "--out", "live", cwd=tmp_path))
    summary, live = json.loads(ended.out), tmp_path / "live"
    assert ended.status == (0 if summary["faithful"] else 3)
    assert (summary["engine"], summary["ledger"]["replicas"], summary["ledger"]["agree"]) == ("local", 11, True)
    assert len(list(live.glob("ledger/*.sqlite"))) == 11
    assert len(list(live.glob("logs/*.log"))) == 12
    assert "height" in ended.err

    again = ["run", "live/scenario.yaml", "--on", "twin", "--policy", "live/policy.safetensors", "--no-baselines"]
    twin = finish(start(*again, "--json", "--out", "twin", cwd=tmp_path)).summary
    assert summary["twin"] == {name: twin[name] for name in summary["twin"]}
    assert pl.read_csv(live / "tasks.csv")[DRAWN].equals(pl.read_csv(tmp_path / "twin/tasks.csv")[DRAWN])


def test_a_distorted_run_exits_3_with_advice(tmp_path):
    ended = finish(start("run", *RULE, "--set", "duration=3 s", "--set", "time_scale=0.02", "--out", "a", cwd=tmp_path))
    assert ended.status == 3
    assert "Not faithful" in ended.out
    assert "_scale" in json.loads((tmp_path / "a/summary.json").read_text())["advice"]


@pytest.mark.parametrize(
    ("engine", "duration", "under_way", "signal_number"),
    [("local", "60 s", " 3 s of", signal.SIGINT), ("twin", "10000 s", "Running", signal.SIGTERM)],
)
def test_an_interrupted_run_keeps_what_it_has(tmp_path, engine, duration, under_way, signal_number):
    process = start("run", "--on", engine, *RULE, "--set", f"duration={duration}", "--out", "a", cwd=tmp_path)
    read_until(process, under_way)
    nodes = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal_number)
    assert finish(process).status == 130
    summary = json.loads((tmp_path / "a/summary.json").read_text())
    assert summary["interrupted"]
    assert 0 < summary["slots"] < int(duration.split()[0])
    assert summary["tasks"]["offered"] == len(pl.read_csv(tmp_path / "a/tasks.csv")) > 0
    assert not psutil.wait_procs(nodes, timeout=30)[1]
