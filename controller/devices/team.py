"""What the multi-agent learners share: a network for each device, its inputs, and the round of playing and learning.

Tensors lead with the training seed and then the device, so that every agent of every seed is one batched product.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from edgeledger.controller.devices.engines import environment
from edgeledger.controller.devices.rules import by_distance
from edgeledger.controller.devices.spaces import Decision, Observation
from edgeledger.controller.learning.device import one_thread
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.networks import Adam, Stack
from edgeledger.controller.learning.replay import Replay
from edgeledger.controller.learning.settings import Discount, Layers, Settings, Share
from edgeledger.controller.learning.training import Learner
from edgeledger.controller.problem import Model
from edgeledger.model.device_model import DeviceModel
from edgeledger.model.episode import Columns
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

OWN_STATE = 3
"""The first inputs of an agent are paper A's state: x, y and the task's size."""

SLOTS_A_ROUND = 480

Slots = Annotated[int, Field(ge=1, le=1_000_000)]


class TeamSettings(Settings):
    steps: PositiveInt = 24_000
    """Slots played, summed over episodes."""
    updates_per_step: Annotated[float, Field(gt=0, le=100)] = 0.25
    batch: Annotated[int, Field(ge=1, le=16_384)] = 128
    memory: Slots = 5_000
    """The latest slots that are kept to learn from."""
    hidden: Layers = (64, 64)
    learning_rate: PositiveFloat = 3e-3
    """For the networks that estimate values."""
    final_rate: Share = 0.02
    """Learning rates fall in a straight line to this share of their first value."""
    discount: Discount = 0.0
    soft_update: Share = 0.01


class Team(nn.Module):
    """A policy: one network for each device, which sees that device's row of the observation and no other."""

    def __init__(self, scenario: Scenario, model: Model, settings: TeamSettings, outputs: int, draws: Draws) -> None:
        super().__init__()
        self.scenario, self.formulas, self.outputs = scenario, DeviceModel.of(scenario), outputs
        self._queues = model == "twin"
        servers = len(scenario.servers)
        self.inputs = OWN_STATE + 2 + 2 * servers + self._queues * (1 + 2 * servers)
        self.networks = Stack([self.inputs, *settings.hidden, outputs], draws, scenario.devices.count, output_gain=0.1)

    def perceive(self, observation: Observation) -> NDArray[np.float32]:
        """Each device's inputs, centred and of about unit spread."""
        scenario, formulas = self.scenario, self.formulas
        spacing_m = math.sqrt(math.prod(scenario.devices.area) / len(scenario.servers))
        distances = formulas.distances_m(observation.positions_m) / spacing_m
        nearest = by_distance(formulas, observation)[..., :1]
        deadline_s = observation.deadline_s[..., None]
        inputs = [
            2 * scenario.devices.relative(observation.positions_m) - 1,
            2 * (observation.bits[..., None] / scenario.workload.mean_bits - 1),
            2 * (observation.cycles[..., None] / formulas.hz[0] / deadline_s - 1),
            distances - 0.8,
            # Midway between two servers the best action jumps, which a network cannot do on smooth inputs.
            2.0 * (nearest == np.arange(len(scenario.servers))) - 0.5,
            5 * (np.take_along_axis(distances, nearest, axis=-1) - 0.45),
        ]
        if self._queues:
            slowness = 1 - observation.server_hz[:, None] / formulas.hz[1:]
            inputs += [np.tanh(2 * observation.backlog_s / deadline_s), np.broadcast_to(slowness, distances.shape)]
        return np.concatenate(inputs, axis=-1, dtype=np.float32).clip(-8, 8)

    def choose(self, inputs: Tensor) -> Tensor:
        """The best action of each agent: [agents, batch, ...] from [agents, batch, inputs]."""
        raise NotImplementedError

    def decode(self, actions: NDArray[Any]) -> Decision:
        """The decision for [B, D, ...] actions."""
        raise NotImplementedError

    @torch.no_grad()
    def act(
        self, observation: Observation, explore: Callable[[Tensor], Tensor] = lambda actions: actions
    ) -> tuple[Decision, Tensor, Tensor]:
        """Decide, and also return the inputs and the actions as [seeds, episodes of a seed, D, ...]."""
        weight, devices = self.networks.weights[0], self.scenario.devices.count
        inputs = torch.as_tensor(self.perceive(observation), device=weight.device)
        inputs = inputs.unflatten(0, (len(weight) // devices, -1))
        best = self.choose(inputs.transpose(1, 2).flatten(0, 1))
        actions = explore(best.unflatten(0, (-1, devices)).transpose(1, 2))
        return self.decode(actions.flatten(0, 1).cpu().numpy()), inputs, actions

    @one_thread()
    def decide(self, observation: Observation) -> Decision:
        return self.act(observation)[0]


class TeamLearner(Learner):
    """Each round plays whole episodes, so that every task's own reward is known, and then learns from the memory."""

    settings: TeamSettings
    policy: Team

    def __init__(self, team: Team, model: Model, settings: TeamSettings, action: Tensor) -> None:
        """`action` is an example of one agent's, on the training device."""
        super().__init__()
        self.policy, self.settings, self._model = team, settings, model
        self.devices = team.scenario.devices.count
        self.seeds = len(team.networks.weights[0]) // self.devices
        round_slots = min(SLOTS_A_ROUND, max(1, settings.steps // 20))
        self._slots = min(team.scenario.slots, settings.steps)
        self._episodes = max(1, round_slots // self._slots)
        self.rounds = math.ceil(settings.steps / (self._episodes * self._slots))

        state = torch.zeros(self.devices, team.inputs, device=action.device)
        example = {"state": state, "action": action.expand(self.devices, *action.shape), "reward": state[:, 0]}
        following = {"next_state": state} if settings.discount else {}
        self.memory = Replay(self.seeds, min(settings.memory, settings.steps), example | following)
        self._first_rates: dict[Adam, float] = {}

    def start_from(self, weights: Columns) -> None:
        raise BadInput(
            "--from: the papers' learners for devices start from random networks, as their files hold no critics or "
            "mixers; leave out --from, or use generalist"
        )

    def optimiser(self, modules: list[nn.Module], learning_rate: float) -> Adam:
        """An optimiser whose rate falls with the training's progress."""
        adam = Adam([parameter for module in modules for parameter in module.parameters()], learning_rate)
        self._first_rates[adam] = learning_rate
        return adam

    def explorer(self, progress: float, draws: Draws) -> Callable[[Tensor], Tensor]:
        """What disturbs the best actions, slot after slot, in one round's episodes."""
        raise NotImplementedError

    def update(self, progress: float, draws: Draws) -> Tensor:
        """One gradient step for every agent. Returns each seed's loss."""
        raise NotImplementedError

    def play_round(self, index: int, draws: Draws) -> dict[str, Tensor | float]:
        progress = index / max(1, self.rounds - 1)
        for adam, first_rate in self._first_rates.items():
            adam.learning_rate = first_rate * (1 - (1 - self.settings.final_rate) * progress)
        reward = self._play(self.explorer(progress, draws), draws)
        steps = self._episodes * self._slots
        losses = [self.update(progress, draws) for _ in range(math.ceil(steps * self.settings.updates_per_step))]
        return {"steps": (index + 1) * steps, "reward": reward, "loss": torch.stack(losses).mean(0)}

    def _play(self, explore: Callable[[Tensor], Tensor], draws: Draws) -> Tensor:
        episodes = environment(self.policy.scenario, self._model, draws.worlds(self._episodes))
        states, actions = [], []
        for _ in range(self._slots):
            decision, inputs, chosen = self.policy.act(episodes.observe(), explore)
            episodes.advance(decision)
            states.append(inputs)
            actions.append(chosen)
        states.append(self.policy.act(episodes.observe())[1])
        state = torch.stack(states, dim=2)
        reward: Tensor = torch.as_tensor(episodes.task_rewards()).to(state).unflatten(0, (self.seeds, -1))
        self.memory.add(
            state=state[:, :, :-1].flatten(1, 2),
            action=torch.stack(actions, dim=2).flatten(1, 2),
            reward=reward.flatten(1, 2),
            next_state=state[:, :, 1:].flatten(1, 2),
        )
        return reward.flatten(1).mean(1)
