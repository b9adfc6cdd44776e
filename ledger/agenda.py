"""What an edge server holds for the next block: transactions, the latest change, and ready statements."""

import math
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from edgeledger.ledger import merkle
from edgeledger.ledger.agreement import Proposal
from edgeledger.ledger.blocks import Block
from edgeledger.ledger.errors import Rejected, require
from edgeledger.ledger.keys import bare
from edgeledger.ledger.pool import Pool, share_bytes
from edgeledger.ledger.rate_limit import RateLimit
from edgeledger.ledger.seats import is_ready, read_ready, ready_servers
from edgeledger.ledger.state import Change, Committed, Draft, State, read_change
from edgeledger.ledger.timing import Timing
from edgeledger.ledger.transactions import Transaction, read_transaction
from edgeledger.proto import ledger_pb2 as pb

# A server renews its ready statement every timeout for as long as it is wanted. One this old may be a dead server's.
_READY_TIMEOUTS = 3
# A refused transaction costs its checks and none of its sender's share. Past this many, the first ends its message.
REFUSALS_PER_S, REFUSALS_AT_ONCE = 100, 500


class _HeardReady(NamedTuple):
    statement: pb.Ready
    signed: pb.Signed
    heard_s: float


class Agenda:
    """Everything in it has had its signatures checked, once."""

    def __init__(self, state: State, timing: Timing, dropped: Counter[str]) -> None:
        self.mempool = Pool(share_bytes(state.genesis))
        self.newest_change: Change | None = None
        self.alarm_s = math.inf
        """When the newest change stops waiting for its ready statements."""
        self._change: Change | None = None  # The newest that no longer waits.
        self._readies: dict[str, _HeardReady] = {}
        self._refusals = RateLimit(REFUSALS_PER_S, REFUSALS_AT_ONCE)
        self._state, self._timing, self._dropped = state, timing, dropped

    @property
    def has_work(self) -> bool:
        return bool(self.mempool.waiting or self._change)

    def add_transactions(self, sender: str, message: pb.Message.Transactions, now: float) -> None:
        mempool, state = self.mempool, self._state
        for data in message.transactions:
            known = mempool.waiting.get(digest := merkle.leaf_hash(data))
            if known and (message.passed_on or mempool.holds(sender, digest)):
                continue
            try:
                require(mempool.has_room(sender), "mempool full")
                transaction = known or read_transaction(state.verifier, data, trusted=False, digest=digest)
                state.admit(transaction)
                mempool.add(sender, transaction)
            except Rejected as rejection:
                self._dropped[str(rejection)] += 1
                if not self._refusals.allows(sender, now):
                    return

    def add_change(self, signed: pb.Signed, now: float) -> None:
        change = read_change(self._state.verifier, bare(signed))
        if change.number > (self.newest_change.number if self.newest_change else self._state.change_number):
            self._change, self.newest_change = self.newest_change, change
            self.alarm_s = now + self._timing.ready_s
            self.release_change(now)

    def add_ready(self, signed: pb.Signed, now: float) -> None:
        ready, last = read_ready(self._state.verifier, signed), self._readies.get(signed.signer)
        if not last or (ready.height, ready.change_number) >= (last.statement.height, last.statement.change_number):
            self._readies[signed.signer] = _HeardReady(ready, bare(signed), now)
            self.release_change(now)

    def release_change(self, now: float) -> None:
        """Let blocks take the newest change, if its validators are ready or have had their time to say so."""
        state, change = self._state, self.newest_change
        if change and change is not self._change:
            chosen, current = state.committee_wanted(change), state.settings.validators
            ready = ready_servers(self._recent_readies(now), state.height + 1, change.number)
            if now >= self.alarm_s or chosen == current or is_ready(chosen, current, ready):
                self._change, self.alarm_s = change, math.inf

    def _recent_readies(self, now: float) -> dict[str, pb.Ready]:
        since_s = now - _READY_TIMEOUTS * self._timing.timeout_s
        return {node: heard.statement for node, heard in self._readies.items() if heard.heard_s >= since_s}

    def clear(self, block: Block, committed: Committed) -> None:
        """Drop what a final block has dealt with."""
        self.mempool.clear(block, committed, self._state)
        if self._change and self._change.number <= committed.change_number:
            self._change = None
        if self.newest_change and self.newest_change.number <= committed.change_number:
            self.newest_change, self.alarm_s = None, math.inf

    def build(self, view: int, now: float) -> Proposal:
        """Senders take turns to fill it. The change rides in the header, so a full block still has room for it."""
        state, proposer = self._state, self._state.leader(view)
        draft, readies = Draft(state, proposer), self._recent_readies(now)

        def take(transaction: Transaction) -> bool:
            if fits := draft.has_room(transaction):
                with suppress(Rejected):  # An earlier transaction has taken its records, or is a report from its cell.
                    draft.add(transaction)
            return fits

        self.mempool.offer_by_turns(take)
        effect = draft.finish(self._change, readies)
        header = pb.Header(
            height=state.height + 1,
            epoch=state.epoch,
            parent_hash=state.head,
            proposer=proposer,
            view=view,
            proposed_s=now,
            change=self._change.signed if self._change else None,
            next=effect.settings.to_wire(),
            accounts_digest=effect.accounts_digest(state.genesis.format),
        )
        if (seated := effect.settings.validators) != state.settings.validators:
            header.readies.extend(self._readies[node].signed for node in seated if node in readies)
        transactions = [transaction for transaction, _ in effect.won]
        block = Block.of(header, [each.data for each in transactions], [each.digest for each in transactions])
        return Proposal(block, effect)
