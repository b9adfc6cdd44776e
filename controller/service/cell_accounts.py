"""The columns and the reward of a live `cells` run, as `accounts.Accounts` describes them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.results import settings_columns
from edgeledger.model.episode import Columns
from edgeledger.model.reward import slot_rewards, task_rewards
from edgeledger.model.system import System
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World, uplink_bps


class CellAccounts:
    def __init__(self, scenario: Scenario, world: World) -> None:
        self._scenario, system, tasks = scenario, System.of(scenario), len(world.slot)
        self._has_local = system.local is not None
        self._cpus = system.cpus
        self._first_servers = uplink_bps(scenario).argmax(axis=1)
        self._radio_j, self._work_j, self._price = np.zeros((3, tasks))
        self._local = np.zeros(tasks, bool)

    def note_spent(self, server: int, tick: pb.Tick) -> None:
        if tick.radio_j.task_ids:
            np.add.at(self._radio_j, tick.radio_j.task_ids[:], tick.radio_j.amounts[:])
        if tick.cycles.task_ids:
            tasks, cycles = np.array(tick.cycles.task_ids[:]), np.array(tick.cycles.amounts[:])
            np.add.at(self._work_j, tasks, cycles * self._cpus[server]["joules_per_cycle"])
            np.add.at(self._price, tasks, cycles * self._cpus[server]["price_per_cycle"])

    def note_tasks(self, tick: pb.Tick) -> None:
        if self._has_local:
            self._local[[row.task_id for row in tick.tasks if row.local]] = True

    def task_columns(self, tasks: Columns, blocks_of: Callable[[NDArray[Any]], Columns]) -> Columns:
        rows, server = tasks["task_id"], tasks["server"]
        # A task with a result was executed whole, even if its server was lost before it could report that.
        executed = tasks["cycles"] * ~np.isnan(tasks["execute_s"])
        work_j = np.maximum(self._work_j[rows], executed * self._cpus["joules_per_cycle"][server])
        price = np.maximum(self._price[rows], executed * self._cpus["price_per_cycle"][server])
        local = {"local": self._local[rows]} if self._has_local else {}
        return tasks | local | {"energy_j": self._radio_j[rows] + work_j, "price": price}

    def task_rewards(self, tasks: Columns, blocks: Columns) -> NDArray[np.float64]:
        return task_rewards(self._scenario, tasks, blocks)

    def slot_rewards(self, tasks: Columns, blocks: Columns, slots: int) -> NDArray[np.float64]:
        return slot_rewards(self._scenario, tasks, blocks, slots)

    def slot_row(self, decision: Any, in_force: Columns) -> Columns:
        """Before the first decision, each cell sends to the server that it has the fastest link to."""
        asked = {**in_force, "server": self._first_servers}
        if decision:
            batch = settings_columns(self._scenario, decision.validators, decision.interval, decision.block_size)
            asked = {name: column[0] for name, column in {**batch, "server": decision.server}.items()}
        return asked | {f"applied_{name}": value for name, value in in_force.items()}
