"""Least-delay routes through a topology. They lead only to its sites: the servers, and then the controller's vertex."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.topology import Topology, topology_of

# Delays are compared in whole nanoseconds, so that rounding cannot decide a tie.
_ARC = np.dtype([("start", "i8"), ("end", "i8"), ("delay_ns", "i8"), ("bps", "f8")])


@dataclass(frozen=True)
class Routing:
    """Of routes with the same delay, the one with fewer hops wins, then the faster first link, then the earlier one."""

    topology: Topology
    sites: NDArray[np.int64]
    next_link: NDArray[np.int32]
    """[vertices, sites]: the link to take, or -1 at the site itself and where no route leads to it."""

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        """With every link up. The scenario must have a `network`."""
        topology = topology_of(scenario)
        sites = np.append(np.arange(len(scenario.servers)), topology.controller)
        return cls(topology, sites, _next_links(_arcs(topology), len(topology.names), tuple(sites.tolist()), ()))

    def without(self, down: tuple[int, ...]) -> Self:
        """The routes while these links are down. Only those towards a site that used one of them are found anew."""
        topology, next_link = self.topology, self.next_link.copy()
        changed = np.isin(next_link, down).any(axis=0)
        sites = tuple(self.sites[changed].tolist())
        next_link[:, changed] = _next_links(_arcs(topology), len(topology.names), sites, down)
        return type(self)(topology, self.sites, next_link)

    @property
    def connected(self) -> NDArray[np.bool_]:
        """[sites, sites]: from, to."""
        return np.asarray((self.next_link[self.sites] >= 0) | (self.sites[:, None] == self.sites))

    def hops(self) -> Iterator[NDArray[np.int32]]:
        """[sites, sites]: the first link of every route, then the second, and so on. It is -1 past a route's end."""
        targets = np.arange(len(self.sites))
        links = self.next_link[self.sites]
        while (links >= 0).any():
            yield links
            links = np.where(links >= 0, self.next_link[self.topology.end[links], targets], -1)

    def along(self, values: NDArray[np.float64], combine: np.ufunc = np.add) -> NDArray[np.float64]:
        """[sites, sites]: the sum of a value of each link over each route, or its maximum. It is 0 with no route."""
        totals = np.zeros((len(self.sites), len(self.sites)))
        for links in self.hops():
            combine(totals, values[links], out=totals, where=links >= 0)
        return totals

    @property
    def delay_s(self) -> NDArray[np.float64]:
        return self.along(self.topology.delay_s)

    @property
    def bit_s(self) -> NDArray[np.float64]:
        """What each bit of a lone message takes, which is stored and forwarded at every hop."""
        return self.along(1 / self.topology.bps)


def _arcs(topology: Topology) -> bytes:
    """In a form that a cache can compare."""
    arcs = np.zeros(len(topology.start), _ARC)
    arcs["start"], arcs["end"], arcs["bps"] = topology.start, topology.end, topology.bps
    arcs["delay_ns"] = np.round(topology.delay_s * 1e9)
    return arcs.tobytes()


@lru_cache(maxsize=64)
def _next_links(arcs: bytes, vertices: int, sites: tuple[int, ...], down: tuple[int, ...]) -> NDArray[np.int32]:
    """Dijkstra's algorithm, backwards from each site. Do not write to the result."""
    entering: list[list[tuple[int, int, float, int]]] = [[] for _ in range(vertices)]
    for link, (start, end, delay_ns, bps) in enumerate(np.frombuffer(arcs, _ARC).tolist()):
        if link not in down:
            entering[end].append((start, delay_ns, -bps, link))
    table = np.empty((vertices, len(sites)), np.int32)
    for column, site in enumerate(sites):
        taken, heap = {}, [(0, 0, 0.0, -1, site)]
        while heap:
            total_ns, hops, _, link, vertex = heapq.heappop(heap)
            if vertex not in taken:
                taken[vertex] = link
                for start, delay_ns, slowness, link in entering[vertex]:
                    if start not in taken:
                        heapq.heappush(heap, (total_ns + delay_ns, hops + 1, slowness, link, start))
        table[:, column] = [taken.get(vertex, -1) for vertex in range(vertices)]
    return table
