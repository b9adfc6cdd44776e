import polars as pl
import pytest

from edgeledger.experiment import run
from edgeledger.model import capacity
from tests.twin.graphs import DIAMOND, ONE_TASK, idle_system


def test_a_run_has_a_row_for_each_step_and_a_chart_of_the_schedule(tmp_path):
    result = run(
        idle_system(), on="twin", policy="nearest", seed=ONE_TASK, out=tmp_path / "run", baselines=False, report=True
    )
    written = pl.read_csv(result.folder / "steps.csv")
    assert written.columns == result.steps.columns
    assert written["step"].to_list() == ["a", "b", "c", "d"]
    assert written["server"].to_list() == ["s0"] * 4
    assert written["finished_s"].to_list() == pytest.approx([2, 4, 7, 8])
    assert "Schedule: flow" in (result.folder / "report.html").read_text()


def test_the_ledgers_capacity_counts_a_record_for_each_step():
    diamond, single = (idle_system("ledger.consensus=pbft", graph={"steps": DIAMOND[:steps]}) for steps in (4, 1))
    assert capacity.record_s(diamond) == pytest.approx(4 * capacity.record_s(single))
