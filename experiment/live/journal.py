"""Picks out the rows of a live run that are known and not yet on disk."""

from typing import Any

import numpy as np

from edgeledger.experiment.live.log import Log, stacked
from edgeledger.experiment.live.result import Snapshot
from edgeledger.model.episode import Columns, Episode
from edgeledger.scenario.schema.scenario import Scenario


class Journal:
    """A row is given once, as it first stands. The tables that replace these at a run's end have any later news."""

    def __init__(self, scenario: Scenario, log: Log) -> None:
        self._scenario, self._log = scenario, log
        self._tasks_given = np.zeros(len(log.settled), bool)
        self._height_given = 0
        self._slots: list[Columns] = []
        self._decision: Any = None

    def note(self, now: Snapshot) -> None:
        """Make the row of the slot that this snapshot ends."""
        if not 0 < now.slot <= self._scenario.slots:
            return
        self._decision = self._log.decisions.get(now.slot - 1, self._decision)
        self._slots.append(self._log.slot_row(now.slot - 1, now.reward, self._decision))

    def take(self) -> Episode | None:
        """The new rows, if a slot has ended since the last call."""
        if not self._slots:
            return None
        log, slots, self._slots = self._log, self._slots, []
        tasks = np.flatnonzero(log.settled & ~self._tasks_given)
        self._tasks_given[tasks] = True
        first = self._height_given + 1
        while self._height_given + 1 in log.blocks:
            self._height_given += 1
        return Episode(
            log.task_columns(tasks),
            stacked(slots),
            log.block_columns(np.arange(first, self._height_given + 1)),
            steps=log.steps.columns(tasks),
            failures=log.failures,
        )
