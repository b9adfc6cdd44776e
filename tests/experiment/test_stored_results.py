"""A folder gives back what the call that wrote it returned, and the same report."""

import json
import shutil
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

from edgeledger.experiment import BadInput, Comparison, Run, compare, load_results, run
from tests.experiment.commands import EXAMPLES

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
COMPARISON = RELEASED.with_name("0.1.0-comparison")
TABLES = ("tasks", "steps", "decisions", "blocks", "links", "reputation")
ODD_NAMES = {"servers.0.name": "=odd", "servers.1.name": "007", "cells.speed": "1 GHz"}


class Logging:
    def decide(self, observation):
        server = observation.slot % 3 - 1
        return {"server": server, "log": {"height": observation.height, "queues": observation.queue_tasks}}


def assert_same_tables(loaded, played):
    for name in TABLES:
        if (table := getattr(played, name)) is None:
            assert getattr(loaded, name) is None
        else:
            assert_frame_equal(getattr(loaded, name), table, check_exact=True)


@pytest.mark.parametrize(
    ("scenario", "overrides", "options"),
    [
        ("factory", ODD_NAMES, {"policy": Logging}),
        ("factory", {"ledger.consensus": "none"}, {"policy": "random"}),
        ("continuum", {}, {"policy": "heft"}),
        ("mobile", {}, {"policy": "nearest"}),
        ("iiot", {}, {"policy": "random", "on": "paper"}),
    ],
)
def test_a_runs_tables_are_read_as_they_were(play, scenario, overrides, options):
    played = run(scenario, overrides={"duration": "4 s", **overrides}, report=False, **{"on": "twin", **options})
    loaded = load_results(played.folder)
    assert (type(loaded), loaded.scenario.name, loaded.summary) == (Run, scenario, played.summary)
    assert_same_tables(loaded, played)


@pytest.mark.full
@pytest.mark.parametrize(
    ("scenario", "overrides", "options"),
    [
        ("factory", ODD_NAMES, {"policy": Logging}),
        ("continuum", {}, {"policy": "heft"}),
        ("trust", {"duration": "40 s"}, {"policy": "round-robin"}),
        ("mobile", {}, {"policy": "nearest"}),
        ("iiot", {"learner.steps": 64}, {"policy": "dqn", "on": "paper"}),
        (RELEASED / "pbft-run" / "scenario.yaml", {}, {"policy": "round-robin", "on": "local"}),
    ],
)
def test_a_runs_report_is_drawn_again_as_it_was(edgeledger, scenario, overrides, options):
    run(scenario, overrides={"duration": "6 s", **overrides}, out="a", **{"on": "twin", **options})
    assert edgeledger("report", "a", "--out", "b").status == 0
    assert Path("b/report.html").read_text().splitlines() == Path("a/report.html").read_text().splitlines()


def compared(sweep, **options):
    options = {"policies": {"=a": "random", "5": "round-robin"}, "report": False, **options}
    return compare(overrides={"duration": "4 s", "learner.steps": 64}, sweep=sweep, seeds=[9, 2], out="a", **options)


def test_a_comparison_is_read_as_it_was(play):
    made, loaded = compared(sweep={"reward.omega": [4, 6], "name": ["-x"]}, tasks=True), load_results("a")
    assert (type(loaded), loaded.summary, loaded.tables) == (Comparison, made.summary, made.tables)
    for name in ("episodes", "means", "differences", "tasks"):
        assert_frame_equal(getattr(loaded, name), getattr(made, name), check_exact=True, check_dtypes=False)


def test_a_swept_key_may_have_the_name_of_a_column_of_the_tasks(play):
    rewards = ["{}", "{penalty: 2}"]
    options = {"policies": ["nearest"], "seeds": 2, "on": "paper", "report": False, "tasks": True}
    tasks = compare("mobile", overrides=["duration=3 s"], sweep={"reward": rewards}, **options).tasks
    assert set(tasks["sweep.reward"]) == set(rewards)
    assert tasks["reward"].dtype.is_float()


def test_a_comparisons_tasks_are_found_after_a_change_of_folder(play, monkeypatch):
    made, loaded = compared(sweep={}, tasks=True), load_results("a")
    monkeypatch.chdir("a")
    assert len(made.tasks) == len(loaded.tasks) == made.episodes["offered"].sum()


@pytest.mark.full
def test_a_comparisons_report_is_drawn_again_as_it_was(edgeledger):
    policies = ["dqn", f"mine={EXAMPLES / 'least_work.py'}:LeastWork"]
    compared(sweep={"reward.omega": [4, 6]}, policies=policies, training_seeds=2, report=True)
    page = Path("a/report.html").read_text()
    Path("a/report.html").unlink()
    assert edgeledger("report", "a").status == 0
    assert Path("a/report.html").read_text() == page
    assert "Learning" in page


@pytest.mark.parametrize("name", ["pbft-run", "pos-run", "conviction-run"])
def test_a_run_of_the_first_release_loads(name):
    loaded = load_results(RELEASED / name)
    assert len(loaded.tasks) == loaded.summary["tasks"]["offered"]
    assert loaded.decisions["slot"].n_unique() == loaded.summary["slots"]


def test_a_comparison_of_the_first_release_loads():
    loaded = load_results(COMPARISON)
    stored = loaded.means.filter(measure="reward_per_slot")["mean"]
    assert [row[3].split()[0] for row in loaded.tables[0].rows] == [f"{mean:.3g}" for mean in stored]


@pytest.mark.full
@pytest.mark.parametrize("folder", [RELEASED / "conviction-run", COMPARISON])
def test_the_first_releases_results_get_a_report(edgeledger, folder):
    before = sorted(folder.rglob("*"))
    assert edgeledger("report", folder, "--out", "a").status == 0
    assert Path("a/figures/latency.pdf").read_bytes().startswith(b"%PDF")
    assert sorted(folder.rglob("*")) == before
    assert "never overwritten" in edgeledger("report", folder, "--out", "a").err


@pytest.mark.parametrize("content", [None, "", "[]", "{}", '{"format": 2}', "a,b\n1,2\n"])
@pytest.mark.parametrize(
    "file", ["pbft-run/summary.json", "pbft-run/tasks.csv", "pbft-run/decisions.csv", "comparison/episodes.csv"]
)
def test_a_damaged_folder_is_refused(edgeledger, file, content):
    name = Path(file).parent
    shutil.copytree(
        RELEASED / name if name.name == "pbft-run" else COMPARISON, name, ignore=shutil.ignore_patterns("ledger")
    )
    Path(file).unlink() if content is None else Path(file).write_text(content)
    ended = edgeledger("report", name)
    assert (ended.status, str(name) in ended.err) == (2, True)


def test_a_newer_folder_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(BadInput, match="upgrade"):
        load_results(tmp_path)
