"""The earliest-finish choice of servers, which is both a rule and the way that rollouts place later slots' tasks."""

from edgeledger.controller.cells.twin.backend import compiled
from edgeledger.controller.cells.twin.state import NEVER, NOBODY, Setup, State


@compiled
def choose_earliest_finish(state: State, setup: Setup) -> None:
    """Give each cell the live server that would finish its tasks first, the more loaded half choosing first."""
    cells, servers = state.cells, state.servers
    for server in range(len(servers)):
        servers[server].scratch = servers[server].queue_cycles
    mean_cycles = 0.0
    for cell in range(len(cells)):
        mean_cycles += cells[cell].new_cycles / len(cells)
        index = state.queues[cell].head
        while index != NOBODY:
            servers[state.tasks[index].server].scratch += state.tasks[index].cycles
            servers[state.tasks[index].server].queue_tasks += 1
            index = state.tasks[index].after

    group = 1 if setup.per_cell else len(cells)
    for heavy in (True, False):
        for first in range(0, len(cells), group):
            if (cells[first].new_cycles > mean_cycles) == heavy:
                _place(state, setup, first, first + group)


@compiled
def _place(state: State, setup: Setup, first: int, stop: int) -> None:
    """Send these cells' tasks to one server. A server's `scratch` holds the cycles that are bound for it."""
    tasks, cycles = 0, 0.0
    for cell in range(first, stop):
        tasks += state.cells[cell].new_tasks
        cycles += state.cells[cell].new_cycles
    best, best_s = 0, NEVER
    for server in range(len(state.servers)):
        cpu, begins_s, uploaded_s = state.servers[server], NEVER, 0.0
        for index in range(first, stop):
            cell = state.cells[index]
            upload_s = cell.new_bits / setup.uplink_bps[index, server]
            ready_s = cell.channel_backlog_s + 2 * setup.delay_s[len(state.servers) + index, server]
            begins_s = min(begins_s, ready_s + upload_s / max(cell.new_tasks, 1))
            uploaded_s = max(uploaded_s, ready_s + upload_s)
        task_s = cycles / cpu.speed_hz / max(tasks, 1)
        done_s = max(uploaded_s + task_s, max(cpu.scratch / cpu.speed_hz, begins_s) + cycles / cpu.speed_hz)
        if tasks:
            overflow = cpu.queue_tasks + tasks - uploaded_s / task_s - setup.buffers[server]
            done_s += max(overflow, 0.0) / tasks * setup.horizon_s
        if cpu.alive and done_s < best_s:
            best, best_s = server, done_s
    state.servers[best].scratch += cycles
    state.servers[best].queue_tasks += tasks
    for cell in range(first, stop):
        state.cells[cell].choice = best
