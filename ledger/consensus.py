"""Three-phase PBFT for one height, in the manner of QBFT.

    proposal               The view's proposer sends a block. That counts as its prepare.
    prepare                A validator votes for the view's first valid and justified proposal.
    commit                 On a quorum of prepares it locks on the block, and votes again.
    decision               A quorum of commits, from any one view, makes the block final.
    view change            On a timeout it leaves the view for good, and reports its lock.

A proposal after view 0 is justified by a quorum of view changes, and must repeat the highest lock among them. A final
block was locked by a quorum, which shares an honest validator with every other, so no later view can drop it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from edgeledger.ledger.blocks import Block, Certified, check_certificate, check_quorum
from edgeledger.ledger.errors import require
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.output import Outlet, Promises, Verification
from edgeledger.ledger.state import Effect, State
from edgeledger.ledger.tally import Tally
from edgeledger.ledger.terms import backoff, tolerated
from edgeledger.ledger.transactions import Transaction
from edgeledger.ledger.wire import parse
from edgeledger.proto import ledger_pb2 as pb

MAX_VIEW = 1 << 31


class Proposal(NamedTuple):
    block: Block
    effect: Effect


class _Departure(NamedTuple):
    """A validator's latest view change. Only the new view's proposer is sent the lock."""

    statement: pb.ViewChange
    signed: pb.Signed
    lock: Certified | None


def highest_lock(view_changes: Iterable[pb.ViewChange]) -> pb.ViewChange | None:
    return max((each for each in view_changes if each.locked_hash), key=lambda each: each.locked_view, default=None)


class Consensus:
    """One validator's part in agreeing on the block after `state`."""

    def __init__(self, signer: Signer, state: State, outlet: Outlet, promises: Promises) -> None:
        self._signer, self._state, self._outlet = signer, state, outlet
        self.height, self.view, self._prepared_hash, self._lock = promises
        self.validators, self._proposers = state.settings.validators, state.proposers
        self.tally = Tally(signer, self.validators)
        self.tally.move_to(self.view)
        self.proposal: Proposal | None = None
        """This view's, once it has been found valid."""
        self.alarm_s = math.inf
        """When to give up on this view. The core sets it for view 0, and only while there is work."""

        self._timeout_s = state.genesis.timeout_s(state.settings)
        self._held: dict[str, Block] = {}  # The latest from each proposer: commits for a view that we left still count.
        self._departures: dict[str, _Departure] = {}
        self._justification: Sequence[_Departure] = ()
        self._exposed = False
        self._final_hash = b""
        # Whether a quorum is known to have reached this view. Until then its clock does not run, so a validator that
        # is cut off waits one view ahead of the others instead of running away from them.
        self._begun = self.view == 0 or bool(self._prepared_hash) or self._has_committed

    @property
    def _has_committed(self) -> bool:
        return self._lock is not None and self._lock.view == self.view

    @property
    def has_block(self) -> bool:
        return bool(self.proposal or self._lock)

    @property
    def is_unanimous(self) -> bool:
        return all(self.tally.last_commits.get(node) == self._final_hash for node in self.validators)

    def proposer(self, view: int) -> str:
        return self._proposers[view % len(self._proposers)]

    def patience_s(self) -> float:
        return self._timeout_s * (backoff(self.view) if self._begun else 1)

    # ---- Proposing

    def may_propose(self) -> bool:
        """Whether it is this validator's turn, and the view's proposal is still to be made."""
        if self.proposal or self._prepared_hash or self.proposer(self.view) != self._signer.node:
            return False
        return self.view == 0 or bool(self._justification)

    def block_to_repeat(self) -> Certified | None:
        highest = highest_lock(each.statement for each in self._justification)
        return next((each.lock for each in self._justification if each.statement is highest), None)

    def propose(self, proposal: Proposal) -> None:
        self._accept(proposal, as_proposer=True)

    def _accept(self, proposal: Proposal, *, as_proposer: bool) -> None:
        self.proposal = proposal
        self._held[self.proposer(self.view)] = proposal.block
        self._outlet.output.verifications.append(Verification(proposal.effect.facts, as_proposer, self.view))
        self._commit_if_prepared()

    # ---- Preparing and committing

    def on_proposal(self, message: pb.Message.Proposal, known: Mapping[bytes, Transaction], now: float) -> None:
        vote = parse(pb.Vote, message.prepare.body)
        require(vote.phase == pb.PREPARE and vote.view < MAX_VIEW, "malformed")
        require(message.prepare.signer == self.proposer(vote.view) != self._signer.node, "wrong proposer")
        self._signer.check(pb.VOTE, message.prepare)
        block = Block.from_wire(message.block)
        require(block.hash == vote.block_hash, "vote for something else")
        if vote.view >= self.view:
            self._check_justified(message, vote, block)
        if vote.view > self.view:
            self._enter(vote.view)
        self.on_vote(message.prepare, vote, checked=True)

        if vote.view < self.view:
            self._held[message.prepare.signer] = block
        elif not self.proposal and self._prepared_hash in (b"", block.hash):
            self._begin(now)
            self._accept(Proposal(block, self._state.check(block, trusted=False, known=known)), as_proposer=False)

    def _check_justified(self, message: pb.Message.Proposal, vote: pb.Vote, block: Block) -> None:
        highest = None
        if vote.view:
            check_quorum(message.view_changes, self.validators)
            view_changes = [self._read_view_change(signed) for signed in message.view_changes]
            require(all(each.view == vote.view for each in view_changes), "vote for something else")
            highest = highest_lock(view_changes)
        if highest:
            self._check_lock(highest, block, message.lock.votes)
        else:
            require(block.header.proposer == message.prepare.signer, "wrong proposer")

    def _check_lock(self, view_change: pb.ViewChange, block: Block, prepares: Sequence[pb.Signed]) -> None:
        require(block.hash == view_change.locked_hash, "ignores a lock")
        prepare = pb.Vote(phase=pb.PREPARE, height=self.height, view=view_change.locked_view, block_hash=block.hash)
        check_certificate(self._signer, prepares, prepare, self.validators)

    def on_verified(self, view: int) -> None:
        """The time that verifying this view's proposal takes has passed: prepare it."""
        if view != self.view or not self.proposal:
            return
        block, effect = self.proposal
        self._prepared_hash = block.hash
        prepare = self._cast(pb.PREPARE, block.hash)
        if self.proposer(view) == self._signer.node:
            message = pb.Message()
            message.proposal.prepare.CopyFrom(prepare)
            block.write_to(message.proposal.block)
            message.proposal.view_changes.extend(each.signed for each in self._justification)
            if repeated := self.block_to_repeat():
                message.proposal.lock.votes.extend(repeated.votes)
            self._outlet.send(self.validators, message, effect.facts.charged_bits)
        else:
            self._outlet.send(self.validators, pb.Message(vote=prepare))
        self._commit_if_prepared()

    def on_vote(self, signed: pb.Signed, vote: pb.Vote, *, checked: bool = False) -> None:
        self.tally.add(signed, vote, checked=checked)
        if vote.phase == pb.PREPARE:
            self._commit_if_prepared()
            # Each side of a split saw only one of the proposer's votes. Passing ours on completes the evidence.
            if not self._exposed and (disputed := self.tally.disputed_prepare(vote.view, self.proposer(vote.view))):
                self._exposed = True
                self._outlet.send(self.validators, pb.Message(vote=disputed))

    def _commit_if_prepared(self) -> None:
        if self.proposal and not self._has_committed:
            block = self.proposal.block
            if prepares := self.tally.certificate(self.view, pb.PREPARE, block.hash):
                self._lock = Certified(block, self.view, prepares)
                self._outlet.send(self.validators, pb.Message(vote=self._cast(pb.COMMIT, block.hash)))

    def _cast(self, phase: pb.Phase.ValueType, block_hash: bytes) -> pb.Signed:
        self._promise()
        vote = pb.Vote(phase=phase, height=self.height, view=self.view, block_hash=block_hash)
        signed = self._signer.sign(pb.VOTE, vote)
        self.tally.add(signed, vote, checked=True)
        return signed

    def _promise(self) -> None:
        output = self._outlet.output
        output.promises, output.sync = Promises(self.height, self.view, self._prepared_hash, self._lock), True

    def is_locked_on(self, block: Block) -> bool:
        return self._lock is not None and self._lock.block.hash == block.hash

    def decision(self) -> Certified | None:
        for view, block_hash, commits in self.tally.decisions():
            for block in (*self._held.values(), *([self._lock.block] if self._lock else [])):
                if block.hash == block_hash:
                    return Certified(block, view, commits)
        return None

    def retire(self, final: Block) -> None:
        """The height is final. Let go of its blocks, and keep only the tally, for votes that come late."""
        self._final_hash = final.hash
        self.proposal = self._lock = None
        self._held, self._departures, self._justification = {}, {}, ()

    # ---- Changing view

    def on_alarm(self, now: float) -> None:
        """Leave a view that had its chance. In one that has not begun, say again that we are waiting there."""
        self._depart_for(self.view + 1 if self._begun else self.view, now)

    def _depart_for(self, view: int, now: float) -> None:
        if view > self.view:
            self._enter(view)
        self._promise()
        lock = self._lock
        statement = pb.ViewChange(height=self.height, view=view)
        if lock:
            statement.locked_view, statement.locked_hash = lock.view, lock.block.hash
        signed = self._signer.sign(pb.VIEW_CHANGE, statement)

        brief, full = (pb.Message(timeout=pb.Message.Timeout(view_change=signed)) for _ in range(2))
        if lock:
            lock.write_to(full.timeout.lock)
        proposer = self.proposer(view)
        self._outlet.send([proposer], full)
        self._outlet.send([node for node in self.validators if node != proposer], brief)
        self.alarm_s = now + self.patience_s()
        self._note(_Departure(statement, signed, lock), now)

    def _enter(self, view: int) -> None:
        self.view, self._prepared_hash, self.proposal = view, b"", None
        self._begun, self._justification, self._exposed = False, (), False
        self.tally.move_to(view)

    def _begin(self, now: float) -> None:
        if not self._begun:
            self._begun = True
            self.alarm_s = now + self.patience_s()

    def on_timeout(self, message: pb.Message.Timeout, now: float) -> None:
        signed = message.view_change
        require(signed.signer in self.validators, "not a validator")
        statement = self._read_view_change(signed)
        if (latest := self._departures.get(signed.signer)) and latest.statement.view >= statement.view:
            return
        lock = None
        if statement.locked_hash and self.proposer(statement.view) == self._signer.node:
            lock = Certified.from_wire(message.lock.block, message.lock.certificate)
            self._check_lock(statement, lock.block, lock.votes)
        self._note(_Departure(statement, signed, lock), now)

    def _read_view_change(self, signed: pb.Signed) -> pb.ViewChange:
        statement = parse(pb.ViewChange, signed.body)
        require(statement.height == self.height, "vote for something else")
        require(statement.locked_view < statement.view < MAX_VIEW, "malformed")
        self._signer.check(pb.VIEW_CHANGE, signed)
        return statement

    def _note(self, departure: _Departure, now: float) -> None:
        self._departures[departure.signed.signer] = departure
        views = sorted((each.statement.view for each in self._departures.values()), reverse=True)
        faulty, needed = tolerated(len(self.validators)), self.tally.quorum
        if len(views) > faulty and views[faulty] > self.view:
            self._depart_for(views[faulty], now)  # At least one honest validator has gone that far.
        elif len(views) >= needed and views[needed - 1] >= self.view:
            self._begin(now)
            here = [each for each in self._departures.values() if each.statement.view == self.view]
            if not self._justification and len(here) >= needed:
                self._justification = here[:needed]
