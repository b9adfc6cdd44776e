"""The charts of a run on a network: its topology with each link's load, and its busiest links."""

from collections.abc import Iterator, Sequence
from typing import Any

import networkx as nx
import numpy as np
import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize

from edgeledger.experiment.report.chart import Chart
from edgeledger.experiment.report.network_layout import Points, is_a_map, layout
from edgeledger.experiment.report.plots import plot_bars
from edgeledger.experiment.report.point_names import name_points
from edgeledger.experiment.report.scales import linear
from edgeledger.experiment.report.sheet import Sheet
from edgeledger.experiment.report.style import COLOURS, DARK, GREY, RED
from edgeledger.experiment.results.links import link_table
from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.topology import topology_of

_LOAD_COLOURS = LinearSegmentedColormap.from_list("load", ["#f2c14e", RED, "#4a1400"])
_PLAIN = "#c4c4c4"
_MOST_LABELS, _MOST_BARS = 20, 10


def network_charts(scenario: Scenario, episode: Episode, twin: Episode | None) -> Iterator[Chart]:
    links = link_table(episode, scenario)
    yield _topology_chart(scenario, links)
    yield _busiest_chart(links, link_table(twin, scenario) if twin and twin.links else None)


def _topology_chart(scenario: Scenario, links: pl.DataFrame) -> Chart:
    sheet = Sheet(2)
    axes, colour_bar = sheet.panels
    axes.height, colour_bar.height = 210.0, 5.0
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
    sheet.colorbar(lines, colour_bar, orientation="horizontal", label="Load (%)")
    linear(colour_bar.xaxis)

    kinds: dict[str, tuple[Sequence[str], dict[str, Any]]] = {
        "router": (scenario.routers, {"marker": "o", "s": 14, "c": "white", "edgecolors": GREY}),
        "server": ([server.name for server in scenario.servers], {"marker": "s", "s": 34, "c": COLOURS[0]}),
        "cell": (scenario.cell_nodes, {"marker": "^", "s": 20, "c": COLOURS[2]}),
    }
    sheet.key = {
        kind: axes.scatter(*np.transpose([points[name] for name in names if name in points]), zorder=3, **style)
        for kind, (names, style) in kinds.items()
        if points.keys() & names
    }
    busiest_first = [name for ends in used.reverse().select("from", "to").rows() for name in ends]
    named = dict.fromkeys([*kinds["server"][0], *busiest_first, *(points if len(points) <= _MOST_LABELS else ())])
    axes.set_aspect("equal", "datalim")
    axes.margins(0.08)
    axes.set_axis_off()
    sheet.fit()
    name_points(axes, [(name, points[name]) for name in list(named)[:_MOST_LABELS]], list(points.values()))
    caption = "Each half of a link shows the load that leaves its end: the share of the time for which it was booked."
    caption += " Radios, and links that carried nothing, are grey." + by_place * " Routers are drawn near their places."
    return Chart("network", "The network", caption, sheet)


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


def _busiest_chart(links: pl.DataFrame, twin: pl.DataFrame | None) -> Chart:
    sheet, busiest = Sheet(), np.argsort(-links["load"].to_numpy(), kind="stable")[:_MOST_BARS]
    [panel] = sheet.panels
    bars = plot_bars(panel, 100 * links["load"].to_numpy()[busiest], facecolor=COLOURS[4])
    if twin is not None:
        [marks] = panel.plot(100 * twin["load"].to_numpy()[busiest], range(len(busiest)), "|", color=DARK, markersize=9)
        sheet.key = {"live": bars, "twin": marks}
    panel.name_rows([f"{start} → {end}" for start, end in links[busiest].select("from", "to").rows()])
    panel.set(xlabel="Load (%)", xlim=0)
    return Chart("links", "The busiest links", "Above 100%, a link's queue grew. links.csv lists them all.", sheet)
