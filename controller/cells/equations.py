"""Paper B's closed-form model of one slot. Equation numbers are that paper's; docs/models.md has our readings."""

from typing import Any, NamedTuple

from edgeledger.controller.cells.twin.backend import compiled
from edgeledger.controller.cells.twin.chain import verification_cycles
from edgeledger.controller.cells.twin.state import NEVER, NEW, NOBODY, Record, Setup, layout
from edgeledger.controller.cells.twin.tasks import deadline_pay

DUAL_ROLE_SHARE = 0.5
"""What is left of the speed of a validator that also executes tasks."""

SERVER = layout("speed_hz cycles finality_s", "tasks", "executes timed_out")
TASK = layout("upload_s queue_s execute_s finality_s latency_s cycles_until_done", flags="admitted")
SLOT = layout("reward mean_score throughput_per_s penalty verification_s finality_s", "primary admitted")


class Facts(NamedTuple):
    """The fields of an observation that the equations read."""

    task_stage: Any
    task_cell: Any
    task_bits: Any
    task_cycles: Any
    task_age_s: Any
    task_deadline_s: Any
    new_tasks: Any
    speed_hz: Any
    queue_tasks: Any
    queue_cycles: Any
    link_bps: Any


@compiled
def evaluate(row: int, setup: Setup, facts: Facts, candidates: Any, servers: Any, tasks: Any, slots: Any) -> None:
    """Fill `slots[row]` for every candidate. `servers[row]` and `tasks[row]` are left as the last one made them."""
    chosen, validators, interval, block_size = candidates
    own = servers[row]
    for choice in range(slots.shape[1]):
        slot, seated = slots[row, choice], validators[row, choice]
        for index in range(len(own)):
            server = own[index]
            server.tasks, server.cycles = facts.queue_tasks[row, index], facts.queue_cycles[row, index]
            server.speed_hz, server.finality_s = facts.speed_hz[row, index], 0.0
            server.executes, server.timed_out = False, False
        for cell in range(chosen.shape[2]):
            own[chosen[row, choice, cell]].executes |= facts.new_tasks[row, cell] > 0

        limit_s, records_per_s = setup.horizon_s, NEVER
        if setup.has_ledger:
            interval_s, size = setup.intervals_s[interval[row, choice]], block_size[row, choice]
            _finality(setup, own, seated, facts.link_bps[row], interval_s, size, slot)
            limit_s = setup.omega * interval_s
            records_per_s = setup.capacities[size] / interval_s
        _reward(setup, facts, row, chosen[row, choice], own, tasks[row], limit_s, records_per_s, slot)


@compiled
def _finality(
    setup: Setup, servers: Any, seated: Any, link_bps: Any, interval_s: float, size: int, slot: Record
) -> None:
    """Eq 6 to 10, for each server that executes. The fastest validator is the primary."""
    primary = NOBODY
    for index in range(len(servers)):
        if seated[index]:
            servers[index].speed_hz *= DUAL_ROLE_SHARE if servers[index].executes else 1.0
            if primary == NOBODY or servers[index].speed_hz > servers[primary].speed_hz:
                primary = index

    bits, pre_prepare_s, vote_s = setup.block_bits[size], 0.0, 0.0
    slot.primary, slot.verification_s, slot.finality_s = primary, 0.0, interval_s
    for index in range(len(servers)):
        if seated[index]:
            records, proposing = setup.capacities[size], index == primary
            cycles = verification_cycles(records, setup.seats, setup.signature_cycles, setup.mac_cycles, proposing)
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
                server.finality_s += min(phase_s, setup.phase_timeout_s)
                server.timed_out |= phase_s > setup.phase_timeout_s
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
    setup: Setup,
    facts: Facts,
    row: int,
    chosen: Any,
    servers: Any,
    tasks: Any,
    limit_s: float,
    records_per_s: float,
    slot: Record,
) -> None:
    admitted, scores, missed_scores, counts, by_deadline = 0, 0.0, 0.0, True, 0.0
    for index in range(len(tasks)):
        if facts.task_stage[row, index] != NEW:
            continue
        task, cell = tasks[index], facts.task_cell[row, index]
        bits, cycles, server = facts.task_bits[row, index], facts.task_cycles[row, index], servers[chosen[cell]]
        score = bits * cycles * (setup.slot_s / setup.reward_unit)
        task.upload_s = bits / setup.uplink_bps[cell, chosen[cell]]  # Eq 3
        task.admitted = server.tasks < setup.buffers[chosen[cell]]  # Eq 18
        if task.admitted:
            task.queue_s, task.execute_s = server.cycles / server.speed_hz, cycles / server.speed_hz  # Eq 4 and 5
            task.finality_s = server.finality_s
            task.latency_s = facts.task_age_s[row, index] + task.upload_s + task.queue_s + task.execute_s
            task.latency_s += task.finality_s  # Eq 1
            server.tasks += 1
            server.cycles += cycles
            task.cycles_until_done = server.cycles
            admitted, scores = admitted + 1, scores + score
            counts = counts and (setup.by_deadline or task.latency_s <= limit_s) and not server.timed_out  # Eq 13
        if not task.admitted or task.latency_s > facts.task_deadline_s[row, index]:  # Eq 19
            missed_scores += score
            by_deadline -= setup.penalty
        else:
            by_deadline += deadline_pay(task.latency_s, facts.task_deadline_s[row, index])

    slot.admitted, slot.mean_score = admitted, scores / max(admitted, 1)  # Eq 16
    slot.throughput_per_s = min(admitted / setup.slot_s, records_per_s) if counts else 0.0  # Eq 12 and 17
    slot.penalty = setup.penalty * missed_scores / setup.slot_s
    slot.reward = slot.mean_score * slot.throughput_per_s - slot.penalty  # Eq 20
    if setup.by_deadline:
        slot.reward = by_deadline / setup.slot_s
