"""Two-phase HotStuff: votes go to the leader alone, which sends each quorum back as one certificate.

A block is final at the leader after four message delays and everywhere after five. It takes 5(k - 1) messages among k
validators: proposals, prepares, the prepare certificate, commits, and the commit certificate.
"""

from collections.abc import Sequence

from edgeledger.ledger.agreement import Place
from edgeledger.ledger.blocks import Certified, check_quorum
from edgeledger.ledger.errors import require
from edgeledger.ledger.terms import HOTSTUFF_HOPS
from edgeledger.ledger.voting import Voting
from edgeledger.ledger.wire import parse
from edgeledger.proto import ledger_pb2 as pb


class HotStuff(Voting):
    hops = HOTSTUFF_HOPS

    @staticmethod
    def place(message: pb.Message) -> Place:
        if not message.HasField("certificate"):
            return Voting.place(message)
        require(message.certificate.votes, "no quorum")
        vote = parse(pb.Vote, message.certificate.votes[0].body)
        return Place(vote.height, ("certificate", vote.phase == pb.COMMIT))

    def receive(self, sender: str, message: pb.Message, now: float) -> None:
        if message.HasField("certificate"):
            self._count_all(message.certificate.votes)
            self._commit_if_prepared(now)
        else:
            super().receive(sender, message, now)

    def _count_all(self, votes: Sequence[pb.Signed]) -> None:
        """One by one, so that the tally skips the signatures that it knows, and notices a leader that voted twice."""
        check_quorum(votes, self._validators)
        for signed in votes:
            self._count(signed, parse(pb.Vote, signed.body))

    def _send_prepare(self, prepare: pb.Signed) -> None:
        self._send([self._leader(self.view)], pb.Message(vote=prepare))

    def _send_commit(self, commit: pb.Signed, lock: Certified) -> None:
        if self._is_leader:
            committed = self._tally.backers(self.view, pb.COMMIT, lock.block.hash)
            self._send_certificate([node for node in self._validators if node not in committed], lock)
        else:
            self._send([self._leader(self.view)], pb.Message(vote=commit))

    def _send_certificate(self, to: Sequence[str], certified: Certified) -> None:
        self._send(to, pb.Message(certificate=pb.Certificate(votes=certified.votes)))

    def announce(self, final: Certified) -> None:
        super().announce(final)
        if self._leader(final.view) == self._node:
            self._send_certificate(self._validators, final)
