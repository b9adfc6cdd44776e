"""`rollout-value`: learns what greedy's rollouts leave out, from decisions that are tried side by side.

A rollout gives what the open tasks will still earn. What a decision means for later tasks is learned by temporal
differences. That effect is small beside the luck of arrivals and links, so each slot branches: several decisions are
played from one state into one future, and the correction is learned from their differences, in which luck cancels.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from edgeledger.controller.cells.agent import Agent, beside
from edgeledger.controller.cells.greedy import Tuning
from edgeledger.controller.cells.rollout_value.features import FEATURES, LOSS_FEATURE
from edgeledger.controller.cells.rollout_value.judge import CORRECTION, FUTURE, Judge, Verdicts, ranked
from edgeledger.controller.cells.rollout_value.lookahead import Lookahead
from edgeledger.controller.cells.rollout_value.settings import RolloutValueSettings
from edgeledger.controller.cells.spaces import Array, Decision, Observation
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.networks import Adam, Stack, follow
from edgeledger.controller.learning.replay import Replay
from edgeledger.controller.problem import Model
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

PAIRED_WEIGHT = 10.0
"""What an error between branches counts beside one that they share."""
SHRINKAGE = 0.1
"""The pull of the correction toward zero, which is greedy's own choice."""


class RolloutValue(Agent):
    """The twin has a row for each branch of each environment."""

    SETTINGS = RolloutValueSettings
    LIVE: ClassVar[Mapping[str, Any]] = {"environments": 4, "replay": 2000, "updates": 2, "learning_rate": 1e-4}
    PRACTICE_SLOTS = 4
    settings: RolloutValueSettings

    def __init__(
        self,
        scenario: Scenario,
        model: Model,
        settings: RolloutValueSettings,
        seeds: Sequence[int],
        device: torch.device,
    ) -> None:
        if model == "paper":
            raise BadInput(
                "--on paper: rollout-value learns from the twin's rollouts; use --on twin, or the learner dqn"
            )
        super().__init__(scenario, model, settings, seeds, device)
        self._deciding, self._practising = (Judge(self.scenario, self.reward_unit, device) for _ in range(2))
        self._lookahead = Lookahead(scenario, settings, self.reward_unit)
        self.policy = Stack([FEATURES, *settings.hidden, 2], Draws(seeds, device), output_gain=0.01)
        self.target = copy.deepcopy(self.policy)
        self.optimiser = Adam(self.policy.parameters(), settings.learning_rate)
        features = torch.zeros(settings.branches, FEATURES, device=device)
        example = {"features": features, "gain": features[:, 0], "bias": features[:, 0], "next_features": features}
        self.replay = Replay(len(seeds), min(settings.replay, self.slots * settings.environments), example)

    @classmethod
    def defaults(cls, settings: RolloutValueSettings, scenario: Scenario, model: Model) -> dict[str, float]:
        """The lookahead knows only the built-in reward."""
        return super().defaults(settings, scenario, model) | (
            {"lookahead_weight": 0} if scenario.reward.function else {}
        )

    def decide(self, network: Stack, observation: Observation) -> Decision:
        candidates, verdicts = self._deciding.search(network, observation, self.settings.search_rounds, Tuning.joint)
        return self._lookahead.choose(observation, candidates, verdicts.score)

    def begin(self, scenario: Scenario, draws: Draws) -> None:
        worlds = np.repeat(draws.worlds(self.settings.environments), self.settings.branches)
        self._twin = CellsTwin(scenario, worlds.tolist(), self.device, record=False)
        self._look()

    def practise(self, done: float, draws: Draws) -> Tensor:
        settings = self.settings
        firsts = settings.branches * torch.arange(self.members * settings.environments, device=self.device)
        trunks = firsts + (draws.uniform(settings.environments).flatten() < settings.epsilon)
        rows, picks = trunks.repeat_interleave(settings.branches), self._branches(self._verdicts.score[trunks], draws)
        played = self._verdicts[rows, picks]
        rows, picks = beside(rows, self._seen), beside(picks, self._seen)
        self._twin.copy_rows(rows)
        reward = self.by_seed(self._twin.step(self._candidates[rows, picks]))
        self._look()
        self._keep(played, reward.flatten(), self._verdicts)
        return reward[:, :: settings.branches]

    def remember(self, seen: Observation, decision: Decision, reward: Array, next_seen: Observation) -> None:
        """A run has no branches, so its slot stands for all of them and teaches only the value of the future."""
        rows = np.zeros(self.settings.branches, int)
        self._search(seen[rows])
        played = self._practising.weigh(self.policy, seen[rows], decision[rows, None])[:, torch.tensor(0)]
        self._keep(played, self.by_seed(reward[rows])[0], self._search(next_seen[rows])[1])

    def update(self, draws: Draws) -> Tensor:
        for rows in draws.integers(len(self.replay), self.settings.updates, self.settings.batch).unbind(1):
            loss = self._loss(**self.replay.take(rows))
            self.optimiser.descend(loss.sum())
            follow(self.target, self.policy, self.settings.soft_update)
        return loss.detach()

    def _look(self) -> None:
        self._seen = self._twin.observe()
        self._candidates, self._verdicts = self._search(self._seen)

    def _search(self, seen: Observation) -> tuple[Decision, Verdicts]:
        return self._practising.search(self.policy, seen, rounds=1, joint=0)

    def _branches(self, scores: Tensor, draws: Draws) -> Tensor:
        """For each row the best candidate, and then others drawn by softmax."""
        scores, order = ranked(scores)
        gumbel = -(-draws.uniform(self.settings.environments, scores.shape[1]).flatten(0, 1).log()).log()
        merit = scores + self.settings.temperature * gumbel
        merit[:, 0] = torch.inf
        places = torch.arange(self.settings.branches, device=self.device) % scores.shape[1]
        return order.gather(1, merit.argsort(dim=1, descending=True)[:, places]).flatten()

    def _keep(self, played: Verdicts, reward: Tensor, tried_next: Verdicts) -> None:
        """Credit each change in the forecast at once, less the pay of the new tasks, which no decision can change."""
        best = tried_next[torch.arange(len(reward), device=self.device), tried_next.score.argmax(1)]
        gain, bias = reward / self.reward_unit, played.greedy
        if not self.scenario.reward.function:  # Rollouts know only the built-in reward.
            gain = gain + best.forecast - self._practising.features.new_pay - played.forecast
            bias = bias - played.forecast
        slot = {"features": played.features, "gain": gain, "bias": bias, "next_features": best.features}
        self.replay.add(
            **{name: rows.unflatten(0, (self.members, -1, self.settings.branches)) for name, rows in slot.items()}
        )

    def _loss(self, features: Tensor, gain: Tensor, bias: Tensor, next_features: Tensor) -> Tensor:
        """Over [seeds, batch, branches]. `bias` is what greedy's score already makes of the future."""
        with torch.no_grad():
            wanted = gain + self.settings.discount * self.target(next_features.flatten(1, 2))[..., FUTURE].view_as(gain)
        outputs = self.policy(features.flatten(1, 2)).unflatten(1, gain.shape[1:])
        future, correction = outputs[..., FUTURE], _centred(outputs[..., CORRECTION])
        shared = huber_loss(future, wanted, reduction="none", delta=PAIRED_WEIGHT)
        paired = huber_loss(_centred(future), _centred(wanted), reduction="none")
        paired = paired + huber_loss(correction, _centred(wanted - bias), reduction="none")
        # A collapse has values many times those of a sound state, and would otherwise take all of the network.
        weight = (2 + 2 * features[..., LOSS_FEATURE].mean(2, keepdim=True)).clamp(min=1) ** -2
        return (weight * (shared + PAIRED_WEIGHT * paired) + PAIRED_WEIGHT * SHRINKAGE / 2 * correction.square()).mean(
            (1, 2)
        )


def _centred(branches: Tensor) -> Tensor:
    return branches - branches.mean(2, keepdim=True)
