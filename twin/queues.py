"""Timers, and queues of parts, in fixed memory. Each source of events has one timer."""

from typing import Any

from edgeledger.twin.compiling import compiled, inlined
from edgeledger.twin.records import NEVER, NOBODY, UNUSED
from edgeledger.twin.state import TwinState
from edgeledger.twin.trust_records import ORDER


@inlined
def set_timer(timers: Any, event: int, due_s: float) -> None:
    """The timers are the leaves of a tournament, whose winner `timers[1]` is the next event. The lowest wins a tie."""
    node = (len(timers) >> 1) + event
    if timers[node].due_s == due_s:
        return
    timers[node].due_s = due_s
    # This loop is the twin's hottest. The winner is carried up in variables and chosen by arithmetic, since the CPU
    # would have to wait for a value that it has just stored, and cannot predict a branch here.
    while node > 1:
        rival_s, rival = timers[node ^ 1].due_s, timers[node ^ 1].event
        loses = (rival_s < due_s) | ((rival_s == due_s) & (node & 1))
        event ^= (event ^ rival) & -loses
        due_s = rival_s if rival_s < due_s else due_s
        node >>= 1
        timers[node].due_s, timers[node].event = due_s, event


@compiled
def timer_s(timers: Any, event: int) -> Any:
    return timers[(len(timers) >> 1) + event].due_s


@inlined
def push(state: TwinState, number: int, index: int, due_s: float) -> None:
    """Insert a part in order of `due_s`, behind its equals. Its place is nearly always the tail, so start there."""
    parts, queue = state.parts, state.queues[number]
    before, after = queue.tail, NOBODY
    while before != NOBODY and parts[before].due_s > due_s:
        before, after = parts[before].before, before
    part = parts[index]
    part.due_s, part.before, part.after, part.queue = due_s, before, after, number
    if before == NOBODY:
        queue.head = index
    else:
        parts[before].after = index
    if after == NOBODY:
        queue.tail = index
    else:
        parts[after].before = index
    queue.length += 1


@inlined
def pop(state: TwinState, number: int) -> Any:
    queue = state.queues[number]
    index = queue.head
    queue.head = state.parts[index].after
    if queue.head == NOBODY:
        queue.tail = NOBODY
    else:
        state.parts[queue.head].before = NOBODY
    queue.length -= 1
    state.parts[index].queue = NOBODY
    return index


@compiled
def remove(state: TwinState, index: int) -> None:
    """Take a part out of its queue, wherever it stands."""
    part = state.parts[index]
    queue = state.queues[part.queue]
    if part.before == NOBODY:
        queue.head = part.after
    else:
        state.parts[part.before].after = part.after
    if part.after == NOBODY:
        queue.tail = part.before
    else:
        state.parts[part.after].before = part.before
    queue.length -= 1
    part.queue = NOBODY


@compiled
def head_due_s(state: TwinState, number: int) -> Any:
    head = state.queues[number].head
    return NEVER if head == NOBODY else state.parts[head].due_s


@inlined
def new_part(state: TwinState, task: int, server: int, bits: float, cycles: float) -> Any:
    progress = state.progress
    index = progress.free_part
    if index == NOBODY:
        index = progress.parts_used
        progress.parts_used += 1
    else:
        progress.free_part = state.parts[index].after
    part = state.parts[index]
    part.task, part.server, part.bits, part.cycles = task, server, bits, cycles
    part.attempt, part.on_air_s, part.download_s, part.queue = 0, 0.0, 0.0, NOBODY
    part.bound_for, part.step, part.purpose = NOBODY, NOBODY, ORDER
    return index


@compiled
def free_part(state: TwinState, index: int) -> None:
    part = state.parts[index]
    part.stage, part.after = UNUSED, state.progress.free_part
    state.progress.free_part = index
