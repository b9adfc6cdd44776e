"""A replica without I/O: messages and the time go in, and `take_output` says what to save, send and apply."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from edgeledger.ledger.agenda import Agenda
from edgeledger.ledger.agreement import Agreement, Seat, Work
from edgeledger.ledger.blocks import Certified, parse_header
from edgeledger.ledger.catchup import CatchUp
from edgeledger.ledger.errors import Rejected, require
from edgeledger.ledger.genesis import ChainSettings
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.outbox import Outbox
from edgeledger.ledger.output import Outlet, Promises, Verification
from edgeledger.ledger.protocols import check_final, protocol_of
from edgeledger.ledger.rate_limit import RateLimit
from edgeledger.ledger.readiness import Readiness
from edgeledger.ledger.state import State
from edgeledger.ledger.terms import HEIGHTS_KEPT
from edgeledger.ledger.timing import Timing
from edgeledger.ledger.transactions import equivocation_transaction
from edgeledger.ledger.wire import MAX_BLOCK_TRANSACTIONS, parse
from edgeledger.proto import ledger_pb2 as pb

FORWARDED_TRANSACTIONS = 4
# A request for blocks is a few bytes and its answer up to megabytes, so each peer gets only so many answers.
ANSWERS_PER_S, ANSWERS_AT_ONCE = 10, 20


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
    """Follows the chain, and takes part in an `Agreement` at each height where it has a seat."""

    def __init__(self, signer: Signer, state: State, last_proposal_s: float, promises: Promises | None) -> None:
        self.signer, self.state, self._genesis = signer, state, state.genesis
        self._protocol = protocol_of(state.genesis)
        self._timing = Timing(state, self._protocol.hops)
        self._outlet = Outlet(signer.node)
        self.take_output = self._outlet.take
        self._dropped: Counter[str] = Counter()
        self._agenda = Agenda(state, self._timing, self._dropped)
        self._seat = Seat(signer, state, self._outlet, self._timing, self._agenda.mempool.waiting)
        self._outbox = Outbox(self._seat, self._agenda)
        self._readiness = Readiness(self._seat, self._agenda)
        self._catch_up = CatchUp(self._genesis, signer.node, self._outlet, self._timing)
        self._answers = RateLimit(ANSWERS_PER_S, ANSWERS_AT_ONCE)

        self._early: dict[int, dict[tuple[str, Hashable], pb.Message]] = {}
        self._past: dict[int, Agreement] = {}
        self._last_proposal_s = last_proposal_s
        self._last_crossing_s = self._filled_s = 0.0
        self._view_changes = self._unanimous_blocks = 0
        self._agreement: Agreement | None = None
        self._stirred = False
        self._open_height(promises)

    # ---- Inputs

    def start(self, now: float) -> None:
        self._last_proposal_s = min(self._last_proposal_s, now)
        self._readiness.review(now)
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
        accepted = self._outbox.submit(transactions, now)
        self._catch_up.suspect(None, self._outbox.resend_s)
        self._settle(now)
        return accepted

    def verified(self, verification: Verification, now: float) -> None:
        if self._agreement and self._agreement.height == verification.facts.height:
            self._agreement.on_verified(verification.view, now)
            self._settle(now)

    def tick(self, now: float) -> None:
        """Call at `next_tick_s`."""
        if self._agreement and (unaware := self._agreement.tick(now)):
            self._forward_work(unaware)
        if now >= self._agenda.alarm_s:
            self._agenda.release_change(now)
        if now >= self._readiness.alarm_s:
            self._readiness.review(now)
        if now >= self._catch_up.alarm_s:
            self._catch_up.ask(self.state.height, now)
        if now >= self._outbox.alarm_s:
            self._outbox.tick(now)
            # What is still open then may be final already, in a block that we missed.
            self._catch_up.suspect(None, self._outbox.resend_s)
        self._settle(now)

    def next_tick_s(self) -> float:
        alarm_s = self._agreement.next_tick_s() if self._agreement else math.inf
        return min(alarm_s, self._agenda.alarm_s, self._readiness.alarm_s, self._catch_up.alarm_s, self._outbox.alarm_s)

    def status(self) -> CoreStatus:
        proposal, change = self._agreement.proposal if self._agreement else None, self._agenda.newest_change
        in_flight = [transaction for transaction, _ in proposal.effect.won] if proposal else []
        pooled = sum(each.records for each in in_flight if each.digest in self._agenda.mempool.waiting)
        view = self._agreement.view if self._agreement else 0
        return CoreStatus(
            view=view,
            pending=change.settings if change else None,
            mempool_records=self._agenda.mempool.records - pooled,
            in_flight_records=proposal.effect.facts.records if proposal else None,
            outbox_records=self._outbox.pool.records,
            last_proposal_s=proposal.block.header.proposed_s if proposal else self._last_proposal_s,
            dropped=dict(self._dropped),
            view_changes=self._view_changes + view,
            unanimous_blocks=self._unanimous_blocks + sum(each.is_unanimous() for each in self._past.values()),
        )

    # ---- Messages

    def _route(self, sender: str, message: pb.Message, now: float) -> None:
        match message.WhichOneof("kind"):
            case "transactions":
                require(len(message.transactions.transactions) <= MAX_BLOCK_TRANSACTIONS, "oversized")
                require(self.signer.node in self._genesis.edges, "not seated")
                require(sender not in self._genesis.controllers, "not a replica")
                self._agenda.add_transactions(sender, message.transactions, now)
            case "blocks":
                self._on_blocks(sender, message, now)
            case "fetch":
                require(message.fetch, "malformed")
                if message.fetch <= self.state.height:
                    self._serve(sender, message.fetch, now)
                elif message.fetch > self.state.height + 1:
                    self._fall_behind(sender, message.fetch, now)
            case "change":
                self._agenda.add_change(message.change, now)
                self._readiness.review(now)
            case "ready":
                # When it was heard says that its signer was alive then, but only if no one else can pass it on.
                require(message.ready.signer == sender, "ready statement of another")
                self._agenda.add_ready(message.ready, now)
            case _:
                self._route_to_agreement(sender, message, now)

    def _route_to_agreement(self, sender: str, message: pb.Message, now: float) -> None:
        height, slot, is_stuck = self._protocol.place(message)
        require(sender in self._genesis.edges, "not a validator")
        if height > self.state.height + 1:
            self._keep(height, sender, slot, message, now)
        elif height > self.state.height:
            if not self._agreement:
                raise Rejected("not seated")
            if not self._stirred:  # A block is under way, and may be on a slow link: do not fetch it meanwhile.
                self._stirred = True
                self._catch_up.hold_until(now + self._timing.timeout_s)
            self._agreement.receive(sender, message, now)
        elif is_stuck and height:
            self._serve(sender, height, now)
        elif past := self._past.get(height):
            past.receive_late(sender, message)
            self._report_equivocations(past, now)

    def _keep(self, height: int, sender: str, slot: Hashable, message: pb.Message, now: float) -> None:
        """A message has come before its height."""
        if height <= self.state.height + HEIGHTS_KEPT and sender in self._genesis.edges:
            self._early.setdefault(height, {})[sender, slot] = message
        self._fall_behind(sender, height, now)

    def _fall_behind(self, peer: str, height: int, now: float) -> None:
        """A peer is at work on a later height. If only the proposal is missing here, it gets its time to arrive."""
        patient = self._agreement and self._agreement.awaits_block() and height <= self.state.height + HEIGHTS_KEPT
        self._catch_up.suspect(peer, now + (self._timing.timeout_s if patient else self._timing.slack_s / 8))

    def _serve(self, peer: str, first_height: int, now: float) -> None:
        require(self._answers.allows(peer, now), "too many fetches")
        self._outlet.output.serves.append((peer, first_height))

    def _on_blocks(self, sender: str, message: pb.Message, now: float) -> None:
        before = self.state.height
        for certified in message.blocks.blocks:
            height = parse_header(certified.block.header).height
            if height > self.state.height + 1:
                self._keep(height, sender, "blocks", message, now)
                break
            if height > self.state.height:
                final = Certified.from_wire(certified.block, certified.certificate)
                check_final(self.state, final)
                self._apply(final, now)
        if before < self.state.height < message.blocks.sender_height:
            self._catch_up.suspect(sender, now)

    def _forward_work(self, to: Sequence[str]) -> None:
        """They may not have what we are waiting over, and its author may be gone, or may have sent it to us alone."""
        if firsts := self._agenda.mempool.firsts()[:FORWARDED_TRANSACTIONS]:
            transactions = pb.Message.Transactions(transactions=[each.data for each in firsts], passed_on=True)
            self._outlet.send(to, pb.Message(transactions=transactions))
        if change := self._agenda.newest_change:
            self._outlet.send(to, pb.Message(change=change.signed))

    def _report_equivocations(self, agreement: Agreement, now: float) -> None:
        while agreement.equivocations:
            with suppress(Rejected):  # Already convicted.
                self._outbox.submit([equivocation_transaction(*agreement.equivocations.pop())], now)

    # ---- From one height to the next

    def _open_height(self, promises: Promises | None = None) -> None:
        self._stirred = False
        seated = self.signer.node in self.state.settings.validators
        self._agreement = self._protocol(self._seat, promises) if seated else None

    def _settle(self, now: float) -> None:
        """Do all that the last input has made possible."""
        while True:
            if early := self._early.pop(self.state.height + 1, None):
                for (sender, _), message in early.items():
                    try:
                        self._route(sender, message, now)
                    except Rejected as rejection:
                        self._dropped[str(rejection)] += 1
            elif agreement := self._agreement:
                self._report_equivocations(agreement, now)
                try:
                    if not (final := agreement.decision()):
                        agreement.drive(self._work(), now)
                        return
                    self._apply(final, now)
                    agreement.announce(final)
                except Rejected as rejection:  # A quorum certified a bad block, so too many are faulty to go on.
                    self._dropped[str(rejection)] += 1
                    self._agreement = None
            else:
                return

    def _work(self) -> Work | None:
        if not self._agenda.has_work:
            return None
        due_s = max(self._last_proposal_s + self.state.settings.interval_s, self._filled_s)
        # The last block may still be on its way to the validator that proposes this one.
        return Work(due_s, max(due_s, self._last_proposal_s + self._last_crossing_s), self._agenda.build)

    def _apply(self, final: Certified, now: float) -> None:
        state, agreement = self.state, self._agreement
        if agreement and agreement.proposal and agreement.proposal.block.hash == final.block.hash:
            effect = agreement.proposal.effect
        else:
            known = self._agenda.mempool.waiting or self._outbox.pool.waiting
            effect = state.check(final.block, trusted=True, known=known)
        committed = state.apply(final, effect)
        # It needs no sync: a quorum synced the block when they locked on it, and their locks can certify it again.
        output = self._outlet.output
        output.final.append(final)
        output.committed.append(committed)
        output.promises = None  # With the block on disk, no vote at its height can be asked for again.

        if agreement:
            agreement.retire(final.block)
            self._view_changes += agreement.view
            self._past[state.height] = agreement
        if forgotten := self._past.pop(state.height - HEIGHTS_KEPT, None):
            self._unanimous_blocks += forgotten.is_unanimous()
        self._early.pop(state.height, None)
        # A proposer's clock is not trusted to put the next block off.
        self._last_proposal_s = min(committed.proposed_s, now)
        self._last_crossing_s = self._genesis.crossing_s(committed.facts.charged_bits)

        self._timing.refresh()
        self._agenda.clear(final.block, committed)
        if self.signer.node in self._outbox.clear(final.block, committed, now):
            # It has just joined. Let the authors' transactions arrive before proposing without them.
            self._filled_s = now + 2 * self._timing.delay_s
        self._open_height()
        self._catch_up.progressed(now)
        self._readiness.review(now)
