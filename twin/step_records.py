"""The records of a task's steps: a run of them in `TwinState.steps` while it is open, and its rows of the log."""

from typing import Any

from edgeledger.twin.compiling import compiled
from edgeledger.twin.records import AS_SOURCE, NOBODY, Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import TwinState


@compiled
def open_steps(state: TwinState, setup: Setup, place: int) -> None:
    """For a task of a class with a graph. A class's runs are all of one length, so each class uses its own again."""
    task, progress = state.tasks[place], state.progress
    graph = setup.graphs.classes[task.task_class]
    task.steps, task.first_step = graph.steps, state.free_steps[task.task_class]
    if task.first_step == NOBODY:
        task.first_step = progress.steps_used
        progress.steps_used += graph.steps
    else:
        state.free_steps[task.task_class] = state.steps[task.first_step].next_free
    if task.id != NOBODY:
        task.first_logged = progress.steps_offered
        progress.steps_offered += graph.steps
    for number in range(graph.steps):
        step = state.steps[task.first_step + number]
        step.terms, step.part, step.server, step.sendings = graph.first + number, NOBODY, AS_SOURCE, 0
        step.inputs_left, step.finished, step.holds_output = 0, False, False


@compiled
def free_steps(state: TwinState, task: Record) -> None:
    state.steps[task.first_step].next_free = state.free_steps[task.task_class]
    state.free_steps[task.task_class] = task.first_step


@compiled
def terms_of(state: TwinState, setup: Setup, step: int) -> Any:
    """Its `model.graphs.STEP`."""
    return setup.graphs.steps[state.steps[step].terms]


@compiled
def has_parents(state: TwinState, setup: Setup, part: Record) -> Any:
    return part.step != NOBODY and terms_of(state, setup, part.step).inputs > 0


@compiled
def upload_bits(task: Record, terms: Record) -> Any:
    return 0.0 if terms.inputs else task.bits


@compiled
def logged(state: TwinState, part: Record) -> Any:
    """A step's row of the log. Where no results are kept, all share the only one."""
    task = state.tasks[part.task]
    return state.step_log[min(task.first_logged + part.step - task.first_step, len(state.step_log) - 1)]
