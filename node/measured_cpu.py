"""A CPU under measured execution: a job keeps its core until its real work is through."""

from edgeledger.node.cpu import Cpu, CpuJob
from edgeledger.runtime.clock import Clock

_KEEP = 0.9
"""What the past still counts for in the speed, after each task."""


class MeasuredCpu(Cpu):
    """Its `speed_hz` is the stated cycles of its recent tasks over the time that they really took.

    So a rule that divides a task's or a queue's cycles by that speed gets real seconds.
    """

    def __init__(self, clock: Clock, stated_hz: float, cores: int = 1) -> None:
        super().__init__(clock, stated_hz, cores)
        self._stated_hz = stated_hz
        self._slowdown = 1.0
        self._cycles = self._seconds = 0.0

    def note(self, cycles: float, seconds: float) -> None:
        """Work of that many stated cycles has taken that long."""
        if cycles and seconds:
            self._cycles, self._seconds = _KEEP * self._cycles + cycles, _KEEP * self._seconds + seconds
            self.speed_hz = self._cycles / self._seconds / self._slowdown

    def finish(self, job: CpuJob, took_s: float) -> None:
        """A slowed CPU holds the job for as much longer as it is slower."""
        self._advance()
        job.cycles_left, job.ends_s = 0.0, self._at_s + took_s * max(self._slowdown - 1, 0.0)
        self._wake()

    def set_speed(self, speed_hz: float) -> None:
        """A fault's, as a share of the stated speed. Real work cannot be made faster."""
        before, self._slowdown = self._slowdown, max(self._stated_hz / speed_hz, 1.0)
        super().set_speed(self.speed_hz * before / self._slowdown)

    def _next_end(self) -> tuple[float, CpuJob]:
        job = min(self._running, key=lambda job: job.ends_s)
        return job.ends_s, job
