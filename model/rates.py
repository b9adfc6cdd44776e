"""Rates that vary in steps and repeat. The twin compiles these functions, and live nodes call them.

A trace is a span of an array of `STEP`. Its last entry only marks the end of the period, and holds the period's bits.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.records import record

STEP = record(
    ("start_s", "f8"),
    ("bps", "f8"),
    ("bits_before", "f8"),  # What the link can have carried since the period began.
)
# Rounding must not leave a message a sliver short as an outage begins, which would hold it until the outage ends.
_SLIVER_BITS = 1e-3


def steps_of(starts_s: NDArray[np.float64], bps: NDArray[np.float64], period_s: float) -> NDArray[Any]:
    """A trace whose rates hold from these times, the first of which is 0."""
    steps = np.zeros(len(starts_s) + 1, STEP)
    steps["start_s"], steps["bps"][:-1] = np.append(starts_s, period_s), bps
    steps["bits_before"][1:] = np.cumsum(np.diff(steps["start_s"]) * bps)
    return steps


def bits_by(steps: Any, first: int, last: int, at_s: float) -> float:
    """What a trace can carry from time 0 until then."""
    periods = math.floor(at_s / steps[last]["start_s"])
    within_s, low, high = at_s - periods * steps[last]["start_s"], first, last
    while high - low > 1:
        middle = (low + high) // 2
        if steps[middle]["start_s"] <= within_s:
            low = middle
        else:
            high = middle
    step = steps[low]
    return float(
        periods * steps[last]["bits_before"] + step["bits_before"] + (within_s - step["start_s"]) * step["bps"]
    )


def trace_through_s(steps: Any, first: int, last: int, start_s: float, bits: float) -> float:
    """When so many bits that start then are through."""
    if bits <= _SLIVER_BITS:
        return start_s
    wanted = bits_by(steps, first, last, start_s) + bits
    periods = math.ceil((wanted - _SLIVER_BITS) / steps[last]["bits_before"]) - 1
    wanted, low, high = wanted - periods * steps[last]["bits_before"], first, last
    while high - low > 1:
        middle = (low + high) // 2
        if steps[middle]["bits_before"] < wanted - _SLIVER_BITS:
            low = middle
        else:
            high = middle
    step = steps[low]
    within_s = min(step["start_s"] + (wanted - step["bits_before"]) / step["bps"], steps[high]["start_s"])
    return float(periods * steps[last]["start_s"] + within_s)


def longest_s(steps: NDArray[Any], bits: float) -> float:
    """The longest that so many bits take through one whole trace, whenever they start.

    The worst case starts or ends as the rate changes, so only those are tried.
    """
    times_s, carried = steps["start_s"], steps["bits_before"]

    def time_s(total: NDArray[np.float64], latest: bool) -> NDArray[np.float64]:
        """When the trace has carried so much. An outage makes that a span, of which this gives one end."""
        periods, rest = np.divmod(total + (_SLIVER_BITS if latest else -_SLIVER_BITS), carried[-1])
        return np.asarray(periods * times_s[-1] + np.interp(rest, carried, times_s))

    from_change_s, to_change_s = time_s(carried + bits, True) - times_s, times_s - time_s(carried - bits, False)
    return float(max(from_change_s.max(), to_change_s.max()))
