"""The best decision for the tasks that are open now, by an engine's own model and from the observation alone."""

from dataclasses import dataclass, replace

from edgeledger.controller.cells.ledger_rule import LedgerRule, PaperLedgerRule
from edgeledger.controller.cells.rollouts import Forecast
from edgeledger.controller.cells.rules import EarliestFinish
from edgeledger.controller.cells.search import Search, block_moves, count, crossed, server_moves, validator_moves
from edgeledger.controller.cells.spaces import Array, Decision, Observation, choosers
from edgeledger.scenario.schema.scenario import Scenario


@dataclass(frozen=True)
class Tuning:
    """Prices for what a decision leaves to later tasks, each as the share of a task's pay that a slot of delay costs.

    The defaults were tuned on training seeds of `factory`, and are the best found under both objectives.
    """

    wait_weight: float = 0.95
    """For the time that open tasks take."""
    radio_weight: float = 2.0
    """For the uploads that will still hold a cell's radio when its next tasks come."""
    ledger_weight: float = 0.055
    """For the latency that `LedgerRule` expects of the ledger's settings."""
    joint: int = 128
    """Validator sets, intervals and sizes are tried in all combinations up to this many, and otherwise by turns."""


@dataclass(frozen=True)
class Appraisal:
    """The scores of [B,K] candidates, and what went into them."""

    score: Array
    forecast: Forecast
    ledger_latency_s: Array


class Greedy:
    """Starts from `earliest-finish`, and plays each move forward in the twin until the open tasks settle."""

    def __init__(self, scenario: Scenario, tuning: Tuning | None = None, device: object = "cpu") -> None:
        self._scenario, self._tuning = scenario, tuning or Tuning()
        self._start, self._ledger = EarliestFinish(scenario, device=device), LedgerRule.tuned(scenario)
        self.rollouts = self._start.rollouts

    def decide(self, observation: Observation) -> Decision:
        search = Search(lambda candidates: self.appraise(observation, candidates).score, self.start(observation))
        return search.climb(self._scenario, observation, rounds=1, joint=self._tuning.joint)

    def start(self, seen: Observation) -> Decision:
        """Where the search begins. This also readies the rollouts for `appraise`."""
        return self._start.decide(seen)

    def appraise(self, seen: Observation, candidates: Decision) -> Appraisal:
        scenario, tuning, forecast = self._scenario, self._tuning, self.rollouts.play(candidates)
        held_s = (seen.channel_backlog_s[:, None] + forecast.upload_s - scenario.slot).clip(min=0.0)
        cost, latency_s = tuning.wait_weight * forecast.wait_s, 0 * forecast.wait_s
        cost += tuning.radio_weight * (held_s * seen.new_tasks[:, None]).sum(axis=2) / scenario.slot
        if scenario.ledger.consensus != "none":
            bit_s, lag_s = (
                self._ledger.bit_s(seen, candidates.validators),
                self._ledger.lag_s(seen, candidates.validators),
            )
            latency_s = self._ledger.cost_s(seen, bit_s, lag_s, candidates.interval, candidates.block_size)
            cost += tuning.ledger_weight * latency_s * scenario.workload.mean_rate * scenario.cells.count
        return Appraisal(forecast.reward - cost / scenario.slot, forecast, latency_s)


class PaperGreedy:
    """The highest reward by paper B's equations: exactly, where one server takes the batch and actions are few."""

    MOST_ACTIONS = 4096
    ROUNDS = 3

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._ledger, self._start = scenario, PaperLedgerRule(scenario), EarliestFinish(scenario)

    def decide(self, observation: Observation) -> Decision:
        scenario, start = self._scenario, replace(self._start.decide(observation), task_server=None)
        search = Search(self._ledger.judge(observation), start)
        ledger = crossed(validator_moves(scenario, observation), block_moves(scenario, observation))
        if choosers(scenario) > 1 or count(ledger) * len(scenario.servers) > self.MOST_ACTIONS:
            return search.climb(scenario, observation, self.ROUNDS, self.MOST_ACTIONS)
        search.improve(crossed(server_moves(scenario, observation, start), ledger))
        return search.best
