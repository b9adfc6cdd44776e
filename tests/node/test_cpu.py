import heapq
import itertools
import random

import pytest

from edgeledger.node.cpu import Cpu, CpuJob
from edgeledger.runtime.clock import Timer


class LateClock:
    """Runs every timer a fixed time after it was due, as after a pause."""

    def __init__(self, late_s=0.0):
        self.now_s, self.late_s, self.timers, self.order = 0.0, late_s, [], itertools.count()

    def due_s(self):
        return self.now_s

    def call_at(self, at_s, action):
        heapq.heappush(self.timers, (at_s, next(self.order), timer := Timer(action)))
        return timer

    def run(self):
        while self.timers:
            at_s, _, timer = heapq.heappop(self.timers)
            if timer.action:
                self.now_s = max(self.now_s, at_s + self.late_s)
                timer.action()


def ends_of(clock, cpu, jobs):
    ends = {}
    for index, (at_s, cycles, is_task) in enumerate(jobs):
        job = CpuJob(cycles, lambda end_s, index=index: ends.setdefault(index, end_s), is_task=is_task)
        clock.call_at(at_s, lambda job=job: cpu.submit(job)) if at_s else cpu.submit(job)
    clock.run()
    return [ends[index] for index in range(len(jobs))]


@pytest.mark.parametrize("seed", range(5))
def test_a_queue_follows_lindleys_recursion(seed):
    chance, clock = random.Random(seed), LateClock()
    jobs = sorted((chance.uniform(0, 20), chance.expovariate(0.5), True) for _ in range(100))
    expected = itertools.accumulate(jobs, lambda end_s, job: max(end_s, job[0]) + job[1] / 10, initial=0)
    assert ends_of(clock, Cpu(clock, 10), jobs) == pytest.approx(list(expected)[1:])


def test_late_timers_do_not_add_up():
    clock = LateClock(late_s=0.01)
    assert ends_of(clock, Cpu(clock, 10), [(0, 1, True)] * 50)[-1] == pytest.approx(5)


def test_verification_waits_for_the_running_task_only():
    clock = LateClock()
    assert ends_of(clock, Cpu(clock, 1), [(0, 2, True), (0, 2, True), (1, 1, False)]) == pytest.approx([2, 5, 3])


def test_jobs_beyond_the_cores_share_them():
    clock = LateClock()
    jobs = [(0, 1, True), (0, 2, True), (0, 2, True), (0, 3, True)]
    assert ends_of(clock, Cpu(clock, 1, cores=2, shared=True), jobs) == pytest.approx([2, 3.5, 3.5, 4.5])


def test_each_core_runs_one_job_and_the_rest_wait():
    clock = LateClock()
    cpu = Cpu(clock, 1, cores=2)
    assert ends_of(clock, cpu, [(0, 1, True), (0, 3, True), (0, 1, True), (0, 2, True)]) == pytest.approx([1, 3, 2, 4])
    assert (cpu.take_busy_s(), cpu.take_busy_s()) == pytest.approx((7, 0))


def test_the_lowest_rank_starts_next_but_after_a_verification_and_displaces_no_one():
    clock, ended = LateClock(), []
    cpu = Cpu(clock, 1)
    for name, rank in ("running", 9), ("last", 5), ("first", 1), ("second", 1), ("verification", 7):
        cpu.submit(CpuJob(1, lambda _, name=name: ended.append(name), is_task=name != "verification", rank=rank))
    clock.run()
    assert ended == ["running", "verification", "first", "second", "last"]


def test_a_change_of_speed_applies_to_the_running_task():
    clock = LateClock()
    cpu, left = Cpu(clock, 2), []
    clock.call_at(1, lambda: (left.append(cpu.cycles_left()), cpu.set_speed(1)))
    assert ends_of(clock, cpu, [(0, 4, True), (0, 1, True)]) == pytest.approx([3, 4])
    assert left == [(3, 2)]
