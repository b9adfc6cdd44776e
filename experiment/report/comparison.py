"""The report of a comparison."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from edgeledger.experiment.report.canvas import Chart, canvas, curve_chart, plot_estimates, plot_sweep, stage_chart
from edgeledger.experiment.report.chart import by_name
from edgeledger.experiment.report.page import write_page
from edgeledger.experiment.results.bootstrap import Estimate
from edgeledger.experiment.results.formatting import ResultNote, number, seeds_used
from edgeledger.experiment.results.measures import class_measure
from edgeledger.experiment.results.statistics import PolicyEpisodes, Statistics, in_unit, label_of
from edgeledger.scenario.world import STAGES

_MOST_ROWS = 10


def write_comparison_report(
    folder: Path, summary: dict[str, Any], statistics: Statistics, findings: list[ResultNote]
) -> None:
    subtitle = f"Engine {summary['engine']}, {seeds_used(summary['seeds'], summary['training_seeds'])}"
    write_page(
        folder,
        f"Policies on {summary['scenario']}",
        subtitle,
        {},
        findings,
        statistics.tables(),
        comparison_charts(statistics),
    )


def comparison_charts(statistics: Statistics) -> dict[str, Chart]:
    """The report's charts by name. Nothing is written."""
    return by_name(_charts(statistics))


def plot_measure(axes: Any, entries: list[PolicyEpisodes], measure: str, label: str) -> None:
    """Lines across a sweep, or without one a row for each policy."""
    series: dict[str, list[Estimate]] = {}
    for entry in entries:
        series.setdefault(entry.policy, []).append(in_unit(measure, entry.estimate(measure)))
    if keys := entries[0].point:
        points = list(dict.fromkeys(", ".join(entry.point.values()) for entry in entries))
        plot_sweep(axes, ", ".join(keys), points, label, series)
    else:
        plot_estimates(axes, label, {policy: estimates[0] for policy, estimates in series.items()})


def _mark_loads(axes: Axes, entries: list[PolicyEpisodes]) -> None:
    """Put the offered load below each labelled point of a sweep."""
    loads = list({tuple(entry.point.values()): entry.load for entry in entries}.values())
    ticks = {int(place): text.get_text() for place, text in zip(axes.get_xticks(), axes.get_xticklabels(), strict=True)}
    places = list(ticks)[:: 1 + len(ticks) // 11]
    axes.set_xticks(places, [f"{ticks[place]}\n({number(loads[place].tasks_per_s)})" for place in places])
    axes.set_xlabel(f"{axes.get_xlabel()} (offered tasks/s)")


def _charts(statistics: Statistics) -> Iterator[Chart]:
    entries = statistics.entries
    for measure in statistics.shown:
        figure, [axes] = canvas(bottom_in=0.65) if statistics.keys else canvas(left_in=1.35)
        plot_measure(axes, entries, measure, label_of(measure))
        if statistics.keys:
            _mark_loads(axes, entries)
        yield Chart(measure.replace("_", "-"), label_of(measure), "Means, with 95% bootstrap intervals.", figure)

    classes = list(dict.fromkeys(each for entry in entries for each in entry.classes))
    for place, task_class in enumerate(classes[:_MOST_ROWS], 1):
        figure, [axes] = canvas() if statistics.keys else canvas(left_in=1.35)
        plot_measure(axes, entries, class_measure(task_class, "on_time_share"), label_of("on_time_share"))
        yield Chart(f"class-{place}", f"On time: {task_class}", "Means, with 95% bootstrap intervals.", figure)

    named = {" ".join([entry.policy, *entry.point.values()]): entry for entry in entries}
    some = f" The first {_MOST_ROWS} of each are shown." if len(named) > _MOST_ROWS else ""
    first = list(named.items())[:_MOST_ROWS]
    figure, [axes] = canvas(left_in=1.35)
    ranges = {name: Estimate(*(e.estimate(f"latency_p{rank}_s").mean for rank in (95, 50, 99))) for name, e in first}
    plot_estimates(axes, "Latency (s)", ranges)
    caption = f"From the median to p99, with a dot at p95, over the tasks that became final.{some}"
    yield Chart("latency", "Latency distribution", caption, figure)
    stages = stage_chart([(name, [entry.estimate(f"{stage}_s").mean for stage in STAGES]) for name, entry in first])
    yield stages._replace(caption=stages.caption + some)
    if curves := [(name, entry.curves) for name, entry in named.items() if entry.curves]:
        yield curve_chart(dict(curves[:_MOST_ROWS]))
