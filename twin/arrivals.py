"""Tasks arise, and their cells take or reject them."""

from edgeledger.model import admission
from edgeledger.scenario.world import FAILED, REJECTED
from edgeledger.twin import records
from edgeledger.twin.compiling import compiled
from edgeledger.twin.outcomes import charge_deadline, close_task, open_task, settle
from edgeledger.twin.queues import set_timer
from edgeledger.twin.records import LATER, NEVER, NOBODY
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import ARISING_TIMER, TwinState, own_timer
from edgeledger.twin.step_records import open_steps

open_limit, note_rejection = compiled(admission.open_limit), compiled(admission.note_rejection)


@compiled
def set_limits(state: TwinState, setup: Setup, now_s: float) -> None:
    """How many open tasks each cell holds in the coming slot."""
    for number in range(len(state.cells)):
        cell = state.cells[number]
        waited_s = cell.open_tasks * now_s - cell.open_created_s
        cell.open_limit = open_limit(
            setup.cell_limits[number], cell, now_s, cell.open_tasks, waited_s, cell.final_tasks
        )
        cell.final_tasks = 0


@compiled
def next_arising_s(state: TwinState, setup: Setup) -> float:
    """When the next task is offered: at its own instant if it leaves at once, and otherwise as its slot starts."""
    column = state.progress.next_task
    if column >= state.indices.shape[1] or state.indices[records.SLOT, column] == LATER:
        return NEVER
    start_s = state.indices[records.SLOT, column] * setup.slot_s
    return float(max(state.numbers[records.CREATED_S, column], start_s) if setup.leaves_at_once else start_s)


@compiled
def offer(state: TwinState, setup: Setup, now_s: float) -> None:
    """Add the tasks that are due to the list of new ones. A cell with too many open tasks rejects them instead."""
    numbers, indices, progress = state.numbers, state.indices, state.progress
    while next_arising_s(state, setup) <= now_s:
        column = progress.next_task
        progress.next_task += 1
        bits, cycles = numbers[records.BITS, column], numbers[records.CYCLES, column]
        times_s = numbers[records.CREATED_S, column], numbers[records.DEADLINE_S, column]
        source, task_class = indices[records.SOURCE, column], indices[records.CLASS, column]
        place = open_task(state, setup, source, task_class, bits, cycles, times_s[0], times_s[1])
        task = state.tasks[place]
        task.id, task.result_bits, indices[records.PLACE, column] = (
            column,
            numbers[records.RESULT_BITS, column],
            place + 1,
        )
        if setup.has_graphs and setup.graphs.classes[task_class].steps:
            open_steps(state, setup, place)
        charge_deadline(state, setup, task, 1.0)
        cell, dead = state.cells[task.cell], state.nodes[setup.servers + task.cell].dead
        if dead or cell.open_tasks > cell.open_limit:
            if not dead:
                task.sent_s, task.arrived_s = now_s, now_s
                note_rejection(cell, now_s)
            task.privacy = 0.0
            settle(state, setup, task, FAILED if dead else REJECTED, now_s, 0.0)
            close_task(state, place)
        else:
            add_new(state, place)
    if setup.leaves_at_once:
        set_timer(state.timers, own_timer(setup, ARISING_TIMER), next_arising_s(state, setup))


@compiled
def add_new(state: TwinState, place: int) -> None:
    progress = state.progress
    state.tasks[place].next = NOBODY
    if progress.first_new == NOBODY:
        progress.first_new = place
    else:
        state.tasks[progress.last_new].next = place
    progress.last_new = place
