"""When to ask for missed blocks, and whom."""

import itertools
import math

from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.output import Outlet
from edgeledger.proto import ledger_pb2 as pb

MAX_IDLE_BACKOFF = 3


class CatchUp:
    """Asks one server at a time: soon when a peer seems ahead, and otherwise more and more rarely.

    Asking without cause is what finds a missed last block, after which no other message would come.
    """

    def __init__(self, genesis: Genesis, node: str, outlet: Outlet) -> None:
        self.alarm_s = math.inf
        self._outlet = outlet
        # Nodes start at different places in the list, to spread the load.
        servers, first = genesis.servers, genesis.replicas.index(node) % len(genesis.servers)
        self._peers = itertools.cycle([peer for peer in servers[first:] + servers[:first] if peer != node])
        self._lead: str | None = None
        self._followed_lead = False
        self._fruitless = 0

    def progressed(self, next_expected_s: float) -> None:
        self.alarm_s, self._lead, self._followed_lead, self._fruitless = next_expected_s, None, False, 0

    def hold_until(self, at_s: float) -> None:
        self.alarm_s = max(self.alarm_s, at_s)

    def suspect(self, peer: str | None, at_s: float) -> None:
        """There may be blocks to fetch, perhaps from this peer. Ask by then."""
        self._lead = peer or self._lead
        self.alarm_s = min(self.alarm_s, at_s)

    def ask(self, height: int, period_s: float, now: float) -> None:
        # After a lead that gave nothing comes the next server in turn, since a liar could offer itself for ever.
        self._followed_lead = bool(self._lead) and not self._followed_lead
        if peer := self._lead if self._followed_lead else next(self._peers, None):
            self._outlet.send([peer], pb.Message(fetch=height + 1))
        self._lead = None
        self._fruitless += 1
        self.alarm_s = now + period_s * min(self._fruitless, MAX_IDLE_BACKOFF)
