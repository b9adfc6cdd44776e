"""However a run ends, its folder holds what was played, and no ledger or node is lost without a word."""

import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import polars as pl
import psutil
import pytest

from edgeledger.experiment import BadInput
from edgeledger.experiment.running.policies import BuiltInRule
from edgeledger.experiment.running.runner import RunRequest
from edgeledger.experiment.running.simulate import Replayable
from edgeledger.ledger.audit import audit_run
from edgeledger.ledger.errors import NoLedger
from tests.deploy.support import eventually, settings
from tests.experiment.commands import COMMAND, finish, read_until, start

pytestmark = pytest.mark.live

EASY = ["workload.rate=4/s", "workload.burst=null", "workload.deadline=8 s", "workload.cycles=0.3 Gcycle"]
SMALL = ["servers=[{name: edge, speed: 30 GHz, count: 2}]", "cells.count=1", "ledger.validators=1", *EASY]
SMALL += ["ledger.intervals=[1.5 s]", "work_scale=0.0002", "time_scale=1", "drain=8 s"]
QUICK = ["--policy=round-robin", "--no-baselines", "--no-report"]


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """The commands' temporary folder. What they leave there, and in their home, is this test's alone."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("EDGELEDGER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("EDGELEDGER_TESTBED", "test-endings")
    return tmp_path / "tmp"


@pytest.fixture
def live(tmp_path):
    """Starts a live run, and returns its process once it has played two seconds."""
    processes = []

    def call(duration_s, *words, out="a"):
        words = [*QUICK, *settings(*SMALL, f"duration={duration_s} s"), *words]
        processes.append(start("run", *words, "--out", out, cwd=tmp_path))
        eventually(lambda: rows_in(tmp_path / out / "decisions.csv") >= 2 or processes[-1].poll() is not None)
        assert processes[-1].poll() is None, processes[-1].stderr.read()
        return processes[-1]

    yield call
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("a disk to fill needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).total))


def rows_in(file):
    return len(file.read_text().splitlines()) - 1 if file.exists() else 0


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


def supervisor_of(command, node):
    started = psutil.Process(command.pid).children(recursive=True)
    return next(child for child in started if f"keys/{node}" in " ".join(child.cmdline()))


def process_of(command, node):
    return supervisor_of(command, node).children()[0]


def assert_whole_and_healthy(folder, replicas=3):
    summary, tasks = summary_in(folder), pl.read_csv(folder / "tasks.csv")
    assert summary["tasks"]["offered"] == len(tasks) > 0
    assert set(tasks["outcome"]) <= {"on_time", "late"}
    assert (summary["ledger"]["replicas"], summary["error"]) == (replicas, None)
    assert audit_run(folder).problems == []
    assert not (folder / "unfinished.txt").exists()


@pytest.mark.full
@pytest.mark.parametrize("signals", [[signal.SIGINT, signal.SIGTERM], [signal.SIGHUP, signal.SIGHUP]])
def test_an_interrupt_lets_the_tasks_in_flight_settle(live, tmp_path, temporary, signals):
    command = live(600)
    command.send_signal(signals[0])
    read_until(command, "Stopping")
    command.send_signal(signals[1])
    assert finish(command).status == 130
    assert_whole_and_healthy(tmp_path / "a")
    assert 2 <= summary_in(tmp_path / "a")["slots"] == rows_in(tmp_path / "a/decisions.csv") < 600
    assert not list(temporary.glob("edgeledger*"))


@pytest.mark.full
@pytest.mark.parametrize("name", ["factory", "mobile"])
def test_an_interrupted_run_with_a_cheat_verifies(tmp_path, name):
    small = SMALL if name == "factory" else ["devices.count=4", "work_scale=0.0002"]
    cheat = ["faults=[{at: 0 s, cheat: edge-1}]", "ledger.audit_share=0", "duration=600 s"]
    command = start("run", name, *QUICK, "--policy=random", *settings(*small, *cheat), "--out=a", cwd=tmp_path)
    with command:
        eventually(lambda: rows_in(tmp_path / "a/decisions.csv") >= 4 or command.poll() is not None)
        command.terminate()
        assert finish(command).status == 130
    summary = summary_in(tmp_path / "a")
    assert summary["trust"]["forged_accepted"] == pl.read_csv(tmp_path / "a/tasks.csv")["forged"].sum() > 0
    assert audit_run(tmp_path / "a").problems == []


@pytest.mark.full
def test_a_terminal_that_hangs_up_keeps_the_run(tmp_path):
    screen, terminal = pty.openpty()
    words = [*COMMAND, "run", *QUICK, *settings(*SMALL, "duration=600 s"), "--out=a"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=terminal, stderr=terminal) as command:
        os.close(terminal)
        while rows_in(tmp_path / "a/decisions.csv") < 2:
            os.read(screen, 1 << 16)
        os.close(screen)
        command.send_signal(signal.SIGHUP)
        assert command.wait(300) == 130
    assert_whole_and_healthy(tmp_path / "a")


@pytest.mark.full
def test_a_second_ctrl_c_keeps_the_rows_and_says_where_the_ledgers_are(live, tmp_path, temporary):
    command = live(600, *settings("ledger.intervals=[60 s]", "drain=120 s"))
    command.send_signal(signal.SIGINT)
    read_until(command, "Stopping")
    command.send_signal(signal.SIGINT)
    ended = finish(command)
    [left] = temporary.glob("*/ledgers")
    assert ended.status == 130 and str(left) in ended.err and not list(temporary.glob("*/keys"))
    assert "failed" not in pl.read_csv(tmp_path / "a/tasks.csv")["outcome"]


@pytest.mark.full
def test_a_closed_pipe_does_not_end_a_run(live, tmp_path):
    command = live(5)
    command.stdout.close()
    command.stderr.close()
    assert command.wait(300) == (0 if summary_in(tmp_path / "a")["faithful"] else 3)
    assert summary_in(tmp_path / "a")["slots"] == 5
    assert_whole_and_healthy(tmp_path / "a")


@pytest.mark.full
def test_the_summary_comes_before_the_ledgers_and_outlasts_a_killed_node_and_sigterm(live, tmp_path):
    command = live(4)
    node = process_of(command, "edge-2")
    while not (tmp_path / "a/summary.json").exists():
        assert command.poll() is None
        time.sleep(0.001)
    command.send_signal(signal.SIGSTOP)
    with suppress(psutil.NoSuchProcess):
        node.kill()
    command.send_signal(signal.SIGTERM)
    command.send_signal(signal.SIGCONT)
    assert finish(command).status == 130
    summary = summary_in(tmp_path / "a")
    assert summary["slots"] == 4
    # On a busy host the node may not be back in time to hand over its ledger, which is then kept where it lies.
    if missing := list(summary["ledger"]["missing"]):
        [kept] = tmp_path.glob("tmp/*/ledgers/edge-2/*.sqlite")
        assert missing == ["edge-2"] and audit_run(kept).ok
    assert_whole_and_healthy(tmp_path / "a", replicas=3 - len(missing))


@pytest.mark.full
def test_after_sigkill_the_rows_and_ledgers_stay_and_the_keys_go(live, tmp_path, temporary):
    command = live(600)
    eventually(lambda: rows_in(tmp_path / "a/tasks.csv") > 5)
    command.kill()
    eventually(lambda: not list(temporary.glob("*/keys")))

    tasks, decisions, blocks = (pl.read_csv(tmp_path / f"a/{name}.csv") for name in ("tasks", "decisions", "blocks"))
    assert decisions["slot"].to_list() == list(range(len(decisions)))
    assert tasks["task_id"].is_unique().all() and set(tasks["block"]) <= set(blocks["height"])
    [left] = temporary.glob("*/ledgers/cell-1/*.sqlite")
    assert audit_run(left).ok and audit_run(left).records >= len(tasks)
    with pytest.raises(NoLedger, match=str(left.parents[1])):
        audit_run(tmp_path / "a")
    (tmp_path / "a/ledger").mkdir()
    for file in temporary.glob("*/ledgers/*/*.sqlite*"):
        shutil.copy(file, tmp_path / "a/ledger" / f"{file.parent.name}{file.suffix}")
    assert audit_run(tmp_path / "a").ok and not audit_run(tmp_path / "a").finished

    again = ["run", *QUICK, *settings(*SMALL, "duration=2 s"), "--on=twin", "--out"]
    refused = finish(start(*again, "a", cwd=tmp_path))
    assert refused.status == 2 and str(left.parents[1]) in refused.err
    assert finish(start(*again, "twin", cwd=tmp_path)).status == 0
    for name, table in {"tasks": tasks, "decisions": decisions, "blocks": blocks}.items():
        assert table.columns == pl.read_csv(tmp_path / f"twin/{name}.csv").columns
    assert finish(start("down", "--purge", cwd=tmp_path)).status == 0
    assert not list(temporary.glob("edgeledger*"))


@pytest.mark.full
def test_nodes_lost_outside_the_scenario_are_named_and_those_of_its_faults_are_not(live, tmp_path):
    faults = "faults=[{at: 1 s, for: 1 s, kill: controller}, {at: 1 s, for: 4 s, pause: edge-1}]"
    command = live(9, *settings(faults, "time_scale=2"))
    process_of(command, "edge-2").terminate()
    cell = process_of(command, "cell-1")
    cell.suspend()
    read_until(command, "  8 s of")
    cell.resume()
    ended, summary = finish(command), summary_in(tmp_path / "a")
    assert ended.status == 3
    assert {loss["node"] for loss in summary["lost"]} == {"edge-2", "cell-1"}
    assert "edge-2 was lost" in ended.out and "cell-1 was lost" in ended.out and "time_scale" not in summary["advice"]
    assert summary["ledger"]["replicas"] == 3 and audit_run(tmp_path / "a").ok


@pytest.mark.full
def test_a_node_that_is_gone_for_good_ends_the_run_and_keeps_its_ledger(live, tmp_path, temporary):
    command = live(600)
    supervisor_of(command, "edge-2").terminate()
    ended, summary = finish(command), summary_in(tmp_path / "a")
    [left] = temporary.glob("*/ledgers/edge-2/*.sqlite")
    assert ended.status == 1 and "edge-2 stopped" in ended.err and str(left.parents[1]) in ended.err
    assert "edge-2 stopped" in summary["error"] and not summary["faithful"]
    assert list(summary["ledger"]["missing"]) == list(audit_run(tmp_path / "a").missing) == ["edge-2"]
    assert audit_run(tmp_path / "a").ok and not list(temporary.glob("*/keys"))


@pytest.mark.full
def test_a_full_output_disk_keeps_the_summary_the_rows_and_the_ledgers(small_disk, live, temporary):
    command = live(600, *settings("workload.rate=30/s"), out=small_disk / "a")
    eventually(lambda: rows_in(small_disk / "a/tasks.csv"))
    fill(small_disk)
    ended, summary = finish(command), summary_in(small_disk / "a")
    assert ended.status == 1 and f"cannot write {small_disk}/a/" in ended.err
    assert "No space" in summary["error"] and summary["tasks"]["on_time"] > 0
    assert len(pl.read_csv(small_disk / "a/tasks.csv")) > 0
    for node in ("edge-1", "edge-2", "cell-1"):
        assert (small_disk / f"a/ledger/{node}.sqlite").exists() or list(temporary.glob(f"*/ledgers/{node}/*.sqlite"))


@pytest.mark.full
def test_a_full_temporary_disk_keeps_the_results_and_the_ledgers(small_disk, live, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(small_disk))
    command = live(5)
    fill(small_disk)
    ended, summary = finish(command), summary_in(tmp_path / "a")
    assert ended.status == 1 and "full" in ended.err and str(small_disk) in summary["ledger"]["left_in"]
    assert summary["tasks"]["offered"] == rows_in(tmp_path / "a/tasks.csv") > 0
    assert len(list(small_disk.glob("*/ledgers/*/*.sqlite"))) == 3


@pytest.mark.full
def test_too_few_file_handles_are_raised_or_refused_before_the_run(tmp_path):
    def run_with(soft, hard):
        command = [*COMMAND, "run", *QUICK, *settings(*SMALL, "duration=2 s"), "--out=a"]
        limited = ["sh", "-c", f'ulimit -Sn {soft}; ulimit -Hn {hard}; exec "$@"', "sh", *command]
        return subprocess.run(limited, cwd=tmp_path, capture_output=True, text=True)

    refused = run_with(20, 20)
    assert refused.returncode == 1 and "ulimit -n" in refused.stderr
    assert run_with(20, min(100, resource.getrlimit(resource.RLIMIT_NOFILE)[1])).returncode in (0, 3)
    assert_whole_and_healthy(tmp_path / "a")


@pytest.mark.full
def test_nodes_that_fail_before_playing_do_not_block_the_folder(tmp_path, temporary):
    (tmp_path / "work.py").write_text("def broken(payload, rounds):\n    raise ValueError\n")
    words = ["run", *QUICK, *settings(*SMALL, "duration=2 s"), "--out=a"]
    assert finish(start(*words, *settings("workload.function=work.py:broken"), cwd=tmp_path)).status == 2
    assert (tmp_path / "a/logs/edge-1.log").exists() and not list(temporary.glob("edgeledger*"))
    assert finish(start(*words, "--on=twin", cwd=tmp_path)).status == 0
    assert not (tmp_path / "a/logs").exists()


@pytest.mark.full
def test_a_model_that_is_killed_leaves_the_slots_that_it_had_saved(tmp_path):
    (tmp_path / "slow.py").write_text("import time\ndef decide(observation):\n    time.sleep(0.1)\n    return 0\n")
    words = [*QUICK, "--policy=slow.py:decide", *settings(*SMALL, "duration=5000 s")]
    with start("run", "--on=twin", *words, "--out=a", cwd=tmp_path) as command:
        try:
            eventually((tmp_path / "a/blocks.csv").exists)
        finally:
            command.kill()
    assert rows_in(tmp_path / "a/decisions.csv") > 0 and (tmp_path / "a/unfinished.txt").exists()
    assert set(pl.read_csv(tmp_path / "a/tasks.csv")["outcome"]) == {"on_time"}


@pytest.mark.parametrize("engine", ["paper", "twin"])
@pytest.mark.parametrize("name", ["factory", "mobile"])
def test_an_interrupted_model_shows_no_false_failures(play, monkeypatch, name, engine):
    options = {"on": engine, "policy": "greedy" if name == "factory" else "nearest"}
    whole, decide = play(name, *(EASY if name == "factory" else ()), **options), Replayable.decide

    def pressing(self, observation):
        if observation.slot[0] == 2:
            os.kill(os.getpid(), signal.SIGINT)
        return decide(self, observation)

    monkeypatch.setattr(Replayable, "decide", pressing)
    cut = play(name, *(EASY if name == "factory" else ()), **options)
    assert (cut.summary["interrupted"], cut.summary["slots"]) == (True, 3)
    expected = whole.tasks.filter(pl.col("created_s") < 3 * whole.scenario.slot)
    assert cut.tasks["task_id"].equals(expected["task_id"])
    assert cut.summary["tasks"]["failed"] == (expected["outcome"] == "failed").sum() == 0


def test_a_policy_that_breaks_keeps_the_slots_before_it(play):
    def breaks(observation):
        return 0 if observation.slot < 3 else 1 / 0

    with pytest.raises(BadInput, match="What was played is in a"):
        play("factory", *EASY, policy=breaks, out="a")
    summary = summary_in(Path("a"))
    assert (summary["slots"], summary["tasks"]["failed"]) == (3, 0) and "ZeroDivisionError" in summary["error"]


def test_a_policy_trained_for_a_run_that_never_played_is_kept_and_does_not_block_the_folder(play, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(RunRequest, "_predict", lambda *_: 1 / 0)
        play("iiot", "learner.steps=64", on="paper", policy="dqn", baselines=True, out="a")
    trained = Path("a/policy.safetensors").read_bytes()
    play("iiot", on="paper", policy="random", out="a")
    assert [file.read_bytes() for file in Path("a").glob("*.safetensors")] == [trained]
    assert not Path("a/policy.safetensors").exists()


@pytest.mark.parametrize("export", [False, True])
def test_the_summary_has_the_notes_of_the_policy_that_played(play, monkeypatch, export):
    class Noting:
        def __init__(self, policy):
            self.policy, self.notes = policy, []

        def decide(self, observation):
            self.notes = [f"got to slot {observation.slot[0]}."]
            return self.policy.decide(observation)

    build = BuiltInRule.build
    monkeypatch.setattr(BuiltInRule, "build", lambda *arguments: Noting(build(*arguments)))
    assert "random got to slot 5." in play(policy="random", export=export).summary["notes"]


def test_a_comparison_of_format_1_is_not_overwritten(edgeledger):
    words = ["compare", "--policy=random", "--seeds=2", "--set=duration=2 s", "--no-report", "--out=a"]
    assert edgeledger(*words).status == 0
    request = Path("a/request.json")
    request.write_text(json.dumps(json.loads(request.read_text()) | {"format": 1}))
    assert "never overwritten" in edgeledger(*words).err
