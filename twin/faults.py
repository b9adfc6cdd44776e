"""What a fault does as it starts or ends, and how cells find out that a server is silent."""

from edgeledger.ledger.reputation import NO_CHECKER, UNANSWERED
from edgeledger.model.routes import table_at
from edgeledger.model.system import LOCAL
from edgeledger.model.timeouts import PROBES_UNANSWERED
from edgeledger.twin import cpus, links, parts
from edgeledger.twin.compiling import compiled
from edgeledger.twin.misconduct import start_probing
from edgeledger.twin.outputs import lose_outputs
from edgeledger.twin.queues import free_part, head_due_s, remove, set_timer
from edgeledger.twin.records import (
    AT_SERVER,
    CARRYING,
    LOST,
    NEVER,
    NOBODY,
    RESENDING,
    RETURNING,
    UNUSED,
    UPLOADING,
    WAITING,
    Record,
)
from edgeledger.twin.setup import HEAD_START_S, Setup
from edgeledger.twin.state import (
    DELAYED,
    DELAYED_TIMER,
    FAULT_TIMER,
    MEMPOOL,
    PROBE_TIMER,
    TwinState,
    chain_timer,
    own_queue,
    own_timer,
)
from edgeledger.twin.tallies import tally
from edgeledger.twin.trust_records import CHECK


@compiled
def take_back(state: TwinState, setup: Setup, index: int, now_s: float) -> None:
    """Take a part out of whatever holds it. Its task is charged for as much of the upload or the work as was done."""
    part = state.parts[index]
    task, queue = state.tasks[part.task], part.queue
    if part.stage == AT_SERVER:
        cpu = cpus.cpu_of(setup, part.server, task.source)
        parts.spend(setup, task, cpu, cpus.withdraw(state, setup, cpu, index, now_s))
        cpus.reschedule(state, setup, cpu)
    elif queue != NOBODY:
        remove(state, index)
        if queue < setup.channels:
            task.energy_j -= part.power_w * min(max(part.launched_s + part.on_air_s - now_s, 0.0), part.on_air_s)
            set_timer(state.timers, queue, head_due_s(state, queue))
        set_timer(state.timers, own_timer(setup, DELAYED_TIMER), head_due_s(state, own_queue(setup, DELAYED)))


@compiled
def is_away(part: Record) -> bool:
    """Whether its cell waits for a server's answer, or will once its upload starts."""
    waits = part.stage in (UPLOADING, WAITING, AT_SERVER, RETURNING, LOST)
    return bool(waits and part.task != NOBODY and part.server != LOCAL)


@compiled
def retry(state: TwinState, setup: Setup, index: int, now_s: float) -> None:
    """A part whose upload has yet to start is diverted only then, and that is no attempt."""
    part = state.parts[index]
    take_back(state, setup, index, now_s)
    part.attempt += part.launched_s <= now_s
    parts.delay(state, setup, index, RESENDING, max(part.launched_s, now_s))


@compiled
def _give_up(state: TwinState, setup: Setup, index: int, now_s: float) -> None:
    """The cell stops waiting for a part, and holds that against its server if it was an order."""
    part = state.parts[index]
    if part.launched_s <= now_s and part.purpose != CHECK:
        tally(state, state.tasks[part.task].cell, part.server, NO_CHECKER, UNANSWERED)
    retry(state, setup, index, now_s)


@compiled
def strike(state: TwinState, setup: Setup, now_s: float) -> None:
    progress = state.progress
    change = state.changes[progress.next_fault]
    progress.next_fault += 1
    progress.faults_in_force += change.step
    state.chain.disturbed = True
    set_timer(state.timers, own_timer(setup, FAULT_TIMER), state.changes[progress.next_fault].at_s)
    start_probing(state, setup, now_s)
    if change.node == NOBODY:
        progress.routes = table_at(setup.network, now_s + 2 * HEAD_START_S)
        return
    node = state.nodes[change.node]
    dies, returns = change.dead and not node.dead, node.dead and not change.dead
    node.dead, node.paused_until_s = change.dead, change.paused_until_s
    if change.node < setup.servers:
        cpus.catch_up(state, setup, change.node, now_s)
        state.cpus[change.node].speed_hz, state.servers[change.node].behaviour = change.speed_hz, change.behaviour
        if dies:
            _kill_server(state, setup, change.node, now_s)
        if returns and change.node == state.chain.proposer:
            state.chain.awaits_block = False
        cpus.reschedule(state, setup, change.node)
    elif dies and change.node < len(state.nodes) - 1:
        fail_open_tasks(state, setup, change.node - setup.servers, now_s)
        cell = state.cells[change.node - setup.servers]
        cell.tallies, progress.redo_pending = cell.reported, setup.trust.has_adversaries


@compiled
def _kill_server(state: TwinState, setup: Setup, server: int, now_s: float) -> None:
    """It loses its jobs and its votes. Cells see their streams break, and try elsewhere at once."""
    for index in range(state.progress.parts_used):
        part = state.parts[index]
        if part.stage == UNUSED or part.server != server:
            continue
        if is_away(part):
            _give_up(state, setup, index, now_s)
        elif part.task == NOBODY:
            cpus.withdraw(state, setup, server, index, now_s)
            free_part(state, index)
    lose_outputs(state, server)
    for proposal in range(len(state.votes)):
        vote = state.votes[proposal, server]
        vote.due_s, vote.received_s, vote.prepare_s = NEVER, NEVER, NEVER
    set_timer(state.timers, chain_timer(setup) + 1 + server, NEVER)


@compiled
def fail_open_tasks(state: TwinState, setup: Setup, cell: int, now_s: float) -> None:
    """Those of one cell, or with NOBODY of all. A record that was submitted may still reach the chain."""
    for releasing in (False, True):  # All the work is accounted for before any task is settled.
        for index in range(state.progress.parts_used):
            part = state.parts[index]
            if part.stage == UNUSED or part.stage >= CARRYING or part.task == NOBODY:
                continue
            task, submitted = state.tasks[part.task], part.queue == own_queue(setup, MEMPOOL)
            if cell != NOBODY and task.cell != cell:
                continue
            if releasing:
                parts.fail(state, setup, task, now_s)
                if not submitted:
                    parts.release(state, index)
            elif not submitted:
                parts.note_unfinished(task, part)
                take_back(state, setup, index, now_s)


@compiled
def probe(state: TwinState, setup: Setup, now_s: float) -> None:
    """Each cell asks each server about overdue orders, as `node.courier` does. Here all cells ask at the same time."""
    waiting = state.progress.faults_in_force > 0
    for index in range(state.progress.parts_used):
        part = state.parts[index]
        if is_away(part) and part.arrived_s < now_s - setup.probe_s:
            state.probes[state.tasks[part.task].cell, part.server].overdue = True

    for cell in range(len(state.cells)):
        for server in range(setup.servers):
            link, node = state.probes[cell, server], setup.servers + cell
            asks = (link.overdue or link.unanswered > 0) and links.is_awake(state, node, now_s)
            link.given_up, link.answered = asks and link.unanswered >= PROBES_UNANSWERED, False
            if asks and links.is_awake(state, server, now_s) and links.gets_through(state, setup, node, server, now_s):
                link.answered = links.gets_through(state, setup, server, node, now_s)
            link.unanswered, link.overdue = 0 if link.answered else link.unanswered + asks, False
            waiting |= link.unanswered > 0

    for index in range(state.progress.parts_used):
        part = state.parts[index]
        if is_away(part) and part.launched_s <= now_s:
            link = state.probes[state.tasks[part.task].cell, part.server]
            missing = link.answered and part.stage == LOST and part.arrived_s < now_s - setup.probe_s
            if link.given_up or missing:
                _give_up(state, setup, index, now_s)
            waiting |= part.stage == LOST or part.stage == UPLOADING
    set_timer(state.timers, own_timer(setup, PROBE_TIMER), now_s + setup.probe_s if waiting else NEVER)
