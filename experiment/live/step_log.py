"""Gathers what cells say about the steps of their tasks, for `Episode.steps`."""

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.episode import Columns
from edgeledger.model.graphs import step_rows
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import World

_TIMES = ("ready_s", "started_s", "finished_s")


class StepLog:
    """Every step of the seed's world has a row from the start, as one that was never sent."""

    def __init__(self, scenario: Scenario, world: World) -> None:
        self._has_graphs = scenario.workload.has_graphs
        task, step = step_rows(scenario, world.task_class)
        self._columns: Columns = {
            "task_id": task,
            "class": world.task_class[task],
            "step": step,
            "cell": world.cell[task],
            "server": np.full(len(task), -1),
            "local": np.zeros(len(task), bool),
            **{name: np.full(len(task), np.nan) for name in (*_TIMES, "final_s")},
            "block": np.full(len(task), -1),
            "attempts": np.zeros(len(task), int),
        }

    def note(self, task: pb.TaskRow) -> None:
        """A task that is settled again may have been rebuilt from the chain, so only steps that were sent are news."""
        if not task.steps:
            return
        columns = self._columns
        first = int(np.searchsorted(columns["task_id"], task.task_id))
        for row, step in enumerate(task.steps, first):
            if step.attempts or not columns["attempts"][row]:
                columns["server"][row], columns["local"][row] = step.server, step.local
                columns["block"][row], columns["attempts"][row] = step.block, step.attempts
                columns["final_s"][row] = step.final_s if step.HasField("final_s") else np.nan
                for name, at_s in zip(_TIMES, [*step.times_s, *[np.nan] * len(_TIMES)], strict=False):
                    columns[name][row] = at_s

    def columns(self, tasks: NDArray[np.intp]) -> Columns:
        """The steps of these tasks."""
        if not self._has_graphs:
            return {}
        rows = np.isin(self._columns["task_id"], tasks)
        return {name: column[rows] for name, column in self._columns.items()}
