"""Adds up what the relay and the cells book on a network's links."""

from collections.abc import Iterable

import numpy as np

from edgeledger.model.episode import Columns
from edgeledger.model.network import network_of
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.scenario.schema.scenario import Scenario


class LinkUse:
    def __init__(self, scenario: Scenario) -> None:
        self._sums = np.zeros((len(network_of(scenario).links) if scenario.network else 0, 4))

    def note(self, bookings: Iterable[pb.Booking]) -> None:
        for booking in bookings:
            # One that a cut has broken off has no bits, and is no message.
            self._sums[booking.link] += booking.bits > 0, booking.bits, booking.busy_s, booking.waited_s

    def columns(self) -> Columns:
        """`Episode.links`."""
        if not len(self._sums):
            return {}
        messages, bits, busy_s, waited_s = self._sums.T.copy()
        return {"messages": messages.astype(int), "bits": bits, "busy_s": busy_s, "waited_s": waited_s}
