"""A task with a graph. Each step is a part, which joins its CPU's queue once its order and all its inputs are there."""

from edgeledger.twin import cpus, links, parts
from edgeledger.twin.carriers import await_carrier, new_carrier
from edgeledger.twin.compiling import compiled
from edgeledger.twin.faults import take_back
from edgeledger.twin.outputs import send_output
from edgeledger.twin.queues import new_part, push
from edgeledger.twin.records import AS_SOURCE, LOST, NOBODY, RESENDING, UPLOADING
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import OUTBOX, TwinState, own_queue, running_queue
from edgeledger.twin.step_records import logged, terms_of


@compiled
def dispatch(state: TwinState, setup: Setup, place: int) -> None:
    """Put all the steps of a new task in the outbox."""
    task = state.tasks[place]
    decided = parts.time_dispatch(state, setup, task)
    usual = state.sources[task.source].choice if decided else state.sources[task.source].earlier_choice
    for number in range(task.first_step, task.first_step + task.steps):
        step, terms = state.steps[number], terms_of(state, setup, number)
        if step.server == AS_SOURCE or not decided:
            step.server = usual
        step.part = new_part(state, place, step.server, terms.input_bits if terms.inputs else task.bits, terms.cycles)
        part = state.parts[step.part]
        part.step, part.stage, part.launched_s = number, UPLOADING, task.sent_s
        part.number = number - task.first_step
        push(state, own_queue(setup, OUTBOX), step.part, 0.0)
    heaviest = state.steps[task.first_step + setup.graphs.classes[task.task_class].heaviest]
    task.parts, task.parts_left, task.main_part, task.server = task.steps, task.steps, heaviest.part, heaviest.server


@compiled
def follow_sending(state: TwinState, setup: Setup, index: int) -> None:
    """After `parts.send`. A step with parents gets its order, and the outputs of those that have finished."""
    part = state.parts[index]
    if part.stage == RESENDING:
        return
    task, step, terms = state.tasks[part.task], state.steps[part.step], terms_of(state, setup, part.step)
    step.server, step.inputs_left = part.server, terms.inputs
    step.sendings += 1
    row = logged(state, part)
    row.server, row.attempts = step.server, step.sendings
    if not terms.inputs:
        return
    cell = setup.servers + task.cell
    part.arrived_s = part.launched_s + links.delay_s(state, setup, cell, cell if part.server < 0 else part.server)
    await_carrier(state, setup, new_carrier(state, part.task, part.step, NOBODY, 0.0), part.arrived_s)
    for rank in range(terms.first_input, terms.first_input + terms.inputs):
        edge = setup.graphs.edges[rank].by_child
        if state.steps[task.first_step + setup.graphs.edges[edge].parent].finished:
            send_output(state, setup, part.task, edge, True, part.launched_s)


@compiled
def finish(state: TwinState, setup: Setup, index: int, now_s: float) -> None:
    """A step's CPU is through with it. One that is done again, for a lost result, has sent its outputs already."""
    part = state.parts[index]
    step, terms, row = state.steps[part.step], terms_of(state, setup, part.step), logged(state, part)
    row.ready_s, row.started_s, row.finished_s = part.arrived_s, part.started_s, now_s
    first_time, step.finished, step.holds_output = not step.finished, True, True
    for edge in range(terms.first_output, terms.first_output + terms.outputs * first_time):
        child = state.steps[state.tasks[part.task].first_step + setup.graphs.edges[edge].child]
        if _has_place(state, child.part):
            send_output(state, setup, part.task, edge, False, now_s)


@compiled
def _has_place(state: TwinState, index: int) -> bool:
    """A step that has none asks for its inputs when it is sent again."""
    return bool(index != NOBODY and state.parts[index].stage != RESENDING and state.parts[index].stage != LOST)


@compiled
def drop_waiting(state: TwinState, setup: Setup, lost: int, now_s: float) -> None:
    """A step is about to fail its task. The others are dropped, unless they have started."""
    task = state.tasks[state.parts[lost].task]
    for number in range(task.first_step, task.first_step + task.steps):
        index = state.steps[number].part
        if index == NOBODY or number == state.parts[lost].step:
            continue
        part = state.parts[index]
        cpu = cpus.cpu_of(setup, part.server, task.source)
        if part.queue == running_queue(setup, cpu):  # It is charged now, since the task is settled before it ends.
            parts.spend(setup, task, cpu, part.cycles)
        elif not state.steps[number].finished:
            take_back(state, setup, index, now_s)
            parts.release(state, index)
