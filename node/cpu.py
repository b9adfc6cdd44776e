"""An emulated CPU. It only keeps time: a job takes its cycles over the speed, however fast the host is."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from edgeledger.runtime.clock import Clock, Timer


@dataclass(slots=True, eq=False)
class CpuJob:
    cycles_left: float
    on_end: Callable[[float], None]
    """Given the time at which the job was due to end."""
    on_start: Callable[[float], None] | None = None
    is_task: bool = True
    """Verifying a block is not a task, and goes ahead of those that wait."""
    rank: float = 0.0
    """As `model.system.queue_rank` gives it."""
    ends_s: float = math.inf
    """On a measured CPU, once its real work is through."""


class Cpu:
    """A job keeps its core until it ends. If `shared`, all jobs run at once and share the cores equally."""

    def __init__(self, clock: Clock, speed_hz: float, cores: int = 1, shared: bool = False) -> None:
        self.speed_hz = speed_hz
        self._clock = clock
        self._cores, self._shared = cores, shared
        self._running: list[CpuJob] = []
        self._urgent: deque[CpuJob] = deque()
        self._waiting: list[tuple[float, int, CpuJob]] = []
        """A heap, by rank and then by order of arrival."""
        self._arrivals = itertools.count()
        self._busy_s = 0.0
        self._at_s = 0.0
        self._timer: Timer | None = None
        self._calls: deque[tuple[Callable[[float], None], float]] = deque()

    def submit(self, job: CpuJob) -> None:
        self._advance()
        if job.is_task:
            heapq.heappush(self._waiting, (job.rank, next(self._arrivals), job))
        else:
            self._urgent.append(job)
        self._admit()
        self._settle()

    def withdraw(self, job: CpuJob) -> bool:
        """Take a job out of the queue. False if it has started."""
        self._wake()
        others = [entry for entry in self._waiting if entry[2] is not job]
        if len(others) == len(self._waiting):
            return False
        heapq.heapify(others)
        self._waiting = others
        return True

    def set_speed(self, speed_hz: float) -> None:
        self._advance()
        self.speed_hz = speed_hz
        self._settle()

    def take_busy_s(self) -> float:
        """The seconds for which the cores have worked since the last call, added up over the cores."""
        self._wake()
        busy_s, self._busy_s = self._busy_s, 0.0
        return busy_s

    def cycles_left(self) -> tuple[float, float]:
        """Of all the tasks here, and of the one that has run longest."""
        done = (self._present_s() - self._at_s) * self._job_hz()
        running = [max(job.cycles_left - done, 0.0) for job in self._running if job.is_task]
        return sum(running) + sum(job.cycles_left for *_, job in self._waiting), running[0] if running else 0.0

    def cycles_left_of(self, job: CpuJob) -> float:
        done = (self._present_s() - self._at_s) * self._job_hz() if job in self._running else 0.0
        return max(job.cycles_left - done, 0.0)

    def _present_s(self) -> float:
        """Jobs start and end when they are due, so late timers do not add up."""
        return max(self._at_s, self._clock.due_s())

    def _job_hz(self) -> float:
        return self.speed_hz * min(1.0, self._cores / max(len(self._running), 1))

    def _next_end(self) -> tuple[float, CpuJob]:
        job = min(self._running, key=lambda job: job.cycles_left)
        return self._at_s + max(job.cycles_left, 0.0) / self._job_hz(), job

    def _admit(self) -> None:
        while (self._urgent or self._waiting) and (self._shared or len(self._running) < self._cores):
            self._running.append(job := self._urgent.popleft() if self._urgent else heapq.heappop(self._waiting)[2])
            if job.on_start:
                self._calls.append((job.on_start, self._at_s))

    def _advance(self) -> None:
        now_s = self._present_s()
        while self._running:
            end_s, first = self._next_end()
            ran_s = min(end_s, now_s) - self._at_s
            self._busy_s += ran_s * min(len(self._running), self._cores)
            done = ran_s * self._job_hz()
            for job in self._running:
                job.cycles_left -= done
            if end_s > now_s:
                break
            self._at_s = end_s
            self._running.remove(first)
            self._calls.append((first.on_end, end_s))
            self._admit()
        self._at_s = now_s

    def _settle(self) -> None:
        """Set the timer, and only then tell the jobs' owners, who may submit more."""
        if self._timer:
            self._timer.cancel()
        end_s = self._next_end()[0] if self._running else math.inf
        self._timer = self._clock.call_at(end_s, self._wake) if end_s < math.inf else None
        while self._calls:
            call, at_s = self._calls.popleft()
            call(at_s)

    def _wake(self) -> None:
        self._advance()
        self._settle()
