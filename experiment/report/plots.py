"""The plots that several reports share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D

from edgeledger.experiment.report.chart import Chart, in_parts
from edgeledger.experiment.report.lettering import NOTE_SIZE
from edgeledger.experiment.report.scales import scale_to_measure
from edgeledger.experiment.report.sheet import MOST_ROWS, Panel, Sheet
from edgeledger.experiment.report.style import GREY, curve_style, fill_style, line_style
from edgeledger.experiment.results.bootstrap import Estimate
from edgeledger.scenario.world import STAGES

MAX_POINTS = 300
"""Of one line, so that a page does not grow with its run."""
Curves = Sequence[Mapping[str, list[float]]]
"""A learner's rewards during training, for each training seed."""


def thin(values: Any) -> Any:
    """Means over runs of neighbours along the first axis. A NaN is no value, and is left out of its mean."""
    values = np.asarray(values, float)
    if len(values) <= MAX_POINTS:
        return values
    starts, known = np.linspace(0, len(values), MAX_POINTS, endpoint=False).astype(int), ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.where(known, values, 0), starts) / np.add.reduceat(known, starts, dtype=int)


def thinned(count: int, things: str) -> str:
    """What a caption adds about `thin`."""
    return f" A point is the mean of about {count / MAX_POINTS:,.3g} {things}." if count > MAX_POINTS else ""


def spread_indices(count: int, most: int = MAX_POINTS) -> Any:
    """Evenly spread indices, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def plot_points(panel: Panel, x: Any, y: Any, style: Mapping[str, Any]) -> Line2D:
    """Markers with error bars. Each of `x` and `y` is a list of numbers, or of `Estimate`s."""
    x, y = np.array(x, float), np.array(y, float)
    means = [each if each.ndim == 1 else each[:, 0] for each in (x, y)]
    for along, (estimates, cap) in enumerate(((x, "|"), (y, "_"))):
        if estimates.ndim > 1:
            # One line holds all the bars, with a NaN between each two.
            ends = [np.repeat(mean, 3) for mean in means]
            ends[along] = np.column_stack([estimates[:, 1:], np.full(len(estimates), np.nan)]).ravel()
            panel.plot(*ends, color=style["color"], lw=0.6, marker=cap, markersize=3, mew=0.6, gid="intervals")
    return panel.plot(*means, **style, zorder=3, gid="means")[0]


def plot_rows(
    panel: Panel,
    rows: Sequence[str],
    series: Mapping[str, Sequence[Estimate]],
    styles: Mapping[str, int] | None = None,
) -> dict[str, Line2D]:
    """A row for each name in `rows`, with a mean and its interval for each of the series, one below the other."""
    handles = {}
    for lane, (name, estimates) in enumerate(series.items()):
        places = np.arange(len(rows)) + 0.8 * ((lane + 0.5) / len(series) - 0.5)
        style = line_style(styles[name] if styles else lane) | {"linestyle": "none"}
        handles[name] = plot_points(panel, estimates, places, style)
    table = np.array(list(series.values()), float)
    for row in np.flatnonzero(np.isnan(table[..., 0]).all(axis=0)).tolist():
        panel.text(0.02, row, "no value", transform=panel.get_yaxis_transform(), va="center", c=GREY, size=NOTE_SIZE)
    panel.name_rows(rows, max(12, 6 * len(series) + 4))
    if len(series) > 1:
        panel.hlines(np.arange(1, len(rows)) - 0.5, 0, 1, "#cccccc", lw=0.4, transform=panel.get_yaxis_transform())
    else:
        panel.grid(axis="y", color="#e8e8e8", linewidth=0.4)
    return handles


def label_measure(axis: Any, label: str, estimates: Any) -> None:
    """Name the axis of a measure, and choose its scale. Percentages are always linear."""
    table = np.array(estimates, float).reshape(-1, 3)
    axis.set_label_text(label)
    is_percentage, values = label.endswith("(%)"), set(table[np.isfinite(table)])
    if values == {0} or (is_percentage and values == {100}):  # Ticks around that one value would be impossible ones.
        end = 100 if is_percentage else 1
        axis.axes.set(**{f"{axis.axis_name}lim": (-0.05 * end, 1.05 * end)})
    elif not is_percentage:
        scale_to_measure(axis, table[:, 0], table[:, 1])


def stage_charts(stages_s: Sequence[tuple[str, Sequence[float | None]]], rows_label: str = "") -> Iterator[Chart]:
    for ending, rows in in_parts(stages_s, MOST_ROWS):
        sheet = Sheet()
        [panel], table = sheet.panels, np.nan_to_num(np.array([times for _, times in rows], float))
        lefts = table.cumsum(axis=1) - table
        for index, stage in enumerate(STAGES):
            sheet.key[stage] = plot_bars(panel, table[:, index], lefts[:, index], **fill_style(index, len(STAGES)))
        panel.name_rows([name for name, _ in rows], 14)
        panel.set(xlabel="Mean time (s)", ylabel=rows_label, xlim=0)
        yield Chart("stages", f"Where the time goes{ending}", "Over the tasks that became final.", sheet)


def plot_bars(panel: Panel, lengths: Any, starts: Any = 0.0, **style: Any) -> Any:
    """A bar in each row. One collection is built and drawn much faster than Matplotlib's own bars."""
    starts = np.broadcast_to(starts, len(lengths))
    corners = [
        [(start, row - 0.32), (start + length, row - 0.32), (start + length, row + 0.32), (start, row + 0.32)]
        for row, (start, length) in enumerate(zip(starts, lengths, strict=True))
        if length > 0
    ]
    bars = panel.add_collection(PolyCollection(corners, lw=0, **style))
    panel.autoscale_view()
    return bars


def plot_layers(panel: Panel, edges: Any, layers: Sequence[Any], fills: Sequence[Mapping[str, Any]]) -> list[Any]:
    """Areas stacked on each other. A layer has a value between each pair of edges."""
    levels = np.cumsum([np.zeros(len(edges) - 1), *layers], axis=0).repeat(2, axis=1)
    x, filled = np.repeat(edges, 2)[1:-1], np.diff(levels, axis=0) > 0  # An empty area would print as a hairline.
    return [
        panel.fill_between(x, levels[index], levels[index + 1], where=filled[index], lw=0, **fill)
        for index, fill in enumerate(fills)
    ]


def curve_sheet(curves: Mapping[str, Curves], footnote: str = "") -> Sheet:
    """Each name's mean over its training seeds, in a band from the worst to the best."""
    sheet = Sheet(footnote=footnote)
    [panel] = sheet.panels
    for index, (name, each) in enumerate(curves.items()):
        steps, rewards = thin(each[0]["steps"]), thin(np.transpose([curve["reward"] for curve in each]))
        style = curve_style(index) if len(steps) > 8 else line_style(index)
        [sheet.key[name]] = panel.plot(steps, rewards.mean(axis=1), **style)
        panel.fill_between(steps, rewards.min(1), rewards.max(1), color=style["color"], alpha=0.15, linewidth=0)
    panel.set(xlabel="Slots played in training", ylabel="Reward per slot")
    return sheet


def curve_charts(curves: Mapping[str, Curves]) -> Iterator[Chart]:
    caption = "On training episodes, exploration included. A band goes from the worst training seed to the best."
    for ending, part in in_parts(list(curves.items()), 8):
        yield Chart("learning", f"Learning{ending}", caption, curve_sheet(dict(part)))
