"""PBFT in its QBFT form: every vote goes to every validator, and each finds the quorums for itself.

A block takes three message delays, and 2k(k - 1) messages among k validators.
"""

from edgeledger.ledger.agreement import Seat
from edgeledger.ledger.blocks import Certified
from edgeledger.ledger.output import Promises
from edgeledger.ledger.terms import PBFT_HOPS
from edgeledger.ledger.voting import Voting
from edgeledger.proto import ledger_pb2 as pb


class AllToAll(Voting):
    hops = PBFT_HOPS

    def __init__(self, seat: Seat, promises: Promises | None) -> None:
        super().__init__(seat, promises)
        self._exposed_view = -1

    def _send_prepare(self, prepare: pb.Signed) -> None:
        self._send(self._validators, pb.Message(vote=prepare))

    def _send_commit(self, commit: pb.Signed, lock: Certified) -> None:
        self._send(self._validators, pb.Message(vote=commit))

    def _count(self, signed: pb.Signed, vote: pb.Vote, *, checked: bool = False) -> None:
        super()._count(signed, vote, checked=checked)
        # Each side of a split saw only one of the leader's votes. Passing ours on completes the evidence.
        if vote.view > self._exposed_view and (
            disputed := self._tally.disputed_prepare(vote.view, self._leader(vote.view))
        ):
            self._exposed_view = vote.view
            self._send(self._validators, pb.Message(vote=disputed))
