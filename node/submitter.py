"""Hands a cell's transactions to its replica, several at a time where that delays none of them."""

import math
from collections import deque
from contextlib import suppress

from edgeledger.ledger.errors import Rejected
from edgeledger.ledger.replica import Replica
from edgeledger.ledger.state import Committed
from edgeledger.runtime.clock import Clock

GATHER_S = 0.025
"""While the next block is far off, a cell submits at most this often. Each time costs a message to every validator."""
# More than this is a backlog, which the replica would read through only to refuse it.
_MOST_GATHERED = 64


class Submitter:
    def __init__(self, replica: Replica, clock: Clock, longest_delay_s: float) -> None:
        self._replica, self._clock = replica, clock
        # Time to reach the proposer and be checked there.
        self._margin_s = longest_delay_s + GATHER_S
        self._waiting: deque[bytes] = deque()
        self._submitted_s = self._next_block_s = -math.inf
        self._gathering = False

    def submit(self, transaction: bytes) -> None:
        self._waiting.append(transaction)
        if self._gathering:
            return
        until_s = min(self._submitted_s + GATHER_S, self._next_block_s - self._margin_s)
        if until_s > self._clock.now():
            self._gathering = True
            self._clock.call_at(until_s, self._submit_gathered)
        else:
            self._submit_each()

    def on_block(self, block: Committed) -> None:
        """The block has made room in the replica, and the next is not proposed until an interval after it."""
        self._next_block_s = block.proposed_s + block.next_settings.interval_s
        self._submit_each()

    def _submit_gathered(self) -> None:
        """In one message if the replica takes them all."""
        self._gathering, self._submitted_s = False, self._clock.now()
        with suppress(Rejected):
            if 1 < len(self._waiting) <= _MOST_GATHERED and self._replica.submit(*self._waiting):
                self._waiting.clear()
        self._submit_each()

    def _submit_each(self) -> None:
        """Those that the replica has no room for wait until the next block."""
        while self._waiting:
            self._submitted_s = self._clock.now()
            # Refused for good when its server has been convicted meanwhile, and then its parts are being redone.
            with suppress(Rejected):
                if not self._replica.submit(self._waiting[0]):
                    return
            self._waiting.popleft()
