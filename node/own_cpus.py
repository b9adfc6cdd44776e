"""The CPUs of a cell's own sources, which execute orders as a server does."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from prometheus_client import Counter

from edgeledger.ledger.statements import Order, Results, sign_results
from edgeledger.node.cpu import Cpu
from edgeledger.node.executor import Execution, Executor
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.measured_cpu import MeasuredCpu
from edgeledger.node.task import Duplex, Parcel
from edgeledger.proto import mesh_pb2 as wire


class OwnCpus:
    def __init__(self, cell: LedgerNode, work_cpu: Counter, on_results: Callable[[Parcel, list[bytes]], None]) -> None:
        self._cell, self._on_results = cell, on_results
        self._cpus: dict[Duplex, Cpu] = defaultdict(self._new_cpu)
        threads = -(-cell.scenario.sources // cell.scenario.cells.count)
        self._executor = Executor(cell, threads, work_cpu)

    async def prepare(self) -> None:
        if self._cell.system.local is not None:
            await self._executor.prepare(shares_host=True)

    def _new_cpu(self) -> Cpu:
        kind = MeasuredCpu if self._cell.scenario.execution == "measured" else Cpu
        self._executor.start_measuring(cpu := kind(self._cell.clock, float(self._cell.system.local["speed_hz"])))
        return cpu

    def run(self, parcel: Parcel, order: Order, payloads: list[bytes], input_digests: Sequence[bytes]) -> None:
        cell, channels = self._cell, parcel.route.channels
        cpu, parcel.arrives_s = self._cpus[channels], cell.clock.due_s()
        channels.up.reserve(parcel.arrives_s, sum(part.cycles for part in parcel.parts) / cpu.speed_hz)
        done = partial(self._done, parcel, order, list(input_digests))
        parcel.withdraw = self._executor.submit(cpu, order.assignments, payloads, done)

    def close(self) -> None:
        self._executor.close()

    def _done(self, parcel: Parcel, order: Order, input_digests: list[bytes], execution: Execution) -> None:
        digests, cpu_s = zip(*execution.results or (), strict=True)
        parcel.results, parcel.withdraw = Results(list(digests), input_digests), None
        parcel.done = wire.Done(
            results=sign_results(self._cell.signer, order, digests, input_digests),
            arrived_s=parcel.arrives_s,
            started_s=execution.started_s,
            finished_s=execution.finished_s,
            cpu_s=cpu_s,
            failures=execution.failures,
        )
        self._on_results(parcel, list(digests))
