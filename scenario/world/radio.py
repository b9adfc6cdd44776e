"""The rates from cells to servers and the delays between nodes, while no fault is in force."""

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.schema.rates import RateFile, RateTrace, mean_bps
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.nearest import distances_m, nearest_edge
from edgeledger.scenario.world.routing import Routing
from edgeledger.scenario.world.topology import access_servers


def gains(scenario: Scenario) -> NDArray[np.float64]:
    """The channel gain from each cell to each server."""
    gain = scenario.radio.gain
    row = [gain.far if server.tier == "edge" else gain.cloud for server in scenario.servers]
    table = np.tile(row, (scenario.cells.count, 1))
    if scenario.cells.sites:
        farther = np.maximum(distances_m(scenario, scenario.cells.sites) / gain.near_distance, 1)
        table[:, scenario.edges] = gain.near / farther**gain.path_loss
    else:
        table[np.arange(scenario.cells.count), nearest_edge(scenario)] = gain.near
    return table


def uplink_bps(scenario: Scenario) -> NDArray[np.float64]:
    """The rate at which a lone task gets from each cell to each server.

    In a network it is stored and forwarded at every hop, so this is less than the rate of the slowest.
    """
    if not scenario.network:
        return radio_bps(scenario)
    access = access_servers(scenario)
    own_bps = radio_bps(scenario)[np.arange(len(access)), access]
    return np.asarray(1 / (1 / own_bps[:, None] + Routing.of(scenario).bit_s[access, :-1]))


def radio_bps(scenario: Scenario) -> NDArray[np.float64]:
    """The rate of each cell's radio towards each server: paper B, Eq 2, unless `radio.rate` or `links.pairs` gives it.

    For a rate from a file this is the mean.
    """
    radio, servers = scenario.radio, len(scenario.servers)
    rates = radio.bandwidth * np.log2(1 + radio.power * gains(scenario) / (radio.noise + radio.interference))
    if radio.rate:
        rates[:] = np.array([mean_bps(rate) for rate in _cell_rates(scenario)])[:, None]
    stated = stated_pairs(scenario, "rate")[servers:-1, :servers]
    return np.where(np.isnan(stated), rates, stated)


def radio_traces(scenario: Scenario) -> tuple[NDArray[np.int32], tuple[RateTrace, ...]]:
    """[cells, servers]: which trace each radio follows, or -1 where `radio_bps` always holds; and the traces."""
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
    if scenario.network:
        return routed_delays_s(scenario, Routing.of(scenario).delay_s)
    delays = np.nan_to_num(stated_pairs(scenario, "delay"), nan=scenario.links.delay)
    cells = slice(len(scenario.servers), -1)
    delays[cells, cells] = scenario.links.delay  # Cells have no links to each other, so a pair of them says nothing.
    np.fill_diagonal(delays, 0)
    return delays


def routed_delays_s(scenario: Scenario, between_sites_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """The same in a network, from the delays between the sites of a `Routing`."""
    servers = len(scenario.servers)
    site = np.concatenate([np.arange(servers), access_servers(scenario), [servers]])
    radio_s = np.concatenate([np.zeros(servers), radio_delays_s(scenario), [0.0]])
    delays = radio_s[:, None] + between_sites_s[np.ix_(site, site)] + radio_s
    np.fill_diagonal(delays, 0)
    return np.asarray(delays)


def radio_delays_s(scenario: Scenario) -> NDArray[np.float64]:
    """Between each cell and its access server in a network."""
    cells = len(scenario.servers) + np.arange(scenario.cells.count)
    return np.nan_to_num(stated_pairs(scenario, "delay")[cells, access_servers(scenario)], nan=scenario.links.delay)


def stated_pairs(scenario: Scenario, key: str) -> NDArray[np.float64]:
    """The `rate` or `delay` that `links.pairs` gives between every two nodes, and NaN where it gives none."""
    index = scenario.node_index
    table = np.full((len(index), len(index)), np.nan)
    for pair in scenario.links.pairs:
        if (value := getattr(pair, key)) is not None:
            one, other = (index[name] for name in pair.between)
            table[one, other] = table[other, one] = mean_bps(value) if key == "rate" else value
    return table
