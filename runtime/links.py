"""Emulated links, in user space: delay, rate, loss and partitions.

The sender works out when a message arrives and sends it as its transmission starts; the receiver holds it until then.
The real transport's time is thereby hidden inside the emulated one.
"""

import math
import random
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from google.protobuf.message import DecodeError
from prometheus_client import Counter

from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.proto.testbed_pb2 import Plan
from edgeledger.runtime.clock import Clock
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.mesh import Mesh

Kind: TypeAlias = Envelope.Kind.ValueType
Handler = Callable[[str, bytes], None]
Booking = Callable[[str, float, float], tuple[float, float]]
"""Books a link to or from a peer for that many bits, which are ready at that time. Returns their start and end."""

DROPPED = Counter("edgeledger_dropped_messages", "Messages that were dropped", ["reason"])
_LOST, _AWAY, _INVALID = (DROPPED.labels(reason) for reason in ("link", "away", "invalid"))
MAX_HELD = 100_000
"""Messages from one peer that are not yet due."""


class Invalid(Exception):
    """Raised by a handler to have a peer's message dropped and counted."""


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


class EmulatedLinks:
    def __init__(self, identity: Identity, plan: Plan, clock: Clock) -> None:
        self.mesh = Mesh(identity, plan.run, plan.delays_s, self._hold, lambda peer, up: self.on_change(peer, up))
        self.delays_s: Mapping[str, float] = dict(plan.delays_s)
        self.handlers: dict[Kind, Handler] = {}
        self.early: set[Kind] = set()
        """Kinds that are handled while still on the link. The handler holds back their effects until they are due."""
        self.on_change: Callable[[str, bool], None] = lambda peer, up: None
        self.book_out: dict[str, Booking] = {}
        """For each peer whose link this node books as it sends: a cell's radio, or a server's wire to another."""
        self.book_in: dict[str, Booking] = {}
        """For each peer whose link it books as it receives: a cell owns both directions of its radio."""
        self.invalid: tuple[type[Exception], ...] = (Invalid, DecodeError)
        self._clock = clock
        self._held = dict.fromkeys(plan.delays_s, 0)
        self._chance = random.Random(f"{plan.seed} {identity.name}")
        # Each peer's faults: a partition parts the two if it holds just one of them; the others name both ends.
        ends = {"partition": 1, "lose": 2, "slow_link": 2}
        self._faults = {
            peer: [f for f in plan.faults if ends.get(f.kind) == len({identity.name, peer}.intersection(f.nodes))]
            for peer in plan.delays_s
        }

    def slowdown(self, peer: str, at_s: float) -> float:
        """What faults multiply the rate to `peer` by."""
        factor = 1.0
        for fault in self._faults[peer]:
            if fault.kind == "slow_link" and fault.start_s <= at_s < fault.end_s:
                factor *= fault.amount
        return factor

    def departure_s(self, peer: str) -> float:
        """When a message leaves: as its cause was due, so far as the link's delay can hide the time spent since."""
        return max(self._clock.due_s(), self._clock.now() - self.delays_s[peer])

    def send_bulk(self, peer: str, kind: Kind, body: bytes, bits: float) -> None:
        """Send a message that takes its turn on every link of its way, and is charged `bits` there."""
        if book := self.book_out.get(peer):
            now_s = self.departure_s(peer)
            start_s, end_s = book(peer, bits, now_s)
            self._clock.call_at(
                start_s, partial(self.send_booked, peer, kind, body, bits, end_s), self._clock.late_s(now_s)
            )
        else:
            self._post(peer, Envelope(kind=kind, body=body, bits=bits))

    def send_booked(self, peer: str, kind: Kind, body: bytes, bits: float, sent_s: float) -> None:
        """Send a bulk message for which the caller has booked this node's own link until `sent_s`."""
        self._post(peer, Envelope(kind=kind, body=body), sent_s)

    def send(self, peer: str, kind: Kind, body: bytes) -> None:
        """Send a small message, which takes one delay and no time to transmit."""
        self._post(peer, Envelope(kind=kind, body=body))

    def _post(self, peer: str, envelope: Envelope, sent_s: float | None = None) -> None:
        """Deliver one delay after `sent_s`, the end of its transmission."""
        if not self.mesh.connected(peer):
            _AWAY.inc()
        elif self._lost(peer, self._clock.now()):
            _LOST.inc()
        else:
            # A transmission that was booked has left on time, whenever its bytes do.
            left_s = self._clock.due_s() if sent_s else self.departure_s(peer)
            envelope.due_s, envelope.slip_s = (sent_s or left_s) + self.delays_s[peer], self._clock.late_s(left_s)
            if not self.mesh.send(peer, envelope):
                _AWAY.inc()

    def _lost(self, peer: str, at_s: float) -> bool:
        return any(
            fault.kind == "partition" or (fault.kind == "lose" and self._chance.random() < fault.amount)
            for fault in self._faults[peer]
            if fault.start_s <= at_s < fault.end_s
        )

    def _hold(self, peer: str, envelope: Envelope) -> None:
        kind, due_s, slip_s = envelope.kind, envelope.due_s, envelope.slip_s
        if self._held[peer] >= MAX_HELD or not (
            due_s >= 0 and 0 <= slip_s < math.inf and 0 <= envelope.bits < math.inf
        ):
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
        _, end_s = self.book_in[peer](peer, envelope.bits, self._clock.due_s())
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
