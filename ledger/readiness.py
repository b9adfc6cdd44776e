"""An edge server's own ready statements."""

import math

from edgeledger.ledger.agenda import Agenda
from edgeledger.ledger.agreement import Seat
from edgeledger.ledger.seats import READY_HEIGHTS
from edgeledger.proto import ledger_pb2 as pb


class Readiness:
    """Tells the validators that this server could take a seat, but only while the seats are due to change."""

    def __init__(self, seat: Seat, agenda: Agenda) -> None:
        self.alarm_s = math.inf
        self._seat, self._agenda = seat, agenda
        self._is_edge = seat.signer.node in seat.state.genesis.edges
        self._said_for: tuple[int, int, int] | None = None

    def review(self, now: float) -> None:
        """Call after a block or a change, and at `alarm_s`."""
        signer, state, change = self._seat.signer, self._seat.state, self._agenda.newest_change
        if not self._is_edge or state.committee_wanted(change) == state.settings.validators:
            self.alarm_s, self._said_for = math.inf, None
            return
        number = change.number if change else state.change_number
        occasion = number, state.epoch, state.height // (READY_HEIGHTS // 2)
        if occasion != self._said_for or now >= self.alarm_s:
            self.alarm_s, self._said_for = now + self._seat.timing.timeout_s, occasion
            signed = signer.sign(pb.READY, pb.Ready(height=state.height, change_number=number))
            self._agenda.add_ready(signed, now)
            self._seat.outlet.send(state.settings.validators, pb.Message(ready=signed))
