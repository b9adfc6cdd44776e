"""Estimates of when work would reach a CPU, start there and be done, and the booking of it."""

from typing import Any

from edgeledger.controller.cells.generalist.kernel.arrays import BINS, BINS_A_PACE, Facts, Plan, Seen
from edgeledger.twin.compiling import compiled, inlined


@inlined
def upload_s(facts: Facts, seen: Seen, cell: int, cpu: int, bits: float) -> tuple[float, float]:
    """The time on the cell's radio, and that on wired links after it."""
    if cpu >= facts.servers:
        return 0.0, 0.0
    whole_s = bits / seen.route_bps[cell, cpu]
    radio_s = min(bits / max(seen.hop_bps[cell], 1.0), whole_s) if facts.routed else whole_s
    return radio_s, whole_s - radio_s


@inlined
def arrival_s(facts: Facts, seen: Seen, cell: int, cpu: int, sent_s: float, wired_s: float) -> Any:
    """Of a payload that is off the radio at `sent_s`. A route's backlog drains meanwhile."""
    if cpu >= facts.servers:
        return 0.0
    return max(sent_s, seen.route_backlog_s[cell, cpu]) + wired_s + seen.route_delay_s[cell, cpu]


@compiled
def inputs_ready_s(facts: Facts, seen: Seen, plan: Plan, row: int, cpu: int) -> Any:
    """When the outputs of all of a step's parents would be at that CPU."""
    step, cell, ready_s = seen.task_step[row], seen.task_cell[row], 0.0
    terms = facts.graphs.steps[facts.graphs.classes[seen.task_class[row]].first + step]
    for listed in range(terms.first_input, terms.first_input + terms.inputs):
        edge = facts.graphs.edges[facts.graphs.edges[listed].by_child]
        parent = plan.rows[row - step + edge.parent]
        at_s, sender = parent.done_s, parent.cpu
        if sender != cpu and max(sender, cpu) < facts.servers:
            at_s = max(at_s, seen.link_backlog_s[sender, cpu]) + seen.link_delay_s[sender, cpu]
            at_s += edge.bits / max(seen.link_bps[sender, cpu], 1.0)
        elif sender != cpu:
            server = min(sender, cpu)
            at_s = max(at_s, plan.cells[cell].radio_s) if server == cpu else at_s
            at_s += edge.bits / seen.route_bps[cell, server] + seen.route_delay_s[cell, server]
        ready_s = max(ready_s, at_s)
    return ready_s


@compiled
def fetched_bits(facts: Facts, seen: Seen, plan: Plan, row: int) -> float:
    """The inputs of a step that lie on its cell's own CPU. They take the radio if the step goes to a server."""
    graph, step, bits = facts.graphs.classes[seen.task_class[row]], seen.task_step[row], 0.0
    if graph.steps and facts.has_local:
        terms = facts.graphs.steps[graph.first + step]
        for listed in range(terms.first_input, terms.first_input + terms.inputs):
            edge = facts.graphs.edges[facts.graphs.edges[listed].by_child]
            bits += edge.bits * (plan.rows[row - step + edge.parent].cpu >= facts.servers)
    return bits


@inlined
def start_s(facts: Facts, plan: Plan, number: int, arrives_s: float) -> Any:
    """Work that comes before the end of the CPU's gap goes ahead of what is booked after it."""
    cpu, cores = plan.cpus[number], facts.cpus[number].cores
    busy_s = cpu.gap_start_s if arrives_s < cpu.gap_end_s else cpu.free_s
    return max(arrives_s, busy_s - (1 - 1 / cores) * facts.work_s * facts.speed_hz / cpu.speed_hz)


@compiled
def book(facts: Facts, plan: Plan, number: int, arrives_s: float, cycles: float, now_s: float) -> Any:
    """Returns when the work is done. A CPU keeps one gap: the longer of two, counted from `now_s` on."""
    cpu = plan.cpus[number]
    done_s = start_s(facts, plan, number, arrives_s) + cycles / cpu.speed_hz
    spread_s = cycles / (cpu.speed_hz * facts.cpus[number].cores)
    if arrives_s < cpu.gap_end_s:
        cpu.gap_start_s = max(arrives_s, cpu.gap_start_s) + spread_s
        if cpu.gap_start_s >= cpu.gap_end_s:
            cpu.free_s += cpu.gap_start_s - cpu.gap_end_s
            cpu.gap_start_s, cpu.gap_end_s = 0.0, 0.0
    else:
        if arrives_s - cpu.free_s > max(cpu.gap_end_s - max(cpu.gap_start_s, now_s), 0.0):
            cpu.gap_start_s, cpu.gap_end_s = cpu.free_s, arrives_s
        cpu.free_s = max(cpu.free_s, arrives_s) + spread_s
    return done_s


@compiled
def expect_records(facts: Facts, plan: Plan, records: float, done_s: float, age_s: float, deadline_s: float) -> None:
    """Tell the choice of blocks of results that are to come."""
    totals, step = plan.totals[0], done_s * BINS_A_PACE / facts.usual_pace_s
    if step < BINS:
        plan.ready[int(max(step, 0.0)) + 1] += records
    totals.open_records += records
    totals.open_latency_s += records * (age_s + done_s)
    totals.tight_records += records * (deadline_s - age_s - done_s < 2 * totals.finality_s)
