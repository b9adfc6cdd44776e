"""Training by policy gradient, from nothing but the rewards that the engine pays.

Each world is played four times: in two pairs, each with its own choices of server, and within a pair with opposite
noise on shares and powers. A decision is compared with the other three for the same task, so no critic is needed.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edgeledger.controller.devices.engines import environment
from edgeledger.controller.devices.generalist.family import draw_scenario
from edgeledger.controller.devices.generalist.options import Floats, Options, Setting
from edgeledger.controller.devices.generalist.policy import CAUTIOUS, Scorer, outputs_of
from edgeledger.controller.devices.generalist.settings import GeneralistSettings
from edgeledger.controller.devices.spaces import Observation
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.networks import Adam
from edgeledger.controller.learning.training import Learner
from edgeledger.controller.problem import Model
from edgeledger.model.device_model import TINY
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS

PLAYS = 4
ROUND_STEPS = 6000
SHORT_EPISODE = 10
"""Slots. Where one slot is like another, many short episodes teach more than a few long ones."""
FEWEST_ROUNDS = 30
"""Episodes are cut short where whole ones would leave fewer."""
CLIP = 0.2
"""PPO's: a decision stops counting once updates have changed its probability by this share."""
PULL = 0.01
"""How hard outputs are drawn back to their cautious start where the rewards are flat, and so show no way."""


class Experience(NamedTuple):
    """Each field is [decisions, PLAYS, ...], with the plays of one device's slot side by side."""

    features: Tensor
    usable: Tensor
    choice: Tensor
    outputs: Tensor
    """With their noise."""
    log_chance: Tensor
    advantage: Tensor
    is_flat: Tensor
    """1 where all plays of a task earned the same, as when all were late."""


class GeneralistLearner(Learner):
    settings: GeneralistSettings
    policy: Scorer

    def __init__(self, scenario: Scenario, model: Model, settings: GeneralistSettings, draws: Draws) -> None:
        super().__init__()
        self.settings, self._model, self._device = settings, model, draws.device
        self.policy = Scorer(settings, draws)
        self.optimiser = Adam(self.policy.parameters(), settings.learning_rate)
        self._scenario = scenario if settings.family else _for_practice(scenario, settings.steps)
        least = 1 if settings.family else PLAYS * self._scenario.slots * scenario.devices.count
        self._round_steps = max(min(ROUND_STEPS, settings.steps), least)
        self.rounds = math.ceil(settings.steps / self._round_steps)

    def play_round(self, index: int, draws: Draws) -> dict[str, Tensor | float]:
        settings, done = self.settings, index / self.rounds
        noise = settings.noise * self._tensor(np.array([settings.final_noise**done, 1]))
        self.optimiser.learning_rate = settings.learning_rate * (1 - done)
        updates, batches, rewards = math.ceil(self._round_steps / settings.batch), [], []
        for seed, random in enumerate(map(np.random.default_rng, draws.worlds(1))):
            experience, reward = self._play(*self._next_scenario(random), seed, noise, random)
            rows = np.resize(random.permutation(len(experience.choice)), (updates, settings.batch // PLAYS))
            batches.append([Experience._make(field[each] for field in experience) for each in torch.as_tensor(rows)])
            rewards.append(reward)
        losses = []
        for of_seeds in zip(*batches, strict=True):
            loss = torch.stack([self._loss(batch, seed, noise, done) for seed, batch in enumerate(of_seeds)])
            self.optimiser.descend(loss.sum())
            losses.append(loss.detach())
        steps = (index + 1) * self._round_steps
        return {"steps": steps, "reward": torch.tensor(rewards), "loss": torch.stack(losses).mean(0)}

    def _next_scenario(self, random: np.random.Generator) -> tuple[Scenario, Model]:
        if not (family := self.settings.family):
            return self._scenario, self._model
        model = "paper" if random.uniform() < family.on_paper else self._model
        return draw_scenario(family, self._scenario, model, SHORT_EPISODE, random), model

    @torch.no_grad()
    def _play(
        self, scenario: Scenario, model: Model, seed: int, noise: Tensor, random: np.random.Generator
    ) -> tuple[Experience, float]:
        """One training seed's episodes, and their reward per slot."""
        devices, setting = scenario.devices.count, Setting(scenario, model, self.settings.candidates)
        worlds = max(1, round(self._round_steps / (PLAYS * scenario.slots * devices)))
        seeds = TRAINING_SEEDS + random.integers(TRAINING_SEEDS, size=worlds)
        episodes, slots, observations = environment(scenario, model, seeds.repeat(PLAYS).tolist()), [], []
        for _ in range(scenario.slots):
            options = Options(setting, seen := episodes.observe())
            features, usable = self._tensor(options.features()), torch.as_tensor(options.usable, device=self._device)
            scores, means = self.policy.judge(features, usable, seed)
            # The largest of the scores plus Gumbel noise is a draw from their softmax.
            luck = random.gumbel(size=(len(scores) // 2, *scores.shape[1:])).repeat(2, axis=0)
            choice = (scores + self._tensor(luck)).argmax(-1)
            normal = _noise(len(scores) // 2, devices, model, random)
            outputs = outputs_of(choice, means) + noise * self._tensor(np.hstack([normal, -normal])).flatten(0, 1)
            episodes.advance(options.decision(choice.cpu().numpy(), outputs.cpu().numpy().astype(np.float64)))
            slots.append((features, usable, choice, outputs, _log_chance(scores, means, choice, outputs, noise)))
            observations.append(seen)
        rewards = episodes.task_rewards()
        judged = map(self._tensor, self._judged(rewards, observations, model))
        fields = [*(torch.stack(field, dim=1) for field in zip(*slots, strict=True)), *judged]
        by_decision = (field.unflatten(0, (worlds, PLAYS)).movedim(1, 3).flatten(0, 2) for field in fields)
        return Experience._make(by_decision), float(rewards.mean())

    def _judged(self, rewards: Floats, observations: list[Observation], model: Model) -> list[NDArray[Any]]:
        """`advantage`, in deviations, and `is_flat`. Each is [episodes, slots, devices], as `rewards` is."""
        shape = (-1, PLAYS, *rewards.shape[1:])
        has_task = np.stack([seen.new_tasks > 0 for seen in observations], axis=1).reshape(shape)
        has_backlog = np.stack([seen.backlog_s.any(axis=-1) for seen in observations], axis=1).reshape(shape)
        own, carries_on = rewards.reshape(shape).copy(), has_backlog.max(axis=1, keepdims=True)
        is_flat = has_task & (np.ptp(own, axis=1, keepdims=True) == 0)
        others = own.sum(axis=-1, keepdims=True) - own
        if model == "paper":  # There only the choice of server, which a pair shares, affects other devices.
            others = ((others[:, ::2] + others[:, 1::2]) / 2).repeat(2, axis=1)
        for slot in reversed(range(own.shape[2] - 1)):
            own[:, :, slot] += self.settings.discount * carries_on[:, :, slot + 1] * own[:, :, slot + 1]
        # The sum over others is mostly noise, which grows with the root of their number.
        worth = own + self.settings.others / math.sqrt(own.shape[-1]) * others
        advantage = worth - worth.mean(axis=1, keepdims=True)
        rounding = 1e-9 * np.abs(worth).max() + TINY
        return [(advantage / (advantage.std() + rounding)).reshape(rewards.shape), is_flat.reshape(rewards.shape)]

    def _loss(self, batch: Experience, seed: int, noise: Tensor, done: float) -> Tensor:
        scores, means = self.policy.judge(batch.features, batch.usable, seed)
        ratio = (_log_chance(scores, means, batch.choice, batch.outputs, noise) - batch.log_chance).clamp(max=2).exp()
        gain = torch.minimum(ratio * batch.advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * batch.advantage)
        entropy = -(scores.softmax(-1) * scores.log_softmax(-1)).sum(-1)
        strayed = batch.is_flat * (outputs_of(batch.choice, means) - means.new_tensor(CAUTIOUS)).abs().sum(-1)
        return (PULL * strayed - gain - self.settings.entropy * (1 - done) * entropy).mean()

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._device)


def _noise(pairs: int, devices: int, model: Model, random: np.random.Generator) -> Floats:
    """[pairs, 1, devices, 2], with a deviation of 1.

    What one device does to the shared ledger is too small to show in a crowd's reward. So in the twin a part of the
    noise is common to all devices, which shows what happens when they all lean the same way.
    """
    common = (model == "twin") / math.sqrt(devices)
    own, shared = random.normal(size=(pairs, 1, devices, 2)), random.normal(size=(pairs, 1, 1, 2))
    return math.sqrt(1 - common) * own + math.sqrt(common) * shared


def _log_chance(scores: Tensor, means: Tensor, choice: Tensor, outputs: Tensor, noise: Tensor) -> Tensor:
    """Of a choice and its noisy outputs, but for a constant."""
    misses = ((outputs - outputs_of(choice, means)) / noise).square().sum(-1) * (choice < means.shape[-2])
    return scores.log_softmax(-1).take_along_dim(choice[..., None], dim=-1)[..., 0] - misses / 2


def _for_practice(scenario: Scenario, steps: int) -> Scenario:
    devices, workload = scenario.devices, scenario.workload
    changes = scenario.faults or workload.trace or devices.movement or devices.mobility.paths
    affordable = steps // (FEWEST_ROUNDS * PLAYS * devices.count)
    enough = SHORT_EPISODE * math.ceil(workload.mean_deadline / scenario.slot)
    slots = min(scenario.slots, max(affordable, SHORT_EPISODE), scenario.slots if changes else enough)
    return scenario.replace(duration=slots * scenario.slot)
