"""Paper B's DQN (section 3.3.4): epsilon-greedy play, experience replay and a target network."""

import copy
from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from edgeledger.controller.cells.agent import Agent
from edgeledger.controller.cells.dqn.actions import FIXED_CHOICE, Actions, favourite_of_greedy
from edgeledger.controller.cells.dqn.features import Features
from edgeledger.controller.cells.dqn.settings import DqnSettings
from edgeledger.controller.cells.spaces import Array, Decision, Observation
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.networks import Adam, Stack, follow
from edgeledger.controller.learning.replay import Replay
from edgeledger.controller.problem import Model
from edgeledger.scenario.schema import Scenario


class Dqn(Agent):
    """An action's value is the sum of its heads' outputs, so the best action is still each head's best."""

    SETTINGS = DqnSettings
    LIVE: ClassVar[Mapping[str, Any]] = {"replay": 2000, "batch": 32, "learning_rate": 2e-5}
    settings: DqnSettings

    def __init__(
        self, scenario: Scenario, model: Model, settings: DqnSettings, seeds: Sequence[int], device: torch.device
    ) -> None:
        super().__init__(scenario, model, settings, seeds, device)
        self._slots = ceil(settings.steps / settings.environments)
        self.rounds = ceil(self._slots / scenario.slots)
        self._actions = actions = Actions(scenario, settings, device)
        self._features = Features(scenario, device)
        self.policy = Stack(
            [self._features.size, *settings.hidden, actions.outputs], Draws(seeds, device), output_gain=0.1
        )
        self.target = copy.deepcopy(self.policy)
        self.optimiser = Adam(self.policy.parameters(), settings.learning_rate)
        self.updates = nn.Buffer(torch.zeros((), dtype=torch.int64))

        state, faults = torch.zeros(self._features.size, device=device), torch.zeros(actions.options, device=device)
        chosen = torch.zeros(actions.heads, dtype=torch.int64, device=device)
        example = {"state": state, "chosen": chosen, "reward": state[0], "next_state": state, "next_faults": faults}
        self.replay = Replay(len(seeds), min(settings.replay, self._slots * settings.environments), example)

    @classmethod
    def complete(cls, settings: DqnSettings, scenario: Scenario, model: Model) -> DqnSettings:
        defaults: dict[str, float] = {"discount": 0.5, "learning_rate": 3e-3} if model == "paper" else {}
        if settings.ablation in FIXED_CHOICE and settings.fixed_at is None:
            defaults["fixed_at"] = favourite_of_greedy(scenario, model, FIXED_CHOICE[settings.ablation])
        return DqnSettings.model_validate(defaults | settings.model_dump(exclude_unset=True))

    def decide(self, network: Stack, observation: Observation) -> Decision:
        state, faults = self._encode(observation)
        return self._actions.decision(self._actions.best(network(state), faults), observation)

    def play_round(self, index: int, draws: Draws) -> Mapping[str, Tensor | float]:
        settings, episode = self.settings, self.scenario.slots
        environment = self.environment(draws.worlds(settings.environments))
        slots, rewards, losses = range(index * episode, min((index + 1) * episode, self._slots)), [], []
        state, faults = self._encode(observation := environment.observe())
        for slot in slots:
            done = slot / self._slots
            self.optimiser.learning_rate = settings.learning_rate * (1 - done)
            epsilon = float(np.interp(done, [0, settings.exploration], [1, settings.epsilon]))
            chosen = self._explore(state, faults, epsilon, draws)
            reward = self.by_seed(environment.step(self._actions.decision(chosen, observation)))
            next_state, faults = self._encode(observation := environment.observe())
            self.replay.add(state=state, chosen=chosen, reward=reward, next_state=next_state, next_faults=faults)
            state = next_state
            rewards.append(reward)
            losses.append(self._replay(draws))
        reward, loss = torch.stack(rewards).mean((0, 2)), torch.stack(losses).mean(0)
        return {"steps": slots.stop * settings.environments, "reward": reward, "loss": loss}

    def learn(
        self, seen: Observation, decision: Decision, reward: Array, next_seen: Observation, draws: Draws
    ) -> Tensor:
        (state, _), (next_state, faults) = self._encode(seen), self._encode(next_seen)
        chosen, reward = self._actions.outputs_of(decision)[None], self.by_seed(reward)
        self.replay.add(state=state, chosen=chosen, reward=reward, next_state=next_state, next_faults=faults)
        return self._replay(draws)

    def _encode(self, observation: Observation) -> tuple[Tensor, Tensor]:
        return self.by_seed(self._features(observation)), self.by_seed(self._actions.faults(observation))

    @torch.no_grad()
    def _explore(self, state: Tensor, faults: Tensor, epsilon: float, draws: Draws) -> Tensor:
        """Each head on its own takes a random allowed output with probability epsilon."""
        values = self.policy(state)
        best, random = (self._actions.best(each, faults) for each in (values, draws.uniform(*values.shape[1:])))
        return torch.where(draws.uniform(*best.shape[1:]) < epsilon, random, best)

    def _replay(self, draws: Draws) -> Tensor:
        """Take `updates` gradient steps, and return each seed's last loss."""
        for rows in draws.integers(len(self.replay), self.settings.updates, self.settings.batch).unbind(1):
            if self.updates % self.settings.target_every == 0:
                follow(self.target, self.policy)
            self.updates += 1
            loss = self._loss(**self.replay.take(rows))
            self.optimiser.descend(loss.sum())
        return loss.detach()

    def _loss(self, state: Tensor, chosen: Tensor, reward: Tensor, next_state: Tensor, next_faults: Tensor) -> Tensor:
        """Paper B, Eq 23. An episode ends only by running out of time, so every transition has a future."""
        with torch.no_grad():
            next_values = self.target(next_state)
            next_best = next_values.gather(2, self._actions.best(next_values, next_faults)).sum(2)
            wanted = reward / self.reward_unit + self.settings.discount * next_best
        return (self.policy(state).gather(2, chosen).sum(2) - wanted).square().mean(1)
