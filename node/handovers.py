"""A cell's part in getting each step its inputs.

Usually it has none, since a step's order says where its output goes. The cell steps in when a child has moved, when an
output is lost, and when the parent runs on its own CPU.
"""

from collections.abc import Callable, Iterable
from functools import partial

from edgeledger.ledger.statements import Order
from edgeledger.model.system import LOCAL
from edgeledger.model.timeouts import MAX_ATTEMPTS, OUTPUT_WAIT_S
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.outputs import Outputs
from edgeledger.node.task import Handover, Parcel, Part, Route
from edgeledger.node.waiting_room import OnReady
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope


class Handovers(Outputs):
    def __init__(
        self, cell: LedgerNode, probe_s: float, can_use: Callable[[int], bool], give_up: Callable[[Parcel], None]
    ) -> None:
        super().__init__(cell)
        self._probe_s, self._can_use, self._give_up = probe_s, can_use, give_up
        self._waiting: dict[tuple[int, int], Parcel] = {}
        """By task and part, the steps that have been sent without their inputs and may still lack some."""
        cell.links.handlers[Envelope.TRAILER] = self._trailer_returned

    def targets(self, parcel: Parcel) -> list[wire.Target]:
        """Where a step that is leaving for a server must send its output."""
        children = self._unserved_children(parcel.parts[0])
        parcel.children = {child.parcel for child in children if child.parcel}
        return [self._target(parcel.parts[0], child) for child in children]

    def sent(self, parcel: Parcel) -> None:
        """A step's order has left. If this is not its first, some of its parents may have finished."""
        (child,) = parcel.parts
        self._waiting[child.task.id, child.index] = parcel
        for step, _ in child.parents:
            if child.task.parts[step].result and step not in parcel.handovers:
                self._hand_over(child.task.parts[step], child)

    def wait_here(self, parcel: Parcel, order: Order, on_ready: OnReady) -> None:
        """For a step on the cell's own CPU."""

        def start(payloads: list[bytes], input_digests: list[bytes]) -> None:
            self.forget(parcel)
            on_ready(payloads, input_digests)

        if self.room.expect(order, start):
            self.sent(parcel)
            self._watch(order)
        else:
            self._give_up(parcel)

    def forget(self, parcel: Parcel) -> None:
        """It needs no more inputs: it has them all, or its order is lost or withdrawn."""
        key = parcel.parts[0].task.id, parcel.parts[0].index
        if self._waiting.get(key) is parcel:
            del self._waiting[key]
        if parcel.order:
            self.room.withdraw(self._node.name, parcel.order.digest)

    def finished(self, parent: Part) -> None:
        """A step has its result. Its server has sent the output to where the children were when the step left."""
        answered = parent.answered_parcel()
        for child in self._unserved_children(parent):
            assert child.parcel
            if answered and child.parcel in answered.children:
                child.parcel.handovers[parent.first_index] = Handover(answered.route.server, self._node.clock.due_s())
            else:
                self._hand_over(parent, child)

    def chase(self, server: int, lacking: Iterable[wire.Edge]) -> None:
        """These inputs have not arrived at that CPU. Those of finished parents are slow or lost."""
        cell = self._node
        for edge in lacking:
            parcel = self._waiting.get((edge.task_id, edge.part))
            handover = parcel.handovers.get(edge.parent) if parcel else None
            if not (parcel and handover and parcel.route.server == server):
                continue
            if (waited_s := cell.clock.now() - handover.sent_s) < self._probe_s:
                continue
            trailer = wire.Trailer(edge=edge, node=self._name(parcel.route), sent_s=handover.sent_s)
            if handover.sender == parcel.route.server:  # It has crossed no link, so it cannot be on its way.
                self._lost(parcel, edge.parent)
            elif handover.sender == LOCAL:
                self.send_trailer(trailer)
            elif self._can_use(handover.sender) and waited_s < OUTPUT_WAIT_S:
                cell.links.send(cell.servers[handover.sender], Envelope.TRAILER, trailer.SerializeToString())
            else:
                self._lost(parcel, edge.parent)

    def _watch(self, order: Order) -> None:
        """As a probe does for a step at a server."""
        if order.digest in self.room:
            self._node.clock.call_at(self._node.clock.now() + self._probe_s, partial(self._watch, order))
            self.chase(LOCAL, self.room.ask(order.cell, order.digest))

    def _trailer_returned(self, peer: str, body: bytes) -> None:
        trailer = wire.Trailer.FromString(body)
        edge = trailer.edge
        parcel = self._waiting.get((edge.task_id, edge.part))
        handover = parcel.handovers.get(edge.parent) if parcel else None
        if parcel and handover and handover.sent_s == trailer.sent_s:
            is_here = parcel.route.server == LOCAL
            if self.room.lacks(edge) if is_here else peer == self._name(parcel.route):
                self._lost(parcel, edge.parent)

    def _lost(self, parcel: Parcel, step: int) -> None:
        """The way that has lost an output is the likeliest to lose it again, so the cell sends it."""
        child, tries = parcel.parts[0], parcel.handovers[step].tries
        if child.parcel is not parcel:
            return
        parent = child.task.parts[step]
        if tries == MAX_ATTEMPTS:
            self._give_up(parcel)
        elif parent.result:
            self._node.run.counts["outputs_resent"] += 1
            self._send_myself(parent, child, tries + 1)
        else:  # The parent is being done again.
            del parcel.handovers[step]

    def _unserved_children(self, parent: Part) -> list[Part]:
        """Those that have been sent somewhere, and to which this step's output has not."""
        if not parent.is_step or parent.task.settled:
            return []
        assert parent.task.graph
        step = parent.first_index
        children = (parent.task.parts[child] for child in parent.task.graph.children[step])
        return [each for each in children if not each.result and each.parcel and step not in each.parcel.handovers]

    def _hand_over(self, parent: Part, child: Part) -> None:
        cell, answered = self._node, parent.answered_parcel()
        server = answered.route.server if answered else LOCAL
        if server == LOCAL or not self._can_use(server):
            self._send_myself(parent, child, 1)
            return
        assert answered and answered.order and answered.done and child.parcel
        child.parcel.handovers[parent.first_index] = Handover(server, cell.clock.due_s())
        request = wire.Forward(
            order=answered.order.data, results=answered.done.results, child=self._target(parent, child)
        )
        cell.links.send(cell.servers[server], Envelope.FORWARD, request.SerializeToString())

    def _send_myself(self, parent: Part, child: Part, tries: int) -> None:
        cell, task, parcel = self._node, child.task, child.parcel
        assert parcel
        parcel.handovers[parent.first_index] = Handover(LOCAL, cell.clock.due_s(), tries)
        edge = wire.Edge(cell=cell.name, task_id=task.id, parent=parent.first_index, part=child.index)
        output, target = wire.Output(edge=edge, result=parent.result), self._target(parent, child)
        if on_air_s := self.deliver(output, target):
            cell.meter.note("radio_j", task.id, parcel.route.power_w * on_air_s)

    def _target(self, parent: Part, child: Part) -> wire.Target:
        assert parent.task.graph and child.parcel
        bits = parent.task.graph.children[parent.first_index][child.first_index]
        return wire.Target(part=child.index, node=self._name(child.parcel.route), bits=bits)

    def _name(self, route: Route) -> str:
        return self._node.name if route.server == LOCAL else self._node.servers[route.server]
