"""Does real work while an emulated CPU keeps its time. A result is ready when both are through."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from prometheus_client import Counter

from edgeledger.ledger.statements import Assignment
from edgeledger.node.cpu import Cpu, CpuJob
from edgeledger.node.meter import Meter
from edgeledger.node.work import TaskFunction, execute, hash_chain
from edgeledger.runtime.run import NodeRun

# Handing work to a thread costs more than this many rounds of the hash chain.
_INLINE_ROUNDS = 1000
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
    """Each assignment's digest and CPU seconds."""


class Executor:
    def __init__(self, run: NodeRun, meter: Meter, threads: int, work_cpu: Counter) -> None:
        self._meter = meter
        self._work_cpu = work_cpu
        self._run = run
        self._pool = ThreadPoolExecutor(threads)
        self._closed = False

    def submit(
        self,
        cpu: Cpu,
        function: TaskFunction,
        assignments: Sequence[Assignment],
        payloads: Sequence[bytes],
        on_done: Callable[[Execution], None],
        rank: float = 0.0,
        is_check: bool = False,
    ) -> Withdraw:
        execution = Execution(on_done, self._run.clock.slip_s)

        def work() -> list[tuple[bytes, float]]:
            return [execute(function, data, each.rounds) for each, data in zip(assignments, payloads, strict=True)]

        def start(at_s: float) -> None:
            execution.started_s, execution.behind_s = at_s, self._run.clock.now() - at_s
            if function is hash_chain and max(each.rounds for each in assignments) <= _INLINE_ROUNDS:
                execution.results = work()
            else:
                future = asyncio.get_running_loop().run_in_executor(self._pool, work)
                future.add_done_callback(partial(self._worked, execution))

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

    def _worked(self, execution: Execution, future: asyncio.Future[list[tuple[bytes, float]]]) -> None:
        if self._closed:
            return
        execution.results = future.result()
        if (due_s := execution.due_s) is not None:
            over_s = self._run.clock.now() - due_s - execution.behind_s
            allowed_s = max(_OVERRUN_S, _OVERRUN_SHARE * (due_s - execution.started_s))
            if over_s > allowed_s and not self._run.clock.excused(execution.started_s):
                self._run.counts.update({"overruns": 1, "overrun_s": over_s})
            self._finish(execution, due_s)

    def _finish(self, execution: Execution, due_s: float) -> None:
        execution.finished_s = self._run.clock.now()
        self._run.counts["executions"] += 1
        self._work_cpu.inc(sum(cpu_s for _, cpu_s in execution.results or ()))
        self._run.clock.call_as(due_s, partial(execution.on_done, execution), execution.slip_s)
