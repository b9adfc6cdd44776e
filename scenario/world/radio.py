"""The rates of the radios, and the delays of the mesh."""

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.schema.rates import RateFile, RateTrace, mean_bps
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Sites


def nearest_edge(scenario: Scenario) -> NDArray[np.int64]:
    """The index of each cell's nearest edge server."""
    edges = np.array(scenario.edges)
    if scenario.cells.sites:
        return np.asarray(edges[_distances_m(scenario, scenario.cells.sites).argmin(axis=1)])
    return edges[np.arange(scenario.cells.count) % len(edges)]


def gains(scenario: Scenario) -> NDArray[np.float64]:
    """The channel gain from each cell to each server."""
    gain = scenario.radio.gain
    row = [gain.far if server.tier == "edge" else gain.cloud for server in scenario.servers]
    table = np.tile(row, (scenario.cells.count, 1))
    if scenario.cells.sites:
        farther = np.maximum(_distances_m(scenario, scenario.cells.sites) / gain.near_distance, 1)
        table[:, scenario.edges] = gain.near / farther**gain.path_loss
    else:
        table[np.arange(scenario.cells.count), nearest_edge(scenario)] = gain.near
    return table


def _distances_m(scenario: Scenario, sites: Sites) -> NDArray[np.float64]:
    """[cells, edge servers]"""
    x_m, y_m = np.array([scenario.servers[edge].position for edge in scenario.edges], dtype=np.float64).T
    return np.asarray(np.hypot(sites.table["x"][:, None] - x_m, sites.table["y"][:, None] - y_m))


def uplink_bps(scenario: Scenario) -> NDArray[np.float64]:
    """The rate from each cell to each server: paper B, Eq 2, unless `radio.rate` or `links.pairs` gives it.

    For a rate from a file this is the mean.
    """
    radio, servers = scenario.radio, len(scenario.servers)
    rates = radio.bandwidth * np.log2(1 + radio.power * gains(scenario) / (radio.noise + radio.interference))
    if radio.rate:
        rates[:] = np.array([mean_bps(rate) for rate in _cell_rates(scenario)])[:, None]
    stated = stated_pairs(scenario, "rate")[servers:-1, :servers]
    return np.where(np.isnan(stated), rates, stated)


def radio_traces(scenario: Scenario) -> tuple[NDArray[np.int32], tuple[RateTrace, ...]]:
    """[cells, servers]: which trace each radio follows, or -1 where `uplink_bps` always holds; and the traces."""
    node, servers = scenario.node_index, len(scenario.servers)
    chosen = np.full((scenario.cells.count, servers), -1, np.int32)
    traces: list[RateTrace] = []

    def index_of(rate: float | RateFile) -> int:
        if not isinstance(rate, RateFile):
            return -1
        traces.append(rate.trace)
        return len(traces) - 1

    if scenario.radio.rate:
        chosen[:] = np.array([index_of(rate) for rate in _cell_rates(scenario)])[:, None]
    for pair in scenario.links.pairs:
        server, cell = sorted(node[name] for name in pair.between)
        if pair.rate and server < servers <= cell < len(node) - 1:
            chosen[cell - servers, server] = index_of(pair.rate)
    return chosen, tuple(traces)


def _cell_rates(scenario: Scenario) -> tuple[float | RateFile, ...]:
    """`radio.rate`: one for all cells, or one for each."""
    rate = scenario.radio.rate
    assert rate
    return rate if isinstance(rate, tuple) else (rate,)


def delays_s(scenario: Scenario) -> NDArray[np.float64]:
    """The one-way delay between every two of `scenario.nodes`."""
    delays = np.nan_to_num(stated_pairs(scenario, "delay"), nan=scenario.links.delay)
    cells = slice(len(scenario.servers), -1)
    delays[cells, cells] = scenario.links.delay  # Cells have no links to each other, so a pair of them says nothing.
    np.fill_diagonal(delays, 0)
    return delays


def stated_pairs(scenario: Scenario, key: str) -> NDArray[np.float64]:
    """The `rate` or `delay` that `links.pairs` gives between every two nodes, and NaN where it gives none."""
    index = scenario.node_index
    table = np.full((len(index), len(index)), np.nan)
    for pair in scenario.links.pairs:
        if (value := getattr(pair, key)) is not None:
            one, other = (index[name] for name in pair.between)
            table[one, other] = table[other, one] = mean_bps(value) if key == "rate" else value
    return table
