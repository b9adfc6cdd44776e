"""The rule `heft`: heterogeneous earliest finish time, on top of the work and the backlogs that are observed."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.ledger_rule import LedgerRule
from edgeledger.controller.cells.list_scheduling import Cpus, Rows, Ways, plan
from edgeledger.controller.cells.rules import EarliestFinish, nearest_alive
from edgeledger.controller.cells.spaces import Array, Decision, Observation, new_rows
from edgeledger.controller.problem import Model, Policy
from edgeledger.model.capacity import class_result_bits
from edgeledger.model.graphs import graph_tables
from edgeledger.model.system import LOCAL, UNBOUNDED
from edgeledger.scenario.schema.scenario import Scenario


def heft_rule(scenario: Scenario, model: Model) -> Policy:
    """Where tasks cannot be placed one by one there is nothing to rank, and what is left is `earliest-finish`."""
    places_singly = model == "twin" and scenario.cells.server_choice == "per_task"
    return Heft(scenario) if places_singly else EarliestFinish(scenario, model)


class Heft:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._ledger, self._graphs = scenario, LedgerRule.tuned(scenario), graph_tables(scenario)
        self._buffers = np.array([server.buffer for server in scenario.servers])
        self._result_bits = class_result_bits(scenario)

    def decide(self, observation: Observation) -> Decision:
        rows = new_rows(observation, observation.new_tasks.sum(axis=1).max())
        task_server = np.take_along_axis(self.schedule(observation)[0], rows, axis=1)
        decision = self._ledger.complete(observation, nearest_alive(self._scenario, observation))
        return replace(decision, task_server=task_server)

    def schedule(self, seen: Observation) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """[B,N]: the server of each row of the task table, and how long after the slot's start it would be done."""
        placed, done_s = np.zeros(seen.task_stage.shape, np.int64), np.zeros(seen.task_stage.shape)
        table = (seen.task_stage, seen.task_cell, seen.task_class, seen.task_step, seen.task_server)
        rows = Rows._make(map(np.ascontiguousarray, (*table, seen.task_bits, seen.task_cycles)))
        cpus, ways = self._cpus(seen), _ways(seen)
        # Even with no new task, so that a live controller's warm-up loads the compiled code before the run.
        for one in range(len(placed)):
            own = (type(batch)._make(column[one] for column in batch) for batch in (rows, cpus, ways))
            plan(*own, self._graphs, self._result_bits, placed[one], done_s[one])
        return np.where(placed < len(self._buffers), placed, LOCAL), done_s

    def _cpus(self, seen: Observation) -> Cpus:
        """With every server dead, all count as usable."""
        local_hz, servers = self._scenario.cells.speed, len(self._buffers)

        def joined(of_servers: Array, of_cells: Array, dtype: type) -> Array:
            both: Array = np.empty((len(seen.slot), servers + self._scenario.cells.count), dtype)
            both[:, :servers], both[:, servers:] = of_servers, of_cells
            return both

        return Cpus(
            usable=joined(seen.alive | ~seen.alive.any(axis=1, keepdims=True), bool(local_hz), bool),
            speed_hz=joined(seen.speed_hz, local_hz or 1.0, float),
            cores=joined(seen.cores, 1, int),
            buffer=joined(self._buffers, UNBOUNDED, int),
            tasks=joined(seen.queue_tasks, 0, int),
            cycles=joined(seen.queue_cycles, seen.local_backlog_s * (local_hz or 0.0), float),
        )


def _ways(seen: Observation) -> Ways:
    def joined(from_servers: Array, from_cells: Array) -> Array:
        return np.ascontiguousarray(np.concatenate([from_servers, from_cells], axis=1), float)

    return Ways(
        joined(seen.link_bps, seen.route_bps),
        joined(seen.link_delay_s, seen.route_delay_s),
        joined(seen.link_backlog_s, seen.route_backlog_s),
        np.array(seen.channel_backlog_s, float, order="C"),
    )
