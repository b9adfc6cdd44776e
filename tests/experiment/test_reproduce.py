import json
from pathlib import Path

import pytest

from edgeledger.experiment.bootstrap import Estimate
from edgeledger.experiment.papers.bench import BUDGETS, Budget, Effort
from edgeledger.experiment.papers.paper_a import verdict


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


@pytest.mark.parametrize(
    ("words", "named"), [(["a4"], "a5"), (["--quick", "--full"], "--full"), (["--out", "."], "--out")]
)
def test_bad_input_is_refused(edgeledger, words, named):
    Path("notes.txt").touch()
    ended = edgeledger("reproduce", *words)
    assert (ended.status, named in ended.err) == (2, True)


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
    assert len(json.loads(Path("a/summary.json").read_text())["tables"]) == 5
