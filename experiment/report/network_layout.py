"""Where to draw each vertex of a network."""

import networkx as nx
import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]

_WIDEST_GAP = 0.11
"""Between two vertices, as a share of the drawing's size. It shrinks as they get more."""
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def layout(graph: "nx.Graph[int]", places: dict[int, Points], core: list[int]) -> dict[int, Points]:
    """By latitude and longitude if `places` has two that differ, and otherwise by the hops between the `core`.

    Every other vertex goes among its neighbours.
    """
    wanted = _projected(places) if is_a_map(places) else _by_hops(graph, core)
    points = np.array(list(wanted.values()))
    centre, size = points.mean(axis=0), np.ptp(points, axis=0).max() or 1.0
    gap = min(_WIDEST_GAP, 0.3 / np.sqrt(len(graph)))
    drawn: dict[int, Points] = {}
    for vertex, point in wanted.items():
        drawn[vertex] = _free_spot((point - centre) / size, list(drawn.values()), gap)
    # On a small drawing, a vertex that lies on a link would seem to be a part of it.
    joined = graph.subgraph(drawn).edges if gap > _WIDEST_GAP / 2 else ()
    on_links = [point for one, other in joined for point in np.linspace(drawn[one], drawn[other], 8)]
    for vertex in (vertex for layer in list(nx.bfs_layers(graph, list(drawn)))[1:] for vertex in layer):
        neighbours = [drawn[other] for other in graph[vertex] if other in drawn]
        drawn[vertex] = _free_spot(np.mean(neighbours, axis=0), [*drawn.values(), *on_links], gap)
    return drawn


def is_a_map(places: dict[int, Points]) -> bool:
    return len({tuple(place) for place in places.values()}) > 1


def _projected(places: dict[int, Points]) -> dict[int, Points]:
    latitudes, longitudes = np.array(list(places.values())).T
    east = longitudes * np.cos(np.radians(latitudes.mean()))
    return dict(zip(places, np.column_stack([east, latitudes]), strict=True))


def _by_hops(graph: "nx.Graph[int]", core: list[int]) -> dict[int, Points]:
    """Classical multidimensional scaling, which draws a ring as a circle and a chain as a line."""
    rows = (nx.single_source_shortest_path_length(graph, vertex) for vertex in core)
    squares = np.array([[row[vertex] for vertex in core] for row in rows], float) ** 2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    points = np.zeros((len(core), 2))
    points[:, : len(core)] = (vectors * np.sqrt(values.clip(0)))[:, :-3:-1]
    return dict(zip(core, points, strict=True))


def _free_spot(wanted: Points, others: list[Points], gap: float) -> Points:
    """The first point of a spiral around `wanted` that keeps the gap to all others. It starts away from the centre."""
    taken, outwards = np.array(others).reshape(-1, 2), np.arctan2(wanted[1], wanted[0])
    spot, turn = wanted, 0
    while np.any(np.hypot(*(taken - spot).T) < gap):
        angle, radius = outwards + turn * _GOLDEN_ANGLE, gap * np.sqrt(1.5 + turn / 4)
        spot, turn = wanted + radius * np.array([np.cos(angle), np.sin(angle)]), turn + 1
    return spot
