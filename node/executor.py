"""Does the real work of a CPU's jobs.

Beside an emulated CPU, a result is ready when both are through. A measured CPU waits for the real work alone.
The hash chain runs in threads. A user's function, and all measured work, runs in worker processes.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from prometheus_client import Counter

from edgeledger.ledger.statements import Assignment
from edgeledger.node import warming
from edgeledger.node.cpu import Cpu, CpuJob
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.measured_cpu import MeasuredCpu
from edgeledger.node.work import execute, hash_chain, rounds_of, usable_cores
from edgeledger.node.workers import Workers
from edgeledger.proto.worker_pb2 import Call, Reply

# Handing work to a thread costs more than this many rounds of the hash chain, or than hashing this many bits.
_INLINE_ROUNDS, _INLINE_BITS = 1000, 8_000_000
# Work has overrun when it ends later than its emulated time by both of these.
_OVERRUN_S, _OVERRUN_SHARE = 0.003, 0.05

Withdraw = Callable[[], bool]
"""Takes a job back, unless it has started, and says whether it did."""


@dataclass(slots=True)
class Execution:
    on_done: Callable[["Execution"], None]
    slip_s: float = 0.0
    started_s: float = 0.0
    behind_s: float = 0.0
    """How long after that the real work started."""
    due_s: float | None = None
    finished_s: float = 0.0
    results: list[tuple[bytes, float]] | None = None
    """Each assignment's digest, which is empty after a failure, and its CPU seconds."""
    replies: list[Reply] = field(default_factory=list)
    """Each assignment's, if workers did them."""

    @property
    def failures(self) -> dict[int, str]:
        return {index: reply.failure for index, reply in enumerate(self.replies) if reply.failure}


class Executor:
    def __init__(self, node: LedgerNode, cores: int, work_cpu: Counter) -> None:
        self._scenario, self._meter, self._run = node.scenario, node.meter, node.run
        self._cores, self._work_cpu = cores, work_cpu
        self._is_measured = node.scenario.execution == "measured"
        self._pool = ThreadPoolExecutor(cores)
        self._workers: Workers | None = None
        self._mean_task_s = 0.0
        self._closed = False

    async def prepare(self, shares_host: bool = False) -> None:
        """Start the workers. Those that only keep up with an emulated CPU need not outnumber the host's cores."""
        workload = self._scenario.workload
        if not (workload.function or self._is_measured):
            return
        count = self._cores if self._is_measured and not shares_host else min(self._cores, usable_cores())
        self._workers = await warming.warmed(workload.function, count, int(workload.mean_bits / 8))
        if self._is_measured:
            rounds = rounds_of(workload.mean_cycles, self._run.plan.rounds_per_cycle)
            self._mean_task_s = await warming.task_s(self._workers, rounds)

    def start_measuring(self, cpu: Cpu) -> None:
        """Give a measured CPU its first speed, from the timing in `prepare`."""
        if isinstance(cpu, MeasuredCpu):
            cpu.note(self._scenario.workload.mean_cycles, self._mean_task_s)

    def submit(
        self,
        cpu: Cpu,
        assignments: Sequence[Assignment],
        payloads: Sequence[bytes],
        on_done: Callable[[Execution], None],
        rank: float = 0.0,
        is_check: bool = False,
        claimed: bytes | None = None,
    ) -> Withdraw:
        """`claimed` is another server's result, for the user's comparison."""
        execution = Execution(on_done, self._run.clock.slip_s)

        def work() -> list[tuple[bytes, float]]:
            return [execute(hash_chain, data, each.rounds) for each, data in zip(assignments, payloads, strict=True)]

        def start(at_s: float) -> None:
            execution.started_s, execution.behind_s = at_s, self._run.clock.now() - at_s
            if self._workers:
                self._hand_over(self._workers, cpu, job, execution, zip(assignments, payloads, strict=True), claimed)
            elif all(each.rounds <= _INLINE_ROUNDS and each.bits <= _INLINE_BITS for each in assignments):
                execution.results = work()
            else:
                future = asyncio.get_running_loop().run_in_executor(self._pool, work)
                future.add_done_callback(lambda _: None if self._closed else self._worked(execution, future.result()))

        def end(at_s: float) -> None:
            execution.due_s = at_s
            self._meter.end(job)
            self._run.counts["checking_cycles" if is_check else "task_cycles"] += cycles
            if execution.results is not None:
                self._finish(execution, at_s)

        def withdraw() -> bool:
            if withdrawn := cpu.withdraw(job):
                self._meter.end(job)
            return withdrawn

        amounts = [each.cycles for each in assignments]
        cycles = sum(amounts)
        job = CpuJob(cycles, end, start, rank=rank)
        if cycles and not is_check:
            task_ids = [each.task_id for each in assignments]
            self._meter.begin(job, "cycles", task_ids, amounts, lambda: 1 - cpu.cycles_left_of(job) / cycles)
        cpu.submit(job)
        return withdraw

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(wait=False, cancel_futures=True)
        if self._workers:
            self._workers.drop_waiting()

    def _hand_over(
        self,
        workers: Workers,
        cpu: Cpu,
        job: CpuJob,
        execution: Execution,
        work: Iterator[tuple[Assignment, bytes]],
        claimed: bytes | None,
    ) -> None:
        """One assignment after another, since the job has one core."""
        clock = self._run.clock

        def replied(assignment: Assignment, reply: Reply) -> None:
            execution.replies.append(reply)
            if isinstance(cpu, MeasuredCpu) and not reply.failure:
                cpu.note(assignment.cycles, reply.held_s)
            if not self._closed:
                self._hand_over(workers, cpu, job, execution, work, claimed)

        for assignment, payload in work:
            emulated_s = 0.0 if self._is_measured else assignment.cycles / cpu.speed_hz
            limit_s = workers.timeout_s and (workers.timeout_s + emulated_s) * clock.time_scale
            call = Call(payload=payload, rounds=assignment.rounds, limit_s=limit_s, claimed=claimed)
            workers.submit(call, partial(replied, assignment))
            return
        results = [(reply.digest, reply.cpu_s) for reply in execution.replies]
        if isinstance(cpu, MeasuredCpu):
            # A wait for a worker that was being replaced counts as queueing.
            took_s = sum(reply.held_s for reply in execution.replies)
            execution.results, execution.started_s = results, max(execution.started_s, clock.now() - took_s)
            cpu.finish(job, took_s)
        else:
            self._worked(execution, results)

    def _worked(self, execution: Execution, results: list[tuple[bytes, float]]) -> None:
        execution.results = results
        if (due_s := execution.due_s) is not None:
            over_s = self._run.clock.now() - due_s - execution.behind_s
            allowed_s = max(_OVERRUN_S, _OVERRUN_SHARE * (due_s - execution.started_s))
            if over_s > allowed_s and not (self._run.clock.excused(execution.started_s) or execution.failures):
                self._run.counts.update({"overruns": 1, "overrun_s": over_s})
            self._finish(execution, due_s)

    def _finish(self, execution: Execution, due_s: float) -> None:
        clock = self._run.clock
        execution.finished_s = clock.now()
        self._run.counts["executions"] += 1
        self._work_cpu.inc(sum(cpu_s for _, cpu_s in execution.results or ()))
        done = partial(clock.call_as, due_s, partial(execution.on_done, execution), execution.slip_s)
        if self._is_measured:  # The worker gets its next task first, and is busy while this result is signed.
            asyncio.get_running_loop().call_soon(lambda: self._closed or done())
        else:
            done()
