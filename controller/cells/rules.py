"""The rules that choose servers without playing decisions forward. None chooses a dead server while another lives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.ledger_rule import LedgerRule, PaperLedgerRule
from edgeledger.controller.cells.rollouts import Rollouts
from edgeledger.controller.cells.search import seat
from edgeledger.controller.cells.spaces import Decision, Observation, choosers
from edgeledger.controller.problem import Model
from edgeledger.model.system import LOCAL
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

_POLICY_STREAM = 1000
"""Keeps the random policy's draws apart from the world's, which come from the same seed."""


def _nth_alive(seen: Observation, turns: NDArray[np.int64]) -> NDArray[np.int64]:
    """Count round the live servers."""
    living_first = np.argsort(~seen.alive, axis=1, kind="stable")
    return np.take_along_axis(living_first, turns % seen.alive.sum(axis=1, keepdims=True).clip(min=1), axis=1)


def _per_cell(scenario: Scenario, server: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.repeat(server, scenario.cells.count // server.shape[1], axis=1)


def nearest_alive(scenario: Scenario, seen: Observation) -> NDArray[np.int64]:
    """[B,C]"""
    nearness = seen.route_bps
    if scenario.network:
        nearness = 1 / (seen.route_backlog_s + scenario.workload.mean_bits / seen.route_bps + seen.route_delay_s)
    if choosers(scenario) == 1:
        nearness = nearness.mean(axis=1, keepdims=True)
    return _per_cell(scenario, (nearness * seen.alive[:, None]).argmax(axis=2))


class Random:
    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self._scenario = scenario
        self._generators = [np.random.default_rng((seed, _POLICY_STREAM)) for seed in seeds]

    def decide(self, observation: Observation) -> Decision:
        scenario, ledger, servers = self._scenario, self._scenario.ledger, len(self._scenario.servers)
        draws = np.array([generator.random(2 + servers + choosers(scenario)) for generator in self._generators])
        interval, size, preference, choice = np.split(draws, [1, 2, 2 + servers], axis=1)
        turns = (choice * observation.alive.sum(axis=1, keepdims=True)).astype(np.int64)
        return Decision(
            _per_cell(scenario, _nth_alive(observation, turns)),
            seat(scenario, observation.alive, preference),
            (interval[:, 0] * len(ledger.intervals)).astype(np.int64),
            (size[:, 0] * len(ledger.block_sizes)).astype(np.int64),
        )


class _ServerRule:
    def __init__(self, scenario: Scenario, model: Model = "twin") -> None:
        self._scenario = scenario
        self.ledger = PaperLedgerRule(scenario) if model == "paper" else LedgerRule.tuned(scenario)


class Local(_ServerRule):
    """Every task stays on its cell's own CPU."""

    def __init__(self, scenario: Scenario, model: Model = "twin") -> None:
        if not scenario.cells.speed:
            raise BadInput(f"--policy local: the cells of {scenario.name} have no CPU; give cells.speed, like 1 GHz")
        super().__init__(scenario, model)

    def decide(self, observation: Observation) -> Decision:
        return self.ledger.complete(observation, np.full(observation.new_tasks.shape, LOCAL))


class Nearest(_ServerRule):
    """Each cell takes the live server that a task reaches soonest. A batch takes the best on average."""

    def decide(self, observation: Observation) -> Decision:
        return self.ledger.complete(observation, nearest_alive(self._scenario, observation))


class RoundRobin(_ServerRule):
    """Cells, or whole batches, take the live servers in turn."""

    def decide(self, observation: Observation) -> Decision:
        turns = observation.slot[:, None] + np.arange(choosers(self._scenario))
        return self.ledger.complete(observation, _per_cell(self._scenario, _nth_alive(observation, turns)))


class ShortestQueue(_ServerRule):
    """Each cell in turn takes the live server with the fewest tasks, those of the cells before it included."""

    def decide(self, observation: Observation) -> Decision:
        rows = np.arange(len(observation.slot))
        slowness = 0.5 * (1 - observation.speed_hz / observation.speed_hz.max(axis=1, keepdims=True))
        queues = np.where(observation.alive, observation.queue_tasks + slowness, np.inf)  # The faster wins a tie.
        server = np.empty((len(rows), choosers(self._scenario)), np.int64)
        for cell in range(server.shape[1]):
            server[:, cell] = queues.argmin(axis=1)
            queues[rows, server[:, cell]] += np.maximum(observation.new_tasks[:, cell], self._scenario.leaves_at_once)
        return self.ledger.complete(observation, _per_cell(self._scenario, server))


class EarliestFinish(_ServerRule):
    """Each task, or each cell's, goes where it would be done first, given the radio and all the work bound there."""

    def __init__(self, scenario: Scenario, model: Model = "twin", device: object = "cpu") -> None:
        super().__init__(scenario, model)
        self.rollouts, self._per_task = Rollouts(scenario, device=device), model == "twin"

    def decide(self, observation: Observation) -> Decision:
        self.rollouts.restore(observation)
        server, task_server = self.rollouts.earliest_finish(self._per_task)
        return replace(self.ledger.complete(observation, server), task_server=task_server)
