"""A scenario's links, routes and link faults as the arrays that `model.routes` works on."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model import routes
from edgeledger.model.faults import FaultWindow, fault_windows
from edgeledger.model.rates import STEP, steps_of
from edgeledger.model.routes import FAULT, LINK, NO_LINK, PERIOD, ROUTE, Network
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.rates import RateTrace
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.radio import delays_s, radio_bps, radio_delays_s, radio_traces, routed_delays_s
from edgeledger.scenario.world.routing import Routing

_KINDS = {"cut": routes.CUT, "lose": routes.LOSE, "slow_link": routes.SLOW_LINK}
MOST_TABLE_BYTES = 500e6
"""Of the routes and the delays under all the sets of links that are cut at one time or another."""


def has_links(scenario: Scenario) -> bool:
    """Whether any link needs `model.routes`: with a network, or where a radio's rate comes from a file."""
    return bool(scenario.network or scenario.rate_files)


def network_of(scenario: Scenario) -> Network:
    """No array is empty, since a card takes none that is."""
    servers, cells = len(scenario.servers), scenario.cells.count
    faults, next_links = np.zeros(1, FAULT), np.full((1, 1, 1), NO_LINK, np.int32)
    links, steps, periods = np.zeros(1, LINK), np.zeros(1, STEP), np.zeros(1, PERIOD)
    if scenario.network:
        tables, periods = routings(scenario)
        links, steps = _links(scenario, tables[0][0])
        faults = _attach_faults(links, _link_windows(scenario))
        next_links = np.array([_next_links(scenario, routing, cut_radios, links) for routing, cut_radios in tables])
    elif scenario.rate_files:
        traced, traces = radio_traces(scenario)
        links = np.zeros(cells * servers, LINK)
        links["rate_bps"], steps = radio_bps(scenario).ravel(), _attach_traces(links, traced.ravel(), traces)
    return Network(links, next_links, periods, steps, faults, servers, cells, scenario.network is not None)


def routings(scenario: Scenario) -> tuple[list[tuple[Routing, list[int]]], NDArray[Any]]:
    """The routes and the cells whose radios are cut, for each set of cut links; and the periods that each is in force.

    The first has every link up.
    """
    whole, vertex = Routing.of(scenario), _vertices(scenario)
    cuts = [window for window in _link_windows(scenario) if window.kind == "cut"]
    sets: dict[frozenset[frozenset[int]], int] = {frozenset(): 0}
    periods = []
    for start_s in sorted({0.0, *(at_s for cut in cuts for at_s in (cut.start_s, cut.end_s))}):
        down = frozenset(frozenset(cut.nodes) for cut in cuts if cut.start_s <= start_s < cut.end_s)
        periods.append((start_s, sets.setdefault(down, len(sets))))
    if len(sets) * (8 * len(scenario.nodes) ** 2 + 8 * whole.next_link.size) > MOST_TABLE_BYTES:
        raise BadInput(
            f"{scenario.name}: faults: the routes for {len(sets):,} different sets of cut links would take over "
            f"{MOST_TABLE_BYTES / 1e6:.0f} MB; cut fewer links, or use fewer cells"
        )
    ends = [frozenset(pair) for pair in zip(vertex[whole.topology.start], vertex[whole.topology.end], strict=True)]
    radios = [frozenset(pair) for pair in enumerate(whole.topology.access.tolist(), len(scenario.servers))]
    tables = [
        (
            whole.without(tuple(link for link, pair in enumerate(ends) if pair in down)) if down else whole,
            [cell for cell, pair in enumerate(radios) if pair in down],
        )
        for down in sets
    ]
    return tables, np.array(periods, PERIOD)


def route_delays_s(scenario: Scenario) -> NDArray[np.float64]:
    """[tables, nodes, nodes]. Two nodes that cuts have parted keep their usual delay, though nothing gets through."""
    if not scenario.network:
        return delays_s(scenario)[None]
    tables = [routing for routing, _ in routings(scenario)[0]]
    usual_s = tables[0].delay_s
    return np.array([routed_delays_s(scenario, np.where(each.connected, each.delay_s, usual_s)) for each in tables])


def observed_routes(
    scenario: Scenario, net: Network, at_s: float, backlog_s: NDArray[np.float64]
) -> dict[str, NDArray[np.float64]]:
    """The fields of an observation that come from each link's rate and backlog. The scenario `has_links`."""
    links, bps = net.links, net.links["rate_bps"].clip(min=routes.LEAST_BPS)
    for link in np.flatnonzero((links["last_step"] > 0) | (links["stop_fault"] > 0)).tolist():  # No other can change.
        bps[link] = routes.recent_bps(net, link, at_s, scenario.slot)
    table = np.zeros((net.servers + net.cells, net.servers), ROUTE)
    if net.routed:
        hops = np.empty(len(links), [("hop_bps", "f8"), ("hop_backlog_s", "f8")])
        hops["hop_bps"], hops["hop_backlog_s"] = bps, backlog_s
        routes.observe_routes(net, routes.table_at(net, at_s), hops, table)
    return route_fields(net, {name: table[name] for name in ("bps", "delay_s", "backlog_s")}, bps, backlog_s)


def route_fields(net: Network, table: dict[str, Any], hop_bps: Any, hop_backlog_s: Any) -> dict[str, Any]:
    """Name the parts of what `routes.observe_routes` wrote, as an observation does. They may have a batch axis."""
    hops = {"hop_bps": hop_bps, "hop_backlog_s": hop_backlog_s}
    if not net.routed:
        return hops | {"route_bps": hop_bps.reshape(*hop_bps.shape[:-1], net.cells, net.servers)}
    rows = {"link": slice(net.servers), "route": slice(net.servers, None)}
    return hops | {f"{kind}_{name}": table[name][..., rows[kind], :] for kind in rows for name in table}


def _vertices(scenario: Scenario) -> NDArray[np.int64]:
    """The number that each vertex of the topology has here, where the cells and the controller precede the routers."""
    return np.append(np.arange(len(scenario.servers)), len(scenario.nodes) + np.arange(len(scenario.routers)))


def _link_windows(scenario: Scenario) -> list[FaultWindow]:
    return [window for window in fault_windows(scenario) if window.kind in _KINDS and window.start_s < window.end_s]


def _links(scenario: Scenario, routing: Routing) -> tuple[NDArray[Any], NDArray[Any]]:
    """The radios up and down, the topology's links, and the controller's two. Also returns `Network.steps`."""
    topology, vertex, cells = routing.topology, _vertices(scenario), np.arange(scenario.cells.count)
    access, cell_nodes = topology.access, len(scenario.servers) + cells
    controller = np.array([len(scenario.nodes) - 1, vertex[topology.controller]])
    traced, traces = radio_traces(scenario)

    def with_radios(radios: NDArray[Any], wired: NDArray[Any], controllers: float) -> NDArray[Any]:
        return np.concatenate([radios, radios, wired, [controllers] * 2])

    links = np.zeros(2 * len(cells) + len(topology.start) + 2, LINK)
    links["tail"] = np.concatenate([cell_nodes, access, vertex[topology.start], controller])
    links["head"] = np.concatenate([access, cell_nodes, vertex[topology.end], controller[::-1]])
    links["delay_s"] = with_radios(radio_delays_s(scenario), topology.delay_s, 0.0)
    links["rate_bps"] = with_radios(radio_bps(scenario)[cells, access], topology.bps, np.inf)
    wired_traces = np.where(topology.trace >= 0, topology.trace + len(traces), -1)
    which = with_radios(traced[cells, access], wired_traces, -1)
    return links, _attach_traces(links, which, (*traces, *topology.traces))


def _attach_traces(links: NDArray[Any], which: NDArray[Any], traces: tuple[RateTrace, ...]) -> NDArray[Any]:
    """Give each link the trace that `which` names, unless that is -1. Returns `Network.steps`."""
    steps = [steps_of(*trace) for trace in traces]
    for index, (first, stop) in enumerate(pairwise(np.cumsum([0, *map(len, steps)]))):
        links["first_step"][which == index], links["last_step"][which == index] = first, stop - 1
    return np.concatenate([*steps, np.zeros(1, STEP)])


def _attach_faults(links: NDArray[Any], windows: list[FaultWindow]) -> NDArray[Any]:
    """A fault strikes both directions. Returns `Network.faults`."""
    by_pair: dict[tuple[int, ...], list[FaultWindow]] = {}
    for window in windows:
        by_pair.setdefault(tuple(sorted(window.nodes)), []).append(window)
    faults: list[tuple[float, float, float, int]] = []
    for pair, own in by_pair.items():
        struck = np.isin(links["tail"], pair) & np.isin(links["head"], pair)
        links["first_fault"][struck], links["stop_fault"][struck] = len(faults), len(faults) + len(own)
        faults += [
            (each.start_s, each.end_s, 1.0 if each.kind == "cut" else each.amount, _KINDS[each.kind]) for each in own
        ]
    return np.array([*faults, (0.0, 0.0, 0.0, routes.CUT)], FAULT)


def _next_links(scenario: Scenario, routing: Routing, cut_radios: list[int], links: NDArray[Any]) -> NDArray[np.int32]:
    """One table of `Network.next_links`."""
    servers, cells, controller = len(scenario.servers), scenario.cells.count, len(scenario.nodes) - 1
    table = np.full((len(scenario.target_index), servers + 1), NO_LINK, np.int32)
    table[_vertices(scenario)] = np.where(routing.next_link >= 0, routing.next_link + 2 * cells, NO_LINK)
    table[links[-1]["tail"], servers] = len(links) - 1
    table[controller, :servers] = np.where(routing.connected[servers, :servers], len(links) - 2, NO_LINK)
    reaches = routing.connected[routing.topology.access]
    reaches[cut_radios] = False
    table[servers:controller] = np.where(reaches, np.arange(cells)[:, None], NO_LINK)
    return table
