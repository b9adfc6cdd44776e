"""A scenario's `network` as arrays, whether it was written or read from a map."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.schema.rates import RateFile, RateTrace, mean_bps
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.nearest import nearest_edge


@dataclass(frozen=True)
class Topology:
    """The vertices are the servers, in their order, and then the routers.

    Links are directed, and at most one leads from a vertex to another. A server that is `at` a router has a link
    each way, with an infinite rate and no delay.
    """

    names: tuple[str, ...]
    places: NDArray[np.float64]
    """[vertices, 2]: latitude and longitude, or NaN where they are not known."""
    start: NDArray[np.int32]
    """[links]"""
    end: NDArray[np.int32]
    delay_s: NDArray[np.float64]
    bps: NDArray[np.float64]
    """The mean, for a link that has a trace."""
    trace: NDArray[np.int32]
    """An index into `traces`, or -1 for a constant rate."""
    traces: tuple[RateTrace, ...]
    access: NDArray[np.int32]
    """[cells]: the server that each cell's radio reaches."""
    controller: int
    """The vertex at which it sits."""


def topology_of(scenario: Scenario) -> Topology:
    """The scenario must have a `network`."""
    network = scenario.network
    assert network
    vertex, servers = scenario.vertex_index, len(scenario.servers)
    places = np.full((len(vertex), 2), np.nan)
    links: list[tuple[float, float, float, float, int]] = []
    traces: list[RateTrace] = []
    if network.file:
        table = network.table
        places[servers : servers + len(table.ids)] = np.column_stack([table["latitude"], table["longitude"]])
        mapped = zip(table["start"] + servers, table["end"] + servers, table["delay"], table["rate"], strict=True)
        links += ((*link, -1) for link in mapped)
    for link in network.links:
        rate, trace = link.rate or network.default_rate, -1
        assert rate
        if isinstance(rate, RateFile):
            trace = len(traces)
            traces.append(rate.trace)
        delay_s = network.default_delay if link.delay is None else link.delay
        links += ((vertex[start], vertex[end], delay_s, mean_bps(rate), trace) for start, end in link.directions)
    for index, server in enumerate(scenario.servers):
        if server.at:
            router = vertex[server.at]
            links += [(index, router, 0.0, math.inf, -1), (router, index, 0.0, math.inf, -1)]
            places[index] = places[router]
    start, end, delays_s, bps, traced = np.array(links, np.float64).reshape(-1, 5).T.copy()
    return Topology(
        names=tuple(vertex),
        places=places,
        start=start.astype(np.int32),
        end=end.astype(np.int32),
        delay_s=delays_s,
        bps=bps,
        trace=traced.astype(np.int32),
        traces=tuple(traces),
        access=access_servers(scenario),
        controller=vertex[network.controller] if network.controller else scenario.edges[0],
    )


def access_servers(scenario: Scenario) -> NDArray[np.int32]:
    """`Topology.access` alone."""
    assert scenario.network
    access, node = nearest_edge(scenario).astype(np.int32), scenario.node_index
    for cell, server in scenario.network.access.items():
        access[node[cell] - len(scenario.servers)] = node[server]
    return access
