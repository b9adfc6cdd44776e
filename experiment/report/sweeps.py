"""One measure of a comparison: a row for each policy, or lines along a swept key."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from edgeledger.experiment.report.chart import Chart, in_parts
from edgeledger.experiment.report.lettering import text_width
from edgeledger.experiment.report.plots import label_measure, plot_points, plot_rows
from edgeledger.experiment.report.scales import PlainNumbers, scale_to_sweep
from edgeledger.experiment.report.sheet import MOST_ROWS, Panel, Sheet
from edgeledger.experiment.report.style import line_style
from edgeledger.experiment.report.swept_keys import SweptKey, swept_key
from edgeledger.experiment.results.bootstrap import Estimate
from edgeledger.experiment.results.statistics import PolicyEpisodes, in_unit

Entries = Sequence[PolicyEpisodes]
MOST_PANELS = 6
_MOST_MARKS, _MOST_KEY_LINES = 90, 10
"""Of a panel of rows, and of a key whose values each have a line."""
_AXIS_LENGTH, _NARROW_AXIS_LENGTH = 185.0, 110.0
"""In points: about what a column, or a third of a page, leaves for the values of a horizontal axis."""


class Arrangement(NamedTuple):
    """What each swept key is in a chart."""

    axis: SweptKey | None
    lines: SweptKey | None
    """It has a line for each value, where there is only one policy. Otherwise each policy has one."""
    panels: list[SweptKey]
    """Each combination of their values has a panel."""

    def line_of(self, entry: PolicyEpisodes) -> str:
        return self.lines.setting(entry.point[self.lines.key]) if self.lines else entry.policy

    def panel_of(self, entry: PolicyEpisodes) -> str:
        return ", ".join(each.setting(entry.point[each.key]) for each in self.panels)

    def series(self, entries: Entries) -> dict[str, list[PolicyEpisodes]]:
        """The lines of one panel, each in the order of the axis."""
        lines: dict[str, list[PolicyEpisodes]] = {self.line_of(entry): [] for entry in entries}
        axis = self.axis
        for entry in sorted(entries, key=lambda each: axis.texts.index(each.point[axis.key])) if axis else entries:
            lines[self.line_of(entry)].append(entry)
        return lines

    def by_panel(self, entries: Entries) -> list[tuple[str, list[PolicyEpisodes]]]:
        panels: dict[str, list[PolicyEpisodes]] = {}
        for entry in entries:
            panels.setdefault(self.panel_of(entry), []).append(entry)
        return list(panels.items())


def arrange(entries: Entries, along: str | None = None) -> Arrangement:
    """The axis is `along`, or else the numeric key with the most values, or else the key with the most."""
    keys = [swept_key(key, [entry.point[key] for entry in entries]) for key in entries[0].point]
    keys.sort(key=lambda each: (each.key != along, len(each.numbers) < 2, -len(each.texts)))
    one_policy = len({entry.policy for entry in entries}) == 1
    lines = next((each for each in keys[1:] if one_policy and 1 < len(each.texts) <= _MOST_KEY_LINES), None)
    return Arrangement(keys[0] if keys else None, lines, [each for each in keys[1:] if each is not lines])


def estimates_of(entries: Entries, measure: str) -> list[Estimate]:
    return [in_unit(measure, entry.estimate(measure)) for entry in entries]


def measure_charts(
    name: str, entries: Entries, measure: str, label: str, along: str | None = None, split: bool = True
) -> Iterator[Chart]:
    """With `split`, there are several where the rows or panels are too many for a page."""
    arrangement = arrange(entries, along)
    has_lines = bool(arrangement.axis and arrangement.axis.numbers)
    every_panel, most = _panels(entries, arrangement)
    for ending, panels in in_parts(every_panel, most if split else len(every_panel)):
        sheet = panel_sheet([heading for heading, _ in panels], narrow=has_lines)
        for panel, (_, own) in zip(sheet.panels, panels, strict=True):
            sheet.key |= _plot(panel, own, measure, label, arrangement, entries)
        same_limits(sheet, "y" if has_lines else "x")
        shown = [entry for _, own in panels for entry in own]
        yield Chart(name, label + ending, caption_of(shown, [measure]), sheet)


def plot_measure(sheet: Sheet, panel: Panel, entries: Entries, measure: str, label: str) -> None:
    """Into one panel of a sheet that the caller arranges. At most one key is swept."""
    sheet.key |= _plot(panel, entries, measure, label, arrange(entries), entries)


def panel_sheet(headings: Sequence[str], narrow: bool = False) -> Sheet:
    """Two panels stand side by side, or three if they may be `narrow` and that leaves fewer places empty."""
    sheet = Sheet(len(headings), 3 if narrow and len(headings) not in (1, 2, 4) else min(len(headings), 2))
    for panel, heading in zip(sheet.panels, headings, strict=True):
        panel.set_title(heading)
    return sheet


def same_limits(sheet: Sheet, axis: str) -> None:
    """So that panels can be compared by eye."""
    if len(sheet.panels) > 1:
        drawn = [panel for panel in sheet.panels if np.isfinite(getattr(panel.dataLim, f"interval{axis}")).all()]
        limits = [getattr(panel, f"get_{axis}lim")() for panel in drawn]
        for panel in sheet.panels if limits else ():
            panel.set(**{f"{axis}lim": (np.min(limits), np.max(limits))})


def caption_of(entries: Entries, measures: Sequence[str]) -> str:
    """What the marks are, and which policies lack some."""
    found = [(entry.policy, entry.estimate(measure)) for entry in entries for measure in measures]
    has_intervals = any(each.low is not None for _, each in found)
    caption = "Means, with 95% bootstrap intervals." if has_intervals else "One seed gives no intervals."
    if lacking := dict.fromkeys(policy for policy, each in found if each.mean is None):
        caption += f" Where a mark is missing, there is no value: {', '.join(lacking)}."
    return caption


def line_numbers(entries: Entries, arrangement: Arrangement) -> dict[str, int]:
    """A line looks the same in every panel and chart of a comparison."""
    return {name: index for index, name in enumerate(dict.fromkeys(map(arrangement.line_of, entries)))}


def _panels(entries: Entries, arrangement: Arrangement) -> tuple[Sequence[tuple[str, Entries]], int]:
    """Each panel's heading and entries, and how many fit on a page. Rows that are too many go on in the next panel."""
    axis, panels = arrangement.axis, list[tuple[str, Entries]]()
    if not axis:
        return [("", part) for _, part in in_parts(entries, MOST_ROWS)], 1
    if axis.numbers:
        return arrangement.by_panel(entries), MOST_PANELS
    most_rows = int(np.clip(_MOST_MARKS // len(line_numbers(entries, arrangement)), 1, MOST_ROWS))
    for heading, own in arrangement.by_panel(entries):
        for _, texts in in_parts(axis.texts, most_rows):
            panels.append((heading, [entry for entry in own if entry.point[axis.key] in texts]))
    return panels, MOST_PANELS if 3 * len(axis.texts) <= most_rows else 2


def _plot(
    panel: Panel, entries: Entries, measure: str, label: str, arrangement: Arrangement, everything: Entries
) -> Mapping[str, Any]:
    """Returns the legend. The measure's scale suits `everything`, so it is the same in each panel."""
    axis, lines, styles = arrangement.axis, arrangement.series(entries), line_numbers(everything, arrangement)
    handles = {}
    if not axis:
        plot_rows(panel, list(lines), {"": estimates_of(entries, measure)})
    elif not axis.numbers:
        rows = [entry.point[axis.key] for entry in next(iter(lines.values()))]
        handles = plot_rows(panel, rows, {name: estimates_of(own, measure) for name, own in lines.items()}, styles)
        panel.set_ylabel(axis.name)
    else:
        number_of = dict(zip(axis.texts, axis.numbers, strict=True))
        for name, own in lines.items():
            numbers = [number_of[entry.point[axis.key]] for entry in own]
            handles[name] = plot_points(panel, numbers, estimates_of(own, measure), line_style(styles[name]))
        panel.update_datalim([(number, 1) for number in axis.numbers], updatey=False)
        scale_to_sweep(panel.xaxis, axis.numbers, _AXIS_LENGTH)
        panel.set_xlabel(axis.label)
        _add_load_axis(panel, {(number_of[entry.point[axis.key]], entry.load.tasks_per_s) for entry in entries})
    label_measure(panel.yaxis if axis and axis.numbers else panel.xaxis, label, estimates_of(everything, measure))
    return {name: line for name, line in handles.items() if np.isfinite(line.get_xydata()).all(axis=1).any()}


def _add_load_axis(panel: Panel, loads: set[tuple[float, float]]) -> None:
    """Along the top, where the offered load rises with the swept value and with nothing else."""
    values, tasks_per_s = np.transpose(sorted(loads))
    if len(loads) < 2 or (np.diff(values) == 0).any() or (np.diff(tasks_per_s) <= 1e-6 * tasks_per_s[1:]).any():
        return
    if panel.get_xscale() == "linear":
        ticks = np.array(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(tasks_per_s[0], tasks_per_s[-1]))
        ticks = ticks[(ticks >= tasks_per_s[0]) & (ticks <= tasks_per_s[-1])]
        places = np.interp(ticks, tasks_per_s, values)
    else:
        places, ticks = values, np.array([float(f"{load:.3g}") for load in tasks_per_s])
    texts, scaled = PlainNumbers().format_ticks(list(ticks)), panel.xaxis.get_transform().transform
    least_gap = (max(map(text_width, texts), default=0) + 4) / _NARROW_AXIS_LENGTH * np.ptp(scaled(values))
    kept: list[int] = []
    for index, place in enumerate(along := scaled(places)):
        if not kept or place - along[kept[-1]] >= least_gap:
            kept.append(index)
    panel.add_upper_axis("Offered load (tasks/s)", list(places[kept]), [texts[index] for index in kept])
