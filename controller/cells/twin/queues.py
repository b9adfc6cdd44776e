"""Timers and queues of tasks, in fixed memory.

Each source of events has one timer. Timers and queues are numbered alike: the cells, the servers' CPUs, the chain.
After those come a timer for the proposal on its way to each server, and one for the next fault.
"""

from typing import Any

from edgeledger.controller.cells.twin.backend import compiled
from edgeledger.controller.cells.twin.state import NOBODY, Record


@compiled
def set_timer(timers: Any, event: int, due_s: float) -> None:
    """The timers are the leaves of a tournament, whose winner `timers[1]` is the next event. The lowest wins a tie."""
    node = (len(timers) >> 1) + event
    timers[node].due_s = due_s
    while node > 1:
        left = node & ~1
        winner = timers[left + (timers[left + 1].due_s < timers[left].due_s)]
        node >>= 1
        timers[node].due_s = winner.due_s
        timers[node].event = winner.event


@compiled
def timer_s(timers: Any, event: int) -> Any:
    return timers[(len(timers) >> 1) + event].due_s


@compiled
def push(tasks: Any, queue: Record, index: int, due_s: float) -> None:
    """Insert a task in order of `due_s`. Its place is nearly always the tail, so the search starts there."""
    before, after = queue.tail, NOBODY
    while before != NOBODY and tasks[before].due_s > due_s:
        before, after = tasks[before].before, before
    task = tasks[index]
    task.due_s, task.before, task.after = due_s, before, after
    if before == NOBODY:
        queue.head = index
    else:
        tasks[before].after = index
    if after == NOBODY:
        queue.tail = index
    else:
        tasks[after].before = index
    queue.length += 1


@compiled
def pop(tasks: Any, queue: Record) -> Any:
    index = queue.head
    queue.head = tasks[index].after
    if queue.head == NOBODY:
        queue.tail = NOBODY
    else:
        tasks[queue.head].before = NOBODY
    queue.length -= 1
    return index
