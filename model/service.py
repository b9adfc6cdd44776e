"""How fast each server really is, by what cells saw of it. A liar's reports have no part in this."""

from typing import Any

_MEMORY_S = 3.0
"""What cells saw this long ago counts half."""
_BENEFIT_OF_DOUBT_S = 0.05
"""A server counts as having worked this long at its stated speed, so one that is not used returns to that speed."""


def kept_share(slot_s: float) -> float:
    """What the sums behind `service_hz` are multiplied by in each slot, before that slot's results are added."""
    return float(0.5 ** (slot_s / _MEMORY_S))


def service_hz(cycles: Any, seconds: Any, stated_hz: Any) -> Any:
    """The cycles of recent results, over the time from their orders' arrival to their end, waiting included."""
    return (cycles + stated_hz * _BENEFIT_OF_DOUBT_S) / (seconds + _BENEFIT_OF_DOUBT_S)
