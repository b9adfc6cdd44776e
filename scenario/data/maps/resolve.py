"""Turn the map in `network.file` into the network's table of routers and directed links."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np

from edgeledger.scenario import limits
from edgeledger.scenario.data.mappings import listed, record
from edgeledger.scenario.data.maps.parse import parse_map
from edgeledger.scenario.data.maps.routers import RouterNames, with_router_names
from edgeledger.scenario.data.projection import Place, distance_m
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.network import Network
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Table
from edgeledger.scenario.schema.units import BIT_RATE, TIME

FIBRE_M_PER_S = 2e8
_SPEED = "LinkSpeedRaw"
"""The Internet Topology Zoo's name for a link's bits a second."""


def with_map(scenario: Scenario) -> Scenario:
    network = scenario.network
    assert network
    assert network.file
    graph = parse_map(network.file)
    names = RouterNames(network.file, dict(graph.nodes(data="label")), {*scenario.node_index, *network.routers})
    defaults = graph.graph.get("node_default", {})
    places = [
        _place(defaults | attributes, f"{network.file}, router {name}")
        for name, attributes in zip(names.names, graph.nodes.values(), strict=True)
    ]
    links = _links(graph, names.names, places, network)
    latitude, longitude = np.array([place or (math.nan, math.nan) for place in places]).T
    start, end, rate, delay = np.array([(*ends, *link) for ends, link in links.items()]).reshape(-1, 4).T
    columns = {"latitude": latitude, "longitude": longitude, "start": start, "end": end, "rate": rate, "delay": delay}
    without_speed = sum(not _first_given(attributes, (_SPEED,)) for *_, attributes in graph.edges(data=True))
    table = Table.of_arrays(columns, ids=tuple(names.names), means={"default_rates": without_speed})
    _describe(network, names.names, graph.number_of_edges(), without_speed, places.count(None))
    return with_router_names(scenario.replace(network=network.replace(table=table)), names)


def _place(attributes: Mapping[str, Any], where: str) -> Place | None:
    latitude = _number(attributes, ("Latitude", "latitude", "lat"), -90, 90, where)
    longitude = _number(attributes, ("Longitude", "longitude", "lon"), -180, 360, where)
    return None if latitude is None or longitude is None else (latitude, longitude)


def _first_given(attributes: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    """Programs write a missing value as nothing, or as NaN."""
    return next((key for key in keys if str(attributes.get(key, "")).lower() not in ("", "nan")), None)


def _number(attributes: Mapping[str, Any], keys: tuple[str, ...], low: float, high: float, where: str) -> float | None:
    if not (key := _first_given(attributes, keys)):
        return None
    try:
        value = float(attributes[key])
    except (ValueError, TypeError, OverflowError):
        value = math.nan
    if not low <= value <= high:
        raise BadInput(f"{where}: {key} is {reprlib.repr(attributes[key])}; it must be from {low:g} to {high:g}")
    return value


def _links(
    graph: "nx.MultiGraph[Any]", names: list[str], places: list[Place | None], network: Network
) -> dict[tuple[int, int], tuple[float, float]]:
    """The rate and the delay from each router to each neighbour. Parallel links add up, and loops are left out."""
    index, defaults = {node: index for index, node in enumerate(graph)}, graph.graph.get("edge_default", {})
    links: dict[tuple[int, int], tuple[float, float]] = {}
    for source, target, attributes in graph.edges(data=True):
        if (start := index[source]) == (end := index[target]):
            continue
        where = f"{network.file}, the link from {names[start]} to {names[end]}"
        bps = _number(defaults | attributes, (_SPEED,), 1, limits.QUANTITY, where) or network.default_rate
        if not bps:
            raise BadInput(f"{where}: it has no {_SPEED}; give such links a rate, like `default_rate: 1 Gbit/s`")
        one, other = places[start], places[end]
        delay_s = distance_m(one, other) / FIBRE_M_PER_S if one and other else network.default_delay
        for ends in [(start, end)] if graph.is_directed() else [(start, end), (end, start)]:
            links[ends] = (links[ends][0] if ends in links else 0) + bps, delay_s
    return links


def _describe(network: Network, names: list[str], links: int, without_speed: int, without_place: int) -> None:
    assert network.file
    subject = network.file.name
    record(subject, f"{len(names):,} routers and {links:,} links")
    record("routers", listed(len(names), names.__getitem__))
    if without_speed and network.default_rate:
        record(subject, f"{without_speed:,} links state no speed, and get {BIT_RATE.format(network.default_rate)}")
    if without_place:
        delay = TIME.format(network.default_delay)
        record(subject, f"{without_place:,} routers have no place, so their links get a delay of {delay}")
