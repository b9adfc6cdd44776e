"""A cell: it takes tasks as they arise, reports them to the controller, and sends them where it says."""

from collections import Counter
from functools import partial

import numpy as np

from edgeledger.ledger.state import Committed
from edgeledger.model import admission
from edgeledger.model.timeouts import decision_wait_s
from edgeledger.node import metrics
from edgeledger.node.arrivals import Arrivals
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.outcomes import Outcomes
from edgeledger.node.placement import Placement, SplitTasks, WholeTasks
from edgeledger.node.task import Task
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.links import Invalid
from edgeledger.runtime.run import NodeRun
from edgeledger.scenario.names import CONTROLLER
from edgeledger.scenario.world import FAILED, REJECTED, draw_world


class CellNode(LedgerNode):
    def __init__(self, run: NodeRun, figures: metrics.CellMetrics) -> None:
        super().__init__(run, figures)
        scenario = self.scenario
        index, world = scenario.cell_nodes.index(self.name), draw_world(scenario, run.plan.seed, links=False)
        self._arrivals = Arrivals(scenario, world, index)
        self._placement: Placement = (
            SplitTasks(scenario, self.system, index, world)
            if self.system.splits
            else WholeTasks(scenario, self.system, index)
        )
        self._limits, self._open_limit = admission.cell_limits(scenario)[index], 0
        self._sent_at_once: Counter[int] = Counter()
        self._load = np.zeros(1, admission.LOAD)[0]
        self._metrics = figures
        self._undecided: list[Task] = []
        self._outcomes = Outcomes(self, self._placement, figures, self._arrivals)
        self._courier, self._open = self._outcomes.courier, self._outcomes.open
        self._evidence, self._oversight = self._outcomes.evidence, self._outcomes.oversight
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
        if self._oversight:
            self._oversight.redoing.go_on()
        self.run.tick.unfinished = self._outcomes.unfinished()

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
        tasks, now_s = self._arrivals.in_slot(self.slot), self.slot * self.slot_s
        waited_s = sum(now_s - task.created_s for task in self._open.values())
        final = self._outcomes.take_newly_final()
        self._open_limit = admission.open_limit(self._limits, self._load, now_s, len(self._open), waited_s, final)
        if not self.scenario.leaves_at_once:
            self._undecided = self._admit(tasks, now_s)
            return
        for task in tasks:
            if task.created_s >= since_s:
                self.clock.call_at(task.created_s, partial(self._leave_at_once, task))

    def _admit(self, tasks: list[Task], now_s: float) -> list[Task]:
        """Those that the cell has room for. The rest are rejected."""
        if (room := max(self._open_limit - len(self._open), 0)) < len(tasks):
            admission.note_rejection(self._load, now_s)
        self._metrics.offered.inc(len(tasks))
        self._open.update((task.id, task) for task in tasks)
        for task in tasks[room:]:
            self._outcomes.settle(task, REJECTED, [now_s] * 2)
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
                self._outcomes.settle(task, FAILED, [now_s])
        self._courier.send(part for task in tasks for part in task.parts)

    # Blocks, and the end

    def on_block(self, block: Committed) -> None:
        self._block_due_s = max(self._block_due_s, self.clock.due_s())
        self.clock.call_at(self._block_due_s, partial(self._block_arrived, block), self.clock.slip_s)

    def _block_arrived(self, block: Committed) -> None:
        """Its tasks are all final at this moment, however long it takes to note them."""
        now_s = self.clock.now()
        super().on_block(block)
        self._outcomes.note_block(block, now_s)

    def halt(self) -> None:
        super().halt()
        self._undecided = []
        self._outcomes.fail_open_tasks()

    def close(self) -> None:
        self._courier.close()
        super().close()
