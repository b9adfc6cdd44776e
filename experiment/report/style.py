"""The look of every chart: sizes, and marks that differ in print without colour. Lengths are in points."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import matplotlib

from edgeledger.experiment.report.lettering import FAMILIES, LABEL_SIZE, TICK_SIZE

COLUMN_WIDTH, PAGE_WIDTH = 252.0, 504.0
"""3.5 and 7 inches: one column of a two-column paper, and both."""

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a5195", "#999933", "#555555")
"""Okabe and Ito's, which colour-blind readers can tell apart, and three more."""
DARK, GREY, PALE, RED = "#222222", "#777777", "#dddddd", "#d55e00"
TWIN: dict[str, Any] = {"color": DARK, "linestyle": (0, (2, 1)), "linewidth": 0.8}

_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "*", "p")
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)), (0, (4, 1, 1, 1, 1, 1)), (0, (2, 3)))
_HATCHES = ("", "/////", "", "\\\\\\\\\\", "", ".....", "", "xxxxx")

_SETTINGS: Any = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": DARK,
    "axes.labelsize": LABEL_SIZE,
    "axes.linewidth": 0.6,
    "axes.titlesize": TICK_SIZE,
    "axes.titley": 1.0,  # Otherwise each drawing measures every label, to find a place for the title.
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.family": FAMILIES,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": TICK_SIZE,
    "hatch.linewidth": 0.4,
    "legend.fontsize": TICK_SIZE,
    "lines.linewidth": 1.1,
    "lines.markeredgewidth": 0.8,
    "lines.markersize": 4,
    **{f"{axis}tick.labelsize": TICK_SIZE for axis in "xy"},
    **{f"{axis}tick.major.{name}": size for axis in "xy" for name, size in (("size", 2.5), ("width", 0.6), ("pad", 2))},
    "savefig.bbox": "standard",
    "savefig.dpi": 300,
    "svg.fonttype": "none",
    "svg.hashsalt": "edgeledger",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "ps.fonttype": 42,
    "text.parse_math": False,  # A user's $name$ is text.
    "text.usetex": False,
}


@contextmanager
def styled() -> Iterator[None]:
    """Matplotlib reads its settings both when a figure is built and when it is saved."""
    is_set = matplotlib.rcParams["svg.hashsalt"] == _SETTINGS["svg.hashsalt"]  # Setting them again takes time.
    with nullcontext() if is_set else matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        # The page's text is set by the browser, which has the fonts for any script.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def line_style(index: int) -> dict[str, Any]:
    """Markers are solid and hollow in turn. 22 differ in that alone, and 154 together with their dashes."""
    colour = COLOURS[index % len(COLOURS)]
    return {
        "color": colour,
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markerfacecolor": "none" if index % 2 else colour,
    }


def curve_style(index: int) -> dict[str, Any]:
    """For a line of many points, of which a few get a marker. Those of different lines are staggered."""
    return line_style(index) | {"markevery": (0.03 * (index % 7), 0.21), "markersize": 3.5}


def shade(index: int, count: int) -> Any:
    """One of `count` colours that go evenly from dark to light."""
    return matplotlib.colormaps["viridis"](0.05 + 0.9 * index / max(count - 1, 1))


def fill_style(index: int, count: int) -> dict[str, Any]:
    """For one of `count` areas or bars. Neighbours differ in lightness, and every other one is hatched."""
    lines = "white" if index < count / 2 else DARK
    return {"facecolor": shade(index, count), "hatch": _HATCHES[index % len(_HATCHES)], "edgecolor": lines}
