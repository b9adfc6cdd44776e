"""A limit on how often each peer may cause something costly."""

import math


class RateLimit:
    def __init__(self, per_s: float, at_once: int) -> None:
        self._gap_s, self._at_once = 1 / per_s, at_once
        self._next_s: dict[str, float] = {}

    def allows(self, peer: str, now: float) -> bool:
        """If so, this time is counted."""
        next_s = max(self._next_s.get(peer, -math.inf), now - (self._at_once - 1) * self._gap_s)
        if next_s > now:
            return False
        self._next_s[peer] = next_s + self._gap_s
        return True
