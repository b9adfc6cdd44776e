"""A finished comparison, whether it was just made or is read from its folder."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from edgeledger.experiment.finished.display import Charts, results_html
from edgeledger.experiment.finished.files import reading
from edgeledger.experiment.results.folder import TASK_ROWS_FILE, naming
from edgeledger.experiment.results.formatting import ResultNote, TextTable
from edgeledger.experiment.results.statistics import Statistics
from edgeledger.scenario.arguments import checked
from edgeledger.scenario.errors import BadInput

if TYPE_CHECKING:
    from edgeledger.experiment.report.chart import Chart


@dataclass(frozen=True, eq=False)
class Comparison:
    """The three data frames hold what the CSV files of the same names in `folder` do."""

    folder: Path
    episodes: pl.DataFrame = field(repr=False)
    means: pl.DataFrame = field(repr=False)
    differences: pl.DataFrame = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    tables: list[TextTable] = field(repr=False)
    findings: list[ResultNote] = field(repr=False)
    _statistics: Statistics = field(repr=False)
    _working_folder: Path = field(default_factory=Path.cwd, repr=False)
    """What `folder` is relative to, since a notebook may move on before it asks for `tasks`."""

    @cached_property
    def tasks(self) -> pl.DataFrame:
        """A row for each task of each episode."""
        if not (file := self._working_folder / self.folder / TASK_ROWS_FILE).is_file():
            raise BadInput(f"{self.folder}: this comparison kept no tasks; repeat it with tasks=True, or --tasks")
        with reading(file):
            return pl.read_parquet(file, glob=False)

    @cached_property
    def figures(self) -> Charts:
        """The report's charts, by name."""
        from edgeledger.experiment.report.comparison import comparison_charts

        return Charts(comparison_charts(self._statistics))

    @checked
    def plot(self, measure: str, x: str | None = None) -> "Chart":
        """A chart of any measure in `means`. `x` is the swept key for the horizontal axis."""
        from edgeledger.experiment.report.comparison import measure_chart

        return measure_chart(self._statistics, measure, x)

    @checked
    def trade_off(self, x: str, y: str, along: str | None = None) -> "Chart":
        """The measure `y` against the measure `x`, with a line along the swept key `along`."""
        from edgeledger.experiment.report.comparison import trade_off_chart

        return trade_off_chart(self._statistics, x, y, along)

    def _repr_html_(self) -> str:
        return results_html(f"Policies on {self.summary['scenario']}", self.tables, self.findings, self.folder)


def draw_comparison_report(comparison: Comparison, folder: Path) -> None:
    """Write `report.html` and `figures/`."""
    from edgeledger.experiment.report.comparison import write_comparison_report

    with naming(folder / "report.html"):
        write_comparison_report(folder, comparison.summary, comparison._statistics, comparison.findings)
