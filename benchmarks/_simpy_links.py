"""The links of the SimPy model. A process moves bits with `yield from`, and goes on once they have all arrived.

Both kinds have `upload` from a cell to a server, `download` back, and `send` between servers. `delay_s[one][other]` is
what a small message takes between two of the scenario's nodes.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

import networkx as nx
import simpy

from edgeledger.scenario.world.radio import delays_s, radio_bps, radio_delays_s
from edgeledger.scenario.world.topology import topology_of


@dataclass(slots=True)
class Output:
    """Of a step, on one edge. Like a task, it notes when its cell's radio began on it, and for how long."""

    bits: float
    child: object
    upload_started_s: float = field(default=math.inf, init=False)
    upload_s: float = field(default=0.0, init=False)


class Mesh:
    """Every node is one hop from every other. A link between servers has a rate for each slot."""

    def __init__(self, env, scenario, world):
        self.env, self.slot_s, self.link_bps, self.servers = env, scenario.slot, world.link_bps, len(scenario.servers)
        self.delay_s, self.radio_bps = delays_s(scenario).tolist(), radio_bps(scenario).tolist()
        self.uplinks, self.downlinks, self.links = (defaultdict(lambda: simpy.Resource(env)) for _ in range(3))

    def upload(self, message, cell, server):
        env = self.env
        with self.uplinks[cell].request() as turn:
            yield turn
            message.upload_started_s, message.upload_s = env.now, message.bits / self.radio_bps[cell][server]
            yield env.timeout(message.upload_s)
        yield env.timeout(self.delay_s[self.servers + cell][server])

    def download(self, bits, server, cell):
        """Results take the cell's downlink in the order in which they reach it."""
        yield self.env.timeout(self.delay_s[server][self.servers + cell])
        with self.downlinks[cell].request() as turn:
            yield turn
            yield self.env.timeout(bits / self.radio_bps[cell][server])

    def send(self, bits, one, other):
        with self.links[one, other].request() as turn:
            yield turn
            slot = min(int(self.env.now / self.slot_s), len(self.link_bps) - 1)
            yield self.env.timeout(bits / self.link_bps[slot, one, other])
        yield self.env.timeout(self.delay_s[one][other])


@dataclass(slots=True)
class Link:
    line: simpy.Resource
    bps: float
    delay_s: float


class Network:
    """Bulk messages are stored and forwarded over the route with the least delay, and then the fewest hops."""

    def __init__(self, env, scenario):
        self.env, topology, servers = env, topology_of(scenario), range(len(scenario.servers))
        access, graph = topology.access.tolist(), nx.DiGraph()
        columns = topology.start, topology.end, topology.bps, topology.delay_s
        for start, end, bps, delay_s in zip(*(column.tolist() for column in columns), strict=True):
            graph.add_edge(start, end, link=Link(simpy.Resource(env), bps, delay_s), weight=delay_s + 1e-12)
        routes = {
            one: {other: [graph.edges[hop]["link"] for hop in pairwise(path)] for other, path in paths.items()}
            for one in (*servers, topology.controller)
            for paths in [nx.single_source_dijkstra_path(graph, one)]
        }
        # An attachment takes no time, so no message needs to stop at it.
        self.routes = [[[link for link in routes[a][b] if link.bps < math.inf] for b in servers] for a in servers]

        rates = radio_bps(scenario)[range(len(access)), access]
        radios = list(zip(rates.tolist(), radio_delays_s(scenario).tolist(), strict=True))
        self.uplinks, self.downlinks = ([Link(simpy.Resource(env), *radio) for radio in radios] for _ in range(2))
        self.access = access
        places = [(server, 0.0) for server in servers]
        places += [(server, radio.delay_s) for server, radio in zip(access, self.uplinks, strict=True)]
        places += [(topology.controller, 0.0)]
        self.delay_s = [
            [up_s + sum(link.delay_s for link in routes[one][other]) + down_s for other, down_s in places]
            for one, up_s in places
        ]
        for node, delays in enumerate(self.delay_s):
            delays[node] = 0.0

    def upload(self, message, cell, server):
        env, radio = self.env, self.uplinks[cell]
        with radio.line.request() as turn:
            yield turn
            message.upload_started_s, message.upload_s = env.now, message.bits / radio.bps
            yield env.timeout(message.upload_s)
        yield env.timeout(radio.delay_s)
        yield from self.cross(message.bits, self.routes[self.access[cell]][server])

    def download(self, bits, server, cell):
        return self.cross(bits, [*self.routes[server][self.access[cell]], self.downlinks[cell]])

    def send(self, bits, one, other):
        return self.cross(bits, self.routes[one][other])

    def cross(self, bits, route):
        env = self.env
        for link in route:
            with link.line.request() as turn:
                yield turn
                yield env.timeout(bits / link.bps)
            yield env.timeout(link.delay_s)
