"""HEFT's list scheduling (Topcuoglu, Hariri and Wu, 2002), compiled, for one episode's task table at a time.

Times count from the slot's start. A CPU's number is its server's, or `servers + cell` for a cell's own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from edgeledger.controller.cells.spaces import Stage

MOST_GAPS = 64
"""A core remembers this many idle times and then forgets the shortest, so that placing a step takes bounded time."""
_NEW, _UPLOADING, _AT_SERVER, _WAITING = map(int, (Stage.NEW, Stage.UPLOADING, Stage.AT_SERVER, Stage.WAITING))
_compiled: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(cache=True, nogil=True, error_model="numpy")


class Rows(NamedTuple):
    """The task table's columns."""

    stage: Any
    cell: Any
    task_class: Any
    step: Any
    server: Any
    bits: Any
    cycles: Any


class Cpus(NamedTuple):
    """Each has an entry for every CPU. Planning adds to `tasks`."""

    usable: Any
    speed_hz: Any
    cores: Any
    buffer: Any
    tasks: Any
    cycles: Any


class Ways(NamedTuple):
    """[CPUs, servers]: from each to each server. The way back to a cell is taken to be like the way from it."""

    bps: Any
    delay_s: Any
    backlog_s: Any
    radio_backlog_s: Any
    """[cells]. Planning adds to it."""


class Timelines(NamedTuple):
    """Each core is idle from `free_s` on, and in its gaps."""

    first_core: Any
    """[CPUs + 1]"""
    free_s: Any
    gap_count: Any
    gaps_s: Any
    """[cores, MOST_GAPS, start and end]"""


@_compiled
def plan(rows: Rows, cpus: Cpus, ways: Ways, graphs: Any, result_bits: Any, placed: Any, done_s: Any) -> None:
    """Fill in each row's CPU and when it would be done. Tasks go oldest first, and a new one's steps by upward rank."""
    servers, timelines = ways.bps.shape[1], _current_work(cpus)
    drained_s = timelines.free_s[timelines.first_core[:-1]]
    by_rank = _by_upward_rank(cpus, ways, graphs)
    for first in np.flatnonzero((rows.stage != 0) & (rows.step == 0)):
        graph, own = graphs.classes[rows.task_class[first]], servers + rows.cell[first]
        is_new = rows.stage[first] == _NEW
        for turn in range(max(graph.steps, 1)):
            row = first + (by_rank[graph.first + turn] if graph.steps and is_new else turn)
            terms = graphs.steps[graph.first + row - first if graph.steps else -1]  # The spare row has no edges.
            inputs = graphs.edges[terms.first_input : terms.first_input + terms.inputs]
            if is_new:
                back_bits = -1.0 if terms.outputs else result_bits[rows.task_class[first]]
                cpu = _choose(rows, cpus, ways, timelines, graphs.edges, inputs, row, back_bits, placed, done_s)
            else:
                cpu = own if rows.server[row] < 0 else rows.server[row]
            placed[row], done_s[row] = cpu, drained_s[cpu] if rows.stage[row] == _AT_SERVER else 0.0
            if is_new or rows.stage[row] == _UPLOADING or rows.stage[row] == _WAITING:
                ready_s = _ready_s(rows, ways, graphs.edges, inputs, row, cpu, placed, done_s)
                work_s = rows.cycles[row] / cpus.speed_hz[cpu]
                start_s, core, gap = _earliest_start(timelines, cpu, ready_s, work_s)
                _occupy(timelines, core, gap, start_s, start_s + work_s)
                done_s[row] = start_s + work_s
                cpus.tasks[cpu] += 1
            if is_new and cpu != own:
                ways.radio_backlog_s[rows.cell[row]] += rows.bits[row] / ways.bps[own, cpu]


@_compiled
def _by_upward_rank(cpus: Cpus, ways: Ways, graphs: Any) -> Any:
    """Each graph's steps, the farthest from its end first (Eq 8 of the paper).

    Costs are means over the usable servers, and over their pairs. A server paired with itself counts, at no cost.
    """
    usable = np.flatnonzero(cpus.usable[: ways.bps.shape[1]])
    cycle_s, bit_s, delay_s = np.mean(1 / cpus.speed_hz[usable]), 0.0, 0.0
    for one in usable:
        for other in usable:
            if one != other:
                bit_s += 1 / ways.bps[one, other] / (len(usable) * (len(usable) + 1))
                delay_s += ways.delay_s[one, other] / (len(usable) * (len(usable) + 1))
    order = np.zeros(len(graphs.steps), np.int64)
    for graph in graphs.classes:
        ranks_s = np.zeros(graph.steps)
        for step in range(graph.steps - 1, -1, -1):
            terms = graphs.steps[graph.first + step]
            for edge in graphs.edges[terms.first_output : terms.first_output + terms.outputs]:
                ranks_s[step] = max(ranks_s[step], ranks_s[edge.child] + edge.bits * bit_s + delay_s)
            ranks_s[step] += terms.cycles * cycle_s
        order[graph.first : graph.first + graph.steps] = np.argsort(-ranks_s, kind="mergesort")
    return order


@_compiled
def _choose(
    rows: Rows,
    cpus: Cpus,
    ways: Ways,
    timelines: Timelines,
    edges: Any,
    inputs: Any,
    row: int,
    back_bits: float,
    placed: Any,
    done_s: Any,
) -> int:
    """The CPU on which the row would be done first. Unless `back_bits` is below 0, that includes the way back."""
    servers = ways.bps.shape[1]
    own, best, best_s, best_full = servers + rows.cell[row], int(np.argmax(cpus.usable)), np.inf, True
    for number in range(servers + 1):
        cpu = number if number < servers else own
        if not cpus.usable[cpu]:
            continue
        ready_s, work_s = (
            _ready_s(rows, ways, edges, inputs, row, cpu, placed, done_s),
            rows.cycles[row] / cpus.speed_hz[cpu],
        )
        start_s = _earliest_start(timelines, cpu, ready_s, work_s)[0]
        end_s = start_s + work_s if back_bits < 0 else _arrival_s(ways, cpu, own, back_bits, start_s + work_s)
        # If the CPU's tasks end at an even pace until the start, this many are still there when the row comes.
        full = cpus.tasks[cpu] * (start_s - ready_s) > (cpus.buffer[cpu] - 1) * start_s
        if (full, end_s) < (best_full, best_s):
            best, best_s, best_full = cpu, end_s, full
    return best


@_compiled
def _ready_s(rows: Rows, ways: Ways, edges: Any, inputs: Any, row: int, cpu: int, placed: Any, done_s: Any) -> float:
    """When its order or payload, and all its parents' outputs, would be at that CPU."""
    ready_s, own = 0.0, ways.bps.shape[1] + rows.cell[row]
    if rows.stage[row] == _NEW:
        ready_s = _arrival_s(ways, own, cpu, rows.bits[row], 0.0)
    for listed in inputs:
        edge = edges[listed.by_child]
        parent = row - rows.step[row] + edge.parent
        ready_s = max(ready_s, _arrival_s(ways, placed[parent], cpu, edge.bits, done_s[parent]))
    return ready_s


@_compiled
def _arrival_s(ways: Ways, sender: int, receiver: int, bits: float, sent_s: float) -> Any:
    if sender == receiver:
        return sent_s
    servers = ways.bps.shape[1]
    if receiver >= servers:
        return sent_s + bits / ways.bps[receiver, sender] + ways.delay_s[receiver, sender]
    if bits:
        radio_s = ways.radio_backlog_s[sender - servers] if sender >= servers else 0.0
        sent_s = max(sent_s, radio_s + ways.backlog_s[sender, receiver]) + bits / ways.bps[sender, receiver]
    return sent_s + ways.delay_s[sender, receiver]


@_compiled
def _current_work(cpus: Cpus) -> Timelines:
    """A CPU's cycles are spread evenly over as many cores as it has tasks for."""
    first_core = np.concatenate((np.zeros(1, np.int64), np.cumsum(cpus.cores)))
    free_s = np.zeros(first_core[-1])
    for cpu in range(len(cpus.cores)):
        busy = min(max(cpus.tasks[cpu], 1), cpus.cores[cpu])
        free_s[first_core[cpu] : first_core[cpu] + busy] = cpus.cycles[cpu] / (busy * cpus.speed_hz[cpu])
    return Timelines(first_core, free_s, np.zeros(len(free_s), np.int64), np.empty((len(free_s), MOST_GAPS, 2)))


@_compiled
def _earliest_start(timelines: Timelines, cpu: int, ready_s: float, work_s: float) -> tuple[float, int, int]:
    """The time, the core, and the gap that the work fits into, or -1 for after all of the core's work."""
    best_s, best_core, best_gap = np.inf, timelines.first_core[cpu], -1
    for core in range(timelines.first_core[cpu], timelines.first_core[cpu + 1]):
        if max(timelines.free_s[core], ready_s) < best_s:
            best_s, best_core, best_gap = max(timelines.free_s[core], ready_s), core, -1
        for gap in range(timelines.gap_count[core] if ready_s < timelines.free_s[core] else 0):
            start_s = max(timelines.gaps_s[core, gap, 0], ready_s)
            if start_s < best_s and start_s + work_s <= timelines.gaps_s[core, gap, 1]:
                best_s, best_core, best_gap = start_s, core, gap
        if best_s == ready_s:
            break
    return best_s, best_core, best_gap


@_compiled
def _occupy(timelines: Timelines, core: int, gap: int, start_s: float, end_s: float) -> None:
    gaps_s = timelines.gaps_s[core]
    if gap < 0:
        idle_s, timelines.free_s[core] = timelines.free_s[core], end_s
    else:
        idle_s, gaps_s[gap, 0] = gaps_s[gap, 0], end_s
    if start_s > idle_s:  # The time before the work is a new gap.
        entry = timelines.gap_count[core]
        if entry == MOST_GAPS:
            entry = np.argmin(gaps_s[:, 1] - gaps_s[:, 0])
        else:
            timelines.gap_count[core] += 1
        gaps_s[entry, 0], gaps_s[entry, 1] = idle_s, start_s
