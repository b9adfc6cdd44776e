"""The final records of servers' work, and how a convicted cheat's are done again, where there are adversaries."""

from typing import Any

from edgeledger.model import checking
from edgeledger.model.timeouts import MAX_ATTEMPTS
from edgeledger.twin import errands, links, parts, records
from edgeledger.twin.compiling import compiled
from edgeledger.twin.records import NOBODY, RESENDING, UNUSED, UPLOADING, Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState
from edgeledger.twin.trust_records import CHEATING, REDO, TRUE_RESULT

may_redo, redo_merit = compiled(checking.may_redo), compiled(checking.redo_merit)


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
    """Order again what cheats did, at the pace of `model.checking`, and stale steps at once.

    What the pace, a dead cell or lack of room holds back comes later.
    """
    progress = state.progress
    progress.redo_pending = False
    _count_redos(state, setup)
    for place in range(progress.history_used - 1, -1, -1):
        if not _awaits_redo(state, place):
            continue
        entry = state.history[place]
        cell, under_way = setup.source_cells[state.indices[records.SOURCE, entry.task_id]], 0
        for server in range(setup.servers):
            under_way += state.probes[cell, server].redos
        if state.nodes[setup.servers + cell].dead or not (entry.is_stale or may_redo(under_way, progress.draining)):
            progress.redo_pending = True
        else:
            _redo_task(state, setup, entry.task_id, cell, now_s)


@compiled
def _awaits_redo(state: TwinState, place: int) -> bool:
    entry = state.history[place]
    is_void = entry.is_stale or state.servers[entry.server].offence == CHEATING
    return bool(is_void and not entry.given_up and not is_being_redone(state, place))


@compiled
def _count_redos(state: TwinState, setup: Setup) -> None:
    for cell in range(len(state.cells)):
        for server in range(setup.servers):
            state.probes[cell, server].redos = 0
    for index in range(state.progress.parts_used):
        part = state.parts[index]
        if part.stage != UNUSED and part.task != NOBODY and part.purpose == REDO:
            state.probes[state.tasks[part.task].cell, part.server].redos += 1


@compiled
def _redo_task(state: TwinState, setup: Setup, task_id: int, cell: int, now_s: float) -> None:
    """All the cheats' parts of one task go to one server. A stale step stays with its own, if that is no cheat."""
    heard_s = now_s + links.delay_s(state, setup, state.chain.proposer, setup.servers + cell)
    place, best = state.truths[task_id].last_entry - 1, NOBODY
    while place != NOBODY:
        entry = state.history[place]
        if _awaits_redo(state, place):
            if not errands.has_room(state):
                state.progress.redo_pending = True
                return
            entry.redo, server = errands.open_errand(state, setup, task_id, place, now_s), entry.server
            if state.servers[server].offence == CHEATING:
                best = _best_server(state, setup, state.tasks[entry.redo], now_s) if best == NOBODY else best
                server = server if best == NOBODY else best
            state.probes[cell, server].redos += 1
            index = errands.add_part(state, setup, entry.redo, REDO, server, entry)
            errands.send_part(state, setup, index, UPLOADING, 1, heard_s)
        place = entry.earlier


@compiled
def _best_server(state: TwinState, setup: Setup, errand: Record, now_s: float) -> int:
    """NOBODY if the errand's source can use none."""
    best, best_merit = NOBODY, -1.0
    for server in range(setup.servers):
        bps = parts.usable_bps(state, setup, errand, server, now_s)
        merit = redo_merit(bps, state.probes[errand.cell, server].redos)
        if bps >= 0 and merit > best_merit:
            best, best_merit = server, merit
    return best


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
