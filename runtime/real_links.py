"""Links under `links.emulate: false`: a message leaves at once, and is handled as it arrives.

Each end times the frames that it receives, and tells the other end in a regular echo. Where no payloads flow towards a
server, some echoes carry ballast, so that the rate is known there too.
"""

import math
from functools import partial

from edgeledger.proto.mesh_pb2 import Echo, Envelope, Frame
from edgeledger.proto.testbed_pb2 import Plan
from edgeledger.runtime.clock import Clock
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.link_gauge import FASTEST_BPS, LARGE_BITS, SMALL_BITS, LinkGauge
from edgeledger.runtime.links import Invalid, Kind, Links
from edgeledger.runtime.relay_client import OnArrival
from edgeledger.runtime.transits import TransitSample
from edgeledger.scenario.limits import PAYLOAD_BITS

# Shorter than the time after which a cell gives a silent server up, since an echo shows that its sender lives.
_ECHO_S = 0.8
# Ballast follows this long without a large message. It holds the link for `_BALLAST_S`, within these sizes.
_IDLE_S, _BALLAST_S, _MOST_BALLAST_BITS = 3.0, 0.005, 8 * 128_000
# Waits are worked out from delays, so a peer must not be able to claim any delay that it likes.
_LONGEST_DELAY_S = 2.0


class RealLinks(Links):
    """`delays_s` starts as the scenario states it, and then follows what is measured."""

    def __init__(self, identity: Identity, plan: Plan, clock: Clock, transits: TransitSample) -> None:
        super().__init__(identity, plan, clock, transits)
        self._gauges = {peer: LinkGauge() for peer in plan.delays_s}
        self._servers = {peer for peer in plan.delays_s if identity.members[peer].role in ("edge", "cloud")}
        self._large_sent_s = dict.fromkeys(plan.delays_s, -math.inf)
        self.handlers[Envelope.ECHO] = self._echoed
        self.mesh.time_frames(clock.elapsed_s, self._frame_arrived)
        # A probe that overtook a payload would have its order taken for lost.
        self.mesh.bulk_kinds.add(Envelope.PROBE)
        for peer in plan.delays_s:
            clock.call_at(_ECHO_S * self._chance.random(), partial(self._echo, peer))

    def departure_s(self, peer: str) -> float:
        return self._clock.now()

    def ahead_s(self, peer: str) -> float:
        return self._gauges[peer].ahead_s or 0.0

    def send_bulk(self, peer: str, kind: Kind, body: bytes, bits: float, on_arrival: OnArrival | None = None) -> None:
        self._post(peer, Envelope(kind=kind, body=body), bits, None, on_arrival)

    def _post(
        self,
        peer: str,
        envelope: Envelope,
        bits: float | None = None,
        sent_s: float | None = None,
        on_arrival: OnArrival | None = None,
    ) -> None:
        now_s = self._clock.now()
        if bits and envelope.kind == Envelope.DONE:  # A result's size is only stated, so ballast makes it up.
            envelope.ballast = bytes(max(int(min(bits, PAYLOAD_BITS)) // 8 - len(envelope.body), 0))
        if bits and bits >= LARGE_BITS and 8 * envelope.ByteSize() >= LARGE_BITS:
            self._large_sent_s[peer] = now_s
        if self._gets_away(peer):
            self._hand_over(peer, envelope)
        if on_arrival:
            on_arrival(now_s + self.delays_s[peer] + (bits or 0.0) / self.measured_bps.get(peer, math.inf))

    def _receive(self, peer: str, envelope: Envelope) -> None:
        self.deliver(peer, envelope.kind, envelope.body)

    def _frame_arrived(self, peer: str, frame: Frame) -> None:
        arrived_s, bits = self._clock.elapsed_s(), 8 * frame.size_bytes
        if not (0 < frame.sent_s < math.inf and arrived_s > 0):  # One of the two has not started its run.
            return
        if (transit_s := self._gauges[peer].note(bits, frame.sent_s, arrived_s)) is not None:
            self._transits.note(peer, self._name, bits * (bits > SMALL_BITS), arrived_s - transit_s, transit_s)

    def _echo(self, peer: str) -> None:
        now_s, gauge = self._clock.now(), self._gauges[peer]
        self._clock.call_at(now_s + _ECHO_S, partial(self._echo, peer))
        echo = Echo(transit_s=gauge.inbound_s, rate_bps=gauge.inbound_bps)
        envelope, bits = Envelope(kind=Envelope.ECHO, body=echo.SerializeToString()), 0.0
        # The peer can time ballast only once it has timed a small frame.
        if peer in self._servers and gauge.outbound_s is not None and now_s >= self._large_sent_s[peer] + _IDLE_S:
            bits = min(max(_BALLAST_S * self.measured_bps.get(peer, 0.0), LARGE_BITS), _MOST_BALLAST_BITS)
            envelope.ballast = bytes(int(bits) // 8)
        self._post(peer, envelope, bits)

    def _echoed(self, peer: str, body: bytes) -> None:
        echo, gauge = Echo.FromString(body), self._gauges[peer]
        if not (math.isfinite(echo.transit_s) and 0 <= echo.rate_bps <= FASTEST_BPS):
            raise Invalid
        if echo.HasField("transit_s"):
            gauge.outbound_s = echo.transit_s
        if echo.rate_bps:
            self.measured_bps[peer] = max(echo.rate_bps, 1.0)
        if (delay_s := gauge.delay_s) is not None:
            self.delays_s[peer] = min(delay_s, _LONGEST_DELAY_S)
        self.on_echo(peer)
