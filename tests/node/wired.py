"""A small network with its relay, in one process and with no sockets."""

import asyncio
import heapq
from collections import defaultdict
from functools import partial
from unittest import mock

import pytest
from prometheus_client import CollectorRegistry

from edgeledger.deploy.keys import write_keys
from edgeledger.deploy.topology import Topology
from edgeledger.experiment.live.plan import Scales, plans_for
from edgeledger.node import relay
from edgeledger.node.relay_metrics import RelayMetrics
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.clock import Clock
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.paths import Paths
from edgeledger.runtime.run import NodeRun
from edgeledger.scenario.names import RELAY
from tests.live.runs import light

CHAIN = (
    "{between: [a, r1], rate: 10 Mbit/s, delay: 10 ms}",
    "{between: [b, r1], rate: 10 Mbit/s, delay: 10 ms}",
    "{between: [r1, r2], rate: 1 Mbit/s, delay: 20 ms}",
)
DETOUR = "{between: [a, r2], rate: 2 Mbit/s, delay: 100 ms}"


def chain(*overrides, links=CHAIN, routers="r1, r2"):
    """a and b meet at r1, and share the bottleneck from there to c."""
    servers = "servers=[{name: a, speed: 5 GHz}, {name: b, speed: 5 GHz}, {name: c, speed: 5 GHz, at: r2}]"
    network = f"network={{routers: [{routers}], links: [{', '.join(links)}], access: {{cell-1: a}}}}"
    return light(servers, network, "cells.count=1", "ledger.validators=3", "links.delay=5 ms", *overrides)


class SteppedClock(Clock):
    """The nodes' own clock, on a time that only `run` moves."""

    def now(self):
        return self._floor_s

    def _arm(self):
        pass

    def run(self, for_s):
        end_s = self.now() + for_s
        while self._timers and self._timers[0][0] <= end_s:
            at_s, _, timer = heapq.heappop(self._timers)
            self._floor_s = max(self._floor_s, at_s)
            if timer.action:
                self.call_as(at_s, timer.action, timer.slip_s)
        self._floor_s = end_s


def runs_on_one_clock(scenario, keys):
    """Of every node and the relay. What one sends, its peer receives at once."""
    seats = [(node.name, node.role, "127.0.0.1:1") for node in Topology.of(scenario).nodes]
    plans = plans_for(scenario, write_keys(keys, seats), 0, Scales(1, 1, 1e-9), None, False)

    async def build():
        with mock.patch("edgeledger.runtime.run.Clock", return_value=SteppedClock()):
            return {node: NodeRun(Identity.load(keys / node), plans[node], keys, lambda _: None) for node in plans}

    def send(sender, peer, envelope):
        runs[peer].links.mesh.receive(sender, Envelope.FromString(envelope.SerializeToString()))

    def send_next(sender, peer, envelope):
        return runs[sender].clock.call_at(runs[sender].clock.now(), partial(send, sender, peer, envelope))

    runs = asyncio.run(build())
    for node, run in runs.items():
        run.links.mesh.connected, run.links.mesh.send = lambda peer: True, partial(send_next, node)
    return runs


class Wired:
    """A real relay, and every node's real links."""

    def __init__(self, scenario, keys):
        self.runs = runs_on_one_clock(scenario, keys)
        self.clock, self.registry = self.runs[RELAY].clock, CollectorRegistry()
        self.relay = relay.Relay(self.runs[RELAY], RelayMetrics(self.registry))
        self.arrivals, self.news = defaultdict(list), {}
        for node in scenario.nodes:
            links = self.runs[node].links
            links.join_network(Paths(scenario, node))
            for kind in (Envelope.CHECK, Envelope.REPORT, Envelope.DECISION):
                links.handlers[kind] = lambda peer, body, node=node: self._arrived(node, peer, body)

    def _arrived(self, node, peer, body):
        self.arrivals[node].append((peer, body, pytest.approx(self.clock.now())))

    def send(self, sender, receiver, body, bits, at_s=0.0):
        def send():
            self.runs[sender].links.send_bulk(
                receiver, Envelope.CHECK, body, bits, partial(self.news.__setitem__, body)
            )

        self.clock.call_at(at_s, send)

    def intercept(self, receiver):
        """What the relay sends to that node is kept, and not delivered."""
        kept = []
        self.runs[receiver].links.mesh.receive = lambda peer, envelope: kept.append(envelope)
        return kept
