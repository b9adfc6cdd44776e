"""How long live nodes wait. The ledger's first timeout is the slack, a block's crossing and a few delays."""

import math

import numpy as np
from numpy.typing import NDArray

from edgeledger.ledger.terms import quorum
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import delays_s
from edgeledger.scenario.world.radio import stated_pairs

_HOST_SLACK_S = 0.5
MAX_ATTEMPTS = 4
"""At sending a part. After that its task has failed."""
PROBES_UNANSWERED = 3
"""A cell gives a silent server up once it has asked this many times."""
REPORT_WAIT = 0.25
"""The share of a slot for which the controller awaits a missing report."""


def view_slack_s(scenario: Scenario) -> float:
    """Room for the host's jitter, and for the proposer and then a validator to finish a large task and verify."""
    ledger, workload = scenario.ledger, scenario.workload
    if scenario.problem == "devices":
        block_bits = scenario.devices.record_ratio * scenario.devices.count * workload.mean_bits + ledger.header_size
        cycles = block_bits * scenario.devices.verify_cycles_per_bit
    else:
        records = min(ledger.capacity(max(ledger.block_sizes)), 10 * workload.mean_rate * scenario.cells.count)
        cycles = 2 * workload.mean_cycles + records * (ledger.signature_cycles + 2 * ledger.mac_cycles)
    return _HOST_SLACK_S + 2 * cycles / min(scenario.servers[edge].speed for edge in scenario.edges)


def slowest_link_bps(scenario: Scenario) -> float:
    """The slowest rate within a close quorum of validators."""
    seconds_per_bit = np.nan_to_num(1 / stated_pairs(scenario, "rate"))
    slowest = _worst_in_close_quorum(scenario, seconds_per_bit)
    return min(*scenario.links.rates, 1 / slowest if slowest else math.inf)


def longest_delay_s(scenario: Scenario) -> float:
    """The longest delay within a close quorum of validators."""
    return max(scenario.links.delay, _worst_in_close_quorum(scenario, delays_s(scenario)))


def _worst_in_close_quorum(scenario: Scenario, costs: NDArray[np.float64]) -> float:
    """The highest cost between two edge servers, once those with the highest are left out.

    As many are left out as a quorum can do without, so every committee has a quorum among the rest.
    """
    edges = list(scenario.edges)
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
