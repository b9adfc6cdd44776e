"""Numeric axes: when one is logarithmic, and where its ticks are and how they read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, Formatter, LogLocator, MaxNLocator, NullLocator

from edgeledger.experiment.report.lettering import text_width

_LOG_SWEEP_RATIO, _LOG_MEASURE_RATIO = 16, 50
"""The largest value over the smallest, from which an axis may be logarithmic."""
_MOST_VALUE_TICKS = 12
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class PlainNumbers(Formatter):
    """Each tick shows its whole value, with no common factor or offset in a corner."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        """If one tick needs a power of ten, all have one."""
        # On a linear axis, the tick at zero can be off by a rounding error.
        error = 1e-12 * max(map(abs, values)) if len(values) and min(values) <= 0 else 0
        values = [value if abs(value) > error else 0.0 for value in values]
        low, high = sorted(self.axis.get_view_interval()) if self.axis else (-np.inf, np.inf)
        powers = any(value and low <= value <= high and not 1e-4 <= abs(value) < 1e7 for value in values)
        return [self.fix_minus(_with_power(value) if powers and value else f"{value:,.10g}") for value in values]


def _with_power(value: float) -> str:
    digits, power = f"{value:.9e}".split("e")
    factor = "" if float(digits) == 1 else f"{float(digits):.10g}\N{MULTIPLICATION SIGN}"
    return f"{factor}10{str(int(power)).translate(_SUPERSCRIPTS)}"


def linear(axis: Axis, most_steps: int = 6, integer: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(most_steps, steps=[1, 2, 2.5, 5, 10], integer=integer))
    axis.set_major_formatter(PlainNumbers())


def scale_to_measure(axis: Axis, means: Any, lows: Any) -> None:
    """Logarithmic where the small means could otherwise not be told apart, and no interval reaches zero."""
    means = means[np.isfinite(means)]
    if len(means) and not (lows <= 0).any() and means.max() >= _LOG_MEASURE_RATIO * means.min() > 0:
        _logarithmic(axis, means)


def scale_to_sweep(axis: Axis, values: Sequence[float], length: float) -> None:
    """Logarithmic if that spreads the values more evenly. They are the ticks, if they fit along `length` points."""
    ordered = np.unique(values)
    positive = ordered[ordered > 0]
    is_wide = len(ordered) > 2 and ordered[0] >= 0 and positive[-1] >= _LOG_SWEEP_RATIO * positive[0]
    if is_wide and _least_gap(np.log(positive)) > _least_gap(ordered):
        _logarithmic(axis, ordered)
    places = axis.get_transform().transform(ordered)
    widths = np.array([text_width(text) for text in PlainNumbers().format_ticks(list(ordered))])
    room = length * np.diff(places) / (np.ptp(places) or 1)
    if len(ordered) <= _MOST_VALUE_TICKS and (room > (widths[1:] + widths[:-1]) / 2 + 3).all():
        axis.set_major_locator(FixedLocator(list(ordered)))
    elif axis.get_scale() == "linear":
        linear(axis, integer=bool((ordered % 1 == 0).all()))


def visible_ticks(axis: Axis) -> tuple[Any, list[str]]:
    """Each tick's place along the axis, from 0 to 1, and its text. Asking the axis would build the ticks."""
    values, scaled = axis.get_majorticklocs(), axis.get_transform().transform
    start, end = scaled(axis.get_view_interval())
    places = (scaled(np.asarray(values, float)) - start) / (end - start)
    shown = np.flatnonzero(abs(places - 0.5) < 0.5 + 1e-9)
    texts = axis.get_major_formatter().format_ticks(list(values))
    return places[shown], [texts[index] for index in shown]


def _least_gap(ordered: Any) -> float:
    return float(np.diff(ordered).min() / np.ptp(ordered))


def _logarithmic(axis: Axis, values: Any) -> None:
    """With a zero among the values, the axis is linear from there to the least other one."""
    set_scale, positive = getattr(axis.axes, f"set_{axis.axis_name}scale"), values[values > 0]  # type: ignore[attr-defined]
    if len(positive) < len(values):
        set_scale("symlog", linthresh=positive.min(), linscale=0.7)
    else:
        set_scale("log")
        few_decades = positive.max() < 100 * positive.min()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if few_decades else LogLocator(numticks=6))
    axis.set_major_formatter(PlainNumbers())
    axis.set_minor_locator(NullLocator())
