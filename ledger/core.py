"""A replica without I/O: messages and the time go in, and `take_output` says what to save, send and apply."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from edgeledger.ledger.agenda import Agenda
from edgeledger.ledger.blocks import Certified, parse_header
from edgeledger.ledger.catchup import CatchUp
from edgeledger.ledger.consensus import Consensus, Proposal
from edgeledger.ledger.errors import Rejected, require
from edgeledger.ledger.genesis import ChainSettings
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.output import Outlet, Promises, Verification
from edgeledger.ledger.pool import Pool, share_bytes
from edgeledger.ledger.state import READY_HEIGHTS, Committed, State
from edgeledger.ledger.terms import HEIGHTS_KEPT
from edgeledger.ledger.transactions import Transaction, equivocation_transaction, read_transaction
from edgeledger.ledger.wire import MAX_BLOCK_BYTES, MAX_BLOCK_TRANSACTIONS, parse
from edgeledger.proto import ledger_pb2 as pb

# How far ahead messages are kept for later, and how far back late votes are still looked at.
FORWARDED_TRANSACTIONS = 16


@dataclass(frozen=True, slots=True)
class CoreStatus:
    """What a replica knows beyond the replicated state."""

    view: int
    pending: ChainSettings | None
    mempool_records: int
    """Not counting those in flight."""
    in_flight_records: int | None
    """None when no block is in flight."""
    outbox_records: int
    last_proposal_s: float
    """Minus infinity before the first."""
    dropped: dict[str, int]
    view_changes: int
    unanimous_blocks: int
    """Blocks for which this validator saw a commit vote from every validator (paper A's rule)."""


class Core:
    """Follows the chain, and takes part in `Consensus` at each height where it has a seat."""

    def __init__(self, signer: Signer, state: State, last: Committed | None, promises: Promises | None) -> None:
        self.signer, self.state, self._genesis = signer, state, state.genesis
        self._outlet = Outlet(signer.node)
        self.take_output = self._outlet.take
        self._catch_up = CatchUp(self._genesis, signer.node, self._outlet)

        self._dropped: Counter[str] = Counter()
        self._agenda = Agenda(state, self._dropped)
        # Half a share, so that an honest author meets its own limit before that of a validator a few blocks behind.
        self._outbox = Pool(share_bytes(self._genesis) // 2)
        self._overdue: set[bytes] = set()
        self._resend_s = math.inf

        self._early: dict[int, dict[tuple[str, str, int], pb.Message]] = {}
        self._past: dict[int, Consensus] = {}
        self._last_proposal_s = last.proposed_s if last else -math.inf
        self._last_crossing_s = self._filled_s = 0.0
        self._view_changes = self._unanimous_blocks = 0
        self._stirred = False
        self._open_height(promises)

    # ---- Inputs

    def start(self, now: float) -> None:
        self._last_proposal_s = min(self._last_proposal_s, now)
        self._say_ready()
        self._catch_up.suspect(None, now)
        self.tick(now)

    def receive(self, sender: str, data: bytes, now: float) -> None:
        try:
            require(sender in self._genesis.members, "unknown sender")
            self._route(sender, parse(pb.Message, data), now)
        except Rejected as rejection:
            self._dropped[str(rejection)] += 1
        self._settle(now)

    def submit(self, transactions: Sequence[bytes], now: float) -> bool:
        accepted = self._submit(transactions, now)
        self._settle(now)
        return accepted

    def verified(self, verification: Verification, now: float) -> None:
        if self._consensus and self._consensus.height == verification.facts.height:
            self._consensus.on_verified(verification.view)
            self._settle(now)

    def tick(self, now: float) -> None:
        """Call at `next_tick_s`."""
        if self._consensus and now >= self._consensus.alarm_s:
            self._consensus.on_alarm(now)
            self._forward_work()
        if now >= self._resend_s:
            self._resend(now)
        if now >= self._catch_up.alarm_s:
            self._catch_up.ask(self.state.height, self._period_s, now)
        self._settle(now)

    def next_tick_s(self) -> float:
        alarm_s = self._consensus.alarm_s if self._consensus else math.inf
        return min(alarm_s, self._propose_s, self._resend_s, self._catch_up.alarm_s)

    def status(self) -> CoreStatus:
        proposal = self._consensus.proposal if self._consensus else None
        in_flight = [transaction for transaction, _ in proposal.effect.won] if proposal else []
        pooled = sum(each.records for each in in_flight if each.digest in self._agenda.mempool.waiting)
        view = self._consensus.view if self._consensus else 0
        return CoreStatus(
            view=view,
            pending=self._agenda.change.settings if self._agenda.change else None,
            mempool_records=self._agenda.mempool.records - pooled,
            in_flight_records=proposal.effect.facts.records if proposal else None,
            outbox_records=self._outbox.records,
            last_proposal_s=proposal.block.header.proposed_s if proposal else self._last_proposal_s,
            dropped=dict(self._dropped),
            view_changes=self._view_changes + view,
            unanimous_blocks=self._unanimous_blocks + sum(each.is_unanimous for each in self._past.values()),
        )

    # ---- Messages

    def _route(self, sender: str, message: pb.Message, now: float) -> None:
        match message.WhichOneof("kind"):
            case "transactions":
                require(len(message.transactions.transactions) <= MAX_BLOCK_TRANSACTIONS, "oversized")
                require(self.signer.node in self._genesis.edges, "not seated")
                self._agenda.add_transactions(sender, message.transactions.transactions)
            case "vote":
                vote = parse(pb.Vote, message.vote.body)
                # Only a disputed prepare is ever passed on. A late commit can then be counted without checking it.
                require(vote.phase != pb.COMMIT or message.vote.signer == sender, "vote of another")
                if consensus := self._past.get(vote.height) or self._at(vote.height, sender, message, now, vote.phase):
                    consensus.on_vote(message.vote, vote)
                    self._report_equivocations(consensus, now)
            case "proposal":
                height = parse(pb.Vote, message.proposal.prepare.body).height
                if consensus := self._at(height, sender, message, now):
                    consensus.on_proposal(message.proposal, self._agenda.mempool.waiting, now)
            case "timeout":
                height = parse(pb.ViewChange, message.timeout.view_change.body).height
                if consensus := self._at(height, sender, message, now):
                    consensus.on_timeout(message.timeout, now)
                elif 0 < height <= self.state.height:
                    self._outlet.output.serves.append((sender, height))
            case "blocks":
                self._on_blocks(sender, message, now)
            case "fetch":
                require(message.fetch, "malformed")
                if message.fetch <= self.state.height:
                    self._outlet.output.serves.append((sender, message.fetch))
                elif message.fetch > self.state.height + 1:
                    self._fall_behind(sender, message.fetch, now)
            case "change":
                change = self._agenda.add_change(message.change)
                if change and change.settings.validators != self.state.settings.validators:
                    self._say_ready()  # Again, for a proposer that has restarted and lost the last one.
            case "ready":
                self._agenda.add_ready(message.ready)
            case _:
                raise Rejected("malformed")

    def _at(self, height: int, sender: str, message: pb.Message, now: float, phase: int = 0) -> Consensus | None:
        """The consensus that this message is for, if it is the one in flight. An early message is kept for later."""
        require(sender in self._genesis.edges, "not a validator")
        if height > self.state.height + 1:
            self._keep(height, sender, message, phase)
            self._fall_behind(sender, height, now)
        elif height > self.state.height:
            require(self._consensus, "not seated")
            if not self._stirred:  # A block is under way, and may be on a slow link: do not fetch it meanwhile.
                self._stirred = True
                self._catch_up.hold_until(now + self._timeout_s)
            return self._consensus
        return None

    def _keep(self, height: int, sender: str, message: pb.Message, phase: int = 0) -> None:
        if height <= self.state.height + HEIGHTS_KEPT and sender in self._genesis.edges:
            key = sender, message.WhichOneof("kind") or "", phase == pb.COMMIT
            self._early.setdefault(height, {})[key] = message

    def _fall_behind(self, peer: str, height: int, now: float) -> None:
        """A peer is at work on a later height. If only the proposal is missing here, it gets its time to arrive."""
        expecting = self._consensus and any(self._consensus.tally.decisions())
        patient = expecting and height <= self.state.height + HEIGHTS_KEPT
        self._catch_up.suspect(peer, now + (self._timeout_s if patient else self._genesis.terms.slack_s / 8))

    def _on_blocks(self, sender: str, message: pb.Message, now: float) -> None:
        before = self.state.height
        for certified in message.blocks.blocks:
            height = parse_header(certified.block.header).height
            if height > self.state.height + 1:
                self._keep(height, sender, message)
                self._fall_behind(sender, height, now)
                break
            if height > self.state.height:
                final = Certified.from_wire(certified.block, certified.certificate)
                self.state.check_final(final)
                self._apply(final, now)
        if before < self.state.height < message.blocks.sender_height:
            self._catch_up.suspect(sender, now)

    # ---- Own transactions and statements

    def _submit(self, encoded: Sequence[bytes], now: float) -> bool:
        transactions = [read_transaction(self.signer, data, trusted=True) for data in encoded]
        for transaction in transactions:
            self.state.admit(transaction)
        if not self._outbox.add(self.signer.node, *transactions):
            return False
        self._offer(self._audience, transactions)
        if self._resend_s == math.inf:
            self._resend_s, self._overdue = now + self._period_s, set(self._outbox.waiting)
            self._catch_up.suspect(None, self._resend_s)
        return True

    def _offer(self, to: Sequence[str], transactions: Iterable[Transaction]) -> None:
        for parcel in _parcels(transactions):
            self._outlet.send(to, pb.Message(transactions=pb.Message.Transactions(transactions=parcel)))
            if self.signer.node in to:
                self._agenda.add_transactions(self.signer.node, parcel)

    def _resend(self, now: float) -> None:
        """Send again what has waited for a whole period. It may also be final already, in a block that we missed."""
        self._outbox.drop_stale(self.state, thorough=True)
        waiting = self._outbox.waiting
        self._offer(self._audience, (waiting[each] for each in waiting if each in self._overdue))
        self._overdue = set(waiting)
        self._resend_s = now + self._period_s if waiting else math.inf
        self._catch_up.suspect(None, self._resend_s)

    def _forward_work(self) -> None:
        """The proposer may not have what we timed out over, and its author may be gone."""
        validators = self.state.settings.validators
        self._offer(validators, list(islice(self._agenda.mempool.waiting.values(), FORWARDED_TRANSACTIONS)))
        if self._agenda.change:
            self._outlet.send(validators, pb.Message(change=self._agenda.change.signed))

    def _report_equivocations(self, consensus: Consensus, now: float) -> None:
        while consensus.tally.equivocations:
            with suppress(Rejected):  # Already convicted.
                self._submit([equivocation_transaction(*consensus.tally.equivocations.pop())], now)

    def _say_ready(self) -> None:
        if self.signer.node in self._genesis.edges:
            signed = self.signer.sign(pb.READY, pb.Ready(height=self.state.height))
            self._agenda.add_ready(signed)
            self._outlet.send(self._genesis.edges, pb.Message(ready=signed))

    # ---- From one height to the next

    def _open_height(self, promises: Promises | None = None) -> None:
        state = self.state
        self._timeout_s = self._genesis.timeout_s(state.settings)
        self._period_s = state.settings.interval_s + self._timeout_s
        # Where most edge servers validate, all are sent the transactions, and a joiner starts with a full mempool.
        edges, validators = self._genesis.edges, state.settings.validators
        self._audience = edges if len(edges) <= 2 * len(validators) else validators
        self._propose_s = math.inf
        self._stirred = False
        self._consensus: Consensus | None = None
        if self.signer.node in validators:
            self._consensus = Consensus(self.signer, state, self._outlet, promises or Promises(state.height + 1))

    def _settle(self, now: float) -> None:
        """Do all that the last input has made possible."""
        while True:
            if early := self._early.pop(self.state.height + 1, None):
                for (sender, _, _), message in early.items():
                    try:
                        self._route(sender, message, now)
                    except Rejected as rejection:
                        self._dropped[str(rejection)] += 1
            elif consensus := self._consensus:
                self._report_equivocations(consensus, now)
                try:
                    if not (final := consensus.decision()):
                        self._drive(consensus, now)
                        return
                    self._decide(consensus, final, now)
                except Rejected as rejection:  # A quorum certified a bad block, so too many are faulty to go on.
                    self._dropped[str(rejection)] += 1
                    self._consensus, self._propose_s = None, math.inf
            else:
                return

    def _drive(self, consensus: Consensus, now: float) -> None:
        """Propose if it is time to, and keep the view's clock running for as long as there is work."""
        has_work = self._agenda.has_work
        due_s = max(self._last_proposal_s + self.state.settings.interval_s, self._filled_s)
        self._propose_s = math.inf
        if consensus.may_propose():
            if lock := consensus.block_to_repeat():
                consensus.propose(Proposal(lock.block, self.state.check(lock.block, trusted=True)))
            elif has_work and now >= due_s:
                consensus.propose(self._agenda.build(self.signer.node, now))
            elif has_work:
                self._propose_s = due_s

        if not (has_work or consensus.has_block):
            consensus.alarm_s = math.inf
        elif consensus.alarm_s == math.inf:
            # The last block may still be on its way to the validator that proposes this one.
            consensus.alarm_s = max(now, due_s, self._last_proposal_s + self._last_crossing_s) + consensus.patience_s()

    def _decide(self, consensus: Consensus, final: Certified, now: float) -> None:
        self._apply(final, now)
        if consensus.proposer(final.view) == self.signer.node:
            message = pb.Message()
            final.write_to(message.blocks.blocks.add())
            self._outlet.send([node for node in self._genesis.replicas if node not in consensus.validators], message)

    def _apply(self, final: Certified, now: float) -> None:
        state, consensus = self.state, self._consensus
        if consensus and consensus.proposal and consensus.proposal.block.hash == final.block.hash:
            effect = consensus.proposal.effect
        else:
            effect = state.check(final.block, trusted=True, known=self._agenda.mempool.waiting or self._outbox.waiting)
        committed = state.apply(final, effect)
        output = self._outlet.output
        output.final.append(final)
        output.committed.append(committed)
        output.promises = None  # With the block on disk, no vote at its height can be asked for again.
        # A locked block is on disk already. Should a power cut take its certificate, the locks certify it again.
        output.sync |= not (consensus and consensus.is_locked_on(final.block))

        if consensus:
            consensus.retire(final.block)
            self._view_changes += consensus.view
            self._past[state.height] = consensus
        if forgotten := self._past.pop(state.height - HEIGHTS_KEPT, None):
            self._unanimous_blocks += forgotten.is_unanimous
        self._early.pop(state.height, None)
        self._agenda.clear(final.block, committed)
        self._outbox.clear(final.block, committed, state)
        # A proposer's clock is not trusted to put the next block off.
        self._last_proposal_s = min(committed.proposed_s, now)
        self._last_crossing_s = self._genesis.crossing_s(committed.facts.charged_bits)

        audience = self._audience
        self._open_height()
        self._catch_up.progressed(now + self._period_s)
        if joiners := [node for node in self._audience if node not in audience]:
            self._offer(joiners, list(self._outbox.waiting.values()))
            if self.signer.node in joiners:  # Let the authors' transactions arrive before proposing without them.
                self._filled_s = now + 2 * self._genesis.terms.delay_s
        if state.height % (READY_HEIGHTS // 2) == 0:
            self._say_ready()


def _parcels(transactions: Iterable[Transaction]) -> Iterator[list[bytes]]:
    """Their bytes, in lists that each fit one message."""
    parcel: list[bytes] = []
    size = 0
    for transaction in transactions:
        if size + len(transaction.data) > MAX_BLOCK_BYTES or len(parcel) == MAX_BLOCK_TRANSACTIONS:
            yield parcel
            parcel, size = [], 0
        parcel.append(transaction.data)
        size += len(transaction.data)
    if parcel:
        yield parcel
