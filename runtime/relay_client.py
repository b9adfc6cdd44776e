"""A node's side of the relay: it seals what it sends through it, and learns when each message arrives.

The relay only carries. A message counts as its sender's because of the seal, so the relay can neither change one nor
make one up.
"""

import hashlib
import itertools
import secrets
from collections.abc import Callable

from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from edgeledger.proto.mesh_pb2 import Envelope, Passage
from edgeledger.runtime.identity import Identity

OnArrival = Callable[[float], None]
"""Is told when a message is due at its receiver, or when it was lost. A cell's radio may add to that."""


class RelayClient:
    def __init__(self, identity: Identity, run: str) -> None:
        self._identity, self._run = identity, run
        self._key = SigningKey(identity.signing_seed)
        # From a random start, so that a restarted node does not take news of its last process's messages for its own.
        self._tickets = itertools.count(1 + secrets.randbits(62))
        self._awaited: dict[int, OnArrival] = {}

    def address(self, envelope: Envelope, peer: str, bits: float, wants_news: bool) -> None:
        """Make the envelope one that the relay takes to that peer."""
        crossing = envelope.crossing
        crossing.peer, crossing.bits = peer, bits
        crossing.seal = self._key.sign(self._sealed(self._identity.name, peer, envelope)).signature
        if wants_news:
            crossing.ticket = next(self._tickets)

    def await_news(self, envelope: Envelope, on_arrival: OnArrival) -> None:
        self._awaited[envelope.crossing.ticket] = on_arrival

    def is_genuine(self, envelope: Envelope) -> bool:
        """Whether the node that the relay names has sent this to this node, in this run."""
        sender = self._identity.members.get(envelope.crossing.peer)
        if not sender:
            return False
        sealed = self._sealed(sender.name, self._identity.name, envelope)
        try:
            VerifyKey(bytes.fromhex(sender.public_key)).verify(sealed, envelope.crossing.seal)
        except CryptoError:
            return False
        return True

    def note(self, passage: Passage) -> None:
        if on_arrival := self._awaited.pop(passage.ticket, None):
            on_arrival(passage.arrives_s)

    def lose_all(self, now_s: float) -> None:
        """The stream to the relay has broken, so no news will come of what it held."""
        for ticket in list(self._awaited):
            self.note(Passage(ticket=ticket, arrives_s=now_s))

    def _sealed(self, sender: str, receiver: str, envelope: Envelope) -> bytes:
        """It is longer than the digests that the same key signs for the ledger, so neither passes for the other."""
        heading = f"relayed {self._run} {sender} {receiver} {envelope.kind} {envelope.bits!r}\n"
        return heading.encode() + hashlib.sha256(envelope.body).digest()
