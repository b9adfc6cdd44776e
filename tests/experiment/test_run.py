import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

from edgeledger.experiment.results.folder import new_run_folder
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from tests.experiment.commands import SHORT, TINY_TRAINING

QUICK = [*SHORT, "--policy", "random", "--no-baselines", "--no-report", "--json"]
STAGES = ["dispatch_s", "upload_s", "queue_s", "execute_s", "finality_s"]


def test_help_loads_nothing_heavy():
    code = "import sys, edgeledger.experiment.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pint", "torch", "grpc", "pydantic", "gymnasium", "docker"} & set(loaded)


@pytest.mark.parametrize("engine", ["paper", "twin"])
def test_the_summary_is_what_the_tables_say(edgeledger, engine):
    summary = edgeledger("run", "--on", engine, *QUICK, "--out", "a").summary
    assert summary == json.loads(Path("a/summary.json").read_text())
    assert (summary["format"], summary["engine"], summary["policy"], summary["faithful"]) == (2, engine, "random", True)

    tasks, decisions, blocks = (pl.read_csv(f"a/{name}.csv") for name in ("tasks", "decisions", "blocks"))
    assert tasks.columns[:3] + tasks.columns[7:12] == ["task_id", "cell", "server", *STAGES]
    counted = {outcome: count for outcome, count in summary["tasks"].items() if count}
    assert counted == {"offered": tasks["task_id"].n_unique(), **dict(tasks["outcome"].value_counts().rows())}
    final = tasks.drop_nulls("latency_s")
    assert final.select(STAGES).sum_horizontal().to_numpy() == pytest.approx(final["latency_s"].to_numpy())
    assert summary["latency_s"]["mean"] == pytest.approx(final["latency_s"].mean())
    assert summary["reward_per_slot"] == pytest.approx(decisions["reward"].mean())
    assert summary["ledger"]["blocks"] == len(blocks)
    assert set(final["block"]) <= set(blocks["height"])


@pytest.mark.parametrize("engine", ["paper", "twin"])
def test_a_saved_scenario_runs_again_to_the_same_results(edgeledger, engine):
    first = edgeledger("run", "--on", engine, *QUICK, "--seed", 4, "--out", "a").summary
    again = edgeledger("run", "a/scenario.yaml", "--on", engine, *QUICK[2:], "--seed", 4, "--out", "b").summary
    assert min(first.pop("decision_wall_s"), again.pop("decision_wall_s")) > 0
    assert first == again
    assert Path("a/tasks.csv").read_bytes() == Path("b/tasks.csv").read_bytes()


def test_the_closing_table_has_the_baselines_and_names_unused_keys(edgeledger):
    ended = edgeledger(
        "run", "iiot", "--on", "paper", *SHORT, "--policy", "greedy", "--no-report", "--set", "time_scale=2"
    )
    rows = [line.split()[:2] for line in ended.out.splitlines()]
    assert [rows.count([policy, "paper"]) for policy in ("greedy", "random", "static")] == [1, 1, 1]
    assert "Not used by this run: time_scale" in ended.out


def test_a_learner_is_trained_first_and_its_file_is_kept(edgeledger):
    common = ["iiot", "--on", "paper", *SHORT, *TINY_TRAINING]
    ended = edgeledger("run", *common, "--policy", "dqn", "--no-baselines", "--no-report", "--json", "--out", "a")
    assert "Training dqn on paper: 100%" in ended.err
    assert edgeledger("train", *common, "--algo", "dqn", "--out", "new/dqn.safetensors").status == 0
    for file in ("a/policy.safetensors", "new/dqn.safetensors"):
        again = edgeledger("run", *common, "--policy", file, "--no-baselines", "--no-report", "--json").summary
        assert again["reward_per_slot"] == ended.summary["reward_per_slot"]
        assert "learner" in again["unused_keys"]

    elsewhere = edgeledger("run", "factory", "--policy", "new/dqn.safetensors")
    assert elsewhere.status == 2
    assert "new/dqn.safetensors" in elsewhere.err
    assert "never overwritten" in edgeledger("train", *common, "--out", "new/dqn.safetensors").err


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["run", "nowhere.yaml"], "nowhere.yaml"),
        (["run", "--set", "slot=1 kg"], "slot"),
        (["run", "--set", "ledger.validators=6"], "ledger.validators"),
        (["run", "--on", "dokcer"], "docker"),
        (["run", "--policy", "gredy"], "did you mean greedy"),
        (["run", "--policy", "gone.safetensors"], "gone.safetensors"),
        (["run", "--seed", "-1"], "--seed"),
        (["run", "--seed", 2**31], "training"),
        (["run", "--set", "learner.stpes=5"], "steps"),
        (["run", "--policy", "random", "--device", "tpu"], "--device"),
        (["run", "--on", "paper", "--set", "faults=[{at: 1 s, kill: edge-1}]"], "faults"),
        (["run", "--out", __file__], "--out"),
        (["run", "--policy", __file__], "test_run.py"),
        (["train", "--out", "p", "--on", "local"], "paper, twin"),
        (["train", "--out", "p", "--algo", "greedy"], "dqn"),
        (["train"], "--out"),
    ],
)
def test_bad_input_is_refused_before_any_work(edgeledger, words, named):
    ended = edgeledger(*words)
    assert (ended.status, ended.out) == (2, "")
    assert named in ended.err
    assert "%" not in ended.err
    assert not [path for path in Path().rglob("*") if path.name != "runs"]


def test_a_run_folder_is_never_overwritten(edgeledger):
    Path("a").mkdir()
    Path("a/notes.txt").write_text("mine")
    ended = edgeledger("run", "--on", "twin", *QUICK, "--out", "a")
    assert ended.status == 2
    assert [path.name for path in Path("a").iterdir()] == ["notes.txt"]


def test_runs_at_once_never_share_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenario = load_scenario("factory")

    def claim(out):
        try:
            with new_run_folder(out, scenario, "twin") as folder:
                return folder
        except BadInput:
            return None

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(claim, [None] * 8))) == 8
        assert list(threads.map(claim, [Path("one")] * 8)).count(None) == 7
