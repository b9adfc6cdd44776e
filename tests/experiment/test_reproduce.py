import json
from pathlib import Path

import numpy as np
import pytest

from edgeledger.controller import fingerprint
from edgeledger.experiment import load_scenario
from edgeledger.experiment.papers import reproduction
from edgeledger.experiment.papers.budgets import BUDGETS, Budget, Effort
from edgeledger.experiment.papers.paper_a import _claim, verdict
from edgeledger.experiment.papers.trials import ReportPart
from edgeledger.experiment.papers.work_time import work_times
from edgeledger.experiment.results.bootstrap import Estimate
from edgeledger.experiment.running.policies import BuiltInRule
from edgeledger.experiment.running.simulate import simulate


@pytest.mark.parametrize(
    ("difference", "gain", "expected"),
    [
        (Estimate(2, 1, 3), 0.5, "holds"),
        (Estimate(2, 1, 3), 0.05, "holds, but smaller"),
        (Estimate(2, -1, 5), 0.5, "no clear difference"),
        (Estimate(-2, -3, -1), -0.5, "reversed"),
    ],
)
def test_a_claim_holds_only_if_it_is_clear_and_as_large_as_claimed(difference, gain, expected):
    assert verdict(difference, gain, claimed=0.1) == expected


@pytest.mark.parametrize(("ours", "other", "shown"), [(0.3, 0.2, "+50.0%"), (-0.1, 0.03, "-"), (0.2, -0.01, "-")])
def test_a_change_is_a_percentage_only_between_positive_means(ours, other, shown):
    assert _claim("More", np.full((1, 3), ours), np.full((1, 3), other), claimed=0.1)[3] == shown


@pytest.mark.parametrize(("block", "records_per_s"), [("16 Mbit", 50), ("4 Mbit", 32), ("2 Mbit", 16)])
def test_the_time_to_record_work_follows_the_room_in_blocks_and_the_time_to_execute_it_does_not(block, records_per_s):
    ledger = [f"ledger.block_sizes=[{block}]", "ledger.intervals=[0.5 s]", "links.rates=[1 Gbit/s]"]
    scenario = load_scenario("iiot", [*ledger, "reward.omega=0.1", "servers.*.speed=1 THz"])
    [episode] = simulate(scenario, "paper", BuiltInRule("random").build(scenario, "paper", [0]), [0])
    assert episode.slots["throughput_per_s"].max() == 0  # Every slot breaks Eq 13, and its work still counts.
    expected = {"recorded_time_s": 100 * 50 / records_per_s, "executed_time_s": 100}
    assert work_times(episode, scenario) == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize(
    ("words", "named"), [(["a4"], "a5"), (["--quick", "--full"], "--full"), (["--out", "."], "--out")]
)
def test_bad_input_is_refused(edgeledger, words, named):
    Path("notes.txt").touch()
    ended = edgeledger("reproduce", *words)
    assert (ended.status, named in ended.err) == (2, True)


def test_a_folder_from_other_code_is_neither_resumed_nor_overwritten(edgeledger, monkeypatch):
    folders = []
    monkeypatch.setitem(
        reproduction.EXPERIMENTS, "b3", lambda bench, _: folders.append(bench.folder.name) or ReportPart({}, [])
    )
    for code in ("old", "old", "new", "new"):
        monkeypatch.setattr(fingerprint, "CODE", code)
        assert edgeledger("reproduce", "b3", "--quick").status == 0
    assert folders == ["reproduce-quick"] * 2 + ["reproduce-quick-new"] * 2
    ended = edgeledger("reproduce", "b3", "--quick", "--out", "runs/reproduce-quick")
    assert (ended.status, "from other code" in ended.err) == (2, True)


@pytest.mark.full
def test_every_figure_is_drawn_from_training_that_is_done_once(edgeledger, monkeypatch):
    least = Effort(steps=1, training_seeds=1, seeds=2)
    points = {"device_counts": [10], "omegas": [6], "record_sizes_kb": [30], "block_sizes_mbit": [4]}
    monkeypatch.setitem(BUDGETS, "quick", Budget(least, least, least, live_s=2, **points))
    assert edgeledger("reproduce", "B3", "--quick", "--out", "a").status == 0
    trained = {file: file.stat().st_mtime_ns for file in Path("a/policies").iterdir()}
    assert len(trained) == 5

    assert edgeledger("reproduce", "--quick", "--jobs", 1, "--out", "a").status in (0, 3)
    assert trained == {file: file.stat().st_mtime_ns for file in trained}
    figures = {f"a{number}" for number in range(5, 12)} | {"b3", "b4", "b5", "finality"}
    assert {file.stem for file in Path("a/figures").iterdir()} == figures
    assert Path("a/report.html").read_text().count(f">{least}</text>") == len(figures) - 1
    assert len(json.loads(Path("a/summary.json").read_text())["tables"]) == 10
