"""One measure against another, with a line through the points of a sweep."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edgeledger.experiment.report.chart import Chart, in_parts
from edgeledger.experiment.report.plots import label_measure, plot_points
from edgeledger.experiment.report.point_names import name_points
from edgeledger.experiment.report.sheet import Panel
from edgeledger.experiment.report.style import line_style
from edgeledger.experiment.report.sweeps import (
    MOST_PANELS,
    Entries,
    arrange,
    caption_of,
    estimates_of,
    line_numbers,
    panel_sheet,
    same_limits,
)
from edgeledger.experiment.report.swept_keys import SweptKey
from edgeledger.experiment.results.bootstrap import Estimate

_Mark = tuple[str, Any]
"""A point's name, which may be empty, and its place."""


def trade_off_charts(
    name: str, entries: Entries, x: tuple[str, str], y: tuple[str, str], along: str | None = None, split: bool = True
) -> Iterator[Chart]:
    """`x` and `y` are each a measure and its label. With `split`, a chart has no more panels than fit on a page."""
    arrangement = arrange(entries, along)
    axis, styles, every_panel = arrangement.axis, line_numbers(entries, arrangement), arrangement.by_panel(entries)
    for ending, panels in in_parts(every_panel, MOST_PANELS if split else len(every_panel)):
        sheet = panel_sheet([heading for heading, _ in panels])
        marks: dict[Panel, list[_Mark]] = {panel: [] for panel in sheet.panels}
        for panel, (_, own) in zip(sheet.panels, panels, strict=True):
            for line, points in arrangement.series(own).items():
                xs, ys = estimates_of(points, x[0]), estimates_of(points, y[0])
                if own_marks := _marks(points, xs, ys, axis):
                    is_joined = own_marks[0][0] and axis and axis.numbers
                    style = line_style(styles[line]) | ({} if is_joined else {"linestyle": "none"})
                    sheet.key[line] = plot_points(panel, xs, ys, style)
                    marks[panel] += own_marks
            panel.margins(0.14)
            label_measure(panel.xaxis, x[1], estimates_of(entries, x[0]))
            label_measure(panel.yaxis, y[1], estimates_of(entries, y[0]))
        same_limits(sheet, "x")
        same_limits(sheet, "y")
        sheet.fit()
        unnamed = sum(
            name_points(panel, [mark for mark in own if mark[0]], [place for _, place in own])
            for panel, own in marks.items()
            if own
        )
        caption = caption_of([entry for _, own in panels for entry in own], [x[0], y[0]])
        caption += f" The points are the values of {axis.key}." if axis else ""
        caption += f" There is no room to name {unnamed} of them." if unnamed else ""
        yield Chart(name, f"{y[1]} against {x[1]}{ending}", caption, sheet)


def _marks(points: Entries, xs: list[Estimate], ys: list[Estimate], axis: SweptKey | None) -> list[_Mark]:
    """Those that have both values. The last comes first, so that both ends of a crowded line get their names."""
    means = np.array([xs, ys], float)[..., 0].T
    known = np.roll(np.flatnonzero(np.isfinite(means).all(axis=1)), 1).tolist()
    if not axis or len(np.unique(means[known], axis=0)) < 2:
        return [("", means[index]) for index in known]  # The key does not move this policy.
    texts = [points[index].point[axis.key] for index in known]
    names = map(axis.setting, texts) if axis.key.startswith("policy.") else texts
    return list(zip(names, means[known], strict=True))
