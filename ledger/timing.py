"""How long a replica waits, and the alarms of a validator that waits for a block."""

import math

from edgeledger.ledger.state import State
from edgeledger.ledger.terms import backoff, first_timeout_s, ready_wait_s, resend_wait_s, retry_wait_s

QUICK_TRIES = 8
"""After this many tries without an answer the peer is more likely gone than the messages lost, so tries grow rare."""


class Timing:
    """The waits under the settings in force."""

    def __init__(self, state: State, hops: int) -> None:
        self._state, self._hops = state, hops
        self.slack_s, self.delay_s = state.genesis.terms.slack_s, state.genesis.terms.delay_s
        self.resend_s = resend_wait_s(self.slack_s, self.delay_s)
        self.retry_s = retry_wait_s(self.slack_s, self.delay_s)
        self.ready_s = ready_wait_s(self.slack_s, self.delay_s)
        self.refresh()

    def refresh(self) -> None:
        """Call when the settings may have changed."""
        genesis, settings = self._state.genesis, self._state.settings
        self.crossing_s = genesis.crossing_s(genesis.largest_block_bits(settings.block_bits))
        self.timeout_s = first_timeout_s(self.slack_s, self.crossing_s, self.delay_s, self._hops)
        self.period_s = settings.interval_s + self.timeout_s


class Pacemaker:
    """Says when to give up on a view, when to remind its leader of the work, and when to take a message for lost."""

    def __init__(self, timing: Timing) -> None:
        self._timing = timing
        self.timeout_at_s = self.remind_at_s = self.resend_at_s = math.inf
        self._crossed_s = -math.inf
        self._tries = 0
        self._has_seen_loss = False

    @property
    def is_running(self) -> bool:
        return self.timeout_at_s < math.inf

    def await_block(self, view: int, from_s: float) -> None:
        """Give the view's leader its time. Nothing counts as lost while its block may still be crossing a link."""
        self.timeout_at_s = from_s + self._timing.timeout_s * backoff(view)
        self._crossed_s = from_s + self._timing.crossing_s
        # This cannot wait for the crossing: a leader that has not heard of the work still needs that time afterwards.
        self.remind_at_s = from_s + self._timing.resend_s
        self.progressed(from_s)

    def await_quorum(self, from_s: float) -> None:
        """Wait for the others to reach this view."""
        self.timeout_at_s, self._crossed_s = from_s + self._timing.timeout_s, from_s
        self.progressed(from_s)

    def keep_waiting(self, now: float) -> None:
        self.timeout_at_s = now + self._timing.timeout_s

    def progressed(self, now: float) -> None:
        if self.is_running:
            wait_s = self._timing.retry_s if self._has_seen_loss else self._timing.resend_s
            self.resend_at_s, self._tries = max(now, self._crossed_s) + wait_s, 0

    def reminded(self) -> None:
        self.remind_at_s = math.inf

    def resent(self, now: float) -> None:
        self._tries += 1
        self._has_seen_loss = True
        self.resend_at_s = now + (self._timing.retry_s if self._tries < QUICK_TRIES else self._timing.timeout_s)

    def stop(self) -> None:
        self.timeout_at_s = self.remind_at_s = self.resend_at_s = math.inf
