"""How many open tasks a cell holds before it rejects new ones. The twin and live cells share the rule.

A long queue makes every task late, and a short one turns away bursts that the testbed could carry. So under
`cells.buffer: auto` a cell sheds only once its open tasks have waited too long. It then holds as many as it has lately
seen become final in a target time, which by Little's law makes that time their latency.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model import capacity
from edgeledger.model.records import record
from edgeledger.scenario.schema.scenario import Scenario

MOST_OPEN_TASKS = 1000
# Chance alone seldom builds a backlog of this many tasks, however slow the cell.
_CHANCE_TASKS = 50
# Fewer open tasks than this count as so many, since one or two that are slow by chance are no backlog.
_FEW_TASKS = 10
# The target latency is this share of the most patient class's mean deadline, which leaves room for the spread of both.
_DEADLINE_SHARE = 0.6
# Shedding never takes a cell below this share of its estimated capacity. A light load that is late for another reason,
# such as a slow ledger or an outage, would otherwise be shed to nothing.
_LEAST_SHARE = 0.3
# In target times: how far back a cell measures its rate, and how soon after shedding its limit has doubled.
_RATE_WINDOW, _WARY = 4.0, 8.0

LIMITS = record(
    ("most", "f8"),  # Open tasks, ever.
    ("least_per_s", "f8"),  # The lowest rate that shedding assumes.
    ("target_s", "f8"),  # The latency that shedding aims at.
    ("slot_s", "f8"),
    ("smoothing", "f8"),  # The weight of one slot in the measured rate.
    ("wary_s", "f8"),
    ("first_per_s", "f8"),  # Stands in for the measured rate at the start.
    ("overloaded", "?"),  # Whether the mean load is known to be past capacity, so that shedding starts at once.
)
LOAD = np.dtype([("final_per_s", "f8"), ("shed_s", "f8"), ("has_shed", "?"), ("started", "?")])
"""What a cell remembers: its measured rate, and when it last had to shed. All are zero at first."""


def cell_limits(scenario: Scenario) -> NDArray[np.void]:
    """Each cell's `LIMITS`."""
    limits, workload = np.zeros(scenario.cells.count, LIMITS), scenario.workload
    limits["slot_s"] = scenario.slot
    if scenario.problem == "devices":  # Paper A's devices reject nothing.
        limits["most"], limits["target_s"] = 2**31 - 2, math.inf
        return limits
    if scenario.cells.buffer != "auto":
        limits["most"], limits["target_s"] = scenario.cells.buffer, math.inf
        return limits
    radio_per_s = capacity.best_radio_bps(scenario) / capacity.radio_bits(scenario)
    local_per_s = capacity.local_hz(scenario) / workload.mean_cycles
    shares, shared_per_s = _shares(scenario), _shared_per_s(scenario)
    offered_per_s = workload.mean_rate * scenario.cells.count * shares
    capacity_per_s = np.minimum(radio_per_s + local_per_s, shared_per_s * shares)
    target_s = np.maximum(_DEADLINE_SHARE * _longest_deadline_s(scenario), _unloaded_s(scenario) + 1 / radio_per_s)
    # A cell that had the testbed to itself would need four target times for this many.
    alone = 4 * target_s * np.minimum(radio_per_s + local_per_s, shared_per_s)
    limits["most"] = np.clip(alone, _CHANCE_TASKS, np.maximum(MOST_OPEN_TASKS, 2 * target_s * capacity_per_s))
    limits["least_per_s"] = _LEAST_SHARE * capacity_per_s
    limits["target_s"], limits["wary_s"] = target_s, _WARY * target_s
    limits["smoothing"] = scenario.slot / (_RATE_WINDOW * target_s)
    limits["first_per_s"] = np.minimum(offered_per_s, capacity_per_s)
    limits["overloaded"] = offered_per_s > capacity_per_s
    return limits


def open_limit(limits: Any, load: Any, now_s: float, open_tasks: int, waited_s: float, final: int) -> int:
    """The most open tasks that a cell holds in the coming slot. Call it once in each slot, since it updates `load`.

    `waited_s` is the sum of the open tasks' ages, and `final` counts those that became final since the last call.
    """
    first, load["started"] = not load["started"], True
    if first:
        load["final_per_s"] = limits["first_per_s"]
    else:
        load["final_per_s"] += limits["smoothing"] * (final / limits["slot_s"] - load["final_per_s"])
    # Open tasks are on average half way through their time, so at this mean age they take twice the target.
    behind = waited_s > max(open_tasks, _FEW_TASKS) * limits["target_s"] or (first and limits["overloaded"])
    if behind:
        load["shed_s"], load["has_shed"] = now_s, True
    held = limits["most"]
    if load["has_shed"]:
        # The limit loosens while it turns nothing away, so that a later burst finds room.
        allowed_s = limits["target_s"] * (1 + ((now_s - load["shed_s"]) / limits["wary_s"]) ** 2)
        held = min(max(load["final_per_s"], limits["least_per_s"]) * allowed_s, held)
    return max(int(held + 0.5), 1)


def note_rejection(load: Any, now_s: float) -> None:
    """The cell has turned a task away, so its limit stays tight."""
    load["shed_s"] = now_s


def _longest_deadline_s(scenario: Scenario) -> float:
    """Of the classes' means. Aiming lower would take a patient class's usual wait for an overload."""
    workload = scenario.workload
    return workload.mean_deadline if workload.trace else max(demand.deadline.mean for demand in workload.demands)


def _unloaded_s(scenario: Scenario) -> float:
    """A slot, and about what a task takes after its upload when nothing is in its way. Less would starve the cell."""
    ledger, delay_s = scenario.ledger, capacity.usual_delay_s(scenario)
    seconds = scenario.slot + 4 * delay_s + scenario.workload.mean_cycles / _mean_hz(scenario)
    if ledger.consensus == "none":
        return seconds
    seconds += (capacity.agreement_hops(scenario) + 1) * delay_s
    return seconds + min(ledger.intervals) + min(ledger.block_sizes) / capacity.proposal_bps(scenario)


def _mean_hz(scenario: Scenario) -> float:
    return sum(server.speed for server in scenario.servers) / len(scenario.servers)


def _shared_per_s(scenario: Scenario) -> float:
    """The most tasks a second that the CPUs can execute and the ledger record."""
    executed, record_s = capacity.executed_per_s(scenario), capacity.record_s(scenario)
    return 1 / max(record_s, 1 / executed) if record_s else executed


def _shares(scenario: Scenario) -> NDArray[np.float64]:
    """Each cell's share of the offered tasks."""
    offered = scenario.offered_per_s.sum(axis=0)
    return np.asarray(offered / offered.sum() if offered.any() else np.full(len(offered), 1 / len(offered)))
