"""The report of a comparison."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgeledger.experiment.report.chart import Chart, by_name, in_parts
from edgeledger.experiment.report.page import write_page
from edgeledger.experiment.report.plots import curve_charts, label_measure, plot_rows, stage_charts
from edgeledger.experiment.report.sheet import MOST_ROWS, Sheet
from edgeledger.experiment.report.sweeps import Entries, measure_charts
from edgeledger.experiment.report.swept_keys import name_of
from edgeledger.experiment.report.trade_off import trade_off_charts
from edgeledger.experiment.results.bootstrap import Estimate
from edgeledger.experiment.results.folder import slug
from edgeledger.experiment.results.formatting import ResultNote, seeds_used
from edgeledger.experiment.results.measures import OWN, class_measure, measure_called
from edgeledger.experiment.results.statistics import Statistics, label_of
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.keys import nearest
from edgeledger.scenario.world import STAGES

_AXIS_LABELS = {"throughput_per_s": "Throughput (tasks/s)", "energy_j": "Energy of a task (J)"}
"""Where a table's heading is too short to stand alone."""


def write_comparison_report(
    folder: Path, summary: dict[str, Any], statistics: Statistics, findings: list[ResultNote]
) -> None:
    title = f"Policies on {summary['scenario']}"
    subtitle = f"Engine {summary['engine']}, {seeds_used(summary['seeds'], summary['training_seeds'])}"
    write_page(folder, title, subtitle, {}, findings, statistics.tables(), comparison_charts(statistics))


def comparison_charts(statistics: Statistics) -> dict[str, Chart]:
    """The report's charts by name. Nothing is written."""
    return by_name(_charts(statistics))


def measure_chart(statistics: Statistics, measure: str, x: str | None = None) -> Chart:
    """Of any measure in `means.csv`. `x` is the swept key for the horizontal axis."""
    _check(statistics, [measure], x)
    return _only(measure_charts(slug(measure), statistics.entries, measure, _label(measure), x, split=False))


def trade_off_chart(statistics: Statistics, x: str, y: str, along: str | None = None) -> Chart:
    """The measure `y` against the measure `x`, with a line along the swept key `along`."""
    _check(statistics, [x, y], along)
    return _only(_trade_off_charts(statistics.entries, x, y, along, split=False))


def _check(statistics: Statistics, measures: list[str], key: str | None) -> None:
    known = list(dict.fromkeys(name for entry in statistics.entries for name in entry.measures))
    for measure in measures:
        if measure not in known:
            raise BadInput(f"{measure!r} is not a measure of this comparison; {nearest(str(measure), known)}")
    if key is not None and key not in statistics.keys:
        advice = nearest(str(key), statistics.keys) if statistics.keys else "this comparison has no sweep"
        raise BadInput(f"{key!r} is not a swept key; {advice}")


def _only(charts: Iterator[Chart]) -> Chart:
    [chart] = by_name(charts).values()
    return chart


def _label(measure: str) -> str:
    known = measure_called(measure)
    if known and measure.startswith("classes."):
        return f"{measure.removeprefix('classes.').rpartition('.')[0]}: {_label(known.name)}"
    return _AXIS_LABELS.get(measure) or label_of(measure)


def _trade_off_charts(entries: Entries, x: str, y: str, along: str | None, split: bool = True) -> Iterator[Chart]:
    return trade_off_charts(f"trade-off-{slug(y)}", entries, (x, _label(x)), (y, _label(y)), along, split)


def _charts(statistics: Statistics) -> Iterator[Chart]:
    entries, shown = statistics.entries, statistics.shown
    for measure in shown:
        yield from measure_charts(slug(measure), entries, measure, _label(measure))
    if parameter := next((key for key in statistics.keys if key.startswith("policy.")), None):
        costs = [name for name in shown if name in ("energy_j", "price") or name.startswith(OWN)]
        for cost in costs or ["reward_per_slot"]:
            yield from _trade_off_charts(entries, "latency_mean_s", cost, parameter)
    for place, task_class in enumerate(dict.fromkeys(each for entry in entries for each in entry.classes), 1):
        measure = class_measure(task_class, "on_time_share")
        yield from measure_charts(f"class-{place}", entries, measure, _label(measure))
    yield from _charts_of_all_rows(statistics)


def _charts_of_all_rows(statistics: Statistics) -> Iterator[Chart]:
    """Those with a row or a curve for each policy at each point. A policy's rows stand together."""
    policies = list(dict.fromkeys(entry.policy for entry in statistics.entries))
    entries = sorted(statistics.entries, key=lambda entry: policies.index(entry.policy))
    named = [(", ".join([entry.policy, *entry.point.values()]), entry) for entry in entries]
    rows_label = "; ".join(["Policy", *map(name_of, statistics.keys)]) if statistics.keys else ""
    ranges = [(name, Estimate(*(e.estimate(f"latency_p{rank}_s").mean for rank in (95, 50, 99)))) for name, e in named]
    for ending, rows in in_parts(ranges, MOST_ROWS):
        sheet = Sheet()
        [panel] = sheet.panels
        plot_rows(panel, [name for name, _ in rows], {"": [found for _, found in rows]})
        label_measure(panel.xaxis, "Latency: median, p95 and p99 (s)", [found for _, found in ranges])
        panel.set_ylabel(rows_label)
        caption = "From the median to p99, with a dot at p95, over the tasks that became final."
        yield Chart("latency", f"Latency distribution{ending}", caption, sheet)
    stages_s = [(name, [entry.estimate(f"{stage}_s").mean for stage in STAGES]) for name, entry in named]
    yield from stage_charts(stages_s, rows_label)
    yield from curve_charts({name: entry.curves for name, entry in named if entry.curves})
