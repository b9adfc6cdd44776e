"""What a scenario's workload asks of each resource, and estimates of the most that each can carry."""

import math

import numpy as np
from numpy.typing import NDArray

from edgeledger.ledger.terms import HOTSTUFF_HOPS, PBFT_HOPS
from edgeledger.model.device_model import DeviceModel
from edgeledger.model.network_limits import carried_per_s, proposal_bit_s
from edgeledger.scenario.schema.rates import mean_bps
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.mobility import positions_m
from edgeledger.scenario.world.radio import uplink_bps
from edgeledger.scenario.world.routing import Routing
from edgeledger.scenario.world.streams import Stream

Floats = NDArray[np.float64]
_SAMPLED_TIMES = 32


def server_hz(scenario: Scenario) -> float:
    """Of all the servers' cores together."""
    return sum(server.speed * server.cores for server in scenario.servers)


def local_hz(scenario: Scenario) -> float:
    """Of one source's own CPU, or 0."""
    return scenario.devices.speed if scenario.problem == "devices" else scenario.cells.speed or 0.0


def executed_per_s(scenario: Scenario) -> float:
    """The most tasks a second that all CPUs together can execute. In a network, tasks must also reach them."""
    if scenario.network:
        return carried_per_s(scenario) + scenario.sources * local_hz(scenario) / scenario.workload.mean_cycles
    return (server_hz(scenario) + scenario.sources * local_hz(scenario)) / scenario.workload.mean_cycles


def best_radio_bps(scenario: Scenario) -> Floats:
    """Each source's rate to its best server. For a device it is a mean over its way in the world of seed 0."""
    if scenario.problem == "cells":
        return np.asarray(uplink_bps(scenario).max(axis=1))
    model, times_s = DeviceModel.of(scenario), np.linspace(0, scenario.duration, _SAMPLED_TIMES, endpoint=False)
    way_m = positions_m(scenario.devices, times_s, Stream.MOVEMENT.of(0))
    rates_bps = [(model.lone_rates_bps(places_m) * model.reaches(places_m)).max(axis=-1) for places_m in way_m]
    return np.asarray(np.mean(rates_bps, axis=0))


def proposal_bps(scenario: Scenario) -> float:
    """What a proposal usually crosses at."""
    if scenario.network:
        bit_s = _usual_between_edges(scenario, proposal_bit_s(scenario, Routing.of(scenario)))
        return 1 / bit_s if bit_s and scenario.ledger.validators > 1 else math.inf
    links, edges = scenario.links, {scenario.servers[edge].name for edge in scenario.edges}
    stated = [mean_bps(pair.rate) for pair in links.pairs if pair.rate and edges.issuperset(pair.between)]
    return max([float(np.mean(links.rates)), *stated]) if scenario.ledger.validators > 1 else math.inf


def usual_delay_s(scenario: Scenario) -> float:
    """Of a message on a task's way. In a network, that of a radio or of a route between edge servers, if longer."""
    if not scenario.network:
        return scenario.links.delay
    return max(scenario.links.delay, _usual_between_edges(scenario, Routing.of(scenario).delay_s))


def _usual_between_edges(scenario: Scenario, costs: Floats) -> float:
    """The median over the pairs of edge servers."""
    between = costs[np.ix_(scenario.edges, scenario.edges)][~np.eye(len(scenario.edges), dtype=bool)]
    return float(np.median(between)) if between.size else 0.0


def radio_bits(scenario: Scenario) -> float:
    """What a mean task sends in the busier direction. Uploads and results each have a channel of the same rate."""
    return max(scenario.workload.mean_uploaded_bits, scenario.workload.mean_result_bits)


def class_result_bits(scenario: Scenario) -> Floats:
    """Each class's mean."""
    return np.array([each.result_size.mean if each.result_size else 0.0 for each in scenario.workload.demands])


def agreement_hops(scenario: Scenario) -> int:
    """The link delays that a timeout allows for. A record is final at its cell within about one more of being sent."""
    return HOTSTUFF_HOPS if scenario.ledger.consensus == "hotstuff" else PBFT_HOPS


def block_choices(scenario: Scenario) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The intervals and the block sizes that a run can use."""
    chosen = slice(1 if scenario.problem == "devices" else None)
    return scenario.ledger.intervals[chosen], scenario.ledger.block_sizes[chosen]


def block_capacities(scenario: Scenario) -> NDArray[np.int64]:
    """The records that a block of each size holds. Its first is never too large."""
    return np.array([max(scenario.ledger.capacity(bits), 1) for bits in scenario.ledger.block_sizes])


def record_s(scenario: Scenario) -> float:
    """The least of the ledger's time that a task's records take, in full blocks. In `devices` it is offloaded whole."""
    ledger, devices, rate_bps = scenario.ledger, scenario.devices, proposal_bps(scenario)
    if ledger.consensus == "none":
        return 0.0
    intervals_s, sizes = block_choices(scenario)
    if scenario.problem == "cells":
        each_s = min(max(min(intervals_s), bits / rate_bps) / ledger.capacity(bits) for bits in sizes)
        return each_s * scenario.workload.mean_records
    records, bits = max(ledger.capacity(sizes[0]), 1), devices.record_ratio * scenario.workload.mean_bits
    crossing_s = (sizes[0] / records if ledger.padding else bits) / rate_bps
    fastest_hz = max(scenario.servers[edge].speed for edge in scenario.edges)
    verifying_s = bits * devices.verify_cycles_per_bit / fastest_hz * (ledger.validators > 1)
    return max(intervals_s[0] / records, crossing_s + verifying_s)
