"""Hands a cell's transactions to its replica, several at a time where that delays none of them."""

import math
from collections import deque
from contextlib import suppress

from edgeledger.ledger.errors import Rejected
from edgeledger.ledger.replica import Replica
from edgeledger.ledger.state import Committed
from edgeledger.runtime.clock import Clock

GATHER_S = 0.05
"""While the next block is far off, a cell submits at most this often. Each time costs a message to every validator."""
# More than this is a backlog, which the replica would read through only to refuse it.
_MOST_GATHERED = 64


class Submitter:
    """No transaction is held past a moment at which validators look at their mempool: a proposal, or a slot's start."""

    def __init__(
        self, replica: Replica, clock: Clock, longest_delay_s: float, slot_s: float, shortest_interval_s: float
    ) -> None:
        self._replica, self._clock = replica, clock
        self._slot_s, self._shortest_interval_s = slot_s, shortest_interval_s
        # Time to reach the proposer and be checked there.
        self._margin_s = longest_delay_s + GATHER_S
        self._waiting: deque[bytes] = deque()
        self._submitted_s = self._proposed_s = self._due_s = -math.inf
        """When this cell last submitted, when the last block was proposed, and the earliest that the next can be."""
        self._proposer_is_free = self._proposer_has_work = False
        """If both hold, the next block is proposed just when it is due."""
        self._gathering = False

    def submit(self, transaction: bytes) -> None:
        self._waiting.append(transaction)
        if self._gathering:
            return
        now_s = self._clock.now()
        until_s = min(self._submitted_s + GATHER_S, self._next_look_s(now_s) - self._margin_s)
        if until_s > now_s:
            self._gathering = True
            self._clock.call_at(until_s, self._submit_gathered)
        else:
            self._submit_each()

    def on_block(self, block: Committed) -> None:
        """The block has made room in the replica, and the next is not proposed until an interval after it."""
        self._proposed_s, self._due_s = block.proposed_s, block.proposed_s + block.next_settings.interval_s
        crossed_s = block.proposed_s + self._replica.state.genesis.crossing_s(block.facts.charged_bits)
        self._proposer_is_free = max(self._clock.now(), crossed_s) + self._margin_s <= self._due_s
        self._proposer_has_work = False
        self._note_submission(self._submitted_s)
        self._submit_each()

    def _next_look_s(self, now_s: float) -> float:
        """The earliest that a validator may next need a transaction that is ready now."""
        proposal_s = self._due_s
        if now_s > proposal_s and self._proposer_is_free and self._proposer_has_work:
            proposal_s += self._shortest_interval_s  # The block in flight may change the interval.
        return min(proposal_s, math.ceil(now_s / self._slot_s) * self._slot_s)

    def _note_submission(self, at_s: float) -> None:
        self._submitted_s = at_s
        self._proposer_has_work |= self._proposed_s < at_s <= self._due_s - self._margin_s

    def _submit_gathered(self) -> None:
        """In one message if the replica takes them all."""
        self._gathering = False
        self._note_submission(self._clock.now())
        with suppress(Rejected):
            if 1 < len(self._waiting) <= _MOST_GATHERED and self._replica.submit(*self._waiting):
                self._waiting.clear()
        self._submit_each()

    def _submit_each(self) -> None:
        """Those that the replica has no room for wait until the next block."""
        while self._waiting:
            self._note_submission(self._clock.now())
            # Refused for good when its server has been convicted meanwhile, and then its parts are being redone.
            with suppress(Rejected):
                if not self._replica.submit(self._waiting[0]):
                    return
            self._waiting.popleft()
