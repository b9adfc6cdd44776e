"""One measure against another, with a line through the points of a sweep."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edgeledger.experiment.report.chart import Chart, in_parts
from edgeledger.experiment.report.plots import label_measure, plot_points
from edgeledger.experiment.report.point_names import name_points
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


def trade_off_charts(
    name: str, entries: Entries, x: tuple[str, str], y: tuple[str, str], along: str | None = None
) -> Iterator[Chart]:
    """`x` and `y` are each a measure and its label. A policy that the swept key does not move is a single point."""
    arrangement = arrange(entries, along)
    axis, styles = arrangement.axis, line_numbers(entries, arrangement)
    for ending, panels in in_parts(arrangement.by_panel(entries), MOST_PANELS):
        sheet, named_points = panel_sheet([heading for heading, _ in panels]), list[list[tuple[str, Any]]]()
        for panel, (_, own) in zip(sheet.panels, panels, strict=True):
            named_points.append([])
            for line, points in arrangement.series(own).items():
                xs, ys = estimates_of(points, x[0]), estimates_of(points, y[0])
                means = np.array([xs, ys], float)[..., 0].T
                known = np.flatnonzero(np.isfinite(means).all(axis=1))
                moves = len(np.unique(means[known], axis=0)) > 1
                style = line_style(styles[line]) | ({} if moves and axis and axis.numbers else {"linestyle": "none"})
                if len(known):
                    sheet.key[line] = plot_points(panel, xs, ys, style)
                for index in known:
                    text = points[index].point[axis.key] if axis and moves else ""
                    is_parameter = axis and text and axis.key.startswith("policy.")
                    named_points[-1].append((axis.setting(text) if axis and is_parameter else text, means[index]))
            panel.margins(0.12)
            label_measure(panel.xaxis, x[1], estimates_of(entries, x[0]))
            label_measure(panel.yaxis, y[1], estimates_of(entries, y[0]))
        same_limits(sheet, "x")
        same_limits(sheet, "y")
        sheet.fit()
        unnamed = 0
        for panel, marks in zip(sheet.panels, named_points, strict=True):
            # The ends of the list come first, since they say in which direction the key rises.
            names = [mark for mark in marks if mark[0]]
            if names:
                unnamed += name_points(panel, [names[-1], *names[:-1]], [point for _, point in marks])
        caption = caption_of([entry for _, own in panels for entry in own], [x[0], y[0]])
        caption += f" The points are the values of {axis.key}." if axis else ""
        caption += f" There is no room to name {unnamed} of them." if unnamed else ""
        yield Chart(name, f"{y[1]} against {x[1]}{ending}", caption, sheet)
