"""Finds the tasks that convicted cheats worked on. It reads the cell's own replica, so nothing is ever forgotten."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from edgeledger.ledger.restart import replay
from edgeledger.ledger.state import State
from edgeledger.ledger.statements import Record, step_of
from edgeledger.ledger.store import Store
from edgeledger.runtime.clock import Clock

# Reading this many records takes a few milliseconds. The cell's other work then gets a turn.
_RECORDS_AT_ONCE = 100


class StandingRecord(NamedTuple):
    """The record that counts for one part of a task."""

    record: Record
    height: int


class Recall:
    """One pass over the chain. `on_done` gets all standing records of each task in which a cheat's record stands."""

    def __init__(
        self,
        cell: str,
        store: Store,
        genesis_state: State,
        clock: Clock,
        on_done: Callable[[list[list[StandingRecord]]], None],
    ) -> None:
        self._cell, self._store, self._state, self._clock, self._on_done = cell, store, genesis_state, clock, on_done
        self._tasks: defaultdict[int, dict[int, StandingRecord]] = defaultdict(dict)
        """By task, and then by the part's first index."""
        clock.call_at(clock.now(), self._read_on)

    def _read_on(self) -> None:
        read = 0
        for block in replay(self._store, self._state):
            for record in block.records(self._cell):
                self._note(StandingRecord(record, block.height))
            read += 1 + block.facts.records
            if read >= _RECORDS_AT_ONCE:
                self._clock.call_at(self._clock.now(), self._read_on)
                return
        cheats = {node for node, offence in self._state.convicted.items() if offence == "cheating"}
        tasks = ([parts[index] for index in sorted(parts)] for parts in self._tasks.values())
        self._on_done([parts for parts in tasks if any(each.record.server in cheats for each in parts)])

    def _note(self, new: StandingRecord) -> None:
        """A record takes the place of a convict's with the same index, and of any with a lower one."""
        work = new.record.assignment
        parts, first_index = self._tasks[work.task_id], step_of(work.part)
        if first_index not in parts or work.part >= parts[first_index].record.assignment.part:
            parts[first_index] = new
