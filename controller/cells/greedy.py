"""The best decision for the tasks that are open now, by an engine's own model and from the observation alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.ledger_rule import PaperLedgerRule
from edgeledger.controller.cells.rules import EarliestFinish
from edgeledger.controller.cells.search import Search, block_moves, count, crossed, server_moves, validator_moves
from edgeledger.controller.cells.spaces import Decision, Observation, choosers
from edgeledger.scenario.schema import Scenario


@dataclass(frozen=True)
class Tuning:
    """The defaults were tuned on training seeds of `factory`. Times count in slots, so they suit other scenarios."""

    wait_weight: float = 0.2
    """What a slot of waiting costs a task, as a share of its pay. It stands in for the harm to later tasks."""
    settled_weight: float = 0.0
    """What each slot until the last task is final costs, as a share of a mean slot's pay."""
    rounds: int = 2
    joint: int = 128
    """Validator sets, intervals and sizes are tried in all combinations up to this many, and otherwise by turns."""


class Greedy:
    """Starts from `earliest-finish`, and plays each move forward in the twin until the open tasks settle."""

    def __init__(self, scenario: Scenario, tuning: Tuning = Tuning()) -> None:
        self._scenario, self._tuning, self._start = scenario, tuning, EarliestFinish(scenario)

    def decide(self, observation: Observation) -> Decision:
        search = Search(self._score, self._start.decide(observation))
        return search.climb(self._scenario, observation, self._tuning.rounds, self._tuning.joint)

    def _score(self, candidates: Decision) -> NDArray[np.float64]:
        scenario, tuning, forecast = self._scenario, self._tuning, self._start.rollouts.play(candidates)
        pay = scenario.workload.mean_rate * scenario.cells.count
        delay_s = tuning.wait_weight * forecast.wait_s + tuning.settled_weight * pay * forecast.settled_s
        return np.asarray(forecast.reward - delay_s / scenario.slot)


class PaperGreedy:
    """The highest reward by paper B's equations: exactly, where one server takes the batch and actions are few."""

    MOST_ACTIONS = 4096
    ROUNDS = 3

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._ledger, self._start = scenario, PaperLedgerRule(scenario), EarliestFinish(scenario)

    def decide(self, observation: Observation) -> Decision:
        scenario, start = self._scenario, self._start.decide(observation)
        search = Search(self._ledger.judge(observation), start)
        ledger = crossed(validator_moves(scenario, observation), block_moves(scenario))
        if choosers(scenario) > 1 or count(ledger) * len(scenario.servers) > self.MOST_ACTIONS:
            return search.climb(scenario, observation, self.ROUNDS, self.MOST_ACTIONS)
        search.improve(crossed(server_moves(scenario, observation, start.server), ledger))
        return search.best
