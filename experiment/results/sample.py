"""The part of an episode that figures are about, and the arithmetic on its columns.

An episode may have ten million tasks, so no more than two columns are ever copied at once.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.episode import Episode
from edgeledger.model.system import System
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import LATE, ON_TIME, OUTCOMES

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

PERCENTILES = (50, 95, 99)
_CHUNK_TASKS = 1 << 18


def warmup_slots(scenario: Scenario) -> int:
    return math.ceil(round(scenario.warmup / scenario.slot, 9))


def is_final(episode: Episode) -> Mask:
    return np.asarray(episode.tasks["outcome"] <= LATE)


class Sample:
    """The slots after `warmup` and the tasks created in them, of one class or of all. A figure with no data is None."""

    def __init__(
        self, episode: Episode, scenario: Scenario, task_class: int | None = None, system: System | None = None
    ) -> None:
        self._given_system = system
        self.episode, self.scenario, self.task_class = episode, scenario, task_class
        self._tasks, self._first_slot = episode.tasks, warmup_slots(scenario)
        self._start_s, self._stop_s = self._first_slot * scenario.slot, len(episode.slots["slot"]) * scenario.slot
        self._span_s = max(self._stop_s - self._start_s, 0.0)
        self._of_class = np.True_ if task_class is None else self._tasks["class"] == task_class
        self.counted: Mask = (self._tasks["created_s"] >= self._start_s) & self._of_class
        self.final: Mask = self.counted & is_final(episode)

    def has(self, column: str) -> bool:
        return column in self._tasks or column in self.episode.slots or column in self.episode.blocks

    @cached_property
    def outcomes(self) -> list[int]:
        """How many tasks had each."""
        return [int(np.count_nonzero(self.counted & (self._tasks["outcome"] == each))) for each in range(len(OUTCOMES))]

    def share(self, *outcomes: int) -> float | None:
        offered = sum(self.outcomes)
        return sum(self.outcomes[outcome] for outcome in outcomes) / offered if offered else None

    def task_mean(self, column: str) -> float | None:
        return _mean(self._tasks[column][self.counted])

    def final_mean(self, column: str) -> float | None:
        return _mean(self._tasks[column][self.final])

    def slot_mean(self, column: str) -> float | None:
        return _mean(self.episode.slots[column][self._first_slot :])

    def block_mean(self, column: str) -> float | None:
        """Over the blocks proposed after the warm-up. Without a ledger, whatever blocks would cost is 0."""
        blocks = self.episode.blocks
        return _mean(blocks[column][blocks["proposed_s"] >= self._start_s]) if self._system.chain.has_ledger else 0.0

    def latency_percentile_s(self, rank: int) -> float | None:
        return self._percentiles_s.get(rank)

    def throughput_per_s(self) -> float | None:
        """Tasks that became final after the warm-up, over the time that they really took.

        Paper B's model has its own figure, Φ of Eq 12, which leaves out the records that a block has no room for.
        """
        if self.task_class is None and self.has("throughput_per_s"):
            return self.slot_mean("throughput_per_s")
        if not self._span_s:
            return None
        tasks, final = self._tasks, is_final(self.episode) & self._of_class
        final_rate = self._best_rate(tasks["created_s"] + tasks["latency_s"], final)
        # A block just after the warm-up holds work from before its end, so the executions begun since are timed too.
        executed_s = tasks["created_s"] + tasks["latency_s"]
        executed_s -= tasks["finality_s"]
        for rows in self._chunks():
            final[rows] &= executed_s[rows] - tasks["execute_s"][rows] >= self._start_s - 1e-9
        return min(final_rate, self._best_rate(executed_s, final))

    def fairness(self) -> float | None:
        """Jain's index of the cells' on-time shares, over the cells that had tasks."""
        offered, on_time = np.zeros((2, self.scenario.cells.count))
        for rows in self._chunks():
            cell, counted = self._tasks["cell"][rows].astype(np.intp), self.counted[rows]
            offered += np.bincount(cell, counted, len(offered))
            on_time += np.bincount(cell, counted & (self._tasks["outcome"][rows] == ON_TIME), len(offered))
        shares = on_time[offered > 0] / offered[offered > 0]
        return float(shares.sum() ** 2 / (len(shares) * (shares**2).sum())) if shares.any() else None

    def utilisation(self, servers: int | slice = slice(None)) -> float | None:
        """The share of the time that the cores of one server, or of all, worked."""
        core_s = self._system.servers["cores"][servers].sum() * self._span_s
        return float(self._busy_s[servers].sum() / core_s) if core_s else None

    @cached_property
    def server_energies_j(self) -> Floats:
        cpus = self._system.servers
        return np.asarray(cpus["idle_w"] * self._span_s + self._busy_s * cpus["speed_hz"] * cpus["joules_per_cycle"])

    def total_energy_j(self) -> float:
        """That of the servers, idle and busy, and that of the sources' radios and CPUs."""
        tasks, cpus = self._tasks, self._system.servers
        tasks_j = float(tasks["energy_j"].sum(where=self.counted))
        if self._system.splits:  # A split task bears its part of the verification too, so only idling is left.
            return tasks_j + float(cpus["idle_w"].sum()) * self._span_s
        # What a task's execution took is in its own energy and in its server's, and must count once.
        for rows in self._chunks():
            server = tasks["server"][rows]
            executed = self.counted[rows] & (server >= 0) & np.isfinite(tasks["execute_s"][rows])
            tasks_j -= float(np.sum(tasks["cycles"][rows][executed] * cpus["joules_per_cycle"][server[executed]]))
        return tasks_j + float(self.server_energies_j.sum())

    @cached_property
    def _system(self) -> System:
        return self._given_system or System.of(self.scenario)

    @cached_property
    def _busy_s(self) -> Floats:
        return np.asarray(self.episode.slots["busy_s"][self._first_slot :].sum(axis=0))

    @cached_property
    def _percentiles_s(self) -> dict[int, float]:
        latency_s = self._tasks["latency_s"][self.final]
        if not len(latency_s):
            return {}
        latency_s.sort()  # For an episode of usual length, `np.percentile` takes three times as long.
        places = np.array(PERCENTILES) / 100 * (len(latency_s) - 1)
        found = np.interp(places, np.arange(len(latency_s), dtype=float), latency_s)
        return dict(zip(PERCENTILES, found.tolist(), strict=True))

    def _chunks(self) -> Iterator[slice]:
        return (slice(first, first + _CHUNK_TASKS) for first in range(0, len(self.counted), _CHUNK_TASKS))

    def _best_rate(self, ends_s: Floats, chosen: Mask) -> float:
        """The most ends a second from the warm-up's end until the last slot's or any later moment. Sorts `ends_s`.

        The drain thus counts for as long as work goes on at the same pace, and a straggler does not stretch the time.
        """
        ends_s[~chosen] = -np.inf
        ends_s.sort()
        early, in_time = np.searchsorted(ends_s, (self._start_s, self._stop_s))
        in_drain = np.arange(in_time - early + 1, len(ends_s) - early + 1) / (ends_s[in_time:] - self._start_s)
        return float(np.max(in_drain, initial=(in_time - early) / self._span_s))


def _mean(values: NDArray[Any]) -> float | None:
    return float(values.sum() / len(values)) if len(values) else None
