"""The earliest-finish choice for a task with a graph: each step in turn goes where it would be done first.

Times count from the slot's start. Servers' `scratch` and `queue_tasks` are as in `placement`.
"""

from typing import Any

from edgeledger.model.system import LOCAL
from edgeledger.twin import links, network
from edgeledger.twin.compiling import compiled
from edgeledger.twin.cpus import expected_wait_s
from edgeledger.twin.records import NEVER, NOBODY, UPLOADING, WAITING, Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState
from edgeledger.twin.step_records import has_parents, terms_of, upload_bits


@compiled
def count_steps(state: TwinState, setup: Setup) -> None:
    """Add the steps that wait to the work that is bound for their CPUs, and count a new task's rows as one."""
    for index in range(state.progress.parts_used):
        part = state.parts[index]
        if part.stage in (UPLOADING, WAITING) and part.server != LOCAL and has_parents(state, setup, part):
            state.servers[part.server].scratch += part.cycles
    place = state.progress.first_new
    while place != NOBODY:
        task = state.tasks[place]
        state.sources[task.source].new_tasks -= max(task.steps - 1, 0)
        place = task.next


@compiled
def place_steps(state: TwinState, setup: Setup, place: int, radio_weight: float) -> int:
    """Returns the server of the heaviest."""
    task = state.tasks[place]
    source = state.sources[task.source]
    for number in range(setup.servers):
        state.servers[number].wave_steps, state.servers[number].wave_end_s = 0, 0.0
    local_s, local_cycles = source.local_backlog_s, 0.0
    for number in range(task.first_step, task.first_step + task.steps):
        step, terms, best_s, best_start_s = state.steps[number], terms_of(state, setup, number), NEVER, 0.0
        step.server, step.planned_s = 0, 0.0
        for server in range(LOCAL if setup.has_local else 0, setup.servers):
            ready_s = _ready_s(state, setup, task, terms, server)
            start_s = max(ready_s, local_s if server == LOCAL else _free_s(state, setup, server))
            speed_hz = setup.cpus[setup.servers].speed_hz if server == LOCAL else state.servers[server].speed_hz
            done_s = start_s + terms.cycles / speed_hz
            cost_s = done_s + _other_costs_s(state, setup, task, terms, server, ready_s, start_s, radio_weight)
            if cost_s < best_s:
                step.server, step.planned_s, best_s, best_start_s = server, done_s, cost_s, start_s
        if step.server == LOCAL:
            local_s, local_cycles = step.planned_s, local_cycles + terms.cycles
        else:
            if not terms.inputs:
                _book_upload(state, setup, task, step.server)
            _book(state.servers[step.server], terms.cycles, best_start_s, step.planned_s)
    if setup.has_local:
        source.local_backlog_s += local_cycles / setup.cpus[setup.servers].speed_hz
    return int(state.steps[task.first_step + setup.graphs.classes[task.task_class].heaviest].server)


@compiled
def _book_upload(state: TwinState, setup: Setup, task: Record, server: int) -> None:
    source = state.sources[task.source]
    source.channel_backlog_s += task.bits / network.radio_bps(state, setup, task.cell, server)
    if setup.routed:
        network.plan(state, setup, network.access_of(setup, task.cell), server, task.bits, source.channel_backlog_s, 1)


@compiled
def _book(server: Record, cycles: float, start_s: float, done_s: float) -> None:
    """A wave is a run of the task's steps that overlap. Other tasks get the time in which the server waits for one."""
    server.wave_steps = 1 if start_s >= server.wave_end_s else server.wave_steps + 1
    server.wave_end_s = max(server.wave_end_s, done_s)
    server.scratch += cycles
    server.queue_tasks += 1


@compiled
def _free_s(state: TwinState, setup: Setup, number: int) -> Any:
    """When a core is free of other tasks and of this one's steps."""
    server, cores = state.servers[number], setup.cpus[number].cores
    return max(expected_wait_s(server, cores), server.wave_end_s if server.wave_steps >= cores else 0.0)


@compiled
def _ready_s(state: TwinState, setup: Setup, task: Record, terms: Record, server: int) -> Any:
    """When the step's payload, or the last of its parents' outputs, would be there."""
    if not terms.inputs:
        return _arrival_s(state, setup, task, LOCAL, server, task.bits, 0.0)
    ready_s = 0.0
    for rank in range(terms.first_input, terms.first_input + terms.inputs):
        edge = setup.graphs.edges[setup.graphs.edges[rank].by_child]
        parent = state.steps[task.first_step + edge.parent]
        ready_s = max(ready_s, _arrival_s(state, setup, task, parent.server, server, edge.bits, parent.planned_s))
    return ready_s


@compiled
def _arrival_s(
    state: TwinState, setup: Setup, task: Record, sender: int, receiver: int, bits: float, sent_s: float
) -> Any:
    if sender == receiver:
        return sent_s
    cell, slot = setup.servers + task.cell, state.progress.slot
    delay_s = links.delay_s(state, setup, cell if sender == LOCAL else sender, cell if receiver == LOCAL else receiver)
    if not bits:
        return sent_s + delay_s
    if sender == LOCAL:
        sent_s = max(sent_s, state.sources[task.source].channel_backlog_s)
    if sender == LOCAL or receiver == LOCAL:
        sent_s += bits / network.radio_bps(state, setup, task.cell, max(sender, receiver))
    if setup.routed:
        access = network.access_of(setup, task.cell)
        one, other = access if sender == LOCAL else sender, access if receiver == LOCAL else receiver
        sent_s += network.plan(state, setup, one, other, bits, sent_s, 0)[0]
    elif sender != LOCAL and receiver != LOCAL:
        sent_s = max(sent_s, state.link_free_s[sender, receiver] - slot * setup.slot_s)
        sent_s += bits / state.link_bps[min(slot, len(state.link_bps) - 1), sender, receiver]
    return sent_s + delay_s


@compiled
def _other_costs_s(
    state: TwinState,
    setup: Setup,
    task: Record,
    terms: Record,
    number: int,
    ready_s: float,
    start_s: float,
    radio_weight: float,
) -> Any:
    """A last step's way back, the tasks that a first step holds up on the radio, and the risk of a full buffer."""
    if number == LOCAL:
        return 0.0
    server, behind = state.servers[number], state.sources[task.source].new_tasks
    cost_s = radio_weight * behind * upload_bits(task, terms) / network.radio_bps(state, setup, task.cell, number)
    if not terms.outputs:
        cost_s += _arrival_s(state, setup, task, number, LOCAL, task.result_bits, 0.0)
    if server.queue_tasks * (start_s - ready_s) > (setup.cpus[number].buffer - 1) * start_s:
        cost_s += setup.reward.horizon_s + start_s
    return cost_s if server.alive else NEVER
