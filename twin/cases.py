"""How a cell has a result checked, as `node.auditor` and `node.disputes` do, by the rule in `model.checking`.

A case is an errand whose main part is its clock. That part goes nowhere: it is set aside until the case stops waiting.
"""

from typing import Any

from edgeledger.ledger import terms
from edgeledger.ledger.reputation import MISMATCHED, PASSED
from edgeledger.model import checking
from edgeledger.model.checking import (
    ASK_ANOTHER,
    CHARGE,
    CHECK_RETRY_S,
    CHECK_SILENCES,
    CHECK_WAIT_S,
    CLEAR,
    TRY_AGAIN,
)
from edgeledger.model.system import LOCAL
from edgeledger.model.timeouts import MAX_ATTEMPTS
from edgeledger.twin import errands, history, links, parts
from edgeledger.twin.compiling import compiled
from edgeledger.twin.misconduct import chance
from edgeledger.twin.queues import head_due_s, remove, set_timer
from edgeledger.twin.records import ANSWERED, EXECUTED, NEVER, NOBODY, UNDONE, UPLOADING
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import DELAYED, DELAYED_TIMER, TwinState, own_queue, own_timer
from edgeledger.twin.tallies import tally
from edgeledger.twin.trust_records import (
    A_CHECKER,
    A_TRIAL,
    A_VERDICT,
    CHEATING,
    CHECK,
    CLOCK,
    ITS_BLOCK,
    ORDER,
    REDO,
    TRIAL,
)

next_step, accusers_needed = compiled(checking.next_step), compiled(terms.accusers_needed)
_AUDIT_DRAW = 100
"""The purpose of the draw that decides whether a record is checked. Those of the draws for its checkers follow it."""


@compiled
def note_record(state: TwinState, setup: Setup, index: int, at_s: float, limit_s: float) -> None:
    """A part is final at its cell then, which may have it checked."""
    part = state.parts[index]
    if part.server == LOCAL:
        return
    task_id, entry, server = state.tasks[part.task].id, NOBODY, state.servers[part.server]
    if part.purpose != ORDER:
        task_id, entry = state.cases[part.task].task_id, state.cases[part.task].entry
        history.replace(state, setup, index, at_s, limit_s)
    elif setup.trust.has_adversaries:
        entry = history.remember(state, part, task_id)
    if server.offence == CHEATING:
        state.progress.redo_pending = True
    elif chance(state.progress.salt, _AUDIT_DRAW, part.server, task_id, part.number) < server.audit_share:
        _open(state, setup, index, task_id, entry, at_s)


@compiled
def _open(state: TwinState, setup: Setup, index: int, task_id: int, entry: int, at_s: float) -> None:
    part = state.parts[index]
    if not errands.has_room(state) or state.nodes[setup.servers + state.tasks[part.task].cell].dead:
        return
    place = errands.open_errand(state, setup, task_id, entry, at_s)
    case = state.cases[place]
    case.producer, case.claimed, case.awaited = part.server, part.result, NOBODY
    case.asks, case.silences, case.trials = 0, 0, 0
    for server in range(setup.servers):
        verdict = state.verdicts[place, server]
        verdict.asked, verdict.answered, verdict.tried = False, False, False
    state.tasks[place].main_part = errands.add_part(state, setup, place, CLOCK, part.server, part)
    _wait(state, setup, place, ITS_BLOCK, at_s)


@compiled
def _stop_clock(state: TwinState, setup: Setup, place: int) -> Any:
    clock = state.tasks[place].main_part
    if state.parts[clock].queue != NOBODY:
        remove(state, clock)
        set_timer(state.timers, own_timer(setup, DELAYED_TIMER), head_due_s(state, own_queue(setup, DELAYED)))
    return clock


@compiled
def _wait(state: TwinState, setup: Setup, place: int, waits_for: int, until_s: float) -> None:
    state.cases[place].waits_for = waits_for
    parts.delay(state, setup, _stop_clock(state, setup, place), ANSWERED, until_s)


@compiled
def close_case(state: TwinState, setup: Setup, place: int) -> None:
    """A check or a trial that is still under way runs to its end, and is ignored."""
    state.cases[place].awaited = NOBODY
    parts.release(state, _stop_clock(state, setup, place))


@compiled
def attend(state: TwinState, setup: Setup, index: int, now_s: float) -> None:
    """A case's clock has run out, an answer has reached the cell, or an errand's part was refused or lost."""
    part = state.parts[index]
    place, purpose, came_back = part.task, part.purpose, part.stage != UNDONE
    case = state.cases[place]
    if purpose == REDO:
        history.retry_redo(state, setup, index, now_s)
    elif purpose == CLOCK:
        _ring(state, setup, place, now_s)
    elif index != case.awaited:
        parts.release(state, index)
    elif purpose == TRIAL:
        _judge_trial(state, setup, index, came_back, now_s)
    else:
        checker, verdict = part.server, state.verdicts[place, part.server]
        verdict.answered, verdict.checked_as = came_back, part.result
        case.awaited, case.uploaded_s = NOBODY, part.launched_s + part.on_air_s
        parts.release(state, index)
        if came_back:  # Otherwise the cell hears nothing, and its clock runs on.
            _advance(state, setup, place, checker, now_s)


@compiled
def _ring(state: TwinState, setup: Setup, place: int, now_s: float) -> None:
    case = state.cases[place]
    if case.waits_for == A_VERDICT and case.awaited != NOBODY:
        case.uploaded_s = state.parts[case.awaited].launched_s + state.parts[case.awaited].on_air_s
    if case.waits_for == A_TRIAL:
        _try(state, setup, place, now_s)
    elif case.waits_for == A_VERDICT and now_s < case.uploaded_s + CHECK_WAIT_S:
        _wait(state, setup, place, A_VERDICT, case.uploaded_s + CHECK_WAIT_S)
    else:
        case.silences += case.waits_for != ITS_BLOCK
        case.awaited = NOBODY
        _advance(state, setup, place, NOBODY, now_s)


@compiled
def _count_verdicts(state: TwinState, place: int) -> tuple[int, int, int]:
    """The passes, the mismatches, and the most mismatches by servers in good standing that name one result."""
    verdicts, claimed, passes, mismatches, matching = state.verdicts[place], state.cases[place].claimed, 0, 0, 0
    for server in range(len(verdicts)):
        if verdicts[server].answered and verdicts[server].checked_as == claimed:
            passes += 1
        elif verdicts[server].answered:
            mismatches, agreeing = mismatches + 1, 0
            for other in range(len(verdicts)):
                if verdicts[other].answered and not state.servers[other].convicted:
                    agreeing += int(verdicts[other].checked_as == verdicts[server].checked_as)
            matching = max(matching, agreeing)
    return passes, mismatches, matching


@compiled
def _advance(state: TwinState, setup: Setup, place: int, heard: int, now_s: float) -> None:
    """Take the next step: at the start, after a silence, or after the verdict of server `heard`."""
    case, task, progress = state.cases[place], state.tasks[place], state.progress
    passes, mismatches, matching = _count_verdicts(state, place)
    if heard != NOBODY and mismatches == 1 and state.verdicts[place, heard].checked_as != case.claimed:
        progress.disputed += 1
    standing = 1
    for server in range(setup.servers):
        standing += int(server != case.producer and not state.servers[server].convicted)
    checker = _draw_checker(state, setup, place, now_s)
    can_ask = case.silences < CHECK_SILENCES and (checker != NOBODY or passes + mismatches == 0)
    step = next_step(passes, mismatches, matching, accusers_needed(standing), can_ask)
    if step == ASK_ANOTHER and checker == NOBODY:
        _wait(state, setup, place, A_CHECKER, now_s + CHECK_RETRY_S)
    elif step == ASK_ANOTHER:
        state.verdicts[place, checker].asked = True
        case.asks += 1
        progress.checks += 1
        _order(state, setup, place, CHECK, checker, now_s)
        _wait(state, setup, place, A_VERDICT, now_s + CHECK_WAIT_S)
    elif step == TRY_AGAIN and not state.history[case.entry].is_replacement:
        task.energy_j, task.price = 0.0, 0.0  # The task is charged for trials, and not for checks.
        _try(state, setup, place, now_s)
    else:
        if step in (CLEAR, CHARGE) and heard != NOBODY:
            tally(state, task.cell, case.producer, heard, PASSED if step == CLEAR else MISMATCHED)
        cheat = state.servers[case.producer]
        if step == CHARGE and cheat.charged_s == NEVER:
            cheat.charged_s = now_s + links.delay_s(state, setup, setup.servers + task.cell, state.chain.proposer)
            state.chain.news_s = min(state.chain.news_s, cheat.charged_s)
        close_case(state, setup, place)


@compiled
def _draw_checker(state: TwinState, setup: Setup, place: int, now_s: float) -> int:
    """Any server that the cell can use and has not heard in this case, or NOBODY. A silent one comes last."""
    case, task, best, best_rank = state.cases[place], state.tasks[place], NOBODY, 2.0
    number = state.parts[task.main_part].number
    for server in range(setup.servers):
        verdict = state.verdicts[place, server]
        if server != case.producer and not verdict.answered and not state.servers[server].convicted:
            rank = verdict.asked + chance(
                state.progress.salt, _AUDIT_DRAW + 1 + case.asks, server, case.task_id, number
            )
            if rank < best_rank and parts.usable_bps(state, setup, task, server, now_s) >= 0:
                best, best_rank = server, rank
    return best


@compiled
def _order(state: TwinState, setup: Setup, place: int, purpose: int, server: int, now_s: float) -> None:
    """It has no attempts left, since the case itself decides what follows if it is lost."""
    index = errands.add_part(state, setup, place, purpose, server, state.parts[state.tasks[place].main_part])
    state.cases[place].awaited = index
    errands.send_part(state, setup, index, UPLOADING, MAX_ATTEMPTS, now_s)


@compiled
def _try(state: TwinState, setup: Setup, place: int, now_s: float) -> None:
    """Have the disputed part computed again, by the nearest server that has yet to do so."""
    case, best, best_bps = state.cases[place], NOBODY, -1.0
    if case.trials == MAX_ATTEMPTS:
        close_case(state, setup, place)
        return
    case.trials += 1
    for server in range(setup.servers):
        bps = parts.usable_bps(state, setup, state.tasks[place], server, now_s)
        if server != case.producer and not state.verdicts[place, server].tried and bps > best_bps:
            best, best_bps = server, bps
    if best == NOBODY:
        _wait(state, setup, place, A_TRIAL, now_s + CHECK_RETRY_S)
    else:
        _stop_clock(state, setup, place)
        _order(state, setup, place, TRIAL, best, now_s)


@compiled
def _judge_trial(state: TwinState, setup: Setup, index: int, came_back: bool, now_s: float) -> None:
    trial = state.parts[index]
    place, server, result = trial.task, trial.server, trial.result
    case, cell = state.cases[place], state.tasks[place].cell
    case.awaited = NOBODY
    errands.bill(state, setup, place, now_s)
    if came_back and result != case.claimed and _was_computed(state.verdicts[place], result):
        tally(state, cell, case.producer, server, MISMATCHED)
        entry = state.history[case.entry]
        trial.purpose, entry.redo, entry.is_replacement = REDO, place, True
        parts.delay(state, setup, index, EXECUTED, now_s)
        close_case(state, setup, place)
        return
    parts.release(state, index)
    if not came_back:
        _wait(state, setup, place, A_TRIAL, now_s + CHECK_RETRY_S)
    elif result == case.claimed:
        tally(state, cell, case.producer, server, PASSED)
        close_case(state, setup, place)
    else:
        state.verdicts[place, server].tried, state.verdicts[place, server].tried_as = True, result
        _try(state, setup, place, now_s)


@compiled
def _was_computed(verdicts: Any, result: int) -> bool:
    """Whether a check or an earlier trial gave this result."""
    for server in range(len(verdicts)):
        verdict = verdicts[server]
        if (verdict.answered and verdict.checked_as == result) or (verdict.tried and verdict.tried_as == result):
            return True
    return False
