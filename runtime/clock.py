"""Scenario time on a live node.

An action has a time at which it is due, and a slip: how much of that time is owed to the host's lateness in the actions
that led to it. Messages and jobs pass the slip on, so that each task ends up knowing what the host added to it.
"""

import asyncio
import heapq
import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

# The event loop counts whole milliseconds, so anything nearer than half of one is as due as it will get.
_GRAIN_S = 0.0005


@dataclass(slots=True)
class Timer:
    action: Callable[[], object] | None
    slip_s: float = 0.0

    def cancel(self) -> None:
        self.action = None


class Clock:
    """Runs actions at absolute scenario times, in order, from one loop timer, and measures how late they are."""

    def __init__(self, time_scale: float = 1.0, on_lag: Callable[[float], None] = lambda lag_s: None) -> None:
        self.time_scale = time_scale
        self._on_lag = on_lag
        self._origin = math.inf
        self._excused_s = 0.0
        self._floor_s = 0.0
        self._due_s: float | None = None
        self.slip_s = 0.0
        """That of the running action."""
        self._timers: list[tuple[float, int, Timer]] = []
        self._order = itertools.count()
        self._loop = asyncio.get_running_loop()
        self._alarm: asyncio.Handle | None = None
        self._alarm_s = math.inf

    def start(self, origin: float) -> None:
        """Make `origin`, on this host's monotonic clock, time zero. Until then the time is zero and nothing runs."""
        self._origin = origin
        self._arm()

    def stop(self) -> None:
        self._origin = math.inf
        self._timers.clear()
        self._arm()

    def now(self) -> float:
        """Never earlier than the time of an action that has run."""
        return max(self._floor_s, self.elapsed_s())

    def elapsed_s(self) -> float:
        """By the host's clock alone, though actions may run a little early. It is negative before the start."""
        return (time.monotonic() - self._origin) / self.time_scale

    def due_s(self) -> float:
        """When the running action was due. What it starts counts from then, so that lateness does not add up."""
        if self._due_s is None:
            return self.now()
        return max(self._due_s, self.now()) if self.excused(self._due_s) else self._due_s

    def late_s(self, at_s: float) -> float:
        """What the host has added, if the running action takes effect at that time."""
        return max(0.0, self.slip_s + max(0.0, at_s - self.due_s()))

    def excuse(self, until_s: float) -> None:
        """Do not count lateness for what was due by then: the scenario stopped this node, not the host."""
        self._excused_s = max(self._excused_s, until_s)

    def excused(self, at_s: float) -> bool:
        return at_s < self._excused_s

    def call_at(self, at_s: float, action: Callable[[], object], slip_s: float = 0.0) -> Timer:
        timer = Timer(action, slip_s)
        heapq.heappush(self._timers, (at_s, next(self._order), timer))
        if at_s < self._alarm_s:
            self._arm()
        return timer

    def call_as(self, due_s: float, action: Callable[[], object], slip_s: float) -> None:
        """Run an action now, as one that is due at that time."""
        outer = self._due_s, self.slip_s
        self._due_s, self.slip_s = due_s, slip_s
        action()
        self._due_s, self.slip_s = outer

    def _wait_s(self, at_s: float) -> float:
        return self._origin + at_s * self.time_scale - time.monotonic()

    def _arm(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm_s = self._timers[0][0] if self._timers else math.inf
        wait_s = self._wait_s(self._alarm_s)
        self._alarm = self._loop.call_later(max(wait_s, 0), self._ring) if wait_s < math.inf else None

    def _ring(self) -> None:
        self._alarm_s = -math.inf  # Actions that set timers need not arm: that is done once, below.
        horizon_s = (time.monotonic() + _GRAIN_S - self._origin) / self.time_scale
        while self._timers and self._timers[0][0] <= horizon_s:
            at_s, _, timer = heapq.heappop(self._timers)
            if timer.action:
                self._floor_s = max(self._floor_s, at_s)
                if not self.excused(at_s):
                    self._on_lag(self.now() - at_s)
                self.call_as(at_s, timer.action, timer.slip_s)
        self._arm()
