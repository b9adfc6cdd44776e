"""What the `cells` learners have in common, and the policy that one becomes once trained."""

import copy
from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any, ClassVar, cast

import numpy as np
import torch
from torch import Tensor

from edgeledger.controller.cells.spaces import Array, Decision, Observation
from edgeledger.controller.learning.device import CPU, one_thread
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.files import PolicyFile
from edgeledger.controller.learning.networks import Adam, Stack
from edgeledger.controller.learning.settings import Settings
from edgeledger.controller.learning.training import Learner, restore
from edgeledger.controller.problem import Model
from edgeledger.model.episode import Columns
from edgeledger.scenario.schema.scenario import Scenario

LONGEST_EPISODE = 200
"""Slots. A steady workload teaches no more in a longer one."""
MOST_TASKS = 2_000_000
"""In all the episodes of a round, by default."""
FULL_BUDGET_NODES, FULL_BUDGET_TASKS = 11, 60
"""Past this many servers and cells, or tasks a slot, a step costs more, so the default budget shrinks in proportion."""


class Agent(Learner):
    """A batch of episodes holds each training seed's own, one after the other."""

    SETTINGS: ClassVar[type[Settings]]
    LIVE: ClassVar[Mapping[str, Any]]
    """The settings that change once the agent is loaded, and learns a little in each slot of a run."""
    PRACTICE_SLOTS: ClassVar[int]
    """How many it then plays in the twin for each slot of the run: about a tenth of a second's work."""
    settings: Any
    policy: Stack
    optimiser: Adam

    def __init__(
        self, scenario: Scenario, model: Model, settings: Any, seeds: Sequence[int], device: torch.device
    ) -> None:
        super().__init__()
        self.scenario, self.model, self.settings = _for_practice(scenario), model, settings
        self.members, self.device = len(seeds), device
        self.slots = ceil(settings.steps / settings.environments)
        """How many each environment plays in all."""
        self.rounds = ceil(self.slots / self.scenario.slots)
        self.reward_unit = max(scenario.cells.count * scenario.workload.mean_rate, 1.0)
        """About what a slot earns when every task pays. Networks learn values in this unit."""

    @classmethod
    def defaults(cls, settings: Any, scenario: Scenario, model: Model) -> dict[str, float]:
        """The defaults that depend on the scenario or the engine."""
        tasks, nodes = _for_practice(scenario).expected_tasks, len(scenario.servers) + scenario.cells.count
        size = max(1, nodes / FULL_BUDGET_NODES, scenario.expected_tasks / scenario.slots / FULL_BUDGET_TASKS)
        shrunk = {name: ceil(getattr(settings, name) / size) for name in ("steps", "replay", "environments")}
        return {**shrunk, "environments": min(shrunk["environments"], ceil(MOST_TASKS / max(tasks, 1)))}

    def start_from(self, weights: Columns) -> None:
        super().start_from(weights)
        restore(self.get_submodule("target"), weights)

    def decide(self, network: Stack, observation: Observation) -> Decision:
        """The best decisions by `network`. This touches nothing that the other methods change."""
        raise NotImplementedError

    def begin(self, scenario: Scenario, draws: Draws) -> None:
        """Start new episodes to practise on."""
        raise NotImplementedError

    def practise(self, done: float, draws: Draws) -> Tensor:
        """Play and remember a slot of each episode, `done` of the way through training. Returns [seeds,...] rewards."""
        raise NotImplementedError

    def remember(self, seen: Observation, decision: Decision, reward: Array, next_seen: Observation) -> None:
        """Keep a slot that was played elsewhere."""
        raise NotImplementedError

    def update(self, draws: Draws) -> Tensor:
        """Take `updates` gradient steps on what is remembered, and return each seed's last loss."""
        raise NotImplementedError

    def play_round(self, index: int, draws: Draws) -> Mapping[str, Tensor | float]:
        episode, rewards, losses = self.scenario.slots, [], []
        slots = range(index * episode, min((index + 1) * episode, self.slots))
        self.begin(self.scenario, draws)
        for slot in slots:
            self.optimiser.learning_rate = self.settings.learning_rate * (1 - slot / self.slots)
            rewards.append(self.practise(slot / self.slots, draws))
            losses.append(self.update(draws))
        reward, loss = torch.stack(rewards).mean((0, 2)), torch.stack(losses).mean(0)
        return {"steps": slots.stop * self.settings.environments, "reward": reward, "loss": loss}

    def by_seed(self, batch: Array) -> Tensor:
        """[B,...] as float32 [seeds, B / seeds, ...] on the device."""
        return torch.unflatten(torch.as_tensor(batch, dtype=torch.float32, device=self.device), 0, (self.members, -1))


def beside(tensor: Tensor, seen: Observation) -> Array:
    """As the same kind of array as the observation, which holds tensors only where the twin runs on a card."""
    return tensor if torch.is_tensor(seen.slot) else tensor.cpu().numpy()


def _for_practice(scenario: Scenario) -> Scenario:
    if scenario.has_timeline or scenario.slots <= LONGEST_EPISODE:
        return scenario
    return scenario.replace(duration=LONGEST_EPISODE * scenario.slot)


class Trained:
    """A loaded policy. It runs on the CPU wherever it was trained, and can go on learning."""

    EPISODE_SLOTS = 60
    """A policy that no longer fits soon jams the queues, and a jammed episode teaches little."""

    def __init__(self, kind: type[Agent], stored: PolicyFile, scenario: Scenario) -> None:
        settings = kind.SETTINGS.model_validate({**stored.settings, **kind.LIVE})
        self._agent = kind(scenario, cast(Model, stored.model), settings, [stored.seed], CPU)
        self._agent.start_from(stored.weights)
        self._network = copy.deepcopy(self._agent.policy)
        self._seed, self._episodes, self._slots_left = stored.seed, len(stored.curve["steps"]), 0
        self._speeds_hz = np.zeros(len(scenario.servers))

    @one_thread()
    @torch.no_grad()
    def decide(self, observation: Observation) -> Decision:
        return self._agent.decide(self._network, observation)

    @one_thread()
    def learn(self, seen: Observation, decision: Decision, reward: Array, next_seen: Observation) -> dict[str, float]:
        """Learn from one slot of a run. One thread may call this while another calls `decide`, which never waits.

        One slot a second is too little to learn from, so the agent also practises at the speeds that it has just seen.
        """
        self._agent.remember(seen, decision, reward, next_seen)
        for _ in range(self._agent.PRACTICE_SLOTS):
            if not self._slots_left or (next_seen.speed_hz[0] != self._speeds_hz).any():
                self._begin(next_seen.speed_hz[0])
            self._slots_left -= 1
            self._agent.practise(1.0, self._draws)
            loss = self._agent.update(self._draws)
        self._network = copy.deepcopy(self._agent.policy)
        return {"loss": loss.item()}

    def _begin(self, speeds_hz: Array) -> None:
        """The run's faults are left out: the agent is not told what is to come."""
        scenario = self._agent.scenario
        servers = [each.replace(speed=float(hz)) for each, hz in zip(scenario.servers, speeds_hz, strict=True)]
        self._slots_left, self._speeds_hz = min(scenario.slots, self.EPISODE_SLOTS), speeds_hz
        scenario = scenario.replace(servers=tuple(servers), faults=(), duration=self._slots_left * scenario.slot)
        self._episodes += 1
        self._draws = Draws([self._seed], CPU, self._episodes)
        self._agent.begin(scenario, self._draws)
