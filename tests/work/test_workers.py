"""Real worker processes, and the CPU that waits for them."""

import asyncio
import struct

import pytest

from edgeledger.node.cpu import CpuJob
from edgeledger.node.measured_cpu import MeasuredCpu
from edgeledger.node.work import digest, refuted
from edgeledger.node.worker import answer
from edgeledger.node.workers import Workers
from edgeledger.proto.worker_pb2 import Call
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.code import TaskFunction
from tests.node.bench import RunClock
from tests.work import functions
from tests.work.support import FUNCTIONS


def replies_to(payloads, name="obey", samples=(b"fine",), **keys):
    async def ask():
        workers, replies = Workers(TaskFunction(file=FUNCTIONS, name=name, **keys), FUNCTIONS.parent), asyncio.Queue()
        await workers.prepare(1, samples)
        for payload in payloads:
            limit_s = 0.1 if payload in (b"hang", b"deaf") else 60
            workers.submit(Call(payload=payload, rounds=1, limit_s=limit_s), replies.put_nowait)
        try:
            return [await replies.get() for _ in payloads]
        finally:
            workers.close()

    return asyncio.run(ask())


def test_each_way_to_fail_costs_one_call_and_has_its_reason():
    reasons = {
        b"raise": "raised ValueError: no good at all",
        b"exit": "raised SystemExit: 3",
        b"text": "raised TypeError: a task function must return bytes, not str",
        b"crash": "crashed: Segmentation fault",
        b"hang": "timed out after 0.1 s",
        b"deaf": "timed out after 0.1 s",
    }
    replies = replies_to([each for payload in reasons for each in (payload, b"fine")])
    assert [reply.failure.removesuffix(": 11") for reply in replies[::2]] == list(reasons.values())
    assert not any(reply.digest for reply in replies[::2])
    # A result names its process, which is replaced only after a crash or a hang.
    results = [reply.digest for reply in replies[1::2]]
    assert all(results) and len(set(results[:3])) == 1 and len(set(results)) == 4


def test_a_function_is_refused_only_if_no_sample_warms_it():
    assert replies_to([b"fine"], samples=[b"raise", b"crash", b"fine"])[0].digest
    with pytest.raises(BadInput, match=r"failed on every payload tried\. It raised ValueError: no good"):
        replies_to([], samples=[b"raise"])


def test_a_comparison_that_refuses_honest_results_is_refused_before_the_run():
    with pytest.raises(BadInput, match="is_equal refuses"):
        replies_to([], "noisy", compare="is_equal")


@pytest.mark.parametrize(
    ("compare", "claimed", "verdict"),
    [
        (functions.is_close, struct.pack("d", 4.0), digest),
        (functions.is_close, struct.pack("d", 5.0), lambda claimed: refuted(digest(claimed))),
        (functions.is_close, b"unreadable", lambda claimed: refuted(digest(claimed))),
        (functions.is_equal, struct.pack("d", 4.0), lambda claimed: b""),
        (lambda claimed, recomputed: 1 / 0, struct.pack("d", 4.0), lambda claimed: b""),
    ],
)
def test_a_checker_accuses_only_by_a_comparison_that_passes_its_own_results(compare, claimed, verdict, monkeypatch):
    monkeypatch.setattr("signal.setitimer", lambda *_: None)  # The test runner's own timeout uses that timer.
    reply = answer(lambda payload, rounds: functions.noisy(payload), compare, Call(payload=b"four", claimed=claimed))
    assert reply.verdict == verdict(claimed)


def test_a_measured_job_keeps_its_core_until_its_work_ends_and_the_best_rank_is_next():
    clock, started = RunClock(), []
    cpu = MeasuredCpu(clock, 1e9, cores=2)
    jobs = [CpuJob(1e6, lambda _: None, lambda _, rank=rank: started.append(rank), rank=rank) for rank in (9, 8, 7, 1)]
    for job in jobs:
        cpu.submit(job)
    clock.run(5)
    assert started == [9, 8] and cpu.cycles_left()[0] == 2e6
    cpu.finish(jobs[1], 5)
    assert started == [9, 8, 1] and cpu.take_busy_s() == pytest.approx(10)


def test_a_measured_speed_follows_the_work_and_a_slow_fault_stretches_both():
    clock, ended = RunClock(), []
    cpu = MeasuredCpu(clock, 1e9)
    for seconds in [0.001] * 50 + [0.02] * 100:
        cpu.note(1e6, seconds)
    assert cpu.speed_hz == pytest.approx(5e7, rel=0.01)
    cpu.set_speed(0.25e9)
    cpu.submit(job := CpuJob(1e6, ended.append))
    clock.run(1)
    cpu.finish(job, 1)
    clock.run(10)
    assert ended == [pytest.approx(4)] and cpu.speed_hz == pytest.approx(1.25e7, rel=0.01)
