"""How long live nodes wait. The ledger's first timeout is the slack, a block's crossing and a few delays."""

import math

import numpy as np
from numpy.typing import NDArray

from edgeledger.ledger.terms import quorum
from edgeledger.model.network import route_delays_s
from edgeledger.model.network_limits import proposal_wait_s, worst_proposal_bit_s
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.radio import stated_pairs

_HOST_SLACK_S = 0.5
_FASTEST_BPS = 1e12  # Stands in for the rate between validators that no link parts.
MAX_ATTEMPTS = 4
"""At sending a part. After that its task has failed."""
PROBES_UNANSWERED = 3
"""A cell gives a silent server up once it has asked this many times."""
OUTPUT_WAIT_S = 20.0
"""With no word of a step's output for this long, its cell takes the way between the two CPUs to be broken."""
REPORT_WAIT = 0.25
"""The share of a slot for which the controller awaits a missing report."""


def view_slack_s(scenario: Scenario) -> float:
    """Room for the host's jitter, and for the proposer and then a validator to finish a large task and verify.

    In a network there is also room for a proposal to wait for links.
    """
    ledger, workload = scenario.ledger, scenario.workload
    if scenario.problem == "devices":
        block_bits = scenario.devices.record_ratio * scenario.devices.count * workload.mean_bits + ledger.header_size
        cycles = block_bits * scenario.devices.verify_cycles_per_bit
    else:
        records = 10 * workload.mean_rate * scenario.cells.count * workload.mean_records
        records = min(ledger.capacity(max(ledger.block_sizes)), records)
        cycles = 2 * workload.mean_cycles + records * (ledger.signature_cycles + 2 * ledger.mac_cycles)
    wait_s = _worst_in_close_quorum(scenario, proposal_wait_s(scenario)) if scenario.network else 0.0
    return _HOST_SLACK_S + wait_s + 2 * cycles / min(scenario.servers[edge].speed for edge in scenario.edges)


def slowest_link_bps(scenario: Scenario) -> float:
    """The slowest rate within a close quorum of validators. In a network, that of a proposal over a whole route."""
    if scenario.network:
        return 1 / max(_worst_in_close_quorum(scenario, worst_proposal_bit_s(scenario)), 1 / _FASTEST_BPS)
    seconds_per_bit = np.nan_to_num(1 / stated_pairs(scenario, "rate"))
    slowest = _worst_in_close_quorum(scenario, seconds_per_bit)
    return min(*scenario.links.rates, 1 / slowest if slowest else math.inf)


def longest_delay_s(scenario: Scenario) -> float:
    """The longest delay within a close quorum of validators, on any route that comes into force."""
    return max(scenario.links.delay, _worst_in_close_quorum(scenario, route_delays_s(scenario).max(axis=0)))


def _worst_in_close_quorum(scenario: Scenario, costs: NDArray[np.float64]) -> float:
    """The highest cost between two edge servers, once those with the highest are left out.

    As many are left out as a quorum can do without, so every committee has a quorum among the rest.
    """
    edges, costs = list(scenario.edges), np.maximum(costs, costs.T)
    seats = min(scenario.seats, len(edges))
    for _ in range(seats - quorum(seats)):
        highest_first = np.sort(costs[np.ix_(edges, edges)])[:, ::-1].tolist()
        del edges[highest_first.index(max(highest_first))]
    return float(costs[np.ix_(edges, edges)].max(initial=0.0))


def decision_wait_s(slot_s: float, delay_s: float) -> float:
    """How long a cell waits for a slot's decision before it goes on with the last one."""
    return slot_s / 2 + 2 * delay_s


def probe_interval_s(farthest_s: float) -> float:
    """How often a cell asks a server about overdue orders, given the delay to its farthest peer."""
    return max(0.5, 4 * farthest_s)
