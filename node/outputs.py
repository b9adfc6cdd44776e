"""Sends a step's output to its children's CPUs, and checks the outputs that come in. Servers and cells both do."""

from collections.abc import Iterable
from functools import partial

from edgeledger.ledger.statements import Order, check_order, check_results, step_of
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.waiting_room import WaitingRoom
from edgeledger.node.work import output_bytes, output_of
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.links import Invalid
from edgeledger.scenario.limits import PAYLOAD_BITS

# A bulk message of no bits would be taken for a small one, and overtake the output that it must follow.
_TRAILER_BITS = 1


def _data(output: wire.Output, child: wire.Target) -> bytes:
    return output_of(output.result, step_of(child.part), output_bytes(child.bits))


def _body(output: wire.Output, child: wire.Target) -> bytes:
    output.data = _data(output, child)
    return output.SerializeToString()


class Outputs:
    """A finished step's output is not kept. It follows from the signed result, which the cell holds."""

    def __init__(self, node: LedgerNode) -> None:
        self._node = node
        self.room = WaitingRoom(node.clock)
        node.links.handlers[Envelope.OUTPUT] = self._received

    def check_targets(self, order: Order, children: Iterable[wire.Target]) -> None:
        for child in children:
            if (child.node != order.cell and child.node not in self._node.servers) or child.bits > PAYLOAD_BITS:
                raise Invalid

    def send(self, order: Order, results: bytes, result: bytes, children: Iterable[wire.Target]) -> None:
        """Hand on the output of a step that this node has executed."""
        step = order.assignments[0]
        for child in children:
            edge = wire.Edge(cell=order.cell, task_id=step.task_id, parent=step_of(step.part), part=child.part)
            self.deliver(wire.Output(edge=edge, result=result, order=order.data, results=results), child)

    def deliver(self, output: wire.Output, child: wire.Target) -> float:
        """Get an output to a child. Returns the seconds for which it takes this node's own radio or wire, if any."""
        clock, links = self._node.clock, self._node.links
        if child.node == self._node.name:
            self.room.put(output.edge, output.result, _data(output, child))
        elif not child.bits:
            links.send(child.node, Envelope.OUTPUT, _body(output, child))
        elif book := links.book_out.get(child.node):
            # The data is made only when its turn comes, so that a backlog takes no memory.
            now_s = links.departure_s(child.node)
            start_s, end_s = book(child.node, child.bits, now_s)
            clock.call_at(start_s, partial(self._transmit, output, child, end_s), clock.late_s(now_s))
            return end_s - start_s
        else:
            links.send_bulk(child.node, Envelope.OUTPUT, _body(output, child), child.bits)
        return 0.0

    def _transmit(self, output: wire.Output, child: wire.Target, end_s: float) -> None:
        self._node.links.send_booked(child.node, Envelope.OUTPUT, _body(output, child), child.bits, end_s)

    def send_trailer(self, trailer: wire.Trailer) -> None:
        self._node.links.send_bulk(trailer.node, Envelope.TRAILER, trailer.SerializeToString(), _TRAILER_BITS)

    def _received(self, peer: str, body: bytes) -> None:
        output = wire.Output.FromString(body)
        edge, data = output.edge, output.data
        if peer != edge.cell or peer not in self._node.signer.genesis.cells:
            self._check_origin(output)
        if not output.result or data != output_of(output.result, step_of(edge.part), len(data)):
            raise Invalid
        self.room.put(edge, output.result, data)

    def _check_origin(self, output: wire.Output) -> None:
        """Only a server that was ordered to execute the parent can give a step its input, and it must sign for that."""
        order = check_order(self._node.signer, output.order)
        parent, edge = order.assignments[0], output.edge
        if (order.cell, parent.task_id, step_of(parent.part)) != (edge.cell, edge.task_id, edge.parent):
            raise Invalid
        if check_results(self._node.signer, order, output.results) != [output.result]:
            raise Invalid


class ServerOutputs(Outputs):
    """Also answers what a cell asks when an output may have been lost."""

    def __init__(self, server: LedgerNode) -> None:
        super().__init__(server)
        server.links.handlers |= {Envelope.FORWARD: self._forward, Envelope.TRAILER: self._pass_trailer}

    def _forward(self, cell: str, body: bytes) -> None:
        server, request = self._node, wire.Forward.FromString(body)
        order = check_order(server.signer, request.order)
        result, *_ = check_results(server.signer, order, request.results)
        if (order.cell, order.server) != (cell, server.name) or not result:
            raise Invalid
        self.check_targets(order, [request.child])
        self.send(order, request.results, result, [request.child])

    def _pass_trailer(self, peer: str, body: bytes) -> None:
        server, trailer = self._node, wire.Trailer.FromString(body)
        cell = trailer.edge.cell
        if trailer.node == server.name:
            if self.room.lacks(trailer.edge):
                server.links.send(cell, Envelope.TRAILER, body)
        elif peer == cell and (trailer.node == cell or trailer.node in server.servers):
            self.send_trailer(trailer)
        else:
            raise Invalid
