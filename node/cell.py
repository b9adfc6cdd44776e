"""A cell: it creates tasks, sends them where the controller says, and follows each to its one outcome."""

from collections import Counter
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.ledger.state import Committed
from edgeledger.ledger.statements import Record, step_of, task_transaction
from edgeledger.ledger.transactions import Transaction
from edgeledger.model import admission
from edgeledger.model.system import LOCAL
from edgeledger.model.timeouts import decision_wait_s
from edgeledger.node import metrics
from edgeledger.node.courier import Courier
from edgeledger.node.evidence import Evidence
from edgeledger.node.graph import StepGraph
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.oversight import Oversight, TaskAccess
from edgeledger.node.placement import Placement, SplitTasks, WholeTasks
from edgeledger.node.steps import last_finished, replace_steps, stale_steps
from edgeledger.node.submitter import Submitter
from edgeledger.node.task import Parcel, Part, Task
from edgeledger.node.task_row import add_row
from edgeledger.node.worker import REASON_CHARACTERS
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.links import Invalid
from edgeledger.runtime.run import NodeRun
from edgeledger.scenario.names import CONTROLLER
from edgeledger.scenario.world import FAILED, LATE, ON_TIME, REJECTED, draw_world


class CellNode(LedgerNode):
    def __init__(self, run: NodeRun, figures: metrics.CellMetrics) -> None:
        super().__init__(run, figures)
        scenario = self.scenario
        index, world = scenario.cell_nodes.index(self.name), draw_world(scenario, run.plan.seed)
        ids = np.flatnonzero(world.cell == index)
        drawn = world.bits, world.cycles, world.created_s, world.deadline_s, world.source, world.task_class
        self._columns: list[NDArray[Any]] = [ids, *(column[ids] for column in (*drawn, world.result_bits))]
        graphs = np.array([graph and StepGraph(graph) for graph in scenario.workload.graphs], object)
        self._columns.append(graphs[world.task_class[ids]])
        self._first_rows = np.searchsorted(world.slot[ids], np.arange(scenario.slots + 1))
        self._placement: Placement = (
            SplitTasks(scenario, self.system, index, world)
            if self.system.splits
            else WholeTasks(scenario, self.system, index)
        )
        self._limits, self._open_limit = admission.cell_limits(scenario)[index], 0
        self._sent_at_once: Counter[int] = Counter()
        self._load, self._newly_final = np.zeros(1, admission.LOAD)[0], 0
        self._evidence = Evidence(self.signer, figures, self._submit)
        self._courier = Courier(self, self._placement, figures, self._evidence, self._executed, self._abandon)
        self._metrics = figures
        self._open: dict[int, Task] = {}
        self._reopened: dict[int, Task] = {}
        """Tasks that were final, and have a part done again. They take no room, and are not reported."""
        self._undecided: list[Task] = []
        times_s = max(self.links.delays_s.values()), self.slot_s, min(scenario.ledger.intervals)
        self._submitter = Submitter(self.replica, self.clock, *times_s) if self.replica else None
        self._oversight: Oversight | None = None
        if self.replica and self.audits:
            tasks = TaskAccess(self._task_of, self._under_way, self._redo, self._replace)
            helpers = self._courier, self._placement, self._evidence, figures
            self._oversight = Oversight(self, self.replica.state, *helpers, tasks, self._submit)
        for node, offence in self.replica.state.convicted.items() if self.replica else ():
            self._convicted(node, offence)
        self.links.handlers[Envelope.DECISION] = self._decided
        # Every cell gets a block at the same moment, so each checks and stores it while it is still on the link.
        self.links.early.add(Envelope.LEDGER)
        self._block_due_s = 0.0

    # From creation to dispatch

    async def prepare(self) -> None:
        await self._courier.prepare()

    def start(self, origin: float) -> None:
        super().start(origin)
        if self.scenario.leaves_at_once and 0 <= self.slot < self.scenario.slots:
            # It has restarted within a slot, and tasks that need no decision need not wait for the next.
            self._create_tasks(since_s=self.clock.now())

    def begin_slot(self) -> None:
        self._dispatch(self._undecided)
        if self.slot < self.scenario.slots:
            self._create_tasks()
            report = self._placement.report(self.slot, self._undecided, self._open.values(), self.clock.now())
            report.sent_at_once.update(self._sent_at_once)
            self._sent_at_once.clear()
            self._evidence.add_to(report)
            if not self.scenario.links.emulate:
                report.link_bps.extend(self._rates_bps())
                report.link_delays_s.extend(self.links.delays_s[server] for server in self.servers)
            message = wire.Report(slot=self.slot, cell=report, chain=self.chain_report())
            self.links.send(CONTROLLER, Envelope.REPORT, message.SerializeToString())
            has_checked = self._oversight and self._oversight.auditor.has_checked
            if self.replica and (has_checked or self.scenario.ledger.rule == "reputation"):
                self._evidence.sign_if_due(self.replica.state, self.slot * self.slot_s)
            wait_s = decision_wait_s(self.slot_s, self.links.delays_s[CONTROLLER])
            wait_s *= self.links.mesh.connected(CONTROLLER)
            self.clock.call_at(self.slot * self.slot_s + wait_s, partial(self._dispatch, self._undecided))
        checks = self._oversight.unfinished() if self._oversight else 0
        self.run.tick.unfinished = len(self._open) + len(self._reopened) + checks

    def update_metrics(self) -> None:
        super().update_metrics()
        self._metrics.open_tasks.set(len(self._open))
        for server, rate_bps in zip(self.servers, self._rates_bps(), strict=True):
            self._metrics.link_rate.labels(server).set(rate_bps * self.links.slowdown(server, self.clock.now()) / 8)

    def _rates_bps(self) -> list[float]:
        """To each server: as measured, or else as stated."""
        stated_bps = self._placement.rates_bps(min(self.slot, self.scenario.slots - 1))
        return [self.links.measured_bps.get(*each) for each in zip(self.servers, stated_bps, strict=True)]

    def _create_tasks(self, since_s: float = 0.0) -> None:
        rows, now_s = slice(*self._first_rows[self.slot : self.slot + 2]), self.slot * self.slot_s
        tasks = list(map(Task, *(column[rows].tolist() for column in self._columns)))
        waited_s = sum(now_s - task.created_s for task in self._open.values())
        final, self._newly_final = self._newly_final, 0
        self._open_limit = admission.open_limit(self._limits, self._load, now_s, len(self._open), waited_s, final)
        if not self.scenario.leaves_at_once:
            self._undecided = self._admit(tasks, now_s)
            return
        for task in tasks:
            if task.created_s >= since_s:
                self.clock.call_at(task.created_s, partial(self._leave_at_once, task))

    def _task_of(self, task_id: int) -> Task:
        """One of this cell's, as it arose."""
        row = np.searchsorted(self._columns[0], task_id)
        return Task(*(column.item(row) for column in self._columns))

    def _under_way(self) -> dict[int, Task]:
        return self._open | self._reopened

    def _admit(self, tasks: list[Task], now_s: float) -> list[Task]:
        """Those that the cell has room for. The rest are rejected."""
        if (room := max(self._open_limit - len(self._open), 0)) < len(tasks):
            admission.note_rejection(self._load, now_s)
        self._metrics.offered.inc(len(tasks))
        self._open.update((task.id, task) for task in tasks)
        for task in tasks[room:]:
            self._settle(task, REJECTED, [now_s] * 2)
        return tasks[:room]

    def _leave_at_once(self, task: Task) -> None:
        if not self.halted:
            self._send(self._admit([task], task.created_s))
            self._sent_at_once.update(part.route.server for part in task.parts)

    def _decided(self, peer: str, body: bytes) -> None:
        if peer != CONTROLLER:
            raise Invalid
        decision = wire.Decision.FromString(body)
        if len(decision.audit) not in (0, len(self.servers)) or not all(0 <= share <= 1 for share in decision.audit):
            raise Invalid
        self._placement.accept(decision)
        if self._oversight:
            self._oversight.auditor.set_shares(decision.audit)
        if decision.slot == self.slot:
            self._dispatch(self._undecided, on_time=True)

    def _dispatch(self, tasks: list[Task], on_time: bool = False) -> None:
        """Send a slot's tasks, if they still wait, under whichever decision is the latest."""
        if not tasks or tasks is not self._undecided:
            return
        self._undecided = []
        self.run.counts["late_decisions"] += not on_time
        self._send(tasks)

    def _send(self, tasks: list[Task]) -> None:
        self._placement.split(tasks)
        now_s = self.clock.due_s()
        for task in tasks:
            task.dispatched_s = now_s
            if not task.parts:
                self._settle(task, FAILED, [now_s])
        self._courier.send(part for task in tasks for part in task.parts)

    # From results to outcomes

    def _executed(self, parcel: Parcel, digests: list[bytes]) -> None:
        assert parcel.order and parcel.done
        is_trial = parcel.parts[0].on_trial  # A trial travels alone.
        if any(digests) and parcel.route.server != LOCAL:
            cycles = sum(part.cycles for part, digest in zip(parcel.parts, digests, strict=True) if digest)
            left_s = self.clock.due_s() - self.links.delays_s[parcel.order.server]
            # Only its server knows when a step's inputs were all there.
            ready_s = parcel.done.arrived_s if parcel.parts[0].awaits_inputs else 0.0
            self._evidence.note_service(parcel.route.server, cycles, left_s - max(parcel.arrives_s, ready_s))
        _note_details(parcel, digests)
        for part, digest, cpu_s in zip(parcel.parts, digests, chain(parcel.done.cpu_s, repeat(0.0)), strict=False):
            if part.parcel is not parcel or part.withdrawn:  # Another attempt has taken its place.
                continue
            part.cpu_s, part.late_s = cpu_s, self.clock.late_s(self.clock.now())
            part.result = digest
            if part.task.graph:
                assert parcel.results
                part.answered, part.input_digests = parcel, parcel.results.input_digests or part.input_digests
                self._follow_step(part)
            if not digest and self._oversight:
                self._oversight.auditor.note_refusal(part)
            if is_trial:
                self._tried(part, digest and (digest if part.disputed is None else parcel.done.verdict))
            elif not digest and part.redone:  # Its task was taken long ago, so it cannot be called rejected.
                self._courier.retry([part])
            elif not digest:
                outcome, stages = (FAILED, 4) if part.failure else (REJECTED, 2)
                self._settle(part.task, outcome, _moments(part)[:stages], part)
            elif not self.replica and not part.withdrawn:
                self._finalize(part, -1, self.clock.now())
        if any(digests) and not self.halted and not is_trial:
            self._submit(task_transaction(parcel.order, parcel.done.results))

    def _follow_step(self, part: Part) -> None:
        """A step has a result. Whatever turns out to rest on a result that no longer counts is done again."""
        task = part.task
        if not (task.graph and part.result and part.is_step):
            return
        if stale := stale_steps(part):
            replaced = [task.parts[step] for step in task.graph.with_descendants(stale)]
            self._courier.withdraw(replaced)
            for each in replaced:
                if each.result:
                    self._discard(each)
            replace_steps(replaced)
            # The server of a stale step may have claimed the wrong inputs, so that step counts as a failed attempt.
            self._courier.retry(task.parts[step] for step in stale)
            if not task.settled:
                self._courier.send(task.parts[each.first_index] for each in replaced if each.first_index not in stale)
        self._courier.handovers.finished(part)

    def _submit(self, transaction: bytes) -> None:
        if self._submitter:
            self._submitter.submit(transaction)

    def on_block(self, block: Committed) -> None:
        self._block_due_s = max(self._block_due_s, self.clock.due_s())
        self.clock.call_at(self._block_due_s, partial(self._block_arrived, block), self.clock.slip_s)

    def _block_arrived(self, block: Committed) -> None:
        """Its tasks are all final at this moment, however long it takes to note them."""
        now_s = self.clock.now()
        super().on_block(block)
        for transaction, claims in block.won:
            if transaction.work and transaction.work.cell == self.name:
                for record in transaction.work.records(claims):
                    self._recorded(record, transaction, block.height, now_s)
        for node, offence in block.convicted.items():
            self._convicted(node, offence)
        assert self._submitter
        self._submitter.on_block(block)

    def _recorded(self, record: Record, transaction: Transaction, height: int, now_s: float) -> None:
        """A server can submit results itself, so the attempt that won may not be the one that this cell waits for."""
        task_id, recorded = record.assignment.task_id, None
        task = self._open.get(task_id) or self._reopened.get(task_id)
        step = step_of(record.assignment.part)
        for part in () if not task else task.parts[step : step + 1] if task.graph else task.parts:
            if part.index == record.assignment.part:
                recorded = part
                if record.server != self.name and (server := self.servers.index(record.server)) != part.route.server:
                    part.route = self._placement.reroute(part, [server], now_s)
                part.late_s += self.clock.late_s(now_s)
                if (part.result, part.input_digests) != (record.result_digest, record.input_digests):
                    part.result, part.input_digests = record.result_digest, record.input_digests
                    self._follow_step(part)
                if not part.withdrawn:
                    self._finalize(part, height, now_s)
        if self._oversight and record.server != self.name:
            self._oversight.consider(record, transaction, recorded)

    def _convicted(self, node: str, offence: str) -> None:
        """Give a cheat no more work, and redo what it did."""
        if self.halted:
            return
        server = self.servers.index(node)
        if self._oversight:
            self._oversight.note_conviction(server, offence == "cheating")
        if offence == "cheating":
            parts = [part for task in self._under_way().values() for part in task.parts if not part.final]
            self._courier.exclude(server)
            self._redo([part for part in parts if part.route.server == server and part.parcel and part.parcel.done])

    def _redo(self, parts: list[Part]) -> None:
        for part in parts:
            self._discard(part)
        self._courier.retry(parts)

    def _tried(self, trial: Part, result: bytes) -> None:
        assert self._oversight
        self._oversight.disputes.tried(trial, result)

    def _replace(self, part: Part, trial: Part) -> None:
        """The trial has overturned the part's result. It takes the part's place, and is final with its own record."""
        assert trial.parcel and trial.parcel.order and trial.parcel.done
        self._discard(part)
        trial.on_trial, trial.redone, trial.attempt = False, True, 0
        part.task.parts[part.task.parts.index(part)] = trial
        self._follow_step(trial)
        self._submit(task_transaction(trial.parcel.order, trial.parcel.done.results))

    def _discard(self, part: Part) -> None:
        """Drop a part's result. If its task was final, it is reopened."""
        task = part.task
        if all(each.final for each in task.parts):
            task.settled, task.earlier_results = False, [each.result for each in task.parts]
            self._reopened[task.id] = task
        self.run.counts["redone"] += 1
        self._metrics.redone.inc()
        self.run.tick.discarded.add(task_id=task.id, result=part.result)
        part.final, part.redone, part.block, part.result = False, True, -1, b""

    def _finalize(self, part: Part, height: int, now_s: float) -> None:
        part.final, part.block, part.final_s = True, height, now_s
        task, moments_s = part.task, _moments(part)
        part.parcel = None
        if all(each.final for each in reversed(task.parts)):  # A graph's last step is the likeliest to be open.
            if task.graph:
                moments_s = _moments(last_finished(task))
            moments_s += moments_s[-1:] * (4 - len(moments_s))  # Its server may never have answered.
            outcome = ON_TIME if now_s - task.created_s <= task.deadline_s else LATE
            self._settle(task, outcome, [*moments_s, now_s], part)

    def _abandon(self, part: Part) -> None:
        if part.on_trial:
            self._tried(part, b"")
        else:
            self._settle(part.task, FAILED, _moments(part), part)

    def _settle(self, task: Task, outcome: int, moments_s: list[float], last: Part | None = None) -> None:
        """`moments_s` are the ends of the stages that the task got through, and `last` the part that settles it."""
        if task.settled:
            return
        task.settled = True
        if task.graph:
            self._courier.withdraw(part for part in task.parts if not part.final)
        if self._reopened.pop(task.id, None):
            # Unless it now has another result, it stays what it was: a true result that was on time still is.
            if outcome > LATE or task.earlier_results == [part.result for part in task.parts]:
                return
        else:
            del self._open[task.id]
            self._newly_final += outcome <= LATE
        stages_s = [end - start for start, end in zip([task.created_s, *moments_s], moments_s, strict=False)]
        add_row(self.run.tick, task, outcome, stages_s, last)
        self._metrics.outcomes[outcome].inc()
        if outcome <= LATE:
            self._metrics.latency.observe(moments_s[-1] - task.created_s)
            for stage, seconds in zip(self._metrics.stages, stages_s, strict=True):
                stage.observe(seconds)

    def halt(self) -> None:
        super().halt()
        self._undecided = []
        for task in list(self._open.values()):
            last = next((part for part in task.parts if not part.final), None)
            self._settle(task, FAILED, _moments(last) if last else [], last)

    def close(self) -> None:
        self._courier.close()
        super().close()


def _note_details(parcel: Parcel, digests: list[bytes]) -> None:
    """Give each part what a user's function adds to its digest: the result itself, or the reason that there is none."""
    assert parcel.done
    outputs, failures = parcel.done.outputs, parcel.done.failures
    for index, part in enumerate(parcel.parts) if outputs or failures else ():
        if part.parcel is parcel:
            part.output = outputs[index] if index < len(outputs) else None
            part.failure = "" if digests[index] else failures.get(index, "")[:REASON_CHARACTERS]


def _moments(part: Part) -> list[float]:
    """When a part was dispatched, arrived, started and finished, as far as its cell knows."""
    moments_s = [part.task.dispatched_s or 0.0]
    if (parcel := part.parcel or part.answered) and (done := parcel.done):
        moments_s += [done.arrived_s, done.started_s, done.finished_s]
    return moments_s
