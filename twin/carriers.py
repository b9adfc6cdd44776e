"""Messages to steps that are on their way: parents' outputs, and the orders of steps that have parents.

Each is a part record that carries it. They are sent in no order of arrival, so they wait in a skew heap (Sleator and
Tarjan, "Self-adjusting heaps", 1986), whose two children of a record are its `before` and `after`.
"""

from typing import Any

from edgeledger.model.system import LOCAL
from edgeledger.twin.compiling import compiled
from edgeledger.twin.outcomes import close_task
from edgeledger.twin.queues import free_part, new_part, set_timer
from edgeledger.twin.records import CARRYING, NEVER, NOBODY, Record
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import CARRIER_TIMER, TwinState, own_timer


@compiled
def new_carrier(state: TwinState, place: int, step: int, edge: int, bits: float) -> Any:
    """Of the output on an edge to a step, or with NOBODY of the step's order. It is from the cell until it is sent."""
    index = new_part(state, place, LOCAL, bits, 0.0)
    carrier = state.parts[index]
    carrier.stage, carrier.step, carrier.edge, carrier.attempt = CARRYING, step, edge, state.steps[step].sendings
    state.tasks[place].carriers += 1
    return index


@compiled
def free_carrier(state: TwinState, index: int) -> None:
    """A task's records stay in use until its last carrier is through, even if it has its outcome."""
    place = state.parts[index].task
    task = state.tasks[place]
    free_part(state, index)
    task.carriers -= 1
    if not task.carriers and not task.parts_left:
        close_task(state, place)


@compiled
def await_carrier(state: TwinState, setup: Setup, index: int, due_s: float) -> None:
    carrier = state.parts[index]
    carrier.due_s, carrier.before, carrier.after = due_s, NOBODY, NOBODY
    _set_first(state, setup, _merge(state.parts, state.progress.first_carrier, index))


@compiled
def next_carrier(state: TwinState, setup: Setup) -> Any:
    """Take the one that the timer was set for."""
    index = state.progress.first_carrier
    _set_first(state, setup, _merge(state.parts, state.parts[index].before, state.parts[index].after))
    return index


@compiled
def _set_first(state: TwinState, setup: Setup, index: int) -> None:
    state.progress.first_carrier = index
    set_timer(state.timers, own_timer(setup, CARRIER_TIMER), NEVER if index == NOBODY else state.parts[index].due_s)


@compiled
def _is_before(one: Record, other: Record) -> Any:
    """Steps that become ready at the same time join their queue in the graph's order."""
    return one.due_s < other.due_s or (one.due_s == other.due_s and one.step < other.step)


@compiled
def _merge(parts: Any, one: int, other: int) -> int:
    """Returns the root of the two heaps as one."""
    if one == NOBODY or other == NOBODY:
        return max(one, other)
    if _is_before(parts[other], parts[one]):
        one, other = other, one
    root = one
    while other != NOBODY:
        top = parts[one]
        one, top.after = top.after, top.before
        if one == NOBODY or _is_before(parts[other], parts[one]):
            one, other = other, one
        top.before = one
    return root
