"""A figure of a paper's width, which grows in height until every label fits. Lengths are in points.

Matplotlib's layout engines find margins by drawing, which doubles the time, and they never break a line or add height.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator
from matplotlib.transforms import offset_copy

from edgeledger.experiment.report.lettering import LABEL_SIZE, NOTE_SIZE, TICK_SIZE, text_height, text_width, wrap
from edgeledger.experiment.report.scales import linear, visible_ticks
from edgeledger.experiment.report.style import COLUMN_WIDTH, GREY, PAGE_WIDTH, styled

MOST_ROWS = 32
"""That one panel names."""
_INCH = 72.0
_GAP, _TICK_ROOM, _ROW_NAME_WIDTH, _LONGEST_WHOLE_NAME = 3.0, 5.5, 112.0, 90.0
_KEY_HANDLE, _KEY_PAD, _KEY_COLUMN_GAP, _KEY_ROW_GAP = 20.0, 3.5, 8.0, 2.0


class Panel(Axes):
    height = 130.0
    upper_axis_height = 0.0

    def add_upper_axis(self, name: str, places: Sequence[float], texts: Sequence[str]) -> None:
        """Another reading of the horizontal axis, along the top. Its ticks are the first one's minor ticks."""
        self.spines["top"].set_visible(True)
        self.xaxis.remove_overlapping_locs = False
        self.set_xticks(places, texts, minor=True)
        sides = {"top": True, "labeltop": True, "bottom": False, "labelbottom": False}
        self.tick_params("x", which="minor", length=2.5, width=0.6, pad=1, **sides)
        above = _TICK_ROOM + text_height("0")
        self.annotate(name, (0.5, 1), (0, above), "axes fraction", "offset points", ha="center", va="bottom")
        self.upper_axis_height = above + text_height(name)

    def name_rows(self, names: Sequence[str], least_height: float = 12.0) -> None:
        """Label rows 0, 1, ... from the top. Of more than `MOST_ROWS`, as in a picture of all cells, only some."""
        every = -(-len(names) // MOST_ROWS)
        texts = [wrap(name, _ROW_NAME_WIDTH) for name in names[::every]]
        self.set_yticks(range(0, len(names), every), texts)
        self.set_ylim(len(names) - 0.5, -0.5)
        self.tick_params(axis="y", length=0, pad=_TICK_ROOM - 1)
        self.height = max(36.0, len(texts) * max(least_height, *(text_height(text) + 2 for text in texts)))


class _Margins(NamedTuple):
    left: float
    right: float
    top: float
    bottom: float


class Sheet(Figure):
    """Panels in rows, under one legend. It is not known to pyplot, which keeps global state."""

    def __init__(self, panels: int = 1, columns: int = 1, footnote: str = "", same_x: bool = False) -> None:
        """With `same_x`, the panels are stacked on one horizontal axis."""
        super().__init__(((COLUMN_WIDTH if columns == 1 else PAGE_WIDTH) / _INCH, 1))
        self.columns, self.panels, self._same_x = columns, list[Panel](), same_x
        self.key: dict[str, Any] = {}
        """The legend: what each name looks like."""
        self._footnote = self.text(0, 0, footnote, fontsize=NOTE_SIZE, color=GREY, va="bottom")
        for place in range(panels):
            panel = Panel(self, (0, 0, 1, 1), sharex=self.panels[0] if same_x and place else None)
            linear(panel.xaxis)
            linear(panel.yaxis, 4 if same_x and panels > 1 else 6)
            if same_x and panels > 1:
                panel.height = 62.0
                panel.tick_params(labelbottom=place == panels - 1)
            self.add_axes(panel)
            self.panels.append(panel)

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def fit(self) -> None:
        """Lay everything out at the figure's width. Call it again after changing that, a label or `key`."""
        with styled():
            self._arrange()
            if maps := [panel for panel in self.panels if panel.get_aspect() != "auto"]:
                for panel in maps:  # Their limits, and so their ticks, follow from their size.
                    panel.apply_aspect()
                self._arrange()

    def _arrange(self) -> None:
        width = self.get_figwidth() * _INCH
        cell = width / self.columns
        rows = [self.panels[start : start + self.columns] for start in range(0, len(self.panels), self.columns)]
        for panel in self.panels:
            # A short name of the vertical axis takes one line, and a long one about three.
            name_length = text_width(panel.get_ylabel(), LABEL_SIZE)
            panel.height = max(panel.height, min(name_length, _LONGEST_WHOLE_NAME), name_length / 2.5)
        heights = [max(panel.height for panel in row) for row in rows]
        left = max(self._left_margin(panel, height) for row, height in zip(rows, heights, strict=True) for panel in row)
        margins = [np.max([self._margins(panel, left, cell) for panel in row], axis=0) for row in rows]
        left, right, _, _ = np.max(margins, axis=0)

        self._footnote.set_text(footnote := wrap(self._footnote.get_text(), width - 2 * _GAP, NOTE_SIZE))
        above = self._add_legend(width)
        height = above + sum(heights) + np.sum(margins, axis=0)[2:].sum() + text_height(footnote, NOTE_SIZE) + _GAP
        self.set_figheight(height / _INCH)
        self._footnote.set_position((_GAP / width, 1 / height))
        for row, own_height, (_, _, top, bottom) in zip(rows, heights, margins, strict=True):
            above += top + own_height
            for column, panel in enumerate(row):
                box = column * cell + left, height - above, cell - left - right, own_height
                panel.set_position(tuple(np.divide(box, [width, height] * 2)))
            above += bottom

    def _left_margin(self, panel: Panel, height: float) -> float:
        """Also breaks and places the vertical axis's name."""
        if not panel.axison:
            return _GAP
        ticks = _TICK_ROOM + max(map(text_width, visible_ticks(panel.yaxis)[1]), default=0)
        panel.yaxis.label.set_text(name := wrap(panel.get_ylabel(), height + 2 * _GAP, LABEL_SIZE))
        panel.yaxis.set_label_coords(0, 0.5, offset_copy(panel.transAxes, self, -ticks - _GAP, 0, "points"))
        return _GAP + ticks + (_GAP + text_height(name, LABEL_SIZE) if name else 0)

    def _margins(self, panel: Panel, left: float, cell: float) -> _Margins:
        """Also breaks and places the title and the horizontal axis's name."""
        if not panel.axison:
            return _Margins(left, _GAP, _GAP, _GAP)
        length, right, bottom = cell - left - 4 * _GAP, 2 * _GAP, _TICK_ROOM
        if not self._same_x or panel is self.panels[-1]:
            places, texts = _spaced_ticks(panel, length)
            halves = np.array([text_width(text) / 2 + _GAP for text in texts])
            left, right = (
                np.max(halves - places * length, initial=left),
                np.max(halves - (1 - places) * length, initial=right),
            )
            bottom += max(map(text_height, texts), default=0)
            panel.xaxis.label.set_text(name := wrap(panel.get_xlabel(), length, LABEL_SIZE))
            panel.xaxis.set_label_coords(0.5, 0, offset_copy(panel.transAxes, self, 0, -bottom - 1, "points"))
            bottom += 1 + text_height(name, LABEL_SIZE)
        if title := wrap(panel.get_title(), length):
            panel.set_title(title, pad=panel.upper_axis_height + _GAP + 1)
        return _Margins(left, right, panel.upper_axis_height + text_height(title) + 2 * _GAP, bottom)

    def _add_legend(self, width: float) -> float:
        """In as many columns as fit. Returns its height."""
        self.legends.clear()
        if not self.key:
            return 0.0
        room = width - 2 * _GAP
        names = [wrap(name, room - _KEY_HANDLE - _KEY_PAD) for name in self.key]
        for rows in range(1, len(names) + 1):
            columns = [[names[at] for at in part] for part in np.array_split(range(len(names)), -(-len(names) // rows))]
            widths = [_KEY_HANDLE + _KEY_PAD + max(map(text_width, column)) for column in columns]
            if sum(widths) + _KEY_COLUMN_GAP * (len(columns) - 1) <= room:
                break
        lengths: Mapping[str, float] = {
            "handlelength": _KEY_HANDLE,
            "handletextpad": _KEY_PAD,
            "columnspacing": _KEY_COLUMN_GAP,
            "labelspacing": _KEY_ROW_GAP,
            "borderaxespad": _GAP,
            "borderpad": 0,
        }
        in_font_sizes: dict[str, Any] = {name: length / TICK_SIZE for name, length in lengths.items()}
        handles, blank = list(self.key.values()), [""] * len(names)
        legend = self.legend(handles, blank, loc="upper center", ncols=len(columns), frameon=False, **in_font_sizes)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)  # Given as a label, a name that starts with an underscore can be left out.
        return _GAP + max(sum(text_height(name) + _KEY_ROW_GAP - 1 for name in column) for column in columns)


def _spaced_ticks(panel: Panel, length: float) -> tuple[Any, list[str]]:
    """The horizontal axis's ticks, after making them fewer until their texts are apart."""
    places, texts = visible_ticks(panel.xaxis)
    locator = panel.xaxis.get_major_locator()
    for steps in (4, 3, 2, 1):
        widths = np.array([text_width(text) for text in texts])
        if (np.diff(places) * length >= (widths[1:] + widths[:-1]) / 2 + _GAP).all():
            break
        if isinstance(locator, MaxNLocator | FixedLocator):
            panel.locator_params("x", nbins=steps + isinstance(locator, FixedLocator))
        else:
            panel.locator_params("x", numticks=steps + 1)
        places, texts = visible_ticks(panel.xaxis)
    return places, texts
