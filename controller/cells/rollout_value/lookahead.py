"""A second opinion on the best few candidates, from sampled futures."""

import numpy as np
from torch import Tensor

from edgeledger.controller.cells.greedy import Greedy, Tuning
from edgeledger.controller.cells.rollout_value.judge import ranked
from edgeledger.controller.cells.rollout_value.settings import RolloutValueSettings
from edgeledger.controller.cells.spaces import Decision, Observation
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS, draw_world

TUNING = Tuning(wait_weight=0.5, radio_weight=1.5, ledger_weight=0.03)
"""Lower prices than greedy's, since the next slot's tasks are now played and need no stand-in."""


class Lookahead:
    """The learned score and this one err in different ways, so their mean chooses better than the learned one alone.

    The futures are training worlds, drawn once: each lends its changes of link rates and one more slot of tasks.
    """

    def __init__(self, scenario: Scenario, settings: RolloutValueSettings, reward_unit: float) -> None:
        self._settings, self._reward_unit, self._greedy = settings, reward_unit, Greedy(scenario, TUNING)
        brief = scenario.replace(duration=2 * scenario.slot)
        futures = [draw_world(brief, TRAINING_SEEDS + index) for index in range(settings.futures)]
        self._greedy.rollouts.sample(futures, arrival_slots=1)

    def choose(self, seen: Observation, candidates: Decision, scores: Tensor) -> Decision:
        """One of each row's [B,K] candidates, given their learned scores."""
        learned, order = (each[:, : self._settings.shortlist].numpy() for each in ranked(scores))
        rows = np.arange(len(order))
        shortlist = candidates[rows[:, None], order]
        self._greedy.rollouts.restore(seen)
        ahead = self._greedy.appraise(seen, shortlist).score / self._reward_unit
        return shortlist[rows, (learned + self._settings.lookahead_weight * (ahead - learned)).argmax(axis=1)]
