"""Work that a cell orders beside its tasks: checks, trials and redone parts.

An errand is a task record that is settled from the start. So its parts take radios, CPUs and blocks as any part does,
while it earns nothing, is in no table and takes no room in its cell's buffer.
"""

from typing import Any

from edgeledger.scenario.world import LATE, ON_TIME
from edgeledger.twin import records
from edgeledger.twin.compiling import compiled
from edgeledger.twin.outcomes import charge_costs, charge_deadline, credit, open_task, settle
from edgeledger.twin.queues import new_part, push
from edgeledger.twin.records import NOBODY, Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import OUTBOX, TwinState, own_queue
from edgeledger.twin.trust_records import REDO, TRIAL


@compiled
def has_room(state: TwinState) -> bool:
    return bool(state.progress.errands < state.progress.most_errands)


@compiled
def open_errand(state: TwinState, setup: Setup, task_id: int, entry: int, now_s: float) -> Any:
    """About one of a task's records. It has the task's source, class and deadline. Returns its place."""
    numbers, indices = state.numbers, state.indices
    source, task_class = indices[records.SOURCE, task_id], indices[records.CLASS, task_id]
    bits, cycles = numbers[records.BITS, task_id], numbers[records.CYCLES, task_id]
    created_s, deadline_s = numbers[records.CREATED_S, task_id], numbers[records.DEADLINE_S, task_id]
    place = open_task(state, setup, source, task_class, bits, cycles, created_s, deadline_s)
    task, case = state.tasks[place], state.cases[place]
    task.settled, task.is_errand, task.sent_s, task.main_part = True, True, now_s, NOBODY
    cell = state.cells[task.cell]
    cell.open_tasks -= 1
    cell.open_created_s -= created_s
    state.progress.errands += 1
    case.task_id, case.entry = task_id, entry
    return place


@compiled
def add_part(state: TwinState, setup: Setup, place: int, purpose: int, server: int, like: Record) -> Any:
    """For the same work as `like`, which is a part or an entry of the history."""
    index = new_part(state, place, server, like.bits, like.cycles)
    state.parts[index].purpose, state.parts[index].number = purpose, like.number
    task = state.tasks[place]
    task.parts_left += 1
    has_result = purpose in (TRIAL, REDO)
    if not setup.splits:  # A result's way back is reckoned from the task's upload, which is this part's.
        task.bits, graph = max(like.bits, 1.0), setup.graphs.classes[task.task_class]
        has_result = has_result and not (graph.steps and setup.graphs.steps[graph.first + like.number].outputs)
    task.result_bits = state.numbers[records.RESULT_BITS, state.cases[place].task_id] * has_result
    return index


@compiled
def send_part(state: TwinState, setup: Setup, index: int, stage: int, attempt: int, now_s: float) -> None:
    part = state.parts[index]
    paused_until_s = state.nodes[setup.servers + state.tasks[part.task].cell].paused_until_s
    part.stage, part.attempt, part.launched_s = stage, attempt, max(now_s, paused_until_s)
    push(state, own_queue(setup, OUTBOX), index, 0.0)


@compiled
def bill(state: TwinState, setup: Setup, place: int, at_s: float) -> None:
    """Charge an errand's task for the trials or the redone work so far."""
    errand, numbers, task_id = state.tasks[place], state.numbers, state.cases[place].task_id
    open_place = state.indices[records.PLACE, task_id] - 1
    if open_place >= 0:
        task = state.tasks[open_place]
        task.energy_j += errand.energy_j
        task.price += errand.price
        task.tokens += errand.tokens
    else:
        charge_costs(state, setup, errand, at_s, 1.0)
        if len(numbers) > records.DISPATCH_S:
            numbers[records.ENERGY_J, task_id] += errand.energy_j
            numbers[records.PRICE, task_id] += errand.price
        if len(numbers) > records.TOKENS:
            numbers[records.TOKENS, task_id] += errand.tokens
    errand.energy_j, errand.price, errand.tokens = 0.0, 0.0, 0.0


@compiled
def settle_again(state: TwinState, setup: Setup, index: int, replaced: int, at_s: float, limit_s: float) -> None:
    """A part of a final task has a new result, in place of the one by server `replaced`. The errand has been billed.

    The task gets a new row and a new reward, for which the errand stands in for it.
    """
    part, numbers, indices = state.parts[index], state.numbers, state.indices
    errand, task_id = state.tasks[part.task], state.cases[part.task].task_id
    truth = state.truths[task_id]
    errand.id, errand.final_s, errand.server, truth.superseded = task_id, at_s, part.server, True
    if len(numbers) > records.DISPATCH_S:
        errand.sent_s = errand.created_s + numbers[records.DISPATCH_S, task_id]
        errand.energy_j, errand.price = numbers[records.ENERGY_J, task_id], numbers[records.PRICE, task_id]
        errand.parts = indices[records.PARTS, task_id] + state.history[state.cases[part.task].entry].is_replacement
        if indices[records.SERVER, task_id] != replaced:
            errand.server = indices[records.SERVER, task_id]
    if len(numbers) > records.TOKENS:
        errand.tokens, errand.privacy = numbers[records.TOKENS, task_id], numbers[records.PRIVACY, task_id]
    credit(state, setup, errand, at_s, -truth.paid)
    charge_costs(state, setup, errand, at_s, -1.0)
    charge_deadline(state, setup, errand, 1.0)
    settle(state, setup, errand, ON_TIME if at_s - errand.created_s <= errand.deadline_s else LATE, at_s, limit_s)
