"""Emulated links, in user space: delay, rate, loss and partitions.

The sender works out when a message arrives and sends it as its transmission starts; the receiver holds it until then.
The real transport's time is thereby hidden inside the emulated one. On a network, bulk messages go by way of the relay,
which works out their times on the wired links.
"""

import math
import random
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from google.protobuf.message import DecodeError
from prometheus_client import Counter

from edgeledger.proto.mesh_pb2 import Envelope, Passage
from edgeledger.proto.testbed_pb2 import Plan
from edgeledger.runtime.clock import Clock
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.mesh import Mesh
from edgeledger.runtime.paths import Paths
from edgeledger.runtime.relay_client import OnArrival, RelayClient
from edgeledger.runtime.transits import TransitSample
from edgeledger.scenario.names import RELAY

Kind: TypeAlias = Envelope.Kind.ValueType
Handler = Callable[[str, bytes], None]
Booking = Callable[[str, float, float], tuple[float, float]]
"""Books a link to or from a peer for that many bits, which are ready at that time. Returns their start and end."""

DROPPED = Counter("edgeledger_dropped_messages", "Messages that were dropped", ["reason"])
_LOST, _AWAY, _INVALID = (DROPPED.labels(reason) for reason in ("link", "away", "invalid"))
MAX_HELD = 100_000
"""Messages from one peer that are not yet due."""
# Far above any honest charge, and low enough that the times at which links are free stay finite.
_MAX_BITS = 1e15


class Invalid(Exception):
    """Raised by a handler to have a peer's message dropped and counted."""


def is_well_formed(envelope: Envelope) -> bool:
    charges = envelope.bits, envelope.crossing.bits
    return envelope.due_s >= 0 and 0 <= envelope.slip_s < math.inf and all(0 <= bits <= _MAX_BITS for bits in charges)


class Channel:
    """A medium that carries one thing at a time, in order."""

    def __init__(self) -> None:
        self.free_s = 0.0

    def next_start_s(self, now_s: float) -> float:
        return max(now_s, self.free_s)

    def reserve(self, now_s: float, seconds: float) -> tuple[float, float]:
        """When a transmission of that length starts and ends."""
        start_s = self.next_start_s(now_s)
        self.free_s = start_s + seconds
        return start_s, self.free_s

    def backlog_s(self, now_s: float) -> float:
        return self.next_start_s(now_s) - now_s


class Links:
    """A node's links to its peers. `RealLinks` leaves out the emulated times, and keeps the rest."""

    def __init__(self, identity: Identity, plan: Plan, clock: Clock, transits: TransitSample) -> None:
        self.mesh = Mesh(identity, plan.run, plan.delays_s, self._receive, self._changed)
        self.delays_s = dict(plan.delays_s)
        self.measured_bps: dict[str, float] = {}
        """To each peer whose real link has been timed."""
        self.handlers: dict[Kind, Handler] = {}
        self.early: set[Kind] = set()
        """Kinds that are handled while still on the link. The handler holds back their effects until they are due."""
        self.on_change: Callable[[str, bool], None] = lambda peer, up: None
        self.on_echo: Callable[[str], None] = lambda peer: None
        """Called as a peer on a real link shows that it lives."""
        self.book_out: dict[str, Booking] = {}
        """For each peer whose link this node books as it sends: a cell's radio, or a server's wire to another."""
        self.book_in: dict[str, Booking] = {}
        """For each peer whose link it books as it receives: a cell owns both directions of its radio."""
        self.invalid: tuple[type[Exception], ...] = (Invalid, DecodeError)
        self.paths: Paths | None = None
        """Set if the scenario has a network."""
        self._relay = RelayClient(identity, plan.run)
        self._name, self._clock, self._transits = identity.name, clock, transits
        self._held = dict.fromkeys(plan.delays_s, 0)
        self._chance = random.Random(f"{plan.seed} {identity.name}")
        # Each peer's faults: a partition parts the two if it holds just one of them; the others name both ends.
        ends = {"partition": 1, "lose": 2, "slow_link": 2}
        self._faults = {
            peer: [f for f in plan.faults if ends.get(f.kind) == len({identity.name, peer}.intersection(f.nodes))]
            for peer in plan.delays_s
        }

    def join_network(self, paths: Paths) -> None:
        """From now on the network's routes say what is slow or lost. Only a partition is still between two nodes."""
        self.paths = paths
        self._faults = {peer: [f for f in faults if f.kind == "partition"] for peer, faults in self._faults.items()}
        self.handlers[Envelope.PASSAGE] = self._passed

    def slowdown(self, peer: str, at_s: float) -> float:
        """What faults multiply the rate to `peer` by."""
        factor = 1.0
        for fault in self._faults[peer]:
            if fault.kind == "slow_link" and fault.start_s <= at_s < fault.end_s:
                factor *= fault.amount
        return factor

    def delay_s(self, peer: str, at_s: float) -> float:
        """That of the route in force then. `delays_s` has those of the routes that no fault has changed."""
        return self.paths.delay_s(peer, at_s) if self.paths else self.delays_s[peer]

    def ahead_s(self, peer: str) -> float:
        """How far a peer's clock is known to be ahead of this node's."""
        return 0.0

    def is_cut_short(self, end_s: float) -> bool:
        """Whether a transmission on this cell's radio ends then because the radio is cut, and so is lost."""
        return self.paths is not None and self.paths.radio_is_cut(end_s)

    def departure_s(self, peer: str) -> float:
        """When a message leaves: as its cause was due, so far as the link's delay can hide the time spent since."""
        return max(self._clock.due_s(), self._clock.now() - self.delays_s[peer])

    def send(self, peer: str, kind: Kind, body: bytes) -> None:
        """Send a small message, which takes one delay and no time to transmit."""
        self._post(peer, Envelope(kind=kind, body=body))

    def send_bulk(self, peer: str, kind: Kind, body: bytes, bits: float, on_arrival: OnArrival | None = None) -> None:
        """Send a message that takes its turn on every link of its way, and is charged `bits` there."""
        if book := self.book_out.get(peer):
            now_s = self.departure_s(peer)
            start_s, end_s = book(peer, bits, now_s)
            post = partial(self._post, peer, Envelope(kind=kind, body=body), bits, end_s, on_arrival)
            self._clock.call_at(start_s, post, self._clock.late_s(now_s))
        else:
            self._post(peer, Envelope(kind=kind, body=body, bits=bits), bits, None, on_arrival)

    def send_booked(
        self, peer: str, kind: Kind, body: bytes, bits: float, sent_s: float | None, on_arrival: OnArrival | None = None
    ) -> None:
        """As `send_bulk`, where the cell's own code books the radio: until `sent_s`, or else once it has the message.

        With no bits, it is a small message.
        """
        self._post(peer, Envelope(kind=kind, body=body), bits or None, sent_s, on_arrival)

    def _post(
        self,
        peer: str,
        envelope: Envelope,
        bits: float | None = None,
        sent_s: float | None = None,
        on_arrival: OnArrival | None = None,
    ) -> None:
        """`bits` is None for a small message, and `sent_s` is the end of its transmission from this node."""
        # A transmission that was booked has left on time, whenever its bytes do.
        left_s = self._clock.due_s() if sent_s else self.departure_s(peer)
        cut_short, sent_s = sent_s and self.is_cut_short(sent_s), sent_s or left_s
        envelope.due_s, envelope.slip_s = sent_s + self.delay_s(peer, left_s), self._clock.late_s(left_s)
        if self._gets_away(peer, bool(cut_short)):
            if bits is not None and self.paths and peer in self.paths.relayed:
                envelope.due_s = sent_s + self.paths.radio_delay_s
                self._relay.address(envelope, peer, bits, wants_news=bool(on_arrival))
                if self._hand_over(RELAY, envelope) and on_arrival:
                    self._relay.await_news(envelope, on_arrival)
                    return
            # A cell books what comes down its radio, so the sender does not know how long that takes.
            elif self._hand_over(peer, envelope) and not self.paths and (not bits or sent_s > left_s):
                self._transits.note(self._name, peer, bits or 0.0, left_s, envelope.due_s - left_s)
        if on_arrival:
            on_arrival(envelope.due_s)

    def _gets_away(self, peer: str, cut_short: bool = False) -> bool:
        """Whether a message can leave now. One that cannot is counted."""
        if not self.mesh.connected(peer):
            _AWAY.inc()
            return False
        if lost := cut_short or self._lost(peer, self._clock.now()):
            _LOST.inc()
        return not lost

    def _hand_over(self, peer: str, envelope: Envelope) -> bool:
        if not (queued := self.mesh.send(peer, envelope)):
            _AWAY.inc()
        return queued

    def _lost(self, peer: str, at_s: float) -> bool:
        if self.paths and self._chance.random() >= self.paths.chance(peer, at_s):
            return True
        return any(
            fault.kind == "partition" or (fault.kind == "lose" and self._chance.random() < fault.amount)
            for fault in self._faults[peer]
            if fault.start_s <= at_s < fault.end_s
        )

    def _changed(self, peer: str, up: bool) -> None:
        if peer != RELAY:
            self.on_change(peer, up)
        elif not up:
            self._relay.lose_all(self._clock.now())

    def _receive(self, peer: str, envelope: Envelope) -> None:
        """The relay speaks for itself only of its links. What it carries, of any kind, must bear its sender's seal."""
        has_crossed = envelope.HasField("crossing")
        if peer != RELAY or (envelope.kind == Envelope.REPORT and not has_crossed):
            self._hold(peer, envelope)
        elif envelope.kind == Envelope.PASSAGE and not has_crossed:
            self.deliver(peer, envelope.kind, envelope.body)
        elif envelope.crossing.peer in self._held and self._relay.is_genuine(envelope):
            self._hold(envelope.crossing.peer, envelope)
        else:
            _INVALID.inc()

    def _passed(self, peer: str, body: bytes) -> None:
        passage = Passage.FromString(body)
        if peer != RELAY or not 0 <= passage.arrives_s < math.inf:
            raise Invalid
        self._relay.note(passage)

    def _hold(self, peer: str, envelope: Envelope) -> None:
        kind, due_s, slip_s = envelope.kind, envelope.due_s, envelope.slip_s
        if self._held[peer] >= MAX_HELD or not is_well_formed(envelope):
            _INVALID.inc()
        elif envelope.bits and peer in self.book_in:
            self._held[peer] += 1
            self._clock.call_at(due_s, partial(self._download, peer, envelope), slip_s)
        # No more than a delay early, or a peer could put off the effects of a message for as long as it liked.
        elif kind in self.early and due_s <= self._clock.now() + self.delays_s[peer]:
            self._clock.call_as(due_s, partial(self.deliver, peer, kind, envelope.body), slip_s)
        else:
            self._held[peer] += 1
            self._clock.call_at(due_s, partial(self._release, peer, kind, envelope.body), slip_s)

    def _download(self, peer: str, envelope: Envelope) -> None:
        """All that a peer charges to the radio is real bytes, so it cannot book the radio with a mere number."""
        _, end_s = self.book_in[peer](peer, min(envelope.bits, 8 * len(envelope.body)), self._clock.due_s())
        if self.is_cut_short(end_s):
            self._held[peer] -= 1
            _LOST.inc()
        else:
            self._clock.call_at(end_s, partial(self._release, peer, envelope.kind, envelope.body), self._clock.slip_s)

    def _release(self, peer: str, kind: Kind, body: bytes) -> None:
        self._held[peer] -= 1
        self.deliver(peer, kind, body)

    def deliver(self, peer: str, kind: Kind, body: bytes) -> None:
        """Hand a message to its handler now. A bad one is dropped and counted."""
        try:
            if kind not in self.handlers:
                raise Invalid
            self.handlers[kind](peer, body)
        except self.invalid:
            _INVALID.inc()
