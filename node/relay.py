"""The relay: it owns a network's wired links, and takes the bytes of every bulk message across them, hop by hop."""

import math
from collections import Counter, deque
from dataclasses import dataclass
from functools import partial

from edgeledger.model import routes
from edgeledger.model.network import network_of
from edgeledger.node.relay_metrics import RelayMetrics
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.links import DROPPED, is_well_formed
from edgeledger.runtime.paths import wired_end
from edgeledger.runtime.run import NodeRun, Role
from edgeledger.scenario.names import CONTROLLER
from edgeledger.scenario.schema.scenario import Scenario

ROOM_BYTES = 256 << 20
"""What the relay holds for whoever comes first. Once that is full, each node still gets an equal share of as much."""
_BOOKKEEPING_BYTES = 1024
_RECENT_BOOKINGS = 32
_NO_ROUTE, _AWAY, _INVALID, _FULL = (DROPPED.labels(reason) for reason in ("link", "away", "invalid", "full"))


@dataclass(slots=True)
class _Message:
    sender: str
    receiver: str
    envelope: Envelope
    size_bytes: int


class _Queue:
    """The messages that have booked one link."""

    def __init__(self) -> None:
        self.free_s = 0.0
        self._recent: deque[tuple[float, float]] = deque(maxlen=_RECENT_BOOKINGS)
        """When each came, and when it ends."""

    def join(self, came_s: float, start_s: float, end_s: float) -> float:
        """Returns how long the message waits for later ones, which are ahead only because the host brought it late."""
        earlier_ends_s = [other_end_s for other_came_s, other_end_s in self._recent if other_came_s <= came_s]
        self._recent.append((came_s, end_s))
        self.free_s = end_s
        return max(start_s - max([came_s, *earlier_ends_s]), 0.0)


class Relay(Role):
    def __init__(self, run: NodeRun, figures: RelayMetrics) -> None:
        self._scenario = scenario = Scenario.model_validate_json(run.plan.scenario_json)
        super().__init__(run, scenario.slot)
        self._clock, self._mesh, self._figures = run.clock, run.links.mesh, figures
        self._network = network = network_of(scenario)
        self._index = {node: index for index, node in enumerate(scenario.nodes) if node != CONTROLLER}
        self._wired = {node: wired_end(network, index) for node, index in self._index.items()}
        self._queues = [_Queue() for _ in network.links]
        self._held_bytes: Counter[str] = Counter()
        self._mesh.receive = self._take
        figures.watch(scenario, network, self._clock.now, self._backlog_s, self._held_bytes.total)

    def _take(self, sender: str, envelope: Envelope) -> None:
        crossing = envelope.crossing
        message = _Message(sender, crossing.peer, envelope, envelope.ByteSize() + _BOOKKEEPING_BYTES)
        known = sender in self._index and crossing.peer in self._index
        if not (known and is_well_formed(envelope) and envelope.due_s < math.inf):
            _INVALID.inc()
        elif not self._has_room(message):
            _FULL.inc()
            self.run.counts["relay_overflows"] += 1
            self._tell_sender(message, envelope.due_s)
        else:
            self._held_bytes[sender] += message.size_bytes
            entry, _ = self._wired[sender]
            self._clock.call_at(envelope.due_s, partial(self._forward, message, entry), envelope.slip_s)

    def _has_room(self, message: _Message) -> bool:
        free_bytes = ROOM_BYTES - self._held_bytes.total()
        own_bytes = ROOM_BYTES / len(self._index) - self._held_bytes[message.sender]
        return message.size_bytes <= max(free_bytes, own_bytes)

    def _forward(self, message: _Message, vertex: int) -> None:
        """The message has wholly arrived at a vertex. It books the next link that has a rate.

        Links without one never queue, so they are crossed ahead of time. The bytes then leave for their receiver as the
        last transmission starts, and the real transport hides inside it.
        """
        network, bits, now_s = self._network, message.envelope.crossing.bits, self._clock.due_s()
        (last_vertex, radio_delay_s), receiver = self._wired[message.receiver], self._index[message.receiver]
        at_s, leaves_s, slip_s = now_s, now_s, self._clock.slip_s
        while vertex != last_vertex:
            link = routes.next_link(network, routes.table_at(network, at_s), vertex, receiver)
            if at_s > now_s and (link == routes.NO_LINK or network.links[link]["rate_bps"] < math.inf):
                self._clock.call_at(at_s, partial(self._forward, message, vertex), slip_s)
                return
            if link == routes.NO_LINK:
                _NO_ROUTE.inc()
                self._held_bytes[message.sender] -= message.size_bytes
                self._tell_sender(message, at_s)
                return
            start_s, end_s, whole = routes.book(network, link, self._queues[link].free_s, at_s, bits)
            if network.links[link]["rate_bps"] < math.inf:
                leaves_s = start_s
                slip_s += self._queues[link].join(at_s, start_s, end_s)
            self._count(link, bits * whole, end_s - start_s, start_s - at_s)
            at_s = end_s
            if whole:
                vertex, at_s = int(network.links[link]["head"]), end_s + float(network.links[link]["delay_s"])
        message.envelope.due_s, message.envelope.slip_s = at_s + radio_delay_s, slip_s
        self._tell_sender(message, message.envelope.due_s)
        if leaves_s > now_s:
            self._clock.call_at(leaves_s, partial(self._hand_over, message))
        else:
            self._hand_over(message)

    def _hand_over(self, message: _Message) -> None:
        self._held_bytes[message.sender] -= message.size_bytes
        message.envelope.crossing.peer = message.sender
        if not self._mesh.send(message.receiver, message.envelope):
            _AWAY.inc()

    def _tell_sender(self, message: _Message, arrives_s: float) -> None:
        """This is the emulation's own traffic, so it takes no scenario time."""
        if ticket := message.envelope.crossing.ticket:
            passage = wire.Passage(ticket=ticket, arrives_s=arrives_s)
            self._mesh.send(message.sender, Envelope(kind=Envelope.PASSAGE, body=passage.SerializeToString()))

    def _count(self, link: int, bits: float, busy_s: float, waited_s: float) -> None:
        self.run.tick.bookings.add(link=link, bits=bits, busy_s=busy_s, waited_s=waited_s)
        self._figures.count(link, bits, busy_s)

    def _backlog_s(self, link: int, at_s: float) -> float:
        return max(self._queues[link].free_s - at_s, 0.0)

    def begin_slot(self) -> None:
        self._figures.clock.inc(self.slot_s)
        if self.slot < self._scenario.slots:
            now_s = self.slot * self.slot_s
            backlogs_s = [self._backlog_s(link, now_s) for link in range(len(self._queues))]
            report = wire.Report(slot=self.slot, relay=wire.RelayReport(backlogs_s=backlogs_s))
            self._mesh.send(CONTROLLER, Envelope(kind=Envelope.REPORT, body=report.SerializeToString(), due_s=now_s))
