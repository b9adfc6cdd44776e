"""The charts of a run on a network: its topology with each link's load, and its busiest links."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import networkx as nx
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from edgeledger.experiment.report.canvas import COLOURS, GREY, RED, Chart, canvas, legend, short
from edgeledger.experiment.report.network_layout import Points, is_a_map, layout
from edgeledger.experiment.results.links import link_table
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.topology import topology_of

_LOAD_COLOURS = LinearSegmentedColormap.from_list("load", [COLOURS[4], COLOURS[1], RED, "#6b1d00"])
_PLAIN = "#c4c4c4"
_MOST_LABELS, _MOST_BARS = 20, 10
_LABEL_GAP = 6
"""In pixels."""


def network_charts(scenario: Scenario, episode: Episode, twin: Episode | None) -> Iterator[Chart]:
    links = link_table(episode, scenario)
    yield _topology_chart(scenario, links)
    yield _busiest_chart(links, link_table(twin, scenario) if twin and twin.links else None)


def _topology_chart(scenario: Scenario, links: pl.DataFrame) -> Chart:
    figure = Figure((5.2, 4.6))
    axes = figure.add_axes((0.02, 0.02, 0.83, 0.9))
    pairs = links.select("from", "to").rows() + [(server.name, server.at) for server in scenario.servers if server.at]
    points, by_place = _points(scenario, pairs)
    segments = [(points[start], points[end]) for start, end in pairs if start in points]
    axes.add_collection(LineCollection(segments, colors=_PLAIN, linewidths=0.7))

    used = links.filter(pl.col("messages") > 0, kind="wired").sort("load")
    percent = 100 * used["load"].to_numpy()
    scale = Normalize(0, percent.max(initial=0.0) or 1.0)
    halves = [[points[start], (points[start] + points[end]) / 2] for start, end in used.select("from", "to").rows()]
    lines = LineCollection(halves, array=percent, cmap=_LOAD_COLOURS, norm=scale, linewidths=1.2 + 2.8 * scale(percent))
    axes.add_collection(lines)
    figure.colorbar(lines, figure.add_axes((0.87, 0.2, 0.02, 0.55)), label="Load (%)")

    kinds: dict[str, tuple[Sequence[str], dict[str, Any]]] = {
        "router": (scenario.routers, {"marker": "o", "s": 14, "c": "white", "edgecolors": GREY}),
        "server": ([server.name for server in scenario.servers], {"marker": "s", "s": 34, "c": COLOURS[0]}),
        "cell": (scenario.cell_nodes, {"marker": "^", "s": 20, "c": COLOURS[2]}),
    }
    handles = {
        kind: axes.scatter(*np.transpose([points[name] for name in names if name in points]), zorder=3, **style)
        for kind, (names, style) in kinds.items()
        if points.keys() & names
    }
    busiest_first = [name for ends in used.reverse().select("from", "to").rows() for name in ends]
    named = dict.fromkeys([*kinds["server"][0], *busiest_first, *(points if len(points) <= _MOST_LABELS else ())])
    axes.set_aspect("equal", "datalim")
    axes.margins(0.08)
    axes.set_axis_off()
    _label(axes, list(named)[:_MOST_LABELS], points)
    legend(axes, handles)
    caption = "Each half of a link shows the load that leaves its end: the share of the time for which it was booked."
    caption += " Radios, and links that carried nothing, are grey." + by_place * " Routers are drawn near their places."
    return Chart("network", "The network", caption, figure)


def _points(scenario: Scenario, pairs: list[tuple[str, str]]) -> tuple[dict[str, Points], bool]:
    """Of every vertex that is joined to the servers, and whether they are by place."""
    index, topology = scenario.target_index, topology_of(scenario)
    graph = nx.Graph((index[start], index[end]) for start, end in pairs)
    graph = nx.Graph(graph.subgraph(nx.node_connected_component(graph, int(topology.access[0]))))
    attached = {server.name for server in scenario.servers if server.at}
    core = {
        index[name]: place
        for name, place in zip(topology.names, topology.places, strict=True)
        if name not in attached and index[name] in graph
    }
    places = {vertex: place for vertex, place in core.items() if not np.isnan(place).any()}
    names = list(index)
    return {names[vertex]: point for vertex, point in layout(graph, places, list(core)).items()}, is_a_map(places)


def _label(axes: Axes, names: list[str], points: dict[str, Points]) -> None:
    """A name goes to the corner of its vertex where it covers the fewest vertices. It never covers another name."""
    axes.autoscale_view()
    axes.apply_aspect()
    vertices, boxes = axes.transData.transform(list(points.values())), list[Bbox]()
    for name in names:
        text = axes.annotate(short(name, 14), tuple(points[name]), (0, 0), textcoords="offset pixels", fontsize=7)
        box = text.get_window_extent()
        offsets = product((_LABEL_GAP, -_LABEL_GAP - box.width), (_LABEL_GAP, -_LABEL_GAP - box.height / 2))
        outermost_first = sorted(offsets, key=lambda offset: -np.sign(offset) @ points[name])
        free = {at: moved for at in outermost_first if not (moved := box.translated(*at)).count_overlaps(boxes)}
        if not free:
            text.remove()
            continue
        covered = {offset: moved.padded(_LABEL_GAP - 1).count_contains(vertices) for offset, moved in free.items()}
        right, up = min(covered, key=covered.__getitem__)
        boxes.append(free[right, up])
        # In points, since the page and the PDF have pixels of other sizes.
        text.set_anncoords("offset points")
        text.set_position((right * 72 / axes.figure.dpi, up * 72 / axes.figure.dpi))


def _busiest_chart(links: pl.DataFrame, twin: pl.DataFrame | None) -> Chart:
    figure, [axes] = canvas(left_in=1.75)
    busiest = np.argsort(-links["load"].to_numpy(), kind="stable")[:_MOST_BARS]
    rows = range(len(busiest))
    bars = axes.barh(rows, 100 * links["load"].to_numpy()[busiest], 0.6)
    if twin is not None:
        [marks] = axes.plot(100 * twin["load"].to_numpy()[busiest], rows, "|", color="#333333", markersize=9)
        legend(axes, {"live": bars, "twin": marks})
    names = [f"{short(start, 11)} → {short(end, 11)}" for start, end in links[busiest].select("from", "to").rows()]
    axes.set_yticks(rows, names)
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel="Load (%)", ylim=(len(busiest) - 0.5, -0.5))
    return Chart("links", "The busiest links", "Above 100%, a link's queue grew. links.csv lists them all.", figure)
