"""The kernels that play whole episodes, a slot at a time, and report what the controller would see."""

from typing import Any

from edgeledger.controller.cells.twin.backend import compiled
from edgeledger.controller.cells.twin.chain import chain_event, proposer_at
from edgeledger.controller.cells.twin.events import fault_event, measure, play_slot
from edgeledger.controller.cells.twin.queues import set_timer
from edgeledger.controller.cells.twin.state import EXECUTED, NEW, NOBODY, NONE, Record, Setup, State, episode
from edgeledger.controller.cells.twin.tasks import charge_deadline, reject
from edgeledger.model import admission

_open_limit, _note_rejection = compiled(admission.open_limit), compiled(admission.note_rejection)


@compiled
def begin(row: int, states: State, setup: Setup, tables: Any) -> None:
    state = episode(states, row)
    state.chain.proposer = proposer_at(state, setup, 0)
    set_timer(state.timers, fault_event(state), setup.faults[0].at_s)
    _report(state, setup, tables[row])


@compiled
def step(row: int, states: State, setup: Setup, tables: Any, decision: Any, until_s: float) -> None:
    state = episode(states, row)
    server, validators, interval, block_size = decision
    for cell in range(len(state.cells)):
        state.cells[cell].choice = server[row, cell]
    play_slot(state, setup, validators[row], interval[row], block_size[row], until_s)
    _report(state, setup, tables[row])


@compiled
def _report(state: State, setup: Setup, table: Any) -> None:
    """Fill in the observation's fields for the coming slot."""
    chain, now_s = state.chain, state.chain.slot * setup.slot_s
    chain.since_proposal_s = now_s - max(chain.proposed_s, 0.0)
    chain.mempool = state.queues[chain_event(state)].length - max(chain.in_flight, 0)
    _offer(state, setup, now_s)
    measure(state, setup)

    listed, index = 0, chain.oldest_task
    while index < len(state.tasks) and state.tasks[index].slot <= chain.slot:
        task = state.tasks[index]
        index += 1
        in_play = task.stage == NEW or now_s - task.created_s <= max(task.deadline_s, setup.horizon_s)
        if in_play and task.stage <= EXECUTED:
            _list(table[listed], task, now_s)
            table[listed].task_id = index - 1
            listed += 1
        elif not listed:
            chain.oldest_task = index
    for stale in range(listed, chain.listed_tasks):
        row = table[stale]
        row.task_stage, row.task_cell, row.task_server = NONE, 0, 0
        row.task_bits, row.task_cycles, row.task_age_s, row.task_deadline_s = 0.0, 0.0, 0.0, 0.0
    chain.listed_tasks = listed


@compiled
def _offer(state: State, setup: Setup, now_s: float) -> None:
    """A cell with too many open tasks rejects a new one before the controller hears of it."""
    index = state.chain.next_task
    for number in range(len(state.cells)):  # A slot's tasks are in the order of their cells.
        cell, first = state.cells[number], index
        while index < len(state.tasks) and state.tasks[index].slot <= state.chain.slot:
            if state.tasks[index].cell != number:
                break
            index += 1
        waited_s = cell.open_tasks * now_s - cell.open_created_s
        taken = _open_limit(setup.cell_limits[number], cell, now_s, cell.open_tasks, waited_s, cell.final_tasks)
        taken -= cell.open_tasks
        cell.final_tasks = 0
        for place in range(first, index):
            task = state.tasks[place]
            cell.open_tasks += 1
            cell.open_created_s += task.created_s
            if place - first >= taken:
                _note_rejection(cell, now_s)
                task.server, task.sent_s, task.arrived_s = NOBODY, now_s, now_s
                charge_deadline(state, setup, task, 1.0)
                reject(state, setup, task, now_s)


@compiled
def _list(row: Record, task: Record, now_s: float) -> None:
    row.task_stage, row.task_cell = task.stage, task.cell
    row.task_server = NOBODY if task.stage == NEW else task.server
    row.task_bits, row.task_cycles = task.bits, task.cycles
    row.task_age_s, row.task_deadline_s = now_s - task.created_s, task.deadline_s
