"""`generalist` under a user's reward that puts a price on two of `factory`'s servers, against rules that avoid them.

It trains on `factory` with that reward, and plays 40 seeds of 180 s. The baseline is the better of `earliest-finish`
and `greedy` when they send nothing to those servers, which still validate. The two rules as they are, and a `greedy`
that is told the price and weighs it, stand beside that.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks._learners import generalists, rewards
from benchmarks._paired import Pair
from benchmarks._suite import SEEDS
from edgeledger.controller.cells import problem
from edgeledger.controller.cells.greedy import Appraisal, Greedy
from edgeledger.controller.cells.rules import EarliestFinish
from edgeledger.controller.cells.spaces import Decision, Observation
from edgeledger.controller.problem import Policy
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario
from examples import rented_servers
from examples.rented_servers import PRICE_PER_GCYCLE, RENTED

REWARD = f"reward.function={rented_servers.__file__}:profit"
TRAINING_SEEDS = range(3)
_ENDLESS_QUEUE_CYCLES, _PROHIBITIVE_PRICE = 1e15, 1e6


class AvoidingEarliestFinish(EarliestFinish):
    def decide(self, observation: Observation) -> Decision:
        """Tasks are placed as if the rented servers had endless queues. The ledger rule sees the true ones."""
        queue_cycles = observation.queue_cycles.copy()
        queue_cycles[:, RENTED] = _ENDLESS_QUEUE_CYCLES
        placed = super().decide(replace(observation, queue_cycles=queue_cycles))
        return replace(self.ledger.complete(observation, placed.server), task_server=placed.task_server)


class PricedGreedy(Greedy):
    """Starts with nothing on the rented servers, and charges each candidate for the cycles that it sends there."""

    def __init__(self, scenario: Scenario, price_per_gcycle: float) -> None:
        super().__init__(scenario)
        self._avoiding, self._price_per_cycle = AvoidingEarliestFinish(scenario), price_per_gcycle / 1e9

    def start(self, seen: Observation) -> Decision:
        self.rollouts.restore(seen)
        return self._avoiding.decide(seen)

    def appraise(self, seen: Observation, candidates: Decision) -> Appraisal:
        free = super().appraise(seen, candidates)
        rent = self._price_per_cycle * free.forecast.new_cycles[..., RENTED].sum(axis=2)
        return replace(free, score=free.score - rent / self._scenario.slot)


AVOIDING: dict[str, Callable[[Scenario], Policy]] = {
    "earliest-finish, avoiding": AvoidingEarliestFinish,
    "greedy, avoiding": partial(PricedGreedy, price_per_gcycle=_PROHIBITIVE_PRICE),
}
RULES = AVOIDING | {
    "greedy, told the price": partial(PricedGreedy, price_per_gcycle=PRICE_PER_GCYCLE),
    "earliest-finish": EarliestFinish,
    "greedy": Greedy,
}


def measure(files: Sequence[str | Path] = ()) -> dict[str, Any]:
    """`files` are policies that are already trained with this reward, one for each training seed."""
    if not files:
        with generalists(load_scenario("factory", [REWARD]), TRAINING_SEEDS) as trained:
            return measure(trained)
    scenario = load_scenario("factory", [REWARD, "duration=180 s"])
    ours = np.array([rewards(scenario, problem.load(Path(file), scenario).decide, SEEDS) for file in files])
    pairs = {name: Pair(ours, rewards(scenario, rule(scenario).decide, SEEDS)[None]) for name, rule in RULES.items()}
    baseline = max(pairs[name].other.mean() for name in AVOIDING)
    return {
        "ours": ours.mean(),
        "baseline": baseline,
        "ratio": ours.mean() / baseline,
        "unit": "reward per slot",
        "by_training_seed": ours.mean(axis=1).round(2).tolist(),
        **{name: str(pair) for name, pair in pairs.items()},
    }
