"""A task's way: over its cell's radio, through a server's queue and CPU, and into the reward."""

from typing import Any

from edgeledger.controller.cells.twin.backend import compiled
from edgeledger.controller.cells.twin.queues import pop, push, set_timer
from edgeledger.controller.cells.twin.state import (
    AT_SERVER,
    EXECUTED,
    FINAL,
    NEVER,
    NOBODY,
    REJECTED,
    UPLOADING,
    Record,
    Setup,
    State,
)
from edgeledger.model import pay

deadline_pay = compiled(pay.deadline_pay)


@compiled
def worth(setup: Setup, task: Record) -> Any:
    """The most that a task pays, over the slot's length. Under `paper-b` that is its score, Eq 16."""
    return 1 / setup.slot_s if setup.by_deadline else task.bits * task.cycles / setup.reward_unit


@compiled
def credit(state: State, setup: Setup, at_s: float, amount: float) -> None:
    slot = max(at_s / setup.slot_s, state.chain.slot)
    state.rewards[int(min(slot, len(state.rewards) - 1))] += amount


@compiled
def charge_deadline(state: State, setup: Setup, task: Record, sign: float) -> None:
    """A task is charged in advance in its deadline's slot, and refunded if it settles before: none needs a timer."""
    credit(state, setup, task.created_s + task.deadline_s, -sign * setup.penalty * worth(setup, task))


@compiled
def finalize(state: State, setup: Setup, task: Record, at_s: float, limit_s: float) -> None:
    """Pay as `scenario.reward.slot_rewards` does. `limit_s` is that of paper B, Eq 13."""
    task.stage, task.final_s = FINAL, at_s
    close(state, task)
    state.cells[task.cell].final_tasks += 1
    latency_s = at_s - task.created_s
    if latency_s <= task.deadline_s:
        charge_deadline(state, setup, task, -1.0)
        if setup.by_deadline:
            credit(state, setup, at_s, worth(setup, task) * deadline_pay(latency_s, task.deadline_s))
    if latency_s <= limit_s and not setup.by_deadline:
        credit(state, setup, at_s, worth(setup, task))


@compiled
def close(state: State, task: Record) -> None:
    cell = state.cells[task.cell]
    cell.open_tasks -= 1
    cell.open_created_s -= task.created_s


@compiled
def send(state: State, setup: Setup, index: int, server: int, now_s: float) -> None:
    """Put a task on its cell's channel. One meant for a dead server goes to the nearest live one, if there is any."""
    task = state.tasks[index]
    rates_bps = setup.uplink_bps[task.cell]
    if not state.servers[server].alive:
        server = NOBODY
        for other in range(len(state.servers)):
            if state.servers[other].alive and (server == NOBODY or rates_bps[other] > rates_bps[server]):
                server = other
    task.stage, task.server = UPLOADING, server
    if server != NOBODY:
        cell, uploads = state.cells[task.cell], state.queues[task.cell]
        cell.free_s = max(cell.free_s, now_s) + task.bits / rates_bps[server]
        push(state.tasks, uploads, index, cell.free_s + setup.delay_s[len(state.servers) + task.cell, server])
        if uploads.head == index:
            set_timer(state.timers, task.cell, task.due_s)


@compiled
def arrive(state: State, setup: Setup, cell: int, now_s: float) -> None:
    uploads = state.queues[cell]
    index = pop(state.tasks, uploads)
    set_timer(state.timers, cell, state.tasks[uploads.head].due_s if uploads.length else NEVER)
    task = state.tasks[index]
    task.arrived_s = now_s
    if not state.servers[task.server].alive:
        send(state, setup, index, task.server, now_s)
    elif state.queues[len(state.cells) + task.server].length < setup.buffers[task.server]:
        admit(state, index, now_s)
    else:
        reject(state, setup, task, now_s)


@compiled
def reject(state: State, setup: Setup, task: Record, now_s: float) -> None:
    task.stage = REJECTED
    close(state, task)
    if now_s - task.created_s < task.deadline_s:
        charge_deadline(state, setup, task, -1.0)
        credit(state, setup, now_s, -setup.penalty * worth(setup, task))


@compiled
def admit(state: State, index: int, now_s: float) -> None:
    task = state.tasks[index]
    queue = state.queues[len(state.cells) + task.server]
    task.stage = AT_SERVER
    push(state.tasks, queue, index, now_s)
    state.servers[task.server].waiting_cycles += task.cycles
    if queue.length == 1:
        start_next(state, task.server, now_s)


@compiled
def start_next(state: State, server: int, now_s: float) -> None:
    cpu, queue = state.servers[server], state.queues[len(state.cells) + server]
    due_s = NEVER
    if queue.length:
        task = state.tasks[queue.head]
        cpu.waiting_cycles = cpu.waiting_cycles - task.cycles if queue.length > 1 else 0.0
        task.started_s = max(now_s, cpu.checking_s)
        task.finished_s = due_s = task.started_s + task.cycles / cpu.speed_hz
    set_timer(state.timers, len(state.cells) + server, due_s)


@compiled
def finish(state: State, setup: Setup, server: int, now_s: float) -> bool:
    """The result goes back to its cell, which submits the record. True if that is now the mempool's first."""
    index = pop(state.tasks, state.queues[len(state.cells) + server])
    start_next(state, server, now_s)
    task, mempool = state.tasks[index], state.queues[len(state.queues) - 1]
    delays_s = setup.delay_s[len(state.servers) + task.cell]
    if not setup.has_ledger:
        finalize(state, setup, task, now_s + delays_s[server], setup.horizon_s)
        return False
    task.stage = EXECUTED
    push(state.tasks, mempool, index, now_s + delays_s[server] + delays_s[state.chain.proposer])
    return bool(mempool.head == index)


@compiled
def verify(state: State, server: int, cycles: float, now_s: float) -> Any:
    """Check a block on a server's CPU, after the running task and ahead of the others. Returns when that ends."""
    cpu, queue = state.servers[server], state.queues[len(state.cells) + server]
    if cycles == 0:
        return now_s
    takes_s = cycles / cpu.speed_hz
    cpu.checking_s = max(cpu.checking_s, now_s)
    if queue.length:
        task = state.tasks[queue.head]
        if task.started_s <= now_s:
            cpu.checking_s = max(cpu.checking_s, task.finished_s)
        else:
            task.started_s += takes_s
            task.finished_s += takes_s
            set_timer(state.timers, len(state.cells) + server, task.finished_s)
    cpu.checking_s += takes_s
    return cpu.checking_s
