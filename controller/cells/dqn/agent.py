"""Paper B's DQN (section 3.3.4): epsilon-greedy play, experience replay and a target network."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from edgeledger.controller.cells.agent import Agent
from edgeledger.controller.cells.dqn.actions import FIXED_CHOICE, Actions, favourite_of_greedy
from edgeledger.controller.cells.dqn.features import DqnFeatures
from edgeledger.controller.cells.dqn.settings import DqnSettings
from edgeledger.controller.cells.paper import CellsPaper
from edgeledger.controller.cells.spaces import Array, Decision, Observation
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.networks import Adam, Stack, follow
from edgeledger.controller.learning.replay import Replay
from edgeledger.controller.problem import Model
from edgeledger.scenario.schema.scenario import Scenario


class Dqn(Agent):
    """An action's value is the sum of its heads' outputs, so the best action is still each head's best."""

    SETTINGS = DqnSettings
    LIVE: ClassVar[Mapping[str, Any]] = {"replay": 50_000, "updates": 1, "batch": 512, "learning_rate": 5e-4}
    PRACTICE_SLOTS = 16
    settings: DqnSettings

    def __init__(
        self, scenario: Scenario, model: Model, settings: DqnSettings, seeds: Sequence[int], device: torch.device
    ) -> None:
        super().__init__(scenario, model, settings, seeds, device)
        self._actions = actions = Actions(scenario, settings, device)
        self._features = DqnFeatures(self.scenario, device)
        self.policy = Stack(
            [self._features.size, *settings.hidden, actions.outputs], Draws(seeds, device), output_gain=0.1
        )
        self.target = copy.deepcopy(self.policy)
        self.optimiser = Adam(self.policy.parameters(), settings.learning_rate)
        self.updates = nn.Buffer(torch.zeros((), dtype=torch.int64))

        state, faults = torch.zeros(self._features.size, device=device), torch.zeros(actions.options, device=device)
        chosen = torch.zeros(actions.heads, dtype=torch.int64, device=device)
        example = {"state": state, "chosen": chosen, "reward": state[0], "next_state": state, "next_faults": faults}
        self.replay = Replay(len(seeds), min(settings.replay, self.slots * settings.environments), example)

    @classmethod
    def defaults(cls, settings: DqnSettings, scenario: Scenario, model: Model) -> dict[str, float]:
        defaults = super().defaults(settings, scenario, model)
        if model == "paper":
            defaults |= {"discount": 0.5, "learning_rate": 3e-3}
        if settings.ablation in FIXED_CHOICE and settings.fixed_at is None:
            defaults["fixed_at"] = favourite_of_greedy(scenario, model, FIXED_CHOICE[settings.ablation])
        return defaults

    def decide(self, network: Stack, observation: Observation) -> Decision:
        state, faults = self._encode(observation)
        return self._actions.decision(self._actions.best(network(state), faults), observation)

    def begin(self, scenario: Scenario, draws: Draws) -> None:
        """The twin runs on the agent's device. The paper's equations always run on the host."""
        worlds = draws.worlds(self.settings.environments)
        self._environment: CellsPaper | CellsTwin = (
            CellsPaper(scenario, worlds, record=False)
            if self.model == "paper"
            else CellsTwin(scenario, worlds, self.device, record=False)
        )
        self._seen = self._environment.observe()
        self._state, self._faults = self._encode(self._seen)

    @torch.no_grad()
    def practise(self, done: float, draws: Draws) -> Tensor:
        """Each head on its own takes a random allowed output with probability epsilon."""
        state, values = self._state, self.policy(self._state)
        best, random = (self._actions.best(each, self._faults) for each in (values, draws.uniform(*values.shape[1:])))
        epsilon = np.interp(done, [0, self.settings.exploration], [1, self.settings.epsilon])
        chosen = torch.where(draws.uniform(*best.shape[1:]) < epsilon, random, best)
        reward = self.by_seed(self._environment.step(self._actions.decision(chosen, self._seen)))
        self._seen = self._environment.observe()
        self._state, self._faults = self._encode(self._seen)
        self.replay.add(state=state, chosen=chosen, reward=reward, next_state=self._state, next_faults=self._faults)
        return reward

    def remember(self, seen: Observation, decision: Decision, reward: Array, next_seen: Observation) -> None:
        (state, _), (next_state, faults) = self._encode(seen), self._encode(next_seen)
        chosen, reward = self._actions.outputs_of(decision)[None], self.by_seed(reward)
        self.replay.add(state=state, chosen=chosen, reward=reward, next_state=next_state, next_faults=faults)

    def update(self, draws: Draws) -> Tensor:
        for rows in draws.integers(len(self.replay), self.settings.updates, self.settings.batch).unbind(1):
            if self.updates % self.settings.target_every == 0:
                follow(self.target, self.policy)
            self.updates.add_(1)
            loss = self._loss(**self.replay.take(rows))
            self.optimiser.descend(loss.sum())
        return loss.detach()

    def _encode(self, observation: Observation) -> tuple[Tensor, Tensor]:
        return self.by_seed(self._features(observation)), self.by_seed(self._actions.faults(observation))

    def _loss(self, state: Tensor, chosen: Tensor, reward: Tensor, next_state: Tensor, next_faults: Tensor) -> Tensor:
        """Paper B, Eq 23. An episode ends only by running out of time, so every transition has a future."""
        with torch.no_grad():
            next_values = self.target(next_state)
            next_best = next_values.gather(2, self._actions.best(next_values, next_faults)).sum(2)
            wanted = reward / self.reward_unit + self.settings.discount * next_best
        joint = self._actions.heads == 1
        value = self.policy.one_output(state, chosen[..., 0]) if joint else self.policy(state).gather(2, chosen).sum(2)
        return torch.square(value - wanted).mean(1)
