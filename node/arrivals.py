"""One cell's share of the tasks that the seed has drawn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.node.graph import StepGraph
from edgeledger.node.task import Task
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World


class Arrivals:
    """Every call makes new tasks, as they arose and with no parts yet."""

    def __init__(self, scenario: Scenario, world: World, cell: int) -> None:
        ids = np.flatnonzero(world.cell == cell)
        drawn = world.bits, world.cycles, world.created_s, world.deadline_s, world.source, world.task_class
        self._columns: list[NDArray[Any]] = [ids, *(column[ids] for column in (*drawn, world.result_bits))]
        graphs = np.array([graph and StepGraph(graph) for graph in scenario.workload.graphs], object)
        self._columns.append(graphs[world.task_class[ids]])
        self._first_rows = np.searchsorted(world.slot[ids], np.arange(scenario.slots + 1))

    def in_slot(self, slot: int) -> list[Task]:
        rows = slice(*self._first_rows[slot : slot + 2])
        return list(map(Task, *(column[rows].tolist() for column in self._columns)))

    def task(self, task_id: int) -> Task:
        row = np.searchsorted(self._columns[0], task_id)
        return Task(*(column.item(row) for column in self._columns))
