"""What the `cells` learners have in common, and the policy that one becomes once trained."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, cast

import torch
from torch import Tensor

from edgeledger.controller.cells.paper import Paper
from edgeledger.controller.cells.spaces import Array, Decision, Observation
from edgeledger.controller.cells.twin.environment import Twin
from edgeledger.controller.learning.device import one_thread
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.files import PolicyFile
from edgeledger.controller.learning.networks import Stack
from edgeledger.controller.learning.settings import Settings
from edgeledger.controller.learning.training import Learner, restore
from edgeledger.controller.problem import Model
from edgeledger.scenario.schema import Scenario

CPU = torch.device("cpu")


class Agent(Learner):
    """A batch of episodes holds each training seed's own, one after the other."""

    SETTINGS: ClassVar[type[Settings]]
    LIVE: ClassVar[Mapping[str, Any]]
    """The settings that change once the agent is loaded, and gets one slot at a time to learn from."""
    policy: Stack

    def __init__(
        self, scenario: Scenario, model: Model, settings: Any, seeds: Sequence[int], device: torch.device
    ) -> None:
        super().__init__()
        self.scenario, self.model, self.settings, self.members, self.device = (
            scenario,
            model,
            settings,
            len(seeds),
            device,
        )
        self.reward_unit = max(scenario.cells.count * scenario.workload.mean_rate, 1.0)
        """About what a slot earns when every task pays. Networks learn values in this unit."""

    @classmethod
    def complete(cls, settings: Any, scenario: Scenario, model: Model) -> Settings:
        """Fill in the defaults that depend on the scenario or the engine."""
        raise NotImplementedError

    def decide(self, network: Stack, observation: Observation) -> Decision:
        """The best decisions by `network`. This shares nothing that `learn` changes."""
        raise NotImplementedError

    def learn(
        self, seen: Observation, decision: Decision, reward: Array, next_seen: Observation, draws: Draws
    ) -> Tensor:
        """Learn from one slot that was played elsewhere, and return the loss."""
        raise NotImplementedError

    def environment(self, seeds: Sequence[int]) -> Paper | Twin:
        """The twin runs on the agent's device. The paper's equations always run on the host."""
        if self.model == "paper":
            return Paper(self.scenario, seeds, record=False)
        return Twin(self.scenario, seeds, self.device, record=False)

    def by_seed(self, batch: Array) -> Tensor:
        """[B,...] as float32 [seeds, B / seeds, ...] on the device."""
        return torch.as_tensor(batch, dtype=torch.float32, device=self.device).unflatten(0, (self.members, -1))


class Trained:
    """A loaded policy. It runs on the CPU wherever it was trained, and can go on learning."""

    def __init__(self, kind: type[Agent], stored: PolicyFile, scenario: Scenario) -> None:
        settings = kind.SETTINGS.model_validate({**stored.settings, **kind.LIVE})
        self._agent = kind(scenario, cast(Model, stored.model), settings, [stored.seed], CPU)
        self._draws = Draws([stored.seed], CPU)
        restore(self._agent.policy, stored.weights)
        self._network = copy.deepcopy(self._agent.policy)

    @one_thread()
    @torch.no_grad()
    def decide(self, observation: Observation) -> Decision:
        return self._agent.decide(self._network, observation)

    @one_thread()
    def learn(
        self, observation: Observation, decision: Decision, reward: Array, next_observation: Observation
    ) -> dict[str, float]:
        """Learn from one slot. One thread may call this while another calls `decide`, which never waits for it."""
        loss = self._agent.learn(observation, decision, reward, next_observation, self._draws)
        self._network = copy.deepcopy(self._agent.policy)
        return {"loss": loss.item()}
