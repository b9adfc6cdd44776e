"""The CPUs of the SimPy model. A process does a job with `yield from cpu.run(job, rank)`."""

import math
from dataclasses import dataclass, field

import simpy

AHEAD_OF_TASKS = -math.inf


@dataclass(slots=True, eq=False)
class Job:
    cycles: float
    started_s: float = field(default=math.inf, init=False)


class QueuedCpu:
    """A job waits for a core, and keeps it until it is done. The lowest rank goes first, and then the first to come."""

    def __init__(self, env, speed_hz, cores=1):
        self.env, self.speed_hz, self.cores = env, speed_hz, simpy.PriorityResource(env, cores)

    def run(self, job, rank):
        with self.cores.request(rank) as turn:
            yield turn
            job.started_s = self.env.now
            yield self.env.timeout(job.cycles / self.speed_hz)

    def cycles_done(self, job):
        return min(max(self.env.now - job.started_s, 0) * self.speed_hz, job.cycles)


class SharedCpu:
    """All jobs run at once, whatever their rank, on equal parts of the cores. No job gets more than one core."""

    def __init__(self, env, speed_hz, cores):
        self.env, self.speed_hz, self.cores = env, speed_hz, cores
        self.cycles_left, self.counted_s, self.job_hz = {}, 0.0, speed_hz
        self.rate_changed = env.event()

    def run(self, job, rank):
        self.count_work()
        job.started_s, self.cycles_left[job] = self.env.now, job.cycles
        self.share_cores()
        while True:
            done = self.env.timeout(self.cycles_left[job] / self.job_hz)
            if done in (yield done | self.rate_changed):
                break
        self.count_work()
        del self.cycles_left[job]
        self.share_cores()

    def cycles_done(self, job):
        self.count_work()
        return job.cycles - self.cycles_left.get(job, 0) if job.started_s < math.inf else 0

    def count_work(self):
        cycles, self.counted_s = (self.env.now - self.counted_s) * self.job_hz, self.env.now
        self.cycles_left = {job: max(left - cycles, 0) for job, left in self.cycles_left.items()}

    def share_cores(self):
        """A job has come or gone, so the others must work out anew when they end."""
        self.job_hz = self.speed_hz * self.cores / max(len(self.cycles_left), self.cores)
        self.rate_changed.succeed()
        self.rate_changed = self.env.event()
