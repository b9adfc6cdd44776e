"""Picks out the rows of a live run that are known and not yet on disk."""

from typing import Any

import numpy as np

from edgeledger.controller.cells.results import settings_columns
from edgeledger.experiment.live.log import Log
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
        row = {"slot": now.slot - 1, "reward": now.reward, "queue_tasks": now.queue_tasks}
        row |= self._split() if self._scenario.problem == "devices" else self._choices(now)
        self._slots.append({name: np.array(value) for name, value in row.items()})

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
            {name: np.stack([row[name] for row in slots]) for name in slots[0]},
            log.block_columns(np.arange(first, self._height_given + 1)),
        )

    def _split(self) -> dict[str, Any]:
        if self._decision:
            return {"shares": self._decision.shares[0], "powers_w": self._decision.powers_w[0]}
        devices, servers = self._scenario.devices.count, len(self._scenario.servers)
        return {"shares": np.zeros((devices, servers + 1)), "powers_w": np.zeros((devices, servers))}

    def _choices(self, now: Snapshot) -> dict[str, Any]:
        scenario, decision = self._scenario, self._decision
        seats = np.isin(np.arange(len(scenario.servers)), now.validators)
        applied = {"validators": seats, "interval_s": float(now.interval_s), "block_bits": float(now.block_bits)}
        asked = {**applied, "server": np.full(scenario.cells.count, -1)}
        if decision:
            batch = settings_columns(scenario, decision.validators, decision.interval, decision.block_size)
            asked = {name: column[0] for name, column in {**batch, "server": decision.server}.items()}
        return asked | {f"applied_{name}": value for name, value in applied.items()}
