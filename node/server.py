"""An edge or cloud server: it executes orders, checks others' results, and validates when it is seated."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from itertools import chain, repeat
from typing import NamedTuple

from edgeledger.ledger.state import BlockFacts
from edgeledger.ledger.statements import (
    Order,
    Record,
    check_order,
    read_results,
    sign_mismatch,
    sign_results,
)
from edgeledger.model.system import SHARED, UNBOUNDED, queue_rank, verification_cycles
from edgeledger.node import metrics
from edgeledger.node.cpu import Cpu, CpuJob
from edgeledger.node.executor import Execution, Executor, Withdraw
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.measured_cpu import MeasuredCpu
from edgeledger.node.outputs import ServerOutputs
from edgeledger.node.work import are_outputs_of, can_run, is_input_of
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.links import Channel, Invalid
from edgeledger.runtime.run import NodeRun
from edgeledger.scenario.names import CONTROLLER
from edgeledger.scenario.world import draw_links

# For a server that has no buffer in the model, since whatever peers can fill needs a bound.
_MAX_TASKS = 10_000


class _Request(NamedTuple):
    """An order, and what came with it unsigned."""

    order: Order
    rank: float
    result_bits: list[float]
    children: list[wire.Target]
    claimed: bytes | None


class ServerNode(LedgerNode):
    def __init__(self, run: NodeRun, figures: metrics.ServerMetrics) -> None:
        super().__init__(run, figures)
        scenario = self.scenario
        index = self.servers.index(self.name)
        self._server = server = scenario.servers[index]
        self._metrics = figures
        terms = self.system.servers[index]
        self._discipline = int(terms["discipline"])
        self._buffer = _MAX_TASKS if terms["buffer"] == UNBOUNDED else int(terms["buffer"])
        self._cpu = self._ledger_cpu = Cpu(self.clock, server.speed, server.cores, self._discipline == SHARED)
        if scenario.execution == "measured":  # Blocks are verified beside the workers, so no task can stall them.
            self._cpu = MeasuredCpu(self.clock, server.speed, server.cores)
        self._unreported_busy_s = 0.0
        self._executor = Executor(self, server.cores, figures.work_cpu)
        self._link_bps = draw_links(scenario, run.plan.seed)[:, index].copy()
        self._wires = {peer: Channel() for peer in self.servers}
        if not scenario.network:
            self.links.book_out = dict.fromkeys(self.servers, self._book_wire)
        self._tasks = 0
        self._held: set[bytes] = set()
        self._queued: dict[tuple[str, bytes], tuple[_Request, Withdraw, int]] = {}
        """By cell and order: each one at the CPU, what takes it back, and how many of its tasks were admitted."""
        self._outputs = ServerOutputs(self)
        self.links.handlers[Envelope.WITHDRAW] = self._withdraw
        self.links.handlers |= {Envelope.WORK: self._take, Envelope.PROBE: self._probed, Envelope.CHECK: self._check}
        run.on_fault_edges("slow", self._set_speed)
        run.before_kill.append(lambda: self._report_busy(self.slot))

    async def prepare(self) -> None:
        await self._executor.prepare()
        self._executor.start_measuring(self._cpu)

    # Tasks

    def _read_order(self, cell: str, data: bytes) -> Order:
        order = check_order(self.signer, data)
        if order.cell != cell or not all(can_run(each.rounds, not self.function) for each in order.assignments):
            raise Invalid
        return order

    def _rank(self, request: wire.Work | wire.Check) -> float:
        if not (math.isfinite(request.priority) and math.isfinite(request.due_s)):
            raise Invalid
        return queue_rank(self._discipline, request.priority, request.due_s)

    def _take(self, cell: str, body: bytes) -> None:
        work = wire.Work.FromString(body)
        order, payloads, rank = self._read_order(cell, work.order), work.payloads[:], self._rank(work)
        if order.server != self.name or order.digest in self._held or order.digest in self._outputs.room:
            raise Invalid
        if not all(0 <= bits < math.inf for bits in work.result_bits):
            raise Invalid
        self._outputs.check_targets(order, work.children)
        # Copies, since a reference would keep the payloads alive.
        claimed = work.claimed if work.HasField("claimed") else None
        request = _Request(order, rank, work.result_bits[:], [copy(child) for child in work.children], claimed)
        inputs = work.input_digests[:] if order.assignments[0].parents else []
        checks = map(is_input_of, payloads, order.assignments, repeat(inputs))
        if order.assignments[0].parents and not payloads:
            if not self._outputs.room.expect(order, partial(self._admit, request)):
                self._admit(request, [], [])
        elif len(payloads) == len(order.assignments) and all(checks):
            self._admit(request, payloads, inputs)
        else:
            raise Invalid

    def _admit(self, request: _Request, payloads: list[bytes], input_digests: list[bytes]) -> None:
        """Queue as much of an order as the buffer has room for."""
        order, rank, arrived_s = request.order, request.rank, self.clock.due_s()
        admitted = max(0, min(len(payloads), self._buffer - self._tasks))
        self._tasks += admitted
        self._held.add(order.digest)
        answer = partial(self._answer, request, input_digests, arrived_s)
        if admitted:
            work = order.assignments[:admitted], payloads[:admitted]
            withdraw = self._executor.submit(self._cpu, *work, answer, rank, claimed=request.claimed)
            if order.digest in self._held:  # Work of no cycles is answered at once.
                self._queued[order.cell, order.digest] = request, withdraw, admitted
        else:
            answer(Execution(answer))

    def results_to_sign(self, order: Order, arrived_s: float, computed: list[bytes]) -> list[bytes]:
        """For the assignments that were executed, which come first in their order."""
        return computed

    def output_to_send(self, signed: bytes, computed: bytes) -> bytes:
        """The result whose digest this server has signed."""
        return computed

    def result_to_testify(self, record: Record, arrived_s: float, computed: bytes) -> bytes:
        """What this server says that a record's result should have been."""
        return computed

    def _answer(self, request: _Request, input_digests: list[bytes], arrived_s: float, execution: Execution) -> None:
        order, results = request.order, execution.results or []
        self._queued.pop((order.cell, order.digest), None)
        self._tasks -= len(results)
        self._metrics.task_cycles.inc(sum(each.cycles for each in order.assignments[: len(results)]))
        digests = self.results_to_sign(order, arrived_s, [result for result, _ in results])
        digests += [b""] * (len(order.assignments) - len(results))
        done = wire.Done(
            order_digest=order.digest,
            results=sign_results(self.signer, order, digests, input_digests if results else ()),
            arrived_s=arrived_s,
            started_s=max(execution.started_s, arrived_s),
            finished_s=execution.finished_s,
            cpu_s=[cpu_s for _, cpu_s in results],
            failures=execution.failures,
        )
        if self.compares:
            outputs = chain((reply.output for reply in execution.replies), repeat(b""))
            done.outputs.extend(map(self.output_to_send, digests, outputs))
            done.verdict = execution.replies[0].verdict if execution.replies else b""
        self._send_results(order, done, sum(request.result_bits[: len(results)]))
        if digests[0]:
            self._outputs.send(order, done.results, digests[0], request.children)

    def _send_results(self, order: Order, done: wire.Done, bits: float) -> None:
        """A probe overtakes results that queue on a network, so their order counts as held until they arrive."""
        forget = partial(self._held.remove, order.digest)

        def forget_at(arrives_s: float) -> None:
            self.clock.call_at(arrives_s, forget)

        if bits:
            self.links.send_booked(order.cell, Envelope.DONE, done.SerializeToString(), bits, None, forget_at)
        else:
            forget()
            self.links.send(order.cell, Envelope.DONE, done.SerializeToString())

    def _probed(self, cell: str, body: bytes) -> None:
        absent, room = set(wire.Orders.FromString(body).digests) - self._held, self._outputs.room
        answer = wire.Orders(
            digests=[digest for digest in absent if digest not in room],
            lacking=[edge for digest in absent for edge in room.ask(cell, digest)],
        )
        self.links.send(cell, Envelope.MISSING, answer.SerializeToString())

    def _withdraw(self, cell: str, body: bytes) -> None:
        for digest in wire.Orders.FromString(body).digests:
            self._outputs.room.withdraw(cell, digest)
            if queued := self._queued.pop((cell, digest), None):
                request, withdraw, tasks = queued
                request.children.clear()  # If it has started, it runs to its end, but no step awaits its output.
                if withdraw():
                    self._tasks -= tasks
                    self._held.remove(digest)

    def _check(self, cell: str, body: bytes) -> None:
        """Recompute what another server signed for. It takes this server's CPU like any task."""
        check = wire.Check.FromString(body)
        order, rank = self._read_order(cell, check.order), self._rank(check)
        claims, inputs = read_results(self.signer, order, check.results)
        if not self.audits or check.index >= len(claims) or not claims[check.index]:
            raise Invalid
        record = Record(cell, order.server, order.assignments[check.index], claims[check.index], inputs)
        if not is_input_of(check.payload, record.assignment, inputs):
            raise Invalid
        claimed = check.claimed if self.compares else None
        if claimed is not None and not are_outputs_of([claimed], [record.result_digest]):
            raise Invalid

        arrived_s = self.clock.due_s()

        def judge(execution: Execution) -> None:
            self._tasks -= 1
            self._metrics.checking_cycles.inc(record.assignment.cycles)
            ((computed, _),) = execution.results or []
            if self.compares:
                computed = execution.replies[0].verdict
            if not computed:  # A failure here says nothing about the other server.
                return
            result = self.result_to_testify(record, arrived_s, computed)
            verdict = wire.Verdict(task_id=record.assignment.task_id, part=record.assignment.part)
            if result != record.result_digest:
                verdict.mismatch = sign_mismatch(self.signer, record, result)
            self.links.send(cell, Envelope.VERDICT, verdict.SerializeToString())

        if self._tasks < self._buffer:
            self._tasks += 1
            self._executor.submit(
                self._cpu, [record.assignment], [check.payload], judge, rank, is_check=True, claimed=claimed
            )

    # The ledger

    def send_ledger(self, peers: Sequence[str], data: bytes, charge_bits: float) -> None:
        if not charge_bits:
            # Tasks wait for the cells' copies of a block, so those are written first.
            super().send_ledger(sorted(peers, key=self._wires.__contains__), data, 0)
            return
        for peer in peers:
            self.links.send_bulk(peer, Envelope.LEDGER, data, charge_bits)

    def verify(self, facts: BlockFacts, as_proposer: bool, done: Callable[[], None]) -> None:
        if as_proposer and self.halted:
            return
        cycles = verification_cycles(self.system.chain, facts.records, facts.charged_bits, as_proposer)
        if as_proposer:  # A block's slip starts here. The operator works out what the blocks before it cost.
            self.clock.slip_s = 0.0
        if cycles:
            resume = partial(self.clock.call_as, action=done, slip_s=self.clock.slip_s)
            self._ledger_cpu.submit(CpuJob(cycles, resume, is_task=False))
        else:
            done()

    def _book_wire(self, peer: str, bits: float, now_s: float) -> tuple[float, float]:
        link = self._wires[peer]
        return link.reserve(now_s, bits / self._rate_bps(peer, link.next_start_s(now_s)))

    def _rate_bps(self, peer: str, at_s: float) -> float:
        slot = min(int(at_s / self.slot_s + 1e-9), len(self._link_bps) - 1)
        stated_bps = float(self._link_bps[slot, self.servers.index(peer)]) * self.links.slowdown(peer, at_s)
        return self.links.measured_bps.get(peer, stated_bps)

    # Faults and reports

    def _set_speed(self) -> None:
        for cpu in {self._cpu, self._ledger_cpu}:
            cpu.set_speed(self._server.speed * math.prod(fault.amount for fault in self.run.suffering("slow")))

    def _report_busy(self, slot: int) -> None:
        """After a pause, the work of several slots is counted at once. What one slot cannot hold goes to the next."""
        self._unreported_busy_s += self._cpu.take_busy_s()
        if slot >= 0:
            self.run.tick.busy_s[slot] = busy_s = min(self._unreported_busy_s, self._server.cores * self.slot_s)
            self._unreported_busy_s -= busy_s

    def begin_slot(self) -> None:
        self._report_busy(self.slot - 1)
        if self.slot < self.scenario.slots:
            self.links.send(CONTROLLER, Envelope.REPORT, self.slot_report().SerializeToString())
        self.run.tick.queue_tasks = self._tasks

    def slot_report(self) -> wire.Report:
        now_s = self.clock.now()
        queue_cycles, head_cycles = self._cpu.cycles_left()
        report = wire.ServerReport(
            speed_hz=self._cpu.speed_hz,
            queue_tasks=self._tasks,
            queue_cycles=queue_cycles,
            head_cycles=head_cycles,
            link_bps=[math.inf if peer == self.name else self._rate_bps(peer, now_s) for peer in self.servers],
            link_backlogs_s=[link.backlog_s(now_s) for link in self._wires.values()],
        )
        if not self.scenario.links.emulate:
            report.link_delays_s.extend(self.links.delays_s.get(peer, 0.0) for peer in self.servers)
        if self.replica:
            status = self.replica.status()
            report.MergeFrom(
                wire.ServerReport(
                    proposer=self.replica.state.leader(status.view),
                    last_proposal_s=max(status.last_proposal_s, 0.0),
                    in_flight_records=status.in_flight_records,
                    mempool_records=status.mempool_records,
                )
            )
        return wire.Report(slot=self.slot, server=report, chain=self.chain_report())

    def update_metrics(self) -> None:
        super().update_metrics()
        self._metrics.queue_tasks.set(self._tasks)
        self._metrics.queue_cycles.set(self._cpu.cycles_left()[0])
        for peer in self.links.delays_s.keys() & self.servers:
            self._metrics.link_rate.labels(peer).set(self._rate_bps(peer, self.clock.now()) / 8)

    def close(self) -> None:
        self._executor.close()
        super().close()
