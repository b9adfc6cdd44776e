"""The search of `greedy`, with a learned correction added to each candidate's score."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from edgeledger.controller.arrays import array_namespace
from edgeledger.controller.cells.agent import beside
from edgeledger.controller.cells.greedy import Greedy
from edgeledger.controller.cells.rollout_value.features import FEATURES, CandidateFeatures
from edgeledger.controller.cells.search import Search
from edgeledger.controller.cells.spaces import Array, Decision, Observation
from edgeledger.controller.learning.networks import Stack
from edgeledger.scenario.schema.scenario import Scenario

FUTURE, CORRECTION = range(2)
"""The network's outputs: what is still to come beyond the forecast, and what to add to greedy's score."""


@dataclass(frozen=True)
class Verdicts:
    """Each has a leading [B,K], and rewards are in the agent's unit."""

    features: Tensor
    forecast: Tensor
    """What the open tasks will still earn, by the rollout."""
    greedy: Tensor
    score: Tensor

    def __getitem__(self, index: tuple[Tensor | slice, ...]) -> "Verdicts":
        return Verdicts(*(getattr(self, field.name)[index] for field in fields(self)))


def ranked(scores: Tensor) -> tuple[Tensor, Tensor]:
    """[B,K] scores from the best down, and their places. Of equal ones, all but the first fall far behind the rest."""
    scores, order = scores.sort(dim=1, descending=True, stable=True)
    repeated = scores.diff(dim=1, prepend=scores[:, :1] + 1) > -1e-6
    scores, places = (scores - 1e3 * repeated).sort(dim=1, descending=True, stable=True)
    return scores, order.gather(1, places)


class Judge:
    def __init__(self, scenario: Scenario, reward_unit: float, device: torch.device) -> None:
        self._scenario, self._reward_unit, self._device = scenario, reward_unit, device
        self._greedy, self.features = Greedy(scenario, device=device), CandidateFeatures(scenario, reward_unit, device)

    def search(self, network: Stack, seen: Observation, rounds: int, joint: int) -> tuple[Decision, Verdicts]:
        """All the [B,K] candidates that were tried, with their verdicts."""
        tried: list[tuple[Decision, Verdicts]] = []

        def score(candidates: Decision) -> Array:
            tried.append((candidates, self.weigh(network, seen, candidates)))
            return beside(tried[-1][1].score, seen)

        self.features.observe(seen)
        Search(score, self._greedy.start(seen)).climb(self._scenario, seen, rounds, joint)
        candidates, verdicts = ([vars(each).values() for each in column] for column in zip(*tried, strict=True))
        return (
            Decision(*(array_namespace(seen.slot).concat(parts, axis=1) for parts in zip(*candidates, strict=True))),
            Verdicts(*(torch.cat(parts, 1) for parts in zip(*verdicts, strict=True))),
        )

    @torch.no_grad()
    def weigh(self, network: Stack, seen: Observation, candidates: Decision) -> Verdicts:
        """For the observation of the latest search."""
        appraisal = self._greedy.appraise(seen, candidates)
        features = self.features.of(candidates, appraisal)
        forecast, greedy = (
            torch.as_tensor(each / self._reward_unit, dtype=torch.float32, device=self._device)
            for each in (appraisal.forecast.reward, appraisal.score)
        )
        correction = network(features.view(network.members, -1, FEATURES))[..., CORRECTION]
        return Verdicts(features, forecast, greedy, greedy + correction.view_as(greedy))
