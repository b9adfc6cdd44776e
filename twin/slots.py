"""The kernel that plays whole episodes, a slot at a time, and reports what the controller would see."""

from typing import Any, NamedTuple

from edgeledger.model.records import record
from edgeledger.model.system import LOCAL
from edgeledger.twin import cpus, events, links, network, records, tallies
from edgeledger.twin.arrivals import next_arising_s, offer, set_limits
from edgeledger.twin.committee import proposer_at, review_seats
from edgeledger.twin.compiling import compiled
from edgeledger.twin.faults import fail_open_tasks
from edgeledger.twin.history import redo_convicts
from edgeledger.twin.misconduct import falsify_reports
from edgeledger.twin.parts import channel_of, seen_stage
from edgeledger.twin.queues import set_timer
from edgeledger.twin.records import NEVER, NEW, NOBODY, UNUSED, Record
from edgeledger.twin.setup import BY_STAKE, Setup
from edgeledger.twin.state import ARISING_TIMER, FAULT_TIMER, MEMPOOL, TwinState, clear, episode, own_queue, own_timer
from edgeledger.twin.step_tables import list_steps
from edgeledger.twin.trust_records import CHEATING

BEGIN, PLAY, DRAIN = range(3)

SERVER_LOG = record(
    ("busy_s", "f8"), ("reputation", "f8"), ("queue_tasks", "i8"), ("applied_validators", "?"), ("validators", "?")
)
CHAIN_LOG = record(("interval", "i8"), ("block_size", "i8"), ("applied_interval", "i8"), ("applied_block_size", "i8"))


class Views(NamedTuple):
    """What the kernel writes for the host to read. Each has a leading axis of episodes."""

    table: Any
    """The task table."""
    backlog_s: Any
    """[sources, 1 + servers] where tasks are split: each source's own CPU, and then its links."""
    routes: Any
    """[servers + cells, servers] of `model.routes.ROUTE`, in a network."""
    ready_s: Any
    """When the controller has the coming slot's reports."""
    server_log: Any
    """[slots, servers]: a ring of what was asked in each slot, and of the state at its end, like `chain_log`."""
    chain_log: Any


class Decisions(NamedTuple):
    """One for each episode. Where tasks are split only `splits` is read, and otherwise all but that."""

    server: Any
    task_server: Any
    validators: Any
    interval: Any
    block_size: Any
    splits: Any
    """[sources, shares and then powers]"""


@compiled
def step(row: int, states: TwinState, setup: Setup, views: Views, decisions: Decisions, mode: int) -> None:
    """`BEGIN` plays up to the first slot's start, `PLAY` plays a slot, and `DRAIN` lets the open tasks settle."""
    state = episode(states, row)
    progress, decided_s = state.progress, NEVER
    now_s = progress.slot * setup.slot_s
    if mode == BEGIN:
        _begin(state, setup)
    elif mode == PLAY:
        controller = state.nodes[len(state.nodes) - 1]
        if not controller.dead and controller.paused_until_s < now_s + setup.slot_s:
            decided_s = max(views.ready_s[row], controller.paused_until_s) + setup.decision_s
        events.deliver_decision(state, setup, decided_s)
        _take(state, setup, decisions, row)
        if setup.watching:
            tallies.begin_slot(state, setup, decided_s < NEVER, now_s)
    progress.draining = mode == DRAIN
    if setup.watching and progress.redo_pending:
        redo_convicts(state, setup, now_s)
    until_s = 0.0 if mode == BEGIN else (progress.slot + 1) * setup.slot_s if mode == PLAY else progress.end_s
    validators, interval, block_size = decisions.validators[row], decisions.interval[row], decisions.block_size[row]
    events.play(state, setup, validators, interval, block_size, decided_s, until_s)
    if mode == DRAIN:
        fail_open_tasks(state, setup, NOBODY, until_s)
        return

    played = progress.slot
    progress.slot += mode == PLAY
    views.ready_s[row] = events.hear_reports(state, setup, until_s)
    set_limits(state, setup, until_s)
    if not setup.leaves_at_once:
        offer(state, setup, until_s)
    measure(state, setup, until_s)
    tallies.measure_service(state, setup)
    if setup.watching and setup.trust.has_adversaries:
        falsify_reports(state, setup, until_s)
    if setup.has_links:
        network.observe(state, setup, views.routes[row], until_s)
    if setup.splits:
        _report_backlogs(state, setup, views.backlog_s[row], until_s)
    else:
        _list_tasks(state, setup, views.table[row], until_s)
    ring = played % views.chain_log.shape[1]
    _log(state, views.server_log[row, ring], views.chain_log[row, ring], validators, interval, block_size)


@compiled
def _begin(state: TwinState, setup: Setup) -> None:
    clear(state, setup)
    state.chain.in_flight, state.chain.proposed_s, state.chain.proposal = -1, -NEVER, NOBODY
    if setup.seating == BY_STAKE:
        review_seats(state, setup)
        for number in range(setup.servers):
            seat = state.servers[number]
            seat.validators = seat.next_validators = seat.pending_validators
    state.chain.proposer = proposer_at(state, setup, 0)
    for source in range(len(setup.first_choices)):
        state.sources[source].choice = setup.first_choices[source]
    set_timer(state.timers, own_timer(setup, FAULT_TIMER), state.changes[0].at_s)
    if setup.leaves_at_once:
        set_timer(state.timers, own_timer(setup, ARISING_TIMER), next_arising_s(state, setup))


@compiled
def _take(state: TwinState, setup: Setup, decisions: Decisions, row: int) -> None:
    """Each source keeps the decision that it had, and gets the new one unless that never reaches its cell."""
    for number in range(len(state.sources)):
        source, reached = state.sources[number], state.cells[setup.source_cells[number]].decided_s < NEVER
        source.earlier_choice = source.choice
        if setup.splits:
            for entry in range(state.splits.shape[2]):
                state.splits[0, number, entry] = state.splits[1, number, entry]
                if reached:
                    state.splits[1, number, entry] = decisions.splits[row, number, entry]
        elif reached:
            source.choice = decisions.server[row, number]
    place_tasks(state, decisions.task_server[row])


@compiled
def place_tasks(state: TwinState, task_server: Any) -> None:
    """Give the new tasks, or their steps, in order, their own servers."""
    place, rank = state.progress.first_new, 0
    while place != NOBODY and rank < len(task_server):
        task = state.tasks[place]
        task.server = task_server[rank]
        for number in range(min(task.steps, len(task_server) - rank)):
            state.steps[task.first_step + number].server = task_server[rank + number]
        place, rank = task.next, rank + max(task.steps, 1)


@compiled
def measure(state: TwinState, setup: Setup, now_s: float) -> None:
    """Fill in what the sources, the servers and the chain report at a slot's start."""
    chain = state.chain
    chain.since_proposal_s = now_s - max(chain.proposed_s, 0.0)
    chain.mempool = state.queues[own_queue(setup, MEMPOOL)].length - max(chain.in_flight, 0)
    for number in range(setup.servers):
        server, cpu = state.servers[number], state.cpus[number]
        server.queue_cycles, server.head_cycles = cpus.backlog(state, setup, number, now_s)
        server.queue_tasks, server.speed_hz = cpu.tasks, cpu.speed_hz
        server.alive = links.is_awake(state, number, now_s) and not state.nodes[number].silent
        server.alive &= server.offence != CHEATING
    for number in range(len(state.sources)):
        source = state.sources[number]
        source.channel_backlog_s = max(state.channels[channel_of(setup, number, 0)].free_s - now_s, 0.0)
        if setup.has_local:
            own = cpus.cpu_of(setup, LOCAL, number)
            source.local_backlog_s = cpus.backlog(state, setup, own, now_s)[0] / state.cpus[own].speed_hz
    if setup.routed:
        network.note_backlogs(state, setup, now_s)
    summarize_new(state, setup)


@compiled
def summarize_new(state: TwinState, setup: Setup) -> None:
    for number in range(len(state.sources)):
        source = state.sources[number]
        source.new_tasks, source.new_bits, source.new_cycles, source.new_deadline_s = 0, 0.0, 0.0, 0.0
    place = state.progress.first_new
    while place != NOBODY:
        task = state.tasks[place]
        source = state.sources[task.source]
        if not source.new_tasks:
            source.first_new, source.new_deadline_s = place, task.deadline_s
        source.new_deadline_s = min(source.new_deadline_s, task.deadline_s)
        source.new_tasks += max(task.steps, 1)
        source.new_bits += task.bits * (setup.graphs.classes[task.task_class].uploads if task.steps else 1)
        source.new_cycles += task.cycles
        place = task.next


@compiled
def _report_backlogs(state: TwinState, setup: Setup, backlog_s: Any, now_s: float) -> None:
    for source in range(len(state.sources)):
        backlog_s[source, 0] = state.sources[source].local_backlog_s
        for server in range(setup.servers):
            backlog_s[source, 1 + server] = max(state.channels[channel_of(setup, source, server)].free_s - now_s, 0.0)


@compiled
def _list_tasks(state: TwinState, setup: Setup, table: Any, now_s: float) -> None:
    progress, listed = state.progress, 0
    for column in range(progress.oldest_task, progress.next_task):
        place = state.indices[records.PLACE, column] - 1
        task = state.tasks[max(place, 0)]
        is_new = not task.parts
        if place >= 0 and (is_new or now_s - task.created_s <= max(task.deadline_s, setup.reward.horizon_s)):
            row = table[listed]
            row.task_stage, row.task_server = NEW, NOBODY
            if not is_new:
                row.task_stage, row.task_server = seen_stage(state.parts[task.main_part], now_s), task.server
            row.task_id, row.task_cell, row.task_class = column, task.cell, task.task_class
            row.task_bits, row.task_cycles = task.bits, task.cycles
            row.task_age_s, row.task_deadline_s = now_s - task.created_s, task.deadline_s
            row.task_step = 0
            if setup.has_graphs and task.steps:
                list_steps(state, setup, place, table, listed, now_s)
            listed += max(task.steps, 1)
        elif not listed:
            progress.oldest_task = column + 1
    for stale in range(listed, progress.listed_tasks):
        row = table[stale]
        row.task_stage, row.task_id, row.task_cell, row.task_class, row.task_server = UNUSED, 0, 0, 0, 0
        row.task_step, row.task_bits, row.task_cycles, row.task_age_s, row.task_deadline_s = 0, 0.0, 0.0, 0.0, 0.0
    progress.listed_tasks = listed


@compiled
def _log(state: TwinState, servers: Any, chain: Record, validators: Any, interval: int, block_size: int) -> None:
    for number in range(len(servers)):
        entry, cpu = servers[number], state.cpus[number]
        entry.busy_s, entry.queue_tasks, cpu.busy_s = cpu.busy_s, cpu.tasks, 0.0
        entry.reputation = state.servers[number].reputation
        entry.validators, entry.applied_validators = validators[number], state.servers[number].validators
    chain.interval, chain.block_size = interval, block_size
    chain.applied_interval, chain.applied_block_size = state.chain.interval, state.chain.block_size
