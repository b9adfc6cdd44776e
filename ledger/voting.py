"""Two rounds of votes on one height. PBFT and HotStuff share these rules, and differ in where the votes go.

    proposal               The view's leader sends a block. That counts as its prepare.
    prepare                A validator votes for the view's first valid and justified proposal.
    commit                 On a quorum of prepares it locks on the block, and votes again.
    decision               A quorum of commits, from any one view, makes the block final.
    view change            On a timeout it leaves the view for good, and reports its lock.

A proposal after view 0 is justified by a quorum of view changes, and must repeat the highest lock among them. A final
block was locked by a quorum, which shares an honest validator with every other, so no later view can drop it.
"""

import math
from abc import abstractmethod
from collections.abc import Collection, Sequence

from edgeledger.ledger.agreement import Agreement, Place, Proposal, Seat, Work
from edgeledger.ledger.blocks import Block, Certified, check_votes, view_of
from edgeledger.ledger.errors import Rejected, require
from edgeledger.ledger.keys import Verifier, bare
from edgeledger.ledger.output import Promises, Verification
from edgeledger.ledger.tally import Tally
from edgeledger.ledger.timing import Pacemaker
from edgeledger.ledger.views import MAX_VIEW, Departure, ViewChanges, block_to_repeat
from edgeledger.ledger.wire import parse
from edgeledger.proto import ledger_pb2 as pb

# Besides the leader, a validator that waits tells this many others at a time, in case they have the final block.
_PEERS_ASKED = 3


class Voting(Agreement):
    def __init__(self, seat: Seat, promises: Promises | None) -> None:
        super().__init__(seat, promises)
        self._seat, self._signer, self._node = seat, seat.signer, seat.signer.node
        self._validators, self._leaders = seat.state.settings.validators, seat.state.proposers
        self._tally = Tally(seat.signer, self._validators, self.equivocations)
        self._view_changes = ViewChanges(seat.signer, self._validators, self.height)
        self._pacemaker = Pacemaker(seat.timing)
        self._lock: Certified | None = None
        self._held: dict[str, Block] = {}  # The latest from each leader: commits for a view that we left still count.
        self._last_commits: dict[str, bytes] = {}  # The block of each, if it sent that here itself, needed or not.
        self._final_hash = b""
        self._propose_s = math.inf
        self._told_view_s = -math.inf
        self._next_asked = self._validators.index(self._node) + 1
        self._enter(0)
        if promises:
            self._recall(promises)
        # Whether a quorum is known to have reached this view. Until then its clock does not run, so a validator that
        # is cut off waits one view ahead of the others instead of running away from them.
        self._begun = self.view == 0 or self._has_voted

    def _enter(self, view: int) -> None:
        self.view, self.proposal, self._begun = view, None, False
        self._prepared_hash = b""
        self._leaders_prepare: pb.Signed | None = None
        self._justification: Sequence[Departure] = ()
        self._may_resend_s: dict[str, float] = {}  # For the leader: when its proposal has had time to reach each peer.
        self._tally.move_to(view)

    def _leader(self, view: int) -> str:
        return self._leaders[view % len(self._leaders)]

    @property
    def _is_leader(self) -> bool:
        return self._leader(self.view) == self._node

    @property
    def _has_committed(self) -> bool:
        return self._lock is not None and self._lock.view == self.view

    @property
    def _has_voted(self) -> bool:
        return bool(self._prepared_hash) or self._has_committed

    def _send(self, to: Sequence[str], message: pb.Message, charge_bits: int = 0) -> None:
        self._seat.outlet.send(to, message, charge_bits, self.height)

    # ---- What tells the protocols apart

    @abstractmethod
    def _send_prepare(self, prepare: pb.Signed) -> None: ...

    @abstractmethod
    def _send_commit(self, commit: pb.Signed, lock: Certified) -> None: ...

    # ---- Messages, certificates and promises

    @staticmethod
    def check_certificate(
        verifier: Verifier, votes: Sequence[pb.Signed], height: int, block_hash: bytes, validators: Collection[str]
    ) -> None:
        commit = pb.Vote(phase=pb.COMMIT, height=height, view=view_of(votes), block_hash=block_hash)
        check_votes(verifier, votes, commit, validators)

    @staticmethod
    def place(message: pb.Message) -> Place:
        match kind := message.WhichOneof("kind"):
            case "vote":
                vote = parse(pb.Vote, message.vote.body)
                return Place(vote.height, (kind, vote.phase == pb.COMMIT))
            case "proposal":
                return Place(parse(pb.Vote, message.proposal.prepare.body).height, kind)
            case "timeout":
                return Place(parse(pb.ViewChange, message.timeout.view_change.body).height, kind, is_stuck=True)
            case "waiting":
                return Place(message.waiting.height, kind, is_stuck=True)
        raise Rejected("malformed")

    def receive(self, sender: str, message: pb.Message, now: float) -> None:
        match message.WhichOneof("kind"):
            case "vote":
                self._on_vote(sender, message.vote)
                self._commit_if_prepared(now)
            case "proposal":
                self._on_proposal(message.proposal, now)
            case "timeout":
                view = parse(pb.ViewChange, message.timeout.view_change.body).view
                self._view_changes.receive(message.timeout, needs_lock=self._leader(view) == self._node)
                self._follow_view_changes(now)
                self._repeat_view_change_if_idle(now)
            case "waiting":
                self._on_waiting(sender, message.waiting, now)

    def receive_late(self, sender: str, message: pb.Message) -> None:
        if message.HasField("vote"):
            self._on_vote(sender, message.vote)

    def _promise(self) -> None:
        lock = self._lock
        saved = pb.Promises(view=self.view, prepared_hash=self._prepared_hash)
        saved.lock.votes.extend(lock.votes if lock else ())
        self._seat.outlet.promise(Promises(self.height, saved.SerializeToString(), lock.block if lock else None))

    def _recall(self, promises: Promises) -> None:
        saved = parse(pb.Promises, promises.data)
        self._enter(saved.view)
        self._prepared_hash = saved.prepared_hash
        if prepares := saved.lock.votes:
            block = promises.block
            if not block or block.hash != parse(pb.Vote, prepares[0].body).block_hash:
                raise Rejected("the block that it is locked on is lost")
            self._lock = Certified(block, view_of(prepares), prepares)

    # ---- Proposing

    def drive(self, work: Work | None, now: float) -> None:
        self._propose_s = math.inf
        if self._is_leader and not (self.proposal or self._prepared_hash) and (self.view == 0 or self._justification):
            if lock := block_to_repeat(self._justification):
                self._accept(Proposal(lock.block, self._seat.state.check(lock.block, trusted=True)), now)
            elif work and now >= work.due_s:
                self._accept(work.build(self.view, now), now)
            elif work:
                self._propose_s = work.due_s

        if not (work or self.proposal or self._lock):
            self._pacemaker.stop()
        elif not self._pacemaker.is_running:
            from_s = max(now, work.expected_s) if work else now
            if self._begun:
                self._pacemaker.await_block(self.view, from_s)
            else:
                self._pacemaker.await_quorum(from_s)

    def _on_proposal(self, message: pb.Message.Proposal, now: float) -> None:
        prepare, vote = message.prepare, parse(pb.Vote, message.prepare.body)
        require(vote.phase == pb.PREPARE and vote.view < MAX_VIEW, "malformed")
        require(prepare.signer == self._leader(vote.view) != self._node, "wrong proposer")
        self._signer.check(pb.VOTE, prepare)
        block = Block.from_wire(message.block)
        require(block.hash == vote.block_hash, "vote for something else")
        if vote.view >= self.view:
            self._view_changes.check_justified(message, vote.view, block)
        if vote.view > self.view:
            self._enter(vote.view)
            self._promise()  # It may send a view change for this view before it votes in it.
        self._count(prepare, vote, checked=True)

        if vote.view < self.view:
            self._held[prepare.signer] = block
        elif not self.proposal and self._prepared_hash in (b"", block.hash):
            self._begin(now)
            effect = self._seat.state.check(block, trusted=False, known=self._seat.checked)
            self._leaders_prepare = bare(prepare)
            self._accept(Proposal(block, effect), now)

    def _accept(self, proposal: Proposal, now: float) -> None:
        self.proposal = proposal
        self._held[self._leader(self.view)] = proposal.block
        self._seat.outlet.output.verifications.append(Verification(proposal.effect.facts, self._is_leader, self.view))
        self._pacemaker.progressed(now)
        self._commit_if_prepared(now)

    def _send_proposal(self, to: Sequence[str], now: float) -> None:
        assert self.proposal and self._leaders_prepare
        message, charge_bits = pb.Message(), self.proposal.effect.facts.charged_bits
        message.proposal.prepare.CopyFrom(self._leaders_prepare)
        self.proposal.block.write_to(message.proposal.block)
        message.proposal.view_changes.extend(each.signed for each in self._justification)
        if repeated := block_to_repeat(self._justification):
            message.proposal.lock.votes.extend(repeated.votes)
        self._send(to, message, charge_bits)
        arrived_s = now + self._signer.genesis.crossing_s(charge_bits) + self._seat.timing.retry_s / 2
        self._may_resend_s.update(dict.fromkeys(to, arrived_s))

    # ---- Preparing and committing

    def on_verified(self, view: int, now: float) -> None:
        if view != self.view or not self.proposal:
            return
        self._prepared_hash = self.proposal.block.hash
        self._promise()
        prepare = self._vote(pb.PREPARE, self._prepared_hash)
        if self._is_leader:
            self._leaders_prepare = prepare
            self._send_proposal(self._validators, now)
        else:
            self._send_prepare(prepare)
        self._pacemaker.progressed(now)
        self._commit_if_prepared(now)

    def _commit_if_prepared(self, now: float) -> None:
        if self.proposal and not self._has_committed:
            block = self.proposal.block
            if prepares := self._tally.certificate(self.view, pb.PREPARE, block.hash):
                self._lock = Certified(block, self.view, prepares)
                self._promise()
                self._send_commit(self._vote(pb.COMMIT, block.hash), self._lock)
                self._pacemaker.progressed(now)

    def _vote(self, phase: pb.Phase.ValueType, block_hash: bytes) -> pb.Signed:
        """Sign and count a vote that this validator's promises already hold."""
        vote = pb.Vote(phase=phase, height=self.height, view=self.view, block_hash=block_hash)
        signed = self._signer.sign(pb.VOTE, vote)
        self._tally.add(signed, vote, checked=True)
        self._note_commit(self._node, vote)
        return signed

    def _on_vote(self, sender: str, signed: pb.Signed) -> None:
        vote = parse(pb.Vote, signed.body)
        self._count(signed, vote)
        if signed.signer == sender:
            self._note_commit(sender, vote)

    def _count(self, signed: pb.Signed, vote: pb.Vote, *, checked: bool = False) -> None:
        require(vote.height == self.height, "vote for something else")
        self._tally.add(signed, vote, checked=checked)

    def _note_commit(self, voter: str, vote: pb.Vote) -> None:
        if vote.phase == pb.COMMIT:
            self._last_commits[voter] = vote.block_hash

    # ---- Deciding

    def decision(self) -> Certified | None:
        for view, block_hash, commits in self._tally.decisions:
            for block in (*self._held.values(), *([self._lock.block] if self._lock else [])):
                if block.hash == block_hash:
                    return Certified(block, view, commits)
        return None

    def awaits_block(self) -> bool:
        return bool(self._tally.decisions)

    def announce(self, final: Certified) -> None:
        if self._leader(final.view) == self._node:
            followers = [node for node in self._signer.genesis.replicas if node not in self._validators]
            self._seat.outlet.send(followers, final.as_message())

    def retire(self, final: Block) -> None:
        """Lets go of the height's blocks, and keeps only the votes."""
        self._final_hash = final.hash
        self.proposal = self._lock = None
        self._held, self._justification = {}, ()
        self._view_changes.clear()

    def is_unanimous(self) -> bool:
        return all(self._last_commits.get(node) == self._final_hash for node in self._validators)

    # ---- Timeouts and view changes

    def next_tick_s(self) -> float:
        pacemaker = self._pacemaker
        return min(self._propose_s, pacemaker.timeout_at_s, pacemaker.remind_at_s, pacemaker.resend_at_s)

    def tick(self, now: float) -> Sequence[str]:
        pacemaker = self._pacemaker
        if now < min(pacemaker.timeout_at_s, pacemaker.remind_at_s, pacemaker.resend_at_s):
            return ()
        pacemaker.reminded()
        if now >= pacemaker.timeout_at_s:
            if self._begun:
                self._depart_for(self.view + 1, now)
            else:
                pacemaker.keep_waiting(now)
            return self._validators
        if now >= pacemaker.resend_at_s:
            self._resend(now)
        return (self._leader(self.view),) if self._begun and not self.proposal else ()

    def _depart_for(self, view: int, now: float) -> None:
        self._enter(view)
        self._promise()
        self._pacemaker.await_quorum(now)
        self._send_view_change(now)

    def _send_view_change(self, now: float) -> None:
        lock, leader = self._lock, self._leader(self.view)
        statement = pb.ViewChange(height=self.height, view=self.view)
        if lock:
            statement.locked_view, statement.locked_hash = lock.view, lock.block.hash
        signed = self._signer.sign(pb.VIEW_CHANGE, statement)

        brief, full = (pb.Message(timeout=pb.Message.Timeout(view_change=signed)) for _ in range(2))
        if lock:
            lock.write_to(full.timeout.lock)
        self._send([leader], full)
        self._send([node for node in self._validators if node != leader], brief)
        self._told_view_s = now
        self._view_changes.add(Departure(statement, signed, lock))
        self._follow_view_changes(now)

    def _repeat_view_change_if_idle(self, now: float) -> None:
        """With no work or lock no alarm runs here, yet peers that hold a lock may lack only this view change."""
        is_idle = self.view and not self._has_voted and not self._pacemaker.is_running
        if is_idle and now >= self._told_view_s + self._seat.timing.timeout_s:
            self._send_view_change(now)

    def _follow_view_changes(self, now: float) -> None:
        if (view := self._view_changes.view_of_an_honest_validator()) > self.view:
            self._depart_for(view, now)
        elif self._view_changes.view_of_a_quorum() >= self.view > 0:
            self._begin(now)
            self._justification = self._justification or self._view_changes.justification(self.view)

    def _begin(self, now: float) -> None:
        if not self._begun:
            self._begun = True
            self._pacemaker.await_block(self.view, now)

    # ---- Lost messages

    def _resend(self, now: float) -> None:
        """Say again all that this validator has said in this view, and tell some others that it still waits."""
        self._pacemaker.resent(now)
        if self._prepared_hash and not self._is_leader:
            self._send_prepare(self._vote(pb.PREPARE, self._prepared_hash))
        if self._lock and self._has_committed:
            self._send_commit(self._vote(pb.COMMIT, self._lock.block.hash), self._lock)
        asked = [self._leader(self.view)]
        if self.view and not self._has_voted:
            self._send_view_change(now)  # To all, and any that has the final block answers it.
        else:
            first, self._next_asked = self._next_asked, self._next_asked + _PEERS_ASKED
            asked += [self._validators[index % len(self._validators)] for index in range(first, self._next_asked)]
        self._say_waiting(list(dict.fromkeys(asked)))

    def _say_waiting(self, to: Sequence[str]) -> None:
        waiting = pb.Message.Waiting(height=self.height, view=self.view, leaders_prepare=self._leaders_prepare)
        self._send(to, pb.Message(waiting=waiting))

    def _on_waiting(self, sender: str, waiting: pb.Message.Waiting, now: float) -> None:
        """A proposal takes its link's time, so the leader sends it again only to a validator that says it lacks it."""
        require(sender in self._validators, "not a validator")
        has_proposal = waiting.HasField("leaders_prepare")
        lacks_ours = waiting.view < self.view or (waiting.view == self.view and not has_proposal)
        if lacks_ours and now >= self._may_resend_s.get(sender, math.inf):
            self._send_proposal([sender], now)
        if has_proposal:
            if waiting.view > self.view or (waiting.view == self.view and not self.proposal):
                self._say_waiting([self._leader(waiting.view)])
            # If the leader gave the sender another block than ours, this completes the evidence.
            self._count(waiting.leaders_prepare, parse(pb.Vote, waiting.leaders_prepare.body))
            self._commit_if_prepared(now)
