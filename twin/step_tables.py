"""A task's steps as rows of the task table, and back again for a rollout."""

from typing import Any

from edgeledger.model.system import LOCAL
from edgeledger.twin import links, network
from edgeledger.twin.carriers import await_carrier, new_carrier
from edgeledger.twin.compiling import compiled
from edgeledger.twin.parts import seen_stage
from edgeledger.twin.queues import new_part
from edgeledger.twin.records import EXECUTED, FINAL, NEW, NOBODY, UPLOADING, WAITING, Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState
from edgeledger.twin.step_records import terms_of, upload_bits


@compiled
def list_steps(state: TwinState, setup: Setup, place: int, table: Any, first: int, now_s: float) -> None:
    """Row `first` has what is true of the whole task. It becomes step 0's, and the other steps' rows follow."""
    task = state.tasks[place]
    for number in range(task.steps):
        table[first + number] = table[first]
        row, step = table[first + number], state.steps[task.first_step + number]
        terms = terms_of(state, setup, task.first_step + number)
        row.task_step, row.task_bits, row.task_cycles = number, upload_bits(task, terms), terms.cycles
        if not task.parts:
            row.task_stage, row.task_server = NEW, NOBODY
        elif step.part == NOBODY:
            row.task_stage, row.task_server = FINAL, step.server
        else:
            stage = seen_stage(state.parts[step.part], now_s)
            waits = step.inputs_left > 0 or (terms.inputs > 0 and stage == UPLOADING)
            row.task_stage, row.task_server = WAITING if waits else stage, step.server


@compiled
def restore_step(state: TwinState, setup: Setup, place: int, row: Record, index: int) -> None:
    """After its parents. `index` is its part, unless it is final or waits."""
    task = state.tasks[place]
    number = task.first_step + row.task_step
    step, terms = state.steps[number], terms_of(state, setup, number)
    step.server, step.part = row.task_server, index
    step.finished = step.holds_output = row.task_stage in (EXECUTED, FINAL)
    if row.task_stage == WAITING:
        step.part = new_part(state, place, step.server, terms.input_bits, terms.cycles)
        state.parts[step.part].stage, state.parts[step.part].launched_s = UPLOADING, 0.0
        task.parts_left += 1
        # One message stands for the order and for the outputs that have been sent.
        due_s = _await_parents(state, setup, task, number)
        await_carrier(state, setup, new_carrier(state, place, number, NOBODY, 0.0), due_s)
    if step.part != NOBODY:
        state.parts[step.part].step = number
    task.parts = task.steps


@compiled
def _await_parents(state: TwinState, setup: Setup, task: Record, number: int) -> float:
    """Count the unfinished ones. The others' outputs are taken to be last in their links' backlogs."""
    step, terms, due_s = state.steps[number], terms_of(state, setup, number), 0.0
    for rank in range(terms.first_input, terms.first_input + terms.inputs):
        parent = state.steps[task.first_step + setup.graphs.edges[setup.graphs.edges[rank].by_child].parent]
        if not parent.finished:
            step.inputs_left += 1
        elif parent.server == LOCAL and step.server != LOCAL:
            due_s = max(due_s, state.sources[task.source].channel_backlog_s)
        elif step.server >= 0 and step.server != parent.server:
            way_s = links.delay_s(state, setup, parent.server, step.server)
            if setup.routed:
                way_s += network.plan(state, setup, parent.server, step.server, 0.0, 0.0, 0)[0]
            else:
                way_s += state.link_free_s[parent.server, step.server]
            due_s = max(due_s, way_s)
    return due_s
