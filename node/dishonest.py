"""A server that the scenario makes an adversary. `model/conduct.py` decides what it does, as it does for the twin."""

import os

from edgeledger.ledger.statements import Order, Record, step_of
from edgeledger.model import conduct
from edgeledger.model.adversaries import Conduct
from edgeledger.model.faults import FaultWindow
from edgeledger.node import metrics
from edgeledger.node.server import ServerNode
from edgeledger.node.work import digest, made_up
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.runtime.run import NodeRun
from edgeledger.scenario.schema.scenario import Scenario

KINDS = ("cheat", "flaky", "accuse", "lie", "collude", "byzantine")
_CLAIMED_LEAD = 1000
"""How many blocks a liar claims to be ahead."""


def server_for(run: NodeRun, figures: metrics.ServerMetrics) -> ServerNode:
    return DishonestServer(run, figures) if run.faults(*KINDS) else ServerNode(run, figures)


def window_of(fault: pb.Fault, scenario: Scenario) -> FaultWindow:
    nodes = tuple(scenario.nodes.index(node) for node in fault.nodes)
    times_s = fault.start_s, fault.end_s
    return FaultWindow(fault.kind, nodes, *times_s, fault.amount, fault.behaviour, tuple(fault.tasks))


class DishonestServer(ServerNode):
    """It takes as long over everything as an honest one, so that timing does not give it away."""

    def __init__(self, run: NodeRun, figures: metrics.ServerMetrics) -> None:
        super().__init__(run, figures)
        windows = [window_of(fault, self.scenario) for fault in run.plan.faults if fault.kind in KINDS]
        self._conduct = Conduct(windows, run.plan.seed, self.servers.index(self.name))
        run.on_fault_edges("byzantine", self._set_behaviour)

    def _set_behaviour(self) -> None:
        if self.replica:
            self.replica.misbehave(next((fault.behaviour for fault in self.run.suffering("byzantine")), None))

    def _take(self, cell: str, body: bytes) -> None:
        """An order is answered whole or not at all, so its first part decides."""
        first = self._read_order(cell, wire.Work.FromString(body).order).assignments[0]
        if not self._conduct.drops(first.task_id, step_of(first.part), self.clock.due_s()):
            super()._take(cell, body)

    def results_to_sign(self, order: Order, arrived_s: float, computed: list[bytes]) -> list[bytes]:
        forgers = (self._conduct.forgery(each.task_id, step_of(each.part), arrived_s) for each in order.assignments)
        return [
            result if forger == conduct.NO_ONE else self._made_up(forger)
            for result, forger in zip(computed, forgers, strict=False)
        ]

    def output_to_send(self, signed: bytes, computed: bytes) -> bytes:
        return next((forged for forged in map(made_up, self.servers) if digest(forged) == signed), computed)

    def result_to_testify(self, record: Record, arrived_s: float, computed: bytes) -> bytes:
        work, producer = record.assignment, self.servers.index(record.server)
        match self._conduct.testimony(producer, work.task_id, step_of(work.part), arrived_s):
            case conduct.RECOMPUTES:
                return computed
            case conduct.VOUCHES:
                return record.result_digest
            case conduct.GUESSES:
                return os.urandom(len(computed))
            case ring:
                return self._made_up(ring)

    def _made_up(self, server: int) -> bytes:
        return digest(made_up(self.servers[server]))

    def slot_report(self) -> wire.Report:
        """A liar also claims a longer chain, on which it alone is seated and trusted, and all others are convicted."""
        report = super().slot_report()
        if self._conduct.lies(self.slot * self.slot_s):
            server, chain = report.server, report.chain
            server.speed_hz *= conduct.CLAIMED_SPEED
            server.queue_tasks, server.queue_cycles, server.head_cycles = 0, 0.0, 0.0
            if self.replica:
                server.proposer = self.name
                chain.height += _CLAIMED_LEAD
                chain.settings.validators[:] = [self.name]
                chain.convicted.update({node: "cheating" for node in self.servers if node != self.name})
                chain.reputation[:] = [node == self.name for node in self.servers]
        return report
