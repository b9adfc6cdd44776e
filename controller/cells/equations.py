"""Paper B's closed-form model of one slot. Equation numbers are that paper's; docs/models.md has our readings."""

import math
from typing import Any, NamedTuple

import numpy as np

from edgeledger.controller.cells.spaces import Stage
from edgeledger.model import pay, system
from edgeledger.model.capacity import block_capacities
from edgeledger.model.records import record
from edgeledger.model.reward import horizon_s
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import score_unit, uplink_bps
from edgeledger.twin.compiling import compiled

DUAL_ROLE_SHARE = 0.5
"""What is left of the speed of a validator that also executes tasks."""
_NEW = int(Stage.NEW)
_deadline_pay, _verification_cycles = compiled(pay.deadline_pay), compiled(system.verification_cycles)


SERVER = record(
    ("speed_hz", "f8"),  # What its dual role leaves of it.
    ("cycles", "f8"),  # In its queue, the slot's tasks included.
    ("verified_cycles", "f8"),  # Eq 8 or 9.
    ("finality_s", "f8"),  # Eq 6, for the tasks that it executes.
    ("tasks", "i8"),
    ("executes", "?"),
    ("timed_out", "?"),  # Whether a phase of Eq 10 reached its cap.
)
TASK = record(
    ("upload_s", "f8"),
    ("queue_s", "f8"),
    ("execute_s", "f8"),
    ("finality_s", "f8"),
    ("latency_s", "f8"),
    ("cycles_until_done", "f8"),  # Its own, and those ahead of it.
    ("energy_j", "f8"),
    ("price", "f8"),
    ("server", "i8"),
    ("admitted", "?"),
)
SLOT = record(
    ("reward", "f8"),
    ("mean_score", "f8"),  # Eq 16.
    ("throughput_per_s", "f8"),  # Eq 17.
    ("penalty", "f8"),  # Eq 20's last term.
    ("verification_s", "f8"),  # Eq 7.
    ("finality_s", "f8"),  # The longest of any server.
    ("primary", "i8"),
    ("admitted", "i8"),
)


class PaperTerms(NamedTuple):
    """What the scenario fixes."""

    cpus: Any
    """Each server's `system.CPU`."""
    chain: system.ChainTerms
    uplink_bps: Any
    intervals_s: Any
    block_bits: Any
    capacities: Any
    class_weights: Any
    slot_s: float
    radio_w: float
    phase_timeout_s: float
    by_deadline: bool
    """Whether the objective is `deadline`, and not `paper-b`."""
    horizon_s: float
    omega: float
    penalty: float
    score_unit: float
    energy_cost: float
    price_cost: float


def paper_terms(scenario: Scenario) -> PaperTerms:
    ledger, reward, parts = scenario.ledger, scenario.reward, system.System.of(scenario)
    return PaperTerms(
        cpus=parts.servers,
        chain=parts.chain,
        uplink_bps=uplink_bps(scenario),
        intervals_s=np.array(ledger.intervals, float),
        block_bits=np.array(ledger.block_sizes, float),
        capacities=block_capacities(scenario),
        class_weights=np.array(scenario.workload.weights, float),
        slot_s=float(scenario.slot),
        radio_w=float(scenario.radio.power),
        phase_timeout_s=float(ledger.timeout),
        by_deadline=reward.objective == "deadline",
        horizon_s=float(horizon_s(scenario)),
        omega=float(reward.omega),
        penalty=float(reward.penalty),
        score_unit=float(score_unit(scenario)),
        energy_cost=float(reward.energy_cost),
        price_cost=float(reward.price_cost),
    )


class Facts(NamedTuple):
    """The fields of an observation that the equations read."""

    task_stage: Any
    task_cell: Any
    task_class: Any
    task_bits: Any
    task_cycles: Any
    task_age_s: Any
    task_deadline_s: Any
    speed_hz: Any
    queue_tasks: Any
    queue_cycles: Any
    link_bps: Any


@compiled
def evaluate(row: int, terms: PaperTerms, facts: Facts, candidates: Any, servers: Any, tasks: Any, slots: Any) -> None:
    """Fill `slots[row]` for every candidate. `servers[row]` and `tasks[row]` are left as the last one made them."""
    cell_server, validators, interval, block_size, task_server = candidates
    own = servers[row]
    for choice in range(slots.shape[1]):
        slot, seated = slots[row, choice], validators[row, choice]
        for index in range(len(own)):
            server = own[index]
            server.tasks, server.cycles = facts.queue_tasks[row, index], facts.queue_cycles[row, index]
            server.speed_hz, server.finality_s, server.verified_cycles = facts.speed_hz[row, index], 0.0, 0.0
            server.executes, server.timed_out = False, False
        _place(facts, row, cell_server[row, choice], task_server[row, choice], own, tasks[row])

        limit_s, records_per_s = terms.horizon_s, math.inf
        if terms.chain.has_ledger:
            interval_s, size = terms.intervals_s[interval[row, choice]], block_size[row, choice]
            _finality(terms, own, seated, facts.link_bps[row], interval_s, size, slot)
            limit_s = terms.omega * interval_s
            records_per_s = terms.capacities[size] / interval_s
        _reward(terms, facts, row, own, tasks[row], limit_s, records_per_s, slot)


@compiled
def _place(facts: Facts, row: int, cell_server: Any, task_server: Any, servers: Any, tasks: Any) -> None:
    placed = 0
    for index in range(len(tasks)):
        if facts.task_stage[row, index] == _NEW:
            server = task_server[placed] if placed < len(task_server) else cell_server[facts.task_cell[row, index]]
            tasks[index].server, servers[server].executes = server, True
            placed += 1


@compiled
def _finality(
    terms: PaperTerms, servers: Any, seated: Any, link_bps: Any, interval_s: float, size: int, slot: Any
) -> None:
    """Eq 6 to 10, for each server that executes. The fastest validator is the primary."""
    primary = -1
    for index in range(len(servers)):
        if seated[index]:
            servers[index].speed_hz *= DUAL_ROLE_SHARE if servers[index].executes else 1.0
            if primary == -1 or servers[index].speed_hz > servers[primary].speed_hz:
                primary = index

    bits, pre_prepare_s, vote_s = terms.block_bits[size], 0.0, 0.0
    slot.primary, slot.verification_s, slot.finality_s = primary, 0.0, interval_s
    for index in range(len(servers)):
        if seated[index]:
            proposing = index == primary
            cycles = _verification_cycles(terms.chain, terms.capacities[size], bits, proposing)
            servers[index].verified_cycles = cycles
            slot.verification_s = max(slot.verification_s, cycles / servers[index].speed_hz)
            broadcast_s = _broadcast_s(bits, link_bps, index, seated)
            vote_s = max(vote_s, broadcast_s)
            pre_prepare_s = broadcast_s if proposing else pre_prepare_s

    for index in range(len(servers)):
        server = servers[index]
        if server.executes:
            request_s = 0.0 if index == primary else bits / link_bps[index, primary]
            server.finality_s = interval_s + slot.verification_s
            for phase_s in (request_s, pre_prepare_s, vote_s, vote_s, _broadcast_s(bits, link_bps, index, seated)):
                server.finality_s += min(phase_s, terms.phase_timeout_s)
                server.timed_out |= phase_s > terms.phase_timeout_s
            slot.finality_s = max(slot.finality_s, server.finality_s)


@compiled
def _broadcast_s(bits: float, link_bps: Any, sender: int, seated: Any) -> float:
    """A phase of Eq 10: a whole block to every other validator."""
    slowest_s = 0.0
    for index in range(len(seated)):
        if seated[index] and index != sender:
            slowest_s = max(slowest_s, bits / link_bps[sender, index])
    return slowest_s


@compiled
def _reward(
    terms: PaperTerms,
    facts: Facts,
    row: int,
    servers: Any,
    tasks: Any,
    limit_s: float,
    records_per_s: float,
    slot: Any,
) -> None:
    admitted, scores, missed_scores, counts, by_deadline, costs = 0, 0.0, 0.0, True, 0.0, 0.0
    for index in range(len(tasks)):
        if facts.task_stage[row, index] != _NEW:
            continue
        task, cell = tasks[index], facts.task_cell[row, index]
        bits, cycles = facts.task_bits[row, index], facts.task_cycles[row, index]
        server, cpu = servers[task.server], terms.cpus[task.server]
        weight = terms.class_weights[facts.task_class[row, index]]
        score = weight * bits * cycles / terms.score_unit
        task.upload_s = bits / terms.uplink_bps[cell, task.server]  # Eq 3
        task.admitted = server.tasks < cpu["buffer"]  # Eq 18
        task.energy_j = terms.radio_w * task.upload_s + task.admitted * cycles * cpu["joules_per_cycle"]
        task.price = task.admitted * cycles * cpu["price_per_cycle"]
        costs += terms.energy_cost * task.energy_j + terms.price_cost * task.price
        if task.admitted:
            task.queue_s, task.execute_s = server.cycles / server.speed_hz, cycles / server.speed_hz  # Eq 4 and 5
            task.finality_s = server.finality_s
            task.latency_s = facts.task_age_s[row, index] + task.upload_s + task.queue_s + task.execute_s
            task.latency_s += task.finality_s  # Eq 1
            server.tasks += 1
            server.cycles += cycles
            task.cycles_until_done = server.cycles
            admitted, scores = admitted + 1, scores + score
            counts = counts and (terms.by_deadline or task.latency_s <= limit_s) and not server.timed_out  # Eq 13
        if not task.admitted or task.latency_s > facts.task_deadline_s[row, index]:  # Eq 19
            missed_scores += score
            by_deadline -= weight * terms.penalty
        else:
            by_deadline += weight * _deadline_pay(task.latency_s, facts.task_deadline_s[row, index])

    slot.admitted, slot.mean_score = admitted, scores / max(admitted, 1)  # Eq 16
    slot.throughput_per_s = min(admitted / terms.slot_s, records_per_s) if counts else 0.0  # Eq 12 and 17
    slot.penalty = terms.penalty * missed_scores / terms.slot_s
    slot.reward = slot.mean_score * slot.throughput_per_s - slot.penalty  # Eq 20
    if terms.by_deadline:
        slot.reward = by_deadline / terms.slot_s
    slot.reward -= costs / terms.slot_s
