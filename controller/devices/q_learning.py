"""The learners that pick from a grid of actions: `iql`, `vdn` and `qmix`."""

from collections.abc import Callable
from copy import deepcopy
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from edgeledger.controller.devices.spaces import Decision, to_one_server
from edgeledger.controller.devices.team import OWN_STATE, Slots, Team, TeamLearner, TeamSettings
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.networks import Stack, follow
from edgeledger.controller.learning.settings import Share
from edgeledger.controller.problem import Model
from edgeledger.scenario.schema.scenario import Scenario

Levels = Annotated[int, Field(ge=1, le=100)]


class GridSettings(TeamSettings):
    memory: Slots = 10_000
    shares: Levels = 12
    """The offloaded share is one of this many, evenly spaced between 0 and 1."""
    powers: Levels = 1
    """The power is one of this many: full power, and then a quarter of the one before."""
    final_epsilon: Share = 0.02
    """The chance of a random action falls from 1 to this, by the same factor each round."""


class VdnSettings(GridSettings):
    shares: Levels = 8


class QmixSettings(VdnSettings):
    mixer_hidden: Annotated[int, Field(ge=1, le=1024)] = 32


class Grid(Team):
    """An action is a server, an offloaded share and a power."""

    def __init__(self, scenario: Scenario, model: Model, settings: GridSettings, draws: Draws) -> None:
        shape = len(scenario.servers), settings.shares, settings.powers
        super().__init__(scenario, model, settings, int(np.prod(shape)), draws)
        self._shape = shape

    def choose(self, inputs: Tensor) -> Tensor:
        return torch.argmax(self.networks(inputs), dim=-1)

    def decode(self, actions: NDArray[Any]) -> Decision:
        (servers, shares, _), (server, share, power) = self._shape, np.unravel_index(actions, self._shape)
        return to_one_server(server, (share + 1) / (shares + 1), self.formulas.device_w / 4.0**power, servers)


class Mixer(nn.Module):
    """How the agents' values and rewards become the quantities that are fitted. As it is, it leaves them apart."""

    def __init__(self, team: Team, settings: Any, draws: Draws) -> None:
        super().__init__()

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        """From [seeds, batch, D] values and [seeds, batch, D, inputs] states."""
        return values

    def reward(self, rewards: Tensor) -> Tensor:
        return rewards


class Sum(Mixer):
    """VDN: the team's value is the sum of the agents', and is fitted to the sum of their rewards."""

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        return values.sum(-1, keepdim=True)

    def reward(self, rewards: Tensor) -> Tensor:
        return rewards.sum(-1, keepdim=True)


class Monotonic(Sum):
    """QMIX: a network mixes the values, with weights that come from the global state and are never negative."""

    def __init__(self, team: Team, settings: QmixSettings, draws: Draws) -> None:
        super().__init__(team, settings, draws)
        devices, hidden = team.scenario.devices.count, settings.mixer_hidden
        self._widths = [devices * hidden, hidden, hidden, 1]
        self.hypernetwork = Stack([devices * OWN_STATE, *settings.hidden[:1], sum(self._widths)], draws)

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        first, first_bias, second, bias = self.hypernetwork(state[..., :OWN_STATE].flatten(2)).split(self._widths, -1)
        weighted = (values[..., None] * first.abs().unflatten(-1, (values.shape[-1], -1))).sum(-2)
        mixed: Tensor = (nn.functional.elu(weighted + first_bias) * second.abs()).sum(-1, keepdim=True) + bias
        return mixed


class Iql(TeamLearner):
    """Q-learning with a target network, each agent from its own reward."""

    settings: GridSettings
    mixing: type[Mixer] = Mixer

    def __init__(self, team: Team, model: Model, settings: GridSettings, draws: Draws) -> None:
        super().__init__(team, model, settings, torch.zeros((), dtype=torch.int64, device=draws.device))
        self.mixer = self.mixing(team, settings, draws)
        self.target_networks, self.target_mixer = deepcopy(team.networks), deepcopy(self.mixer)
        self.adam = self.optimiser([team, self.mixer], settings.learning_rate)

    def explorer(self, progress: float, draws: Draws) -> Callable[[Tensor], Tensor]:
        def explore(actions: Tensor) -> Tensor:
            at_random = draws.uniform(*actions.shape[1:]) < self.settings.final_epsilon**progress
            return torch.where(at_random, draws.integers(self.policy.outputs, *actions.shape[1:]), actions)

        return explore

    def update(self, progress: float, draws: Draws) -> Tensor:
        settings, batch = self.settings, self.memory.take(draws.integers(len(self.memory), self.settings.batch))

        def values(networks: Stack, state: Tensor) -> Tensor:
            by_agent: Tensor = networks(state.transpose(1, 2).flatten(0, 1)).unflatten(0, (self.seeds, -1))
            return by_agent

        target = self.mixer.reward(batch["reward"])
        if settings.discount:
            with torch.no_grad():
                best = values(self.target_networks, batch["next_state"]).amax(-1).mT
                target = target + settings.discount * self.target_mixer(best, batch["next_state"])
        taken = values(self.policy.networks, batch["state"]).gather(-1, batch["action"].mT[..., None])[..., 0].mT
        errors: Tensor = (self.mixer(taken, batch["state"]) - target).square().mean((1, 2))
        self.adam.descend(errors.sum())
        if settings.discount:
            follow(self.target_networks, self.policy.networks, settings.soft_update)
            follow(self.target_mixer, self.mixer, settings.soft_update)
        return errors.detach()


class Vdn(Iql):
    mixing = Sum


class Qmix(Iql):
    mixing = Monotonic
