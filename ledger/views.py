"""View changes: who has left for which view with what lock, and what that allows the new leader to propose."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edgeledger.ledger.blocks import Block, Certified, check_quorum, check_votes
from edgeledger.ledger.errors import require
from edgeledger.ledger.keys import Verifier, bare
from edgeledger.ledger.terms import quorum, tolerated
from edgeledger.ledger.wire import parse
from edgeledger.proto import ledger_pb2 as pb

MAX_VIEW = 1 << 31


class Departure(NamedTuple):
    """A validator's view change. Only the new view's leader is sent the lock."""

    statement: pb.ViewChange
    signed: pb.Signed
    lock: Certified | None


def highest_lock(view_changes: Iterable[pb.ViewChange]) -> pb.ViewChange | None:
    return max((each for each in view_changes if each.locked_hash), key=lambda each: each.locked_view, default=None)


def block_to_repeat(justification: Sequence[Departure]) -> Certified | None:
    highest = highest_lock(each.statement for each in justification)
    return next((each.lock for each in justification if each.statement is highest), None)


class ViewChanges:
    """The latest from each validator, at one height."""

    def __init__(self, verifier: Verifier, validators: Sequence[str], height: int) -> None:
        self._verifier, self._validators, self._height = verifier, validators, height
        self._latest: dict[str, Departure] = {}

    def add(self, departure: Departure) -> None:
        self._latest[departure.signed.signer] = departure

    def receive(self, message: pb.Message.Timeout, *, needs_lock: bool) -> None:
        signed = message.view_change
        require(signed.signer in self._validators, "not a validator")
        statement = self._read(signed)
        if (latest := self._latest.get(signed.signer)) and latest.statement.view >= statement.view:
            return
        lock = None
        if statement.locked_hash and needs_lock:
            lock = Certified.from_wire(message.lock.block, message.lock.certificate)
            self._check_lock(statement, lock.block, lock.votes)
        self.add(Departure(statement, bare(signed), lock))

    def clear(self) -> None:
        self._latest.clear()

    def view_of_an_honest_validator(self) -> int:
        """The highest that more validators have reached than can be faulty."""
        return self._reached_by(tolerated(len(self._validators)) + 1)

    def view_of_a_quorum(self) -> int:
        return self._reached_by(quorum(len(self._validators)))

    def _reached_by(self, count: int) -> int:
        views = sorted((each.statement.view for each in self._latest.values()), reverse=True)
        return views[count - 1] if len(views) >= count else 0

    def justification(self, view: int) -> Sequence[Departure]:
        """A quorum of departures for this very view, or none."""
        here = [each for each in self._latest.values() if each.statement.view == view]
        needed = quorum(len(self._validators))
        return here[:needed] if len(here) >= needed else ()

    def check_justified(self, message: pb.Message.Proposal, view: int, block: Block) -> None:
        """After view 0 a proposal needs a quorum of view changes, and must repeat the highest lock among them."""
        highest = None
        if view:
            check_quorum(message.view_changes, self._validators)
            view_changes = [self._read(signed) for signed in message.view_changes]
            require(all(each.view == view for each in view_changes), "vote for something else")
            highest = highest_lock(view_changes)
        if highest:
            self._check_lock(highest, block, message.lock.votes)
        else:
            require(block.header.view == view, "wrong proposer")

    def _read(self, signed: pb.Signed) -> pb.ViewChange:
        statement = parse(pb.ViewChange, signed.body)
        require(statement.height == self._height, "vote for something else")
        require(statement.locked_view < statement.view < MAX_VIEW, "malformed")
        self._verifier.check(pb.VIEW_CHANGE, signed)
        return statement

    def _check_lock(self, view_change: pb.ViewChange, block: Block, prepares: Sequence[pb.Signed]) -> None:
        require(block.hash == view_change.locked_hash, "ignores a lock")
        prepare = pb.Vote(phase=pb.PREPARE, height=self._height, view=view_change.locked_view, block_hash=block.hash)
        check_votes(self._verifier, prepares, prepare, self._validators)
