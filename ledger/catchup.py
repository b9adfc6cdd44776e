"""When to ask for missed blocks, and whom."""

import itertools
import math

from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.output import Outlet
from edgeledger.ledger.timing import QUICK_TRIES, Timing
from edgeledger.proto import ledger_pb2 as pb

MAX_IDLE_BACKOFF = 3


class CatchUp:
    """Asks one server at a time: soon when a peer seems ahead, and otherwise more and more rarely.

    Asking without cause is what finds a missed last block, after which no other message would come.
    """

    def __init__(self, genesis: Genesis, node: str, outlet: Outlet, timing: Timing) -> None:
        self.alarm_s = math.inf
        self._outlet, self._timing = outlet, timing
        # Nodes start at different places in the list, to spread the load.
        servers, first = genesis.servers, genesis.replicas.index(node) % len(genesis.servers)
        self._peers = itertools.cycle([peer for peer in servers[first:] + servers[:first] if peer != node])
        self._lead: str | None = None
        self._followed_lead = self._is_behind = False
        self._fruitless = 0

    def progressed(self, now: float) -> None:
        self.alarm_s, self._lead, self._fruitless = now + self._timing.period_s, None, 0
        self._followed_lead = self._is_behind = False

    def hold_until(self, at_s: float) -> None:
        self.alarm_s = max(self.alarm_s, at_s)

    def suspect(self, peer: str | None, at_s: float) -> None:
        """There may be blocks to fetch, perhaps from this peer. Ask by then."""
        self._lead = peer or self._lead
        if peer and not self._is_behind:
            self._is_behind, self._fruitless = True, 0
        self.alarm_s = min(self.alarm_s, at_s)

    def ask(self, height: int, now: float) -> None:
        # After a lead that gave nothing comes the next server in turn, since a liar could offer itself for ever.
        self._followed_lead = bool(self._lead) and not self._followed_lead
        if peer := self._lead if self._followed_lead else next(self._peers, None):
            self._outlet.send([peer], pb.Message(fetch=height + 1))
        self._lead = None
        self._fruitless += 1
        if self._is_behind and self._fruitless < QUICK_TRIES:
            self.alarm_s = now + self._timing.resend_s
        else:
            self.alarm_s = now + self._timing.period_s * min(self._fruitless, MAX_IDLE_BACKOFF)
