"""A finished run, whether it was just played or is read from its folder."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from edgeledger.experiment.finished.display import Charts, results_html
from edgeledger.experiment.results.folder import make_folder, naming, replacing
from edgeledger.experiment.results.formatting import findings, run_tables
from edgeledger.experiment.results.links import link_table
from edgeledger.experiment.results.reputation import reputation_table
from edgeledger.experiment.results.run import CURVE_FILE, TWIN_FOLDER
from edgeledger.experiment.results.statistics import Curve
from edgeledger.experiment.results.tables import TABLES
from edgeledger.experiment.results.writer import write_tables
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.twin.garbage import collector_paused


class RunData(Protocol):
    """What a run's tables and figures are made from."""

    @property
    def episode(self) -> Episode: ...

    @property
    def twin(self) -> Episode | None:
        """The twin's prediction of a live run."""

    @property
    def curve(self) -> Curve | None:
        """The training of a learned policy."""

    def table(self, name: str) -> pl.DataFrame | None: ...


@dataclass(frozen=True)
class RunInMemory:
    """The data of a run that this process played."""

    scenario: Scenario
    episode: Episode
    twin: Episode | None
    curve: Curve | None

    def table(self, name: str) -> pl.DataFrame | None:
        if name == "links":
            return link_table(self.episode, self.scenario) if self.episode.links else None
        return {**TABLES, "reputation": reputation_table}[name](self.episode, self.scenario)

    def save_references(self, folder: Path) -> None:
        """Write what the report shows beside the run itself, so that it can be drawn again."""
        if self.twin:
            make_folder(folder / TWIN_FOLDER)
            write_tables(self.twin, self.scenario, folder / TWIN_FOLDER)
        if self.curve:
            with replacing(folder / CURVE_FILE) as partial:
                partial.write_text(json.dumps(self.curve), "utf-8")


@dataclass(frozen=True, eq=False)
class Run:
    """`summary` and the tables hold what the files of the same names in `folder` do.

    A table is made on first use, since it can take more memory than the run did.
    """

    folder: Path | None
    """None for a run that was not saved."""
    scenario: Scenario = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    _data: RunData = field(repr=False)

    @cached_property
    def tasks(self) -> pl.DataFrame:
        return self._table("tasks")

    @cached_property
    def steps(self) -> pl.DataFrame:
        """Empty, and without a file, where no class has a graph."""
        return self._table("steps")

    @cached_property
    def decisions(self) -> pl.DataFrame:
        return self._table("decisions")

    @cached_property
    def blocks(self) -> pl.DataFrame:
        return self._table("blocks")

    @cached_property
    def links(self) -> pl.DataFrame | None:
        """None without a network."""
        return self._data.table("links")

    @cached_property
    def reputation(self) -> pl.DataFrame | None:
        """None without adversaries or checks."""
        return self._data.table("reputation")

    @cached_property
    def figures(self) -> Charts:
        """The report's charts, by name."""
        from edgeledger.experiment.report.run import run_charts

        data = self._data
        return Charts(run_charts(self.scenario, self.summary, data.episode, data.twin, data.curve))

    def _table(self, name: str) -> pl.DataFrame:
        table = self._data.table(name)
        assert table is not None
        return table

    def _repr_html_(self) -> str:
        title = f"{self.summary['policy']} on {self.scenario.name}"
        return results_html(title, run_tables(self.summary), findings(self.summary), self.folder)


@collector_paused()  # Going through Matplotlib's objects would take a fifth of the time.
def draw_run_report(run: Run, folder: Path) -> None:
    """Write `report.html` and `figures/`."""
    from edgeledger.experiment.report.run import write_run_report

    episode, twin, curve = run._data.episode, run._data.twin, run._data.curve
    with naming(folder / "report.html"):
        write_run_report(folder, run.scenario, run.summary, episode, twin, curve)
