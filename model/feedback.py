"""What a policy is told after each slot. It is what the cells saw, who cannot tell a forged result from a true one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.episode import Columns
from edgeledger.model.reward import deadline_charges
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import STAGES, World

_COMMON = (
    *("task_id", "slot", "cell", "server", "class", "bits", "cycles", "created_s", "deadline_s"),
    *(f"{stage}_s" for stage in STAGES),
    *("latency_s", "outcome", "energy_j", "reward", "repeated"),
)
FEEDBACK_COLUMNS = {"cells": (*_COMMON, "local", "price"), "devices": (*_COMMON, "device", "privacy", "tokens")}
_LEFT_OUT = {"class": int, "local": bool, "repeated": bool}
"""The types of the columns that an engine leaves out where they are all zero."""


@dataclass(frozen=True)
class Feedback:
    slot: int
    """The slot that has just ended. The last one's feedback covers the drain too."""
    reward: float
    tasks: Columns
    """The tasks that settled in it, with the same columns on every engine."""
    device_rewards: NDArray[np.float64]
    """For `devices`, each device's, whose mean is `reward`. For `cells` it is empty."""

    @classmethod
    def of(cls, scenario: Scenario, slot: int, tasks: Columns, earnings: NDArray[np.float64]) -> Self:
        """`earnings` has one entry for each device, or one in all. The columns are copies."""
        zeros: Columns = {name: np.zeros(len(tasks["task_id"]), kind) for name, kind in _LEFT_OUT.items()}
        known = zeros | tasks
        told = {name: np.array(known[name]) for name in FEEDBACK_COLUMNS[scenario.problem]}
        told |= {name: column.astype(np.int64) for name, column in told.items() if column.dtype.kind in "iu"}
        return cls(slot, float(earnings.mean()), told, np.array(earnings[: None if "device" in told else 0]))

    @classmethod
    def joined(cls, slot: int, parts: Sequence[Self]) -> Self:
        tasks = {name: np.concatenate([part.tasks[name] for part in parts]) for name in parts[0].tasks}
        return cls(slot, sum(part.reward for part in parts), tasks, np.sum([p.device_rewards for p in parts], axis=0))


class RewardBook:
    """Turns the tasks that settle in one episode into each slot's feedback, so that each task counts once.

    In `cells` an open task costs its penalty as its deadline passes. A task that settles later, or settles again after
    a dispute, adds only the difference to what it has counted so far.
    """

    def __init__(self, scenario: Scenario, world: World) -> None:
        self._scenario, self._world = scenario, world
        self._counted, self._has_settled = np.zeros(len(world.slot)), np.zeros(len(world.slot), bool)
        self._due_slots = np.floor((world.created_s + world.deadline_s) / scenario.slot)
        charges_open_tasks = scenario.problem == "cells" and not scenario.reward.function
        self._not_yet_due = np.argsort(self._due_slots) if charges_open_tasks else np.zeros(0, np.intp)
        self._due_slots = self._due_slots[self._not_yet_due]

    def close(self, slot: int, tasks: Columns) -> Feedback:
        """`tasks` settled since the last call, and have their `reward`. Call it for slots in order."""
        scenario, ids = self._scenario, tasks["task_id"]
        news = {"slot": self._world.slot[ids], "repeated": self._has_settled[ids]}
        gains = tasks["reward"] - self._counted[ids]
        self._counted[ids], self._has_settled[ids] = tasks["reward"], True
        if scenario.problem == "devices":
            earnings = np.bincount(tasks["device"], gains, scenario.devices.count).astype(float)
        else:
            earnings = np.array([gains.sum() - self._charge_overdue(slot)]) / scenario.slot
        return Feedback.of(scenario, slot, tasks | news, earnings)

    def _charge_overdue(self, slot: int) -> float:
        world, count = self._world, np.searchsorted(self._due_slots, slot, side="right")
        due = self._not_yet_due[:count]
        self._not_yet_due, self._due_slots = self._not_yet_due[count:], self._due_slots[count:]
        due = due[~self._has_settled[due]]
        drawn: Columns = {"bits": world.bits[due], "cycles": world.cycles[due], "class": world.task_class[due]}
        self._counted[due] = -deadline_charges(self._scenario, drawn)
        return float(-self._counted[due].sum())
