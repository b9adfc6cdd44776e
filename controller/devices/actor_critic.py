"""The learners with continuous actions: paper A's `maac`, and `jodrl-pp`, which is MADDPG."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from edgeledger.controller.devices.spaces import Decision, action_size
from edgeledger.controller.devices.team import OWN_STATE, Slots, Team, TeamLearner, TeamSettings
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.networks import Stack, follow
from edgeledger.controller.learning.settings import Layers, Share
from edgeledger.controller.problem import Model
from edgeledger.scenario.schema.scenario import Scenario


class ActorCriticSettings(TeamSettings):
    critic_hidden: Layers = (64, 64)
    actor_learning_rate: PositiveFloat = 1e-3
    noise: NonNegativeFloat = 0.8
    """The deviation of the exploration noise at the start: τ in paper A, Eq 36. 0 turns it off."""
    final_noise: Share = 0.06
    """The share of it that is left at the end."""
    others_scale: NonNegativeFloat = 0.03
    """The spread of a critic's inputs about other devices. At 1, their number drowns the agent's own."""
    saturation_cost: NonNegativeFloat = 1.0
    """A cost on the actor's squared outputs before tanh. Without it, actors settle on a server too early."""
    final_saturation: Share = 0.01
    """The share of that cost that is left at the end."""


class MaacSettings(ActorCriticSettings):
    global_pool: bool = True
    """Whether an agent learns from every agent's experience, or from its own alone."""


class JodrlSettings(ActorCriticSettings):
    memory: Slots = 12_000
    others_scale: NonNegativeFloat = 0.005
    noise_reversion: Share = 0.8
    """How fast the Ornstein-Uhlenbeck noise returns to zero."""
    own_minibatch: bool = True
    """Whether each agent draws its own minibatch, as in JODRL-PP's code, or all share one, as most libraries do."""


class Actors(Team):
    def __init__(self, scenario: Scenario, model: Model, settings: TeamSettings, draws: Draws) -> None:
        super().__init__(scenario, model, settings, action_size(scenario), draws)

    def choose(self, inputs: Tensor) -> Tensor:
        """Paper A, Eq 35."""
        return torch.tanh(self.networks(inputs))

    def decode(self, actions: NDArray[Any]) -> Decision:
        return Decision(*self.formulas.decode(actions.astype(np.float64)))


class Critics(Stack):
    """Value networks of a context and the agent's own action, which share the first layer."""

    def __init__(self, context: int, sizes: Sequence[int], draws: Draws, devices: int) -> None:
        super().__init__(sizes, draws, devices)
        # The two halves start as one layer over all the inputs would.
        inputs = context + sizes[0]
        self.context = Stack([context, sizes[1]], draws, devices, output_gain=(context / inputs) ** 0.5)
        with torch.no_grad():
            self.weights[0].mul_((sizes[0] / inputs) ** 0.5)
            self.biases[0].zero_()

    def value(self, prepared: Tensor, action: Tensor) -> Tensor:
        """`prepared` is `self.context` of the context. It is apart so that the actor's step need not go through it."""
        (weight, bias), *layers = self._layers
        x = torch.baddbmm(prepared + bias, action, weight)
        for weight, bias in layers:
            x = torch.baddbmm(bias, x.relu_(), weight)
        return x


class ActorCritic(TeamLearner):
    """DDPG for each agent: paper A, Eq 32-41. A subclass says what its critics see beside the agent's own action."""

    settings: ActorCriticSettings

    def __init__(self, team: Team, model: Model, settings: ActorCriticSettings, draws: Draws) -> None:
        super().__init__(team, model, settings, torch.zeros(team.outputs, device=draws.device))
        self.critics = Critics(self.context_size(), [team.outputs, *settings.critic_hidden, 1], draws, self.devices)
        self.target_actors, self.target_critics = deepcopy(team.networks), deepcopy(self.critics)
        self.actor_adam = self.optimiser([team], settings.actor_learning_rate)
        self.critic_adam = self.optimiser([self.critics], settings.learning_rate)
        agents = torch.arange(self.devices, device=draws.device)
        self._from_each = (agents[:, None] + agents) % self.devices
        """Row d lists the devices starting from d."""

    def context_size(self) -> int:
        raise NotImplementedError

    def sample(self, draws: Draws) -> dict[str, Tensor]:
        """A minibatch for each agent, as [agents, batch, ...].

        It has the agent's `own` inputs, `action` and `reward` and the critic's `context`; with a discount, also
        the target actor's `next_action` and `next_context`.
        """
        raise NotImplementedError

    def deviation(self, progress: float) -> float:
        return float(self.settings.noise * self.settings.final_noise**progress)

    def update(self, progress: float, draws: Draws) -> Tensor:
        settings, batch = self.settings, self.sample(draws)
        target = batch["reward"][..., None]
        if settings.discount:
            with torch.no_grad():
                prepared = self.target_critics.context(batch["next_context"])
                target = target + settings.discount * self.target_critics.value(prepared, batch["next_action"])
        value = self.critics.value(self.critics.context(batch["context"]), batch["action"])
        errors = (value - target).square().mean((1, 2))
        self.critic_adam.descend(errors.sum())

        with torch.no_grad():
            prepared = self.critics.context(batch["context"])
        raw = self.policy.networks(batch["own"])
        saturation = (
            settings.saturation_cost * settings.final_saturation**progress * raw.square().sum() / self.policy.outputs
        )
        self.actor_adam.descend((saturation - self.critics.value(prepared, raw.tanh()).sum()) / settings.batch)

        if settings.discount:
            follow(self.target_actors, self.policy.networks, settings.soft_update)
            follow(self.target_critics, self.critics, settings.soft_update)
        return errors.detach().view(self.seeds, -1).mean(1)


class Maac(ActorCritic):
    """A critic sees the global state and its agent's action. Agents draw from one pool of everyone's experience."""

    settings: MaacSettings

    def context_size(self) -> int:
        return self.policy.inputs + OWN_STATE * (self.devices - 1)

    def explorer(self, progress: float, draws: Draws) -> Callable[[Tensor], Tensor]:
        """Paper A, Eq 36."""
        return lambda actions: (actions + self.deviation(progress) * draws.normal(*actions.shape[1:])).clamp(-1, 1)

    def sample(self, draws: Draws) -> dict[str, Tensor]:
        """A transition is seen as its device saw it: that device comes first in the global state."""
        devices, size, memory = self.devices, self.settings.batch, self.memory
        seeds = torch.arange(self.seeds, device=draws.device)[:, None, None]
        slots = draws.integers(len(memory), devices, size) + memory.capacity * seeds
        whose = draws.integers(devices, devices, size) if self.settings.global_pool else self._from_each[:, :1]
        rows = devices * slots[..., None] + self._from_each[whose]

        def take(name: str, rows: Tensor, width: int | None = None) -> Tensor:
            field = memory.get_buffer(f"field_{name}").view(self.seeds * memory.capacity * devices, -1)
            return field[:, :width].index_select(0, rows.flatten()).view(self.seeds * devices, size, -1)

        def seen(name: str) -> tuple[Tensor, Tensor]:
            own, others = take(name, rows[..., 0]), take(name, rows[..., 1:], OWN_STATE)
            return own, torch.cat([own, self.settings.others_scale * others], dim=-1)

        batch = {"action": take("action", rows[..., 0]), "reward": take("reward", rows[..., 0])[..., 0]}
        batch["own"], batch["context"] = seen("state")
        if self.settings.discount:
            next_own, batch["next_context"] = seen("next_state")
            with torch.no_grad():
                batch["next_action"] = self.target_actors(next_own).tanh_()
        return batch


class Jodrl(ActorCritic):
    """MADDPG: a critic sees every state and every action."""

    settings: JodrlSettings

    def context_size(self) -> int:
        return self.devices * (self.policy.inputs + self.policy.outputs)

    def explorer(self, progress: float, draws: Draws) -> Callable[[Tensor], Tensor]:
        """Ornstein-Uhlenbeck noise, which starts each episode in its steady state."""
        kept, noise = 1 - self.settings.noise_reversion, None

        def explore(actions: Tensor) -> Tensor:
            nonlocal noise
            fresh = draws.normal(*actions.shape[1:])
            noise = fresh if noise is None else kept * noise + (1 - kept**2) ** 0.5 * fresh
            return (actions + self.deviation(progress) * noise).clamp(-1, 1)

        return explore

    @cached_property
    def _seen(self) -> Tensor:
        """[D, 1, D, inputs + outputs]: each critic's scale for each device's numbers. Its own action comes apart."""
        inputs, outputs = self.policy.inputs, self.policy.outputs
        seen = torch.full((self.devices, self.devices, inputs + outputs), self.settings.others_scale)
        seen[range(self.devices), range(self.devices)] = torch.tensor([1.0] * inputs + [0.0] * outputs)
        return seen[:, None].to(self._from_each.device)

    def sample(self, draws: Draws) -> dict[str, Tensor]:
        devices, size = self.devices, self.settings.batch
        minibatches = devices if self.settings.own_minibatch else 1
        slots = self.memory.take(draws.integers(len(self.memory), minibatches * size))

        def own(field: Tensor) -> Tensor:
            each: Tensor = field.unflatten(1, (-1, size)).expand(-1, devices, -1, *field.shape[2:])
            return each.diagonal(dim1=1, dim2=3).movedim(-1, 1).flatten(0, 1).contiguous()

        def context(state: Tensor, action: Tensor) -> Tensor:
            joint: Tensor = torch.cat([state, action], dim=-1).unflatten(1, (-1, size))
            return (joint * self._seen).view(self.seeds * devices, size, -1)

        batch = {name: own(slots[name]) for name in ("action", "reward")}
        batch |= {"own": own(slots["state"]), "context": context(slots["state"], slots["action"])}
        if self.settings.discount:
            with torch.no_grad():
                next_actions = self.target_actors(slots["next_state"].transpose(1, 2).flatten(0, 1)).tanh_()
            next_actions = next_actions.unflatten(0, (self.seeds, devices)).transpose(1, 2)
            batch |= {"next_action": own(next_actions), "next_context": context(slots["next_state"], next_actions)}
        return batch
