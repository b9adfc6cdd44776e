"""The event loop, and what happens at a slot's start."""

from typing import Any

from edgeledger.controller.cells.twin import chain as ledger
from edgeledger.controller.cells.twin.backend import compiled
from edgeledger.controller.cells.twin.queues import pop, set_timer, timer_s
from edgeledger.controller.cells.twin.state import NEVER, NEW, Setup, State
from edgeledger.controller.cells.twin.tasks import arrive, charge_deadline, finish, send


@compiled
def measure(state: State, setup: Setup) -> None:
    """Fill in what the cells and the servers report at the start of the coming slot."""
    now_s = state.chain.slot * setup.slot_s
    for server in range(len(state.servers)):
        cpu, queue = state.servers[server], state.queues[len(state.cells) + server]
        cpu.queue_tasks, cpu.head_cycles = queue.length, 0.0
        if queue.length:
            head = state.tasks[queue.head]
            cpu.head_cycles = min(head.cycles, max(head.finished_s - now_s, 0.0) * cpu.speed_hz)
        cpu.queue_cycles = cpu.waiting_cycles + cpu.head_cycles
    for index in range(len(state.cells)):
        cell = state.cells[index]
        cell.channel_backlog_s = max(cell.free_s - now_s, 0.0)
        cell.new_tasks, cell.new_bits, cell.new_cycles, cell.new_deadline_s = 0, 0.0, 0.0, 0.0
    index = state.chain.next_task
    while index < len(state.tasks) and state.tasks[index].slot <= state.chain.slot:
        task = state.tasks[index]
        if task.stage == NEW:
            cell = state.cells[task.cell]
            cell.new_deadline_s = min(cell.new_deadline_s, task.deadline_s) if cell.new_tasks else task.deadline_s
            cell.new_tasks += 1
            cell.new_bits += task.bits
            cell.new_cycles += task.cycles
        index += 1


@compiled
def play_slot(state: State, setup: Setup, validators: Any, interval: int, block_size: int, until_s: float) -> None:
    """Send the slot's tasks to each cell's `choice`, ask for these ledger settings, and play on until `until_s`."""
    chain, servers = state.chain, len(state.servers)
    decided_s = chain.slot * setup.slot_s + setup.reports_s
    while chain.next_task < len(state.tasks) and state.tasks[chain.next_task].slot <= chain.slot:
        task = state.tasks[chain.next_task]
        if task.stage == NEW:
            task.sent_s = decided_s + setup.delay_s[servers + len(state.cells), servers + task.cell]
            charge_deadline(state, setup, task, 1.0)
            send(state, setup, chain.next_task, state.cells[task.cell].choice, task.sent_s)
        chain.next_task += 1

    now_s = chain.slot * setup.slot_s
    asked_s = min(decided_s + setup.delay_s[servers + len(state.cells), chain.proposer], until_s)
    for asking in (True, False):  # A loop, so that the event loop is compiled in once.
        advance(state, setup, now_s, asked_s if asking else until_s)
        if asking:
            now_s = asked_s
            chain.pending_interval, chain.pending_block_size = interval, block_size
            for server in range(servers):
                state.servers[server].pending_validators = validators[server]
    chain.slot += 1


@compiled
def advance(state: State, setup: Setup, now_s: float, until_s: float) -> None:
    """Handle every event before `until_s`. After one that touches the chain, its timer is set anew."""
    cells, servers, chain = len(state.cells), len(state.servers), state.chain
    chain_touched = True
    while True:
        if chain_touched and setup.has_ledger:
            if chain.in_flight < 0:
                ledger.schedule(state, setup, now_s)
            else:
                ledger.count_votes(state, setup, now_s)
        now_s, event = state.timers[1].due_s, state.timers[1].event
        if now_s >= until_s:
            return
        chain_touched = event >= cells + servers
        if event < cells:
            arrive(state, setup, event, now_s)
        elif event < cells + servers:
            chain_touched = finish(state, setup, event - cells, now_s) and chain.in_flight < 0
        elif event == cells + servers and chain.in_flight < 0:
            ledger.propose(state, setup, now_s)
        elif event == cells + servers:
            ledger.commit(state, setup, now_s)
        elif event < fault_event(state):
            ledger.receive(state, event - cells - servers - 1, now_s)
        else:
            strike(state, setup, now_s)


@compiled
def fault_event(state: State) -> int:
    return len(state.cells) + 2 * len(state.servers) + 1


@compiled
def strike(state: State, setup: Setup, now_s: float) -> None:
    """A server dies, returns or changes speed. A running task keeps the speed that it started at."""
    chain, servers = state.chain, state.servers
    fault = setup.faults[chain.next_fault]
    chain.next_fault += 1
    set_timer(state.timers, fault_event(state), setup.faults[chain.next_fault].at_s)
    struck, queue = servers[fault.server], state.queues[len(state.cells) + fault.server]
    struck.speed_hz, struck.alive = fault.speed_hz, fault.alive
    if fault.alive:
        return

    struck.waiting_cycles, struck.checking_s = 0.0, now_s
    struck.received_s = struck.prepare_s = NEVER
    set_timer(state.timers, len(state.cells) + fault.server, NEVER)
    set_timer(state.timers, ledger.chain_event(state) + 1 + fault.server, NEVER)
    while queue.length:
        send(state, setup, pop(state.tasks, queue), fault.server, now_s)

    voters = 0
    for server in range(len(servers)):
        awaited = timer_s(state.timers, ledger.chain_event(state) + 1 + server) < NEVER
        voters += servers[server].validators and (awaited or servers[server].prepare_s < NEVER)
    if chain.in_flight >= 0 and (fault.server == chain.proposer or voters < ledger.quorum(setup)):
        ledger.abandon(state, now_s)
