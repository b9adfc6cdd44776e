"""Fits a scenario to a live run, checks it in the twin, and writes it."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from edgeledger.experiment.calibrating.fitted import Fitted, fit_table, undetermined
from edgeledger.experiment.calibrating.link_keys import with_links
from edgeledger.experiment.calibrating.links import fit_links
from edgeledger.experiment.calibrating.observed import ObservedRun, read_run
from edgeledger.experiment.calibrating.overheads import with_overheads, with_real_blocks
from edgeledger.experiment.calibrating.replay import Times, mean_times, replayed_times
from edgeledger.experiment.calibrating.speeds import fit_speeds
from edgeledger.experiment.finished.display import results_html
from edgeledger.experiment.results.alignment import aligned
from edgeledger.experiment.results.folder import make_folder, naming
from edgeledger.experiment.results.formatting import ResultNote, TextTable, number
from edgeledger.scenario.arguments import checked
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario, scenario_text
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.units import BIT_RATE
from edgeledger.scenario.world import STAGES

_CLOSE = 0.15
"""The twin should come this near to the run's mean latency."""


@dataclass(frozen=True)
class Calibration:
    scenario: Scenario = field(repr=False)
    figures: list[Fitted] = field(repr=False)
    """Each quantity, whether or not the run determined it."""
    times_s: dict[str, Times]
    """The mean of each stage and of `latency`: `live`, and in the twin with the `stated` and the `fitted` figures."""
    warnings: list[str]

    @property
    def undetermined(self) -> list[str]:
        """What the run could not determine, why not, and which of the scenario's own values were kept."""
        return list(undetermined(self.figures))

    def tables(self) -> list[TextTable]:
        rows = [
            [name, *(number(None if math.isnan(own[name]) else 1000 * own[name]) for own in self.times_s.values())]
            for name in (*STAGES, "latency")
        ]
        headings = ["Stage", "Live", "Twin as stated", "Twin as fitted"]
        return [fit_table(self.figures), TextTable("Mean milliseconds, with the run's own decisions", headings, rows)]

    def notes(self) -> list[ResultNote]:
        return [*map(ResultNote, self.undetermined), *(ResultNote(text, True) for text in self.warnings)]

    def _repr_html_(self) -> str:
        return results_html(f"Calibration of {self.scenario.name}", self.tables(), self.notes(), None)


@checked
def calibrate(run: str | Path, out: str | Path | None = None) -> Calibration:
    """Do what `edgeledger calibrate` does. `run` is a live run's folder, and without `out` nothing is written."""
    if out and (Path(out).exists() or Path(out).is_symlink()):
        raise BadInput(f"--out: {out} already exists and is never overwritten; name a new file")
    observed = read_run(Path(run))
    fitted, figures = _fit(observed)
    try:
        fitted = load_scenario(fitted)
    except BadInput as error:
        raise BadInput(f"{run}: the figures that fit this run are not those of a valid scenario: {error}") from None
    times_s = {
        "live": mean_times(observed.tasks, observed.blocks, observed.scenario),
        "stated": replayed_times(observed, observed.scenario),
        "fitted": replayed_times(observed, fitted),
    }
    result = Calibration(fitted, figures, times_s, list(_warnings(observed, times_s)))
    if out:
        make_folder(Path(out).parent)
        with naming(Path(out)) as file:
            file.write_text(_heading(result, observed, Path(run)) + scenario_text(fitted), "utf-8")
    return result


def _fit(run: ObservedRun) -> tuple[Scenario, list[Fitted]]:
    scenario, speeds = fit_speeds(run)
    if scenario.network:
        why = "a `network` is always emulated, and one run does not time each hop"
        return scenario, [*speeds, Fitted("rate and delay", "every link", BIT_RATE, None, None, remark=why)]
    wires = fit_links(run)
    linked, links = with_links(scenario, wires)
    if scenario.links.emulate:
        return linked, speeds + links
    scenario, blocks = with_real_blocks(run, scenario)
    scenario, overheads = with_overheads(run, scenario, wires)
    return scenario, speeds + links + blocks + overheads


def _warnings(run: ObservedRun, times_s: dict[str, Times]) -> Iterator[str]:
    if not run.summary.faithful:
        yield f"The run was not faithful, so the fit may describe the host's trouble too. {run.summary.advice}"
    if run.summary.interrupted:
        yield f"The run was interrupted, and the fit rests on its first {len(run.decisions):,} slots."
    error = times_s["fitted"]["latency"] / times_s["live"]["latency"] - 1 if times_s["live"]["latency"] else 0.0
    if abs(error) > _CLOSE:
        yield (
            f"With the fitted figures the twin's mean latency is still {error:+.0%} from the run's. "
            "The table of stages shows where they differ."
        )


def _heading(result: Calibration, run: ObservedRun, folder: Path) -> str:
    """The fit, as comments. A line break in a name would end its comment, so it becomes a space."""
    summary = run.summary
    lines = [f"Calibrated from {folder}: {summary.policy} on {summary.engine}, with seed {summary.seed}.", ""]
    for table in result.tables():
        lines += [table.title, *aligned([table.headings, *table.rows]), ""]
    for note in result.notes():
        lines += textwrap.wrap(note.text, 118, subsequent_indent="  ", break_on_hyphens=False)
    lines.append("Every other key is the run's own.")
    printable = ("".join(each if each.isprintable() else " " for each in line) for line in lines)
    return "".join(f"# {line}".rstrip() + "\n" for line in printable)
