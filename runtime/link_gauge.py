"""Works out a real link's delay and rate from when frames were sent and when they arrived.

The two ends' clocks may differ. The apparent transit, which is the arrival by one clock less the sending by the other,
holds that offset with opposite signs in the two directions. So the mean of the two directions is the delay, and a large
frame's transit less a small one's is the time that its bits took.
"""

import math
from collections import deque
from statistics import median

SMALL_BITS = 8 * 2_000
"""A frame up to this size tells the delay."""
LARGE_BITS = 8 * 8_000
"""A frame from this size on tells the rate."""
FASTEST_BPS = 1e11
"""Stands for a rate that is too high to tell."""
_DELAY_SAMPLES, _RATE_SAMPLES = 16, 9


class LinkGauge:
    """One end's view of one link."""

    def __init__(self) -> None:
        self._transits_s: deque[float] = deque(maxlen=_DELAY_SAMPLES)
        self._rates_bps: deque[float] = deque(maxlen=_RATE_SAMPLES)
        self._large_arrived_s = -math.inf
        self.outbound_s: float | None = None
        """The other end's `inbound_s`, once it has told us."""

    @property
    def inbound_s(self) -> float | None:
        """The least apparent transit of recent small frames. Whatever holds a frame up only adds to its transit."""
        return min(self._transits_s, default=None)

    @property
    def inbound_bps(self) -> float | None:
        return median(self._rates_bps) if self._rates_bps else None

    @property
    def delay_s(self) -> float | None:
        """Half the round trip, since no two clocks can tell the directions apart."""
        inbound_s, outbound_s = self.inbound_s, self.outbound_s
        return None if inbound_s is None or outbound_s is None else max((inbound_s + outbound_s) / 2, 0.0)

    @property
    def ahead_s(self) -> float | None:
        """How far the other end's clock is ahead of this one's."""
        inbound_s, outbound_s = self.inbound_s, self.outbound_s
        return None if inbound_s is None or outbound_s is None else (outbound_s - inbound_s) / 2

    def note(self, bits: float, sent_s: float, arrived_s: float) -> float | None:
        """Take in a frame. If it tells anything, returns its true transit without the wait behind earlier frames."""
        least_s, waited_s = self.inbound_s, 0.0
        if least_s is not None:
            waited_s = max(self._large_arrived_s - (sent_s + least_s), 0.0)
        transit_s = arrived_s - sent_s - waited_s
        if bits > SMALL_BITS:
            self._large_arrived_s = arrived_s
        if bits <= SMALL_BITS and not waited_s:
            self._transits_s.append(transit_s)
        elif bits >= LARGE_BITS and least_s is not None:
            self._rates_bps.append(bits / max(transit_s - least_s, bits / FASTEST_BPS))
        else:
            return None
        return None if (ahead_s := self.ahead_s) is None else max(transit_s + ahead_s, 0.0)
