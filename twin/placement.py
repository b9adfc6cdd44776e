"""The earliest-finish choice of servers, which is both a rule and the way that rollouts place later slots' tasks.

While it works, a server's `scratch` holds the cycles that are bound for it, and its `queue_tasks` counts their tasks.
"""

from typing import Any, NamedTuple

from edgeledger.model.system import LOCAL
from edgeledger.twin import links, network
from edgeledger.twin.compiling import compiled
from edgeledger.twin.cpus import expected_wait_s
from edgeledger.twin.parts import channel_of
from edgeledger.twin.records import NEVER, NOBODY, UPLOADING, Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState
from edgeledger.twin.step_placement import count_steps, place_steps

BATCH, PER_CELL, PER_TASK = range(3)
SERVER_CHOICES = {"batch": BATCH, "per_cell": PER_CELL, "per_task": PER_TASK}
_PLACED = -2
"""In place of a source's `first_new`: all its new tasks have their servers."""


class Placing(NamedTuple):
    server_choice: int
    radio_weight: float
    """What a second on the radio costs for each of the cell's tasks behind, in seconds of the task's own time."""
    mean_bits: float
    mean_cycles: float
    result_ratio: float
    """The bits that travel back for each that is uploaded."""
    usual_tasks: Any
    """[cells]: a slot's mean number. It stands in for tasks that leave at once, which a decision never sees."""


@compiled
def choose_earliest_finish(state: TwinState, setup: Setup, placing: Placing) -> None:
    """Set each source's `choice`, and under `PER_TASK` each new task's `server`. The state must have been measured."""
    sources, servers = state.sources, state.servers
    for server in range(len(servers)):
        servers[server].scratch = servers[server].queue_cycles
    if setup.has_graphs:
        count_steps(state, setup)
    mean_cycles = 0.0
    for cell in range(len(sources)):
        source = sources[cell]
        if setup.leaves_at_once:
            source.new_tasks = max(round(placing.usual_tasks[cell]), 1)
            source.new_bits = source.new_tasks * placing.mean_bits
            source.new_cycles = source.new_tasks * placing.mean_cycles
        mean_cycles += source.new_cycles / len(sources)
        _count_uploads(state, channel_of(setup, cell, 0))
    for channel in range(setup.first_link_channel, setup.channels):
        _count_uploads(state, channel)
    if placing.server_choice == PER_TASK:
        _place_each_task(state, setup, placing)
    group = len(sources) if placing.server_choice == BATCH else 1
    for heavy in (True, False):  # The more loaded half chooses first.
        for first in range(0, len(sources), group):
            placed = placing.server_choice == PER_TASK and sources[first].first_new == _PLACED
            if (sources[first].new_cycles > mean_cycles) == heavy and not placed:
                _place_cells(state, setup, placing, first, first + group)


@compiled
def _count_uploads(state: TwinState, channel: int) -> None:
    """Add those on a channel to the servers that they are bound for."""
    index = state.queues[channel].head
    while index != NOBODY:
        part = state.parts[index]
        if part.stage == UPLOADING and part.task != NOBODY:
            state.servers[part.server].scratch += part.cycles
            state.servers[part.server].queue_tasks += 1
        index = part.after


@compiled
def _onward_s(
    state: TwinState, setup: Setup, cell: int, server: int, bits: float, sent_s: float, booked: int
) -> tuple[float, float]:
    """`network.plan` for a payload that is off the cell's radio then. On the mesh it has no further to go."""
    if not setup.routed:
        return 0.0, 0.0
    at_s = sent_s + setup.network.links[cell].delay_s
    return network.plan(state, setup, network.access_of(setup, cell), server, bits, at_s, booked)


@compiled
def _homeward_s(state: TwinState, setup: Setup, cell: int, server: int, bits: float, done_s: float) -> float:
    """What a result takes to reach the cell's radio, beyond the route's delay."""
    if not (setup.routed and bits):
        return 0.0
    return network.plan(state, setup, server, network.access_of(setup, cell), bits, done_s, 0)[0]


@compiled
def _place_cells(state: TwinState, setup: Setup, placing: Placing, first: int, stop: int) -> None:
    """Send these cells' tasks to the one live server that would finish them first, or keep them in the cells."""
    tasks, cycles, best, best_s = 0, 0.0, 0, NEVER
    for cell in range(first, stop):
        tasks += state.sources[cell].new_tasks
        cycles += state.sources[cell].new_cycles
    for number in range(len(state.servers)):
        server, terms, begins_s, uploaded_s = state.servers[number], setup.cpus[number], NEVER, 0.0
        for cell in range(first, stop):
            source = state.sources[cell]
            upload_s = source.new_bits / network.radio_bps(state, setup, cell, number)
            ready_s = source.channel_backlog_s + 2 * links.delay_s(state, setup, setup.servers + cell, number)
            count = max(source.new_tasks, 1)
            each_s = upload_s / count
            if setup.routed:  # The first task crosses every link, and the rest follow at the pace of the slowest.
                bits, sent_s = source.new_bits / count, source.channel_backlog_s + each_s
                onward_s, slowest_s = _onward_s(state, setup, cell, number, bits, sent_s, 0)
                ready_s += onward_s + _homeward_s(state, setup, cell, number, bits * placing.result_ratio, sent_s)
                upload_s = each_s + (count - 1) * max(each_s, slowest_s)
            begins_s = min(begins_s, ready_s + each_s)
            uploaded_s = max(uploaded_s, ready_s + upload_s * max(1.0, placing.result_ratio))
        task_s = cycles / server.speed_hz / max(tasks, 1)
        work_s = cycles / (server.speed_hz * max(min(terms.cores, tasks), 1))
        done_s = max(uploaded_s + task_s, max(expected_wait_s(server, terms.cores), begins_s) + work_s)
        if tasks:
            overflow = server.queue_tasks + tasks - terms.cores * uploaded_s / task_s - terms.buffer
            done_s += max(overflow, 0.0) / tasks * setup.reward.horizon_s
        if server.alive and done_s < best_s:
            best, best_s = number, done_s
    if setup.has_local and tasks:
        local_s = 0.0
        for cell in range(first, stop):
            source = state.sources[cell]
            local_s = max(local_s, source.local_backlog_s + source.new_cycles / setup.cpus[setup.servers].speed_hz)
        best = LOCAL if local_s < best_s else best
    if best != LOCAL:
        state.servers[best].scratch += cycles
        state.servers[best].queue_tasks += tasks
    for cell in range(first, stop):
        source = state.sources[cell]
        source.choice = best
        if setup.routed and best != LOCAL and source.new_tasks:
            bits = source.new_bits / source.new_tasks
            sent_s = source.channel_backlog_s + bits / network.radio_bps(state, setup, cell, best)
            _onward_s(state, setup, cell, best, bits, sent_s, source.new_tasks)


@compiled
def _place_each_task(state: TwinState, setup: Setup, placing: Placing) -> None:
    """In the order in which the radios come to them. This uses up the sources' counts and adds to their backlogs."""
    sources, left = state.sources, 0
    for cell in range(len(sources)):
        left += sources[cell].new_tasks
        sources[cell].first_new = sources[cell].first_new if sources[cell].new_tasks else NOBODY
    for _ in range(left):
        cell = NOBODY
        for other in range(len(sources)):
            sooner = cell == NOBODY or sources[other].channel_backlog_s < sources[cell].channel_backlog_s
            if sources[other].new_tasks and sooner:
                cell = other
        source = sources[cell]
        place = source.first_new
        task = state.tasks[place]
        source.new_tasks -= 1
        source.first_new = task.next if source.new_tasks else _PLACED
        if setup.has_graphs and task.steps:
            task.server = place_steps(state, setup, place, placing.radio_weight)
        else:
            task.server = _place_task(state, setup, placing, task)
        source.choice = task.server


@compiled
def _place_task(state: TwinState, setup: Setup, placing: Placing, task: Record) -> int:
    """Where it would be done first, counting the tasks that it would hold up on its cell's radio."""
    source, best, best_s, best_start_s = state.sources[task.cell], 0, NEVER, 0.0
    for number in range(len(state.servers)):
        server, terms = state.servers[number], setup.cpus[number]
        upload_s, delay_s = (
            task.bits / network.radio_bps(state, setup, task.cell, number),
            links.delay_s(state, setup, setup.servers + task.cell, number),
        )
        arrives_s, work_s = source.channel_backlog_s + upload_s + delay_s, task.cycles / server.speed_hz
        arrives_s += _onward_s(state, setup, task.cell, number, task.bits, source.channel_backlog_s + upload_s, 0)[0]
        wait_s = expected_wait_s(server, terms.cores)
        start_s = max(arrives_s, wait_s)
        cost_s = start_s + work_s + delay_s + upload_s * placing.result_ratio
        cost_s += _homeward_s(state, setup, task.cell, number, task.bits * placing.result_ratio, start_s + work_s)
        cost_s += placing.radio_weight * upload_s * source.new_tasks
        if (
            server.queue_tasks * (1 - min(arrives_s / max(wait_s, 1e-12), 1.0)) >= terms.buffer - 1
            and wait_s > arrives_s
        ):
            cost_s += setup.reward.horizon_s
        if server.alive and cost_s < best_s:
            best, best_s, best_start_s = number, cost_s, start_s
    if setup.has_local:
        done_s = source.local_backlog_s + task.cycles / setup.cpus[setup.servers].speed_hz
        if done_s < best_s:
            source.local_backlog_s = done_s
            return LOCAL
    server = state.servers[best]
    source.channel_backlog_s += task.bits / network.radio_bps(state, setup, task.cell, best)
    _onward_s(state, setup, task.cell, best, task.bits, source.channel_backlog_s, 1)
    if setup.cpus[best].cores == 1:  # The time that it stands idle until the task comes is lost too.
        server.scratch = best_start_s * server.speed_hz
    server.scratch += task.cycles
    server.queue_tasks += 1
    return best
