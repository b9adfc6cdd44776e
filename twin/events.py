"""The event loop, and the decision that starts a slot."""

import math
from typing import Any

from edgeledger.model import timeouts
from edgeledger.model.timeouts import REPORT_WAIT
from edgeledger.twin import cases, cpus, faults, links, network, outputs, parts, steps, votes
from edgeledger.twin import chain as ledger
from edgeledger.twin.arrivals import offer
from edgeledger.twin.carriers import next_carrier
from edgeledger.twin.committee import review_seats
from edgeledger.twin.compiling import compiled
from edgeledger.twin.outcomes import close_task
from edgeledger.twin.queues import free_part, head_due_s, pop, set_timer
from edgeledger.twin.records import (
    ANSWERED,
    CARRYING,
    EXECUTED,
    NEVER,
    NEW,
    NOBODY,
    RESENDING,
    RETURNING,
    UNDONE,
    UNUSED,
    UPLOADING,
)
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import (
    CARRIER_TIMER,
    DELAYED,
    DELAYED_TIMER,
    FAULT_TIMER,
    OUTBOX,
    PROBE_TIMER,
    TwinState,
    chain_timer,
    own_queue,
    own_timer,
)
from edgeledger.twin.tallies import note_service
from edgeledger.twin.trust_records import CHECK, ORDER, TRIAL

decision_wait_s = compiled(timeouts.decision_wait_s)


@compiled
def hear_reports(state: TwinState, setup: Setup, now_s: float) -> float:
    """Note who is silent at a slot's start. Returns when the controller stops waiting for reports.

    It waits in vain for a node that was heard in the last slot and whose stream is still open.
    """
    controller, ready_s = len(state.nodes) - 1, now_s + setup.reports_s
    if not setup.has_faults:
        return ready_s
    for number in range(controller):
        node = state.nodes[number]
        heard = links.is_awake(state, number, now_s) and links.gets_through(state, setup, number, controller, now_s)
        if not (heard or node.silent or node.dead):
            ready_s = now_s + REPORT_WAIT * setup.slot_s + setup.reports_s
        node.silent = not heard
    return ready_s


@compiled
def deliver_decision(state: TwinState, setup: Setup, decided_s: float) -> None:
    """Work out when each cell has the decision that is made then, and when it sends its tasks. NEVER is no decision."""
    controller, now_s = len(state.nodes) - 1, state.progress.slot * setup.slot_s
    for number in range(len(state.cells)):
        cell, delay_s = state.cells[number], links.delay_s(state, setup, controller, setup.servers + number)
        cell.decided_s = decided_s + delay_s
        if setup.has_faults and not links.gets_through(state, setup, controller, setup.servers + number, now_s):
            cell.decided_s = NEVER
        wait_s = 0.0 if state.nodes[controller].dead else decision_wait_s(setup.slot_s, delay_s)
        cell.dispatch_s = min(cell.decided_s, now_s + wait_s)


@compiled
def play(
    state: TwinState, setup: Setup, validators: Any, interval: int, block_size: int, decided_s: float, until_s: float
) -> None:
    """Send the new tasks, ask for these ledger settings if a decision is made, and play on until `until_s`."""
    chain, now_s = state.chain, state.progress.slot * setup.slot_s
    asked_s = min(decided_s + links.delay_s(state, setup, len(state.nodes) - 1, chain.proposer), until_s)
    asking, heard = decided_s < NEVER and not setup.splits, False
    while True:  # A loop, so that the event loop is compiled in once.
        advance(state, setup, now_s, asked_s if asking else until_s)
        if not asking:
            return
        now_s = asked_s
        if not heard:
            asked_s, heard = min(now_s + ledger.readying_s(state, setup, validators, now_s), until_s), True
        if asked_s == now_s:
            chain.pending_interval, chain.pending_block_size, asking = interval, block_size, False
            for server in range(setup.servers):
                state.servers[server].asked = validators[server]
            review_seats(state, setup)


@compiled
def advance(state: TwinState, setup: Setup, now_s: float, until_s: float) -> None:
    """Handle every event before `until_s`.

    An event only notes which part moves on, which server verifies and which CPU must be rescheduled. The steps
    themselves follow in a fixed order, so that each is compiled in once.
    """
    chain, chain_event, chain_touched = state.chain, chain_timer(setup), True
    while True:
        _send_new(state, setup, now_s)
        if chain_touched and setup.chain.has_ledger:
            ledger.schedule(state, setup, now_s)
        if state.timers[1].due_s >= until_s:
            return
        now_s, event = state.timers[1].due_s, state.timers[1].event
        index, stage, cpu, chain_touched = NOBODY, UNUSED, NOBODY, event >= chain_event
        validator, proposal, has_verified = NOBODY, NOBODY, False

        if event < setup.channels:
            index, stage = pop(state, event), UPLOADING
            set_timer(state.timers, event, head_due_s(state, event))
            if setup.routed:
                chain_touched = state.parts[index].task == NOBODY
                stage = _pass_on(state, setup, index, now_s)
        elif event < chain_event:
            cpu = event - setup.channels
            index = cpus.end_job(state, setup, cpu, now_s)
            job = state.parts[index]
            if job.task == NOBODY:
                validator, proposal, has_verified, chain_touched = cpu, job.proposal, True, True
                free_part(state, index)
            else:
                stage = RETURNING
                parts.spend(setup, state.tasks[job.task], cpu, job.cycles)
                note_service(state, job, now_s)
                if setup.has_graphs and job.step != NOBODY:
                    steps.finish(state, setup, index, now_s)
        elif event == chain_event:
            if chain.timing_out:
                ledger.change_view(state, setup, now_s)
            elif chain.in_flight >= 0:
                ledger.commit(state, setup, now_s)
            else:
                ledger.propose(state, setup, now_s)
                validator, proposal = chain.proposer, chain.proposal
        elif event < own_timer(setup, FAULT_TIMER):
            validator = event - chain_event - 1
            proposal = ledger.receive(state, setup, validator, now_s)
        elif setup.has_faults and event == own_timer(setup, FAULT_TIMER):
            faults.strike(state, setup, now_s)
        elif event == own_timer(setup, DELAYED_TIMER):
            index = pop(state, own_queue(setup, DELAYED))
            stage = state.parts[index].stage
            set_timer(state.timers, event, head_due_s(state, own_queue(setup, DELAYED)))
        elif setup.has_faults and event == own_timer(setup, PROBE_TIMER):
            faults.probe(state, setup, now_s)
        elif setup.has_graphs and event == own_timer(setup, CARRIER_TIMER):
            index, stage, chain_touched = next_carrier(state, setup), CARRYING, False
        else:
            offer(state, setup, now_s)
            chain_touched = False

        if setup.has_graphs and stage >= CARRYING:
            index = outputs.deliver(state, setup, index, now_s)
            stage = UNUSED if index == NOBODY else UPLOADING
        if proposal != NOBODY:
            if has_verified or not ledger.start_verifying(state, setup, validator, proposal):
                ledger.verified(state, setup, validator, proposal, now_s)
            elif cpus.has_free_core(state, setup, validator):
                cpu = validator
        elif stage in (NEW, UPLOADING, RESENDING):
            cpu = _go_to_cpu(state, setup, index, stage, now_s)
        elif setup.watching and stage >= ANSWERED:
            cases.attend(state, setup, index, now_s)
        elif stage != UNUSED:
            chain_touched |= _go_to_chain(state, setup, index, stage, now_s)
        if cpu != NOBODY:
            cpus.catch_up(state, setup, cpu, now_s)
            cpus.reschedule(state, setup, cpu)


@compiled
def _send_new(state: TwinState, setup: Setup, now_s: float) -> None:
    progress = state.progress
    while progress.first_new != NOBODY or state.queues[own_queue(setup, OUTBOX)].length:
        if state.queues[own_queue(setup, OUTBOX)].length:
            index = pop(state, own_queue(setup, OUTBOX))
            if setup.has_graphs and setup.has_local and parts.hold_until_due(state, setup, index, now_s):
                continue
            parts.send(state, setup, index)
            if setup.has_graphs and state.parts[index].step != NOBODY:
                steps.follow_sending(state, setup, index)
            continue
        place = progress.first_new
        task = state.tasks[place]
        progress.first_new = task.next
        if setup.has_graphs and task.steps:
            steps.dispatch(state, setup, place)
        else:
            parts.dispatch(state, setup, place)
        if not task.parts_left:
            parts.fail(state, setup, task, now_s)
            close_task(state, place)


@compiled
def _pass_on(state: TwinState, setup: Setup, index: int, now_s: float) -> int:
    """A part has crossed a link. Returns the stage from which it goes on, or `UNUSED` if nothing more is to be done."""
    part = state.parts[index]
    if network.is_under_way(part):
        network.forward(state, setup, index, now_s)
    elif part.task == NOBODY:
        votes.deliver(state, setup, index, now_s)
    else:
        return int(part.stage)
    return UNUSED


@compiled
def _go_to_cpu(state: TwinState, setup: Setup, index: int, stage: int, now_s: float) -> int:
    """Returns a CPU that has a core free for the part, or NOBODY."""
    if stage == UPLOADING:
        cpu = parts.arrive(state, setup, index, now_s)
        if cpu != parts.REFUSED:
            return cpu if cpu != NOBODY and cpus.has_free_core(state, setup, cpu) else NOBODY
    elif parts.resend(state, setup, index, now_s):
        return NOBODY
    if state.parts[index].purpose != ORDER:
        parts.delay(state, setup, index, UNDONE, now_s)
        return NOBODY
    if setup.has_graphs and state.parts[index].step != NOBODY and not state.tasks[state.parts[index].task].settled:
        steps.drop_waiting(state, setup, index, now_s)
    parts.lose(state, setup, index, stage == UPLOADING, now_s)
    return NOBODY


@compiled
def _go_to_chain(state: TwinState, setup: Setup, index: int, stage: int, now_s: float) -> bool:
    """True if the chain has news."""
    if stage == EXECUTED:
        back_s = parts.download(state, setup, index, now_s)
    else:
        back_s = parts.return_result(state, setup, index, now_s)
    if math.isnan(back_s):
        return False
    if state.parts[index].purpose in (CHECK, TRIAL):
        parts.delay(state, setup, index, ANSWERED, back_s)
        return False
    if setup.chain.has_ledger:
        return ledger.submit(state, setup, index, back_s) and state.chain.in_flight < 0
    if back_s > now_s:  # Until then the task is open, and counts against its cell's buffer.
        parts.delay(state, setup, index, EXECUTED, back_s)
    else:
        if setup.watching:
            cases.note_record(state, setup, index, now_s, setup.reward.horizon_s)
        parts.finalize(state, setup, index, now_s, setup.reward.horizon_s)
    return False
