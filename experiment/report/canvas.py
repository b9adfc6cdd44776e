"""The look of every chart, and the plots that several reports share. No pyplot: it keeps global state."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgeledger.experiment.report.chart import Chart
from edgeledger.experiment.report.style import COLOURS, GREY, RED
from edgeledger.experiment.results.bootstrap import Estimate
from edgeledger.scenario.world import STAGES

__all__ = ["COLOURS", "GREY", "RED", "Chart"]

MAX_POINTS = 300


def canvas(
    rows: int = 1, columns: int = 1, left_in: float = 0.7, footnote: str = "", bottom_in: float = 0.5
) -> tuple[Figure, list[Axes]]:
    """Margins are fixed, since automatic layout draws everything twice."""
    bottom_in += 0.18 if footnote else 0
    width, height = 5.2 * columns, bottom_in + 2.3 + (2.7 * (rows - 1) if columns > 1 else 0)
    figure = Figure((width, height))
    figure.text(0.01, 0.04 / height, footnote, fontsize=7, color=GREY, va="bottom")
    margins = {
        "left": left_in / width,
        "right": 1 - 0.15 / width,
        "bottom": bottom_in / height,
        "top": 1 - 0.45 / height,
    }
    gaps = {"hspace": 0.5 if columns > 1 else 0.25, "wspace": (left_in + 0.15) / (5.05 - left_in)}
    axes = figure.subplots(rows, columns, squeeze=False, sharex=columns == 1, gridspec_kw=margins | gaps)
    for each in axes.flat:
        each.locator_params(nbins=6 if rows == 1 or columns > 1 else 4)
    return figure, list(axes.flat)


def legend(axes: Axes, handles: Mapping[str, Any]) -> None:
    """Above the plot, in two rows at most."""
    shown = list(handles)[:10]
    axes.legend(
        [handles[name] for name in shown],
        [short(name, 22) for name in shown],
        loc="lower left",
        bbox_to_anchor=(-0.02, 1),
        ncols=len(shown) if sum(len(name) + 6 for name in shown) < 76 else (len(shown) + 1) // 2,
        columnspacing=1,
        handlelength=1.4,
        handletextpad=0.5,
        borderaxespad=0.1,
        labelspacing=0.2,
    )


def short(name: str, length: int = 18) -> str:
    return name if len(name) <= length else f"{name[: length // 2 - 1]}…{name[-length // 2 :]}"


def name_rows(axes: Axes, names: Sequence[str], every: int = 1) -> None:
    """Label rows 0, 1, ... from the top."""
    axes.set_yticks(range(0, len(names), every), [short(name) for name in names[::every]])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def thin(values: Any) -> Any:
    """Means over runs of neighbours along the first axis, so that a page does not grow with its run."""
    values = np.asarray(values, float)
    if len(values) <= MAX_POINTS:
        return values
    starts = np.linspace(0, len(values), MAX_POINTS, endpoint=False).astype(int)
    return (np.add.reduceat(values, starts).T / np.diff(starts, append=len(values))).T


def stage_chart(stages_s: Sequence[tuple[str, Sequence[float | None]]]) -> Chart:
    figure, [axes] = canvas(left_in=1.35)
    table = np.nan_to_num(np.array([times for _, times in stages_s], float))
    lefts = table.cumsum(axis=1) - table
    bars: Any = [
        axes.barh(range(len(table)), table[:, i], 0.6, lefts[:, i], label=name) for i, name in enumerate(STAGES)
    ]
    name_rows(axes, [name for name, _ in stages_s])
    axes.set_xlabel("Mean time (s)")
    figure.legend(handles=bars, loc="upper center", ncols=len(STAGES), handlelength=1, columnspacing=1.2)
    return Chart("stages", "Where the time goes", "Over the tasks that became final.", figure)


def plot_curves(axes: Axes, curves: Mapping[str, Sequence[Mapping[str, list[float]]]]) -> None:
    """Each name's mean over its training seeds, in a band from the worst to the best."""
    lines = {}
    for name, each in curves.items():
        steps, rewards = thin(each[0]["steps"]), thin(np.transpose([curve["reward"] for curve in each]))
        [lines[name]] = axes.plot(steps, rewards.mean(axis=1), marker="o" if len(steps) < 3 else "")
        axes.fill_between(steps, rewards.min(1), rewards.max(1), color=lines[name].get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="Slots played in training", ylabel="Reward per slot")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    legend(axes, lines)


def curve_chart(curves: Mapping[str, Sequence[Mapping[str, list[float]]]]) -> Chart:
    figure, [axes] = canvas()
    plot_curves(axes, curves)
    return Chart("learning", "Learning", "On training episodes, exploration included.", figure)


def plot_estimates(axes: Axes, label: str, estimates: Mapping[str, Estimate]) -> None:
    """A row for each name: its mean and interval."""
    for row, (mean, low, high) in enumerate(np.array(list(estimates.values()), float)):
        axes.plot([low, high], [row, row], color=COLOURS[row % len(COLOURS)], linewidth=2.5, alpha=0.5)
        axes.plot(mean, row, "o", color=COLOURS[row % len(COLOURS)], markersize=5)
    name_rows(axes, list(estimates))
    axes.grid(axis="y", color="#eeeeee")
    axes.set_xlabel(label)


def plot_sweep(axes: Axes, key: str, points: Sequence[str], label: str, series: Mapping[str, list[Estimate]]) -> None:
    """A line for each name across the points of a sweep, in the band of its interval."""
    lines, places = {}, range(len(points))
    for name, estimates in series.items():
        mean, low, high = np.array(estimates, float).T
        [lines[name]] = axes.plot(places, mean, marker="o")
        axes.fill_between(places, low, high, color=lines[name].get_color(), alpha=0.15, linewidth=0)
    every = 1 + sum(min(len(point), 18) + 2 for point in points) // 70
    axes.set_xticks(places[::every], [short(point) for point in points[::every]])
    axes.set(xlabel=key, ylabel=label)
    legend(axes, lines)
