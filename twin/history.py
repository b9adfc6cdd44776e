"""The final records of servers' work, and how a convicted cheat's are done again, where there are adversaries."""

from typing import Any

from edgeledger.model.timeouts import MAX_ATTEMPTS
from edgeledger.twin import errands, links, parts, records
from edgeledger.twin.compiling import compiled
from edgeledger.twin.records import NOBODY, RESENDING, UPLOADING, Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState
from edgeledger.twin.trust_records import CHEATING, REDO, TRUE_RESULT


@compiled
def remember(state: TwinState, part: Record, task_id: int) -> Any:
    """Returns the new entry's place."""
    place = state.progress.history_used
    state.progress.history_used += 1
    entry, truth = state.history[place], state.truths[task_id]
    entry.task_id, entry.number, entry.bits, entry.cycles = task_id, part.number, part.bits, part.cycles
    entry.server, entry.result, entry.redo = part.server, part.result, NOBODY
    entry.earlier, entry.logged, truth.last_entry = truth.last_entry - 1, NOBODY, place + 1
    if part.step != NOBODY:
        task = state.tasks[part.task]
        entry.logged = min(task.first_logged + part.number, len(state.step_log) - 1)
    truth.forged_parts += part.result != TRUE_RESULT
    return place


@compiled
def replace(state: TwinState, setup: Setup, index: int, at_s: float, limit_s: float) -> None:
    """A redone part or a replacement is final. Its task's row changes only if the result does."""
    part = state.parts[index]
    case = state.cases[part.task]
    entry, truth = state.history[case.entry], state.truths[case.task_id]
    earlier_server, earlier = entry.server, entry.result
    entry.server, entry.result, entry.redo = part.server, part.result, NOBODY
    state.tasks[part.task].tokens += part.cycles * setup.cpus[part.server].tokens_per_cycle
    errands.bill(state, setup, part.task, at_s)
    if part.result != earlier or entry.is_stale:
        if entry.logged != NOBODY:
            _change_step(state, setup, index, at_s)
        truth.forged_parts += int(part.result != TRUE_RESULT) - int(earlier != TRUE_RESULT)
        truth.forgery_discarded |= earlier != TRUE_RESULT
        if truth.was_final:
            errands.settle_again(state, setup, index, earlier_server, at_s, limit_s)


@compiled
def _change_step(state: TwinState, setup: Setup, index: int, at_s: float) -> None:
    """A step has a new result, so its children that are final must be done again, and after them theirs."""
    part = state.parts[index]
    errand, entry = state.tasks[part.task], state.history[state.cases[part.task].entry]
    row, entry.is_stale = state.step_log[entry.logged], False
    row.ready_s, row.started_s, row.finished_s = errand.arrived_s, errand.started_s, errand.finished_s
    row.server, row.final_s, row.block, row.attempts = part.server, at_s, errand.block, row.attempts + 1
    terms = setup.graphs.steps[setup.graphs.classes[errand.task_class].first + entry.number]
    place = state.truths[entry.task_id].last_entry - 1
    while place != NOBODY:
        other = state.history[place]
        for edge in range(terms.first_output, terms.first_output + terms.outputs):
            if setup.graphs.edges[edge].child == other.number:
                other.is_stale, state.progress.redo_pending = True, True
        place = other.earlier


@compiled
def is_being_redone(state: TwinState, place: int) -> bool:
    """The errand that an entry names is gone if its cell was killed."""
    redo = state.history[place].redo
    return bool(redo != NOBODY and state.tasks[redo].is_errand and state.cases[redo].entry == place)


@compiled
def redo_convicts(state: TwinState, setup: Setup, now_s: float) -> None:
    """Order again all that cheats did, and stale steps. What a dead cell or lack of room holds back comes later."""
    progress = state.progress
    progress.redo_pending = False
    for place in range(progress.history_used):
        entry = state.history[place]
        is_void = entry.is_stale or state.servers[entry.server].offence == CHEATING
        if not is_void or entry.given_up or is_being_redone(state, place):
            continue
        cell = setup.source_cells[state.indices[records.SOURCE, entry.task_id]]
        if state.nodes[setup.servers + cell].dead or not errands.has_room(state):
            progress.redo_pending = True
            continue
        entry.redo = errands.open_errand(state, setup, entry.task_id, place, now_s)
        index = errands.add_part(state, setup, entry.redo, REDO, entry.server, entry)
        heard_s = now_s + links.delay_s(state, setup, state.chain.proposer, setup.servers + cell)
        errands.send_part(state, setup, index, UPLOADING, 1, heard_s)


@compiled
def retry_redo(state: TwinState, setup: Setup, index: int, now_s: float) -> None:
    """It met a full buffer, or has had all its attempts. Then the old result stands."""
    part = state.parts[index]
    if part.attempt + 1 < MAX_ATTEMPTS:
        errands.send_part(state, setup, index, RESENDING, part.attempt + 1, now_s)
    else:
        state.history[state.cases[part.task].entry].given_up = True
        errands.bill(state, setup, part.task, now_s)
        parts.release(state, index)
