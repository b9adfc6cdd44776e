"""A sample of how long messages took, which goes to the operator and becomes a run's `transits.csv`."""

from edgeledger.proto.testbed_pb2 import Tick

# A link's samples lie this far apart, or this share of the time so far, so that a long run has few more of them.
_GAP_S, _GAP_SHARE = 0.25, 0.05


class TransitSample:
    def __init__(self, tick: Tick) -> None:
        self._tick = tick
        self._next_s: dict[tuple[str, str, bool], float] = {}

    def note(self, sender: str, receiver: str, bits: float, sent_s: float, transit_s: float) -> None:
        """`bits` is 0 for a small message. The time runs from the start of a transmission, so it holds no queueing."""
        key = sender, receiver, bits > 0
        if sent_s >= self._next_s.get(key, 0.0):
            self._next_s[key] = sent_s + max(_GAP_S, _GAP_SHARE * sent_s)
            self._tick.transits.add(sender=sender, receiver=receiver, bits=bits, sent_s=sent_s, transit_s=transit_s)
