"""The rounds of `generalist`'s training, for several seeds at once."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from math import ceil

import numpy as np
import torch
from torch import Tensor, nn

from edgeledger.controller.cells.generalist import network
from edgeledger.controller.cells.generalist.evolution import Lesson, for_practice, moved, play_batch
from edgeledger.controller.cells.generalist.family import draw_scenario
from edgeledger.controller.cells.generalist.settings import GeneralistSettings
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.training import Learner
from edgeledger.controller.problem import Model
from edgeledger.model.episode import Columns
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

FAMILY_STEPS = 3_000_000
FULL_BUDGET_TASKS = 60
"""Past this many tasks a slot, a step costs more, so the default budget shrinks in proportion."""
MOST_TASKS = 2_000_000
"""In the episodes of a batch, by default."""
CARD_PAIRS, CARD_TASKS = 4096, 30_000_000
"""The same defaults on a card, where each episode has a thread."""
_RATES_A_TASK = 10
"""An episode keeps each link's rate in each slot, and this many take about the memory of a task."""


class Weights(nn.Module):
    """A row for each training seed."""

    weights: Tensor

    def __init__(self, seeds: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("weights", torch.tensor(np.array([network.first_weights(seed) for seed in seeds])))


class GeneralistAgent(Learner):
    """Each batch has its own random numbers, so the result is the same on any number of cores."""

    SETTINGS = GeneralistSettings
    settings: GeneralistSettings
    policy: Weights

    def __init__(
        self, scenario: Scenario, model: Model, settings: GeneralistSettings, seeds: Sequence[int], device: torch.device
    ) -> None:
        if model != "twin":
            raise BadInput("--on: generalist trains in the twin, and its file also runs on paper; leave out --on")
        super().__init__()
        self.settings, self.policy, self._first = settings, Weights(seeds), Weights(seeds)
        self._seeds, self._device = seeds, device
        self._scenario = scenario if settings.family else for_practice(scenario, settings.episode_slots)
        slots = settings.episode_slots if settings.family else self._scenario.slots
        self._round_steps = settings.batches * 2 * settings.pairs * slots
        self.rounds = ceil(settings.steps / self._round_steps)

    @classmethod
    def defaults(cls, settings: GeneralistSettings, scenario: Scenario, device: torch.device) -> dict[str, float]:
        """Those that depend on the scenario. A card's larger batches are less noisy, so it makes fewer rounds."""
        pairs, most_tasks = (settings.pairs, MOST_TASKS) if device.type == "cpu" else (CARD_PAIRS, CARD_TASKS)
        if family := settings.family:
            steps, slots, servers = FAMILY_STEPS, settings.episode_slots, family.servers.high
            tasks = family.tasks_per_s.high * slots
        else:
            practice = for_practice(scenario, settings.episode_slots)
            tasks, slots, servers = practice.expected_tasks, practice.slots, len(scenario.servers)
            steps = settings.steps // ceil(max(tasks / slots / FULL_BUDGET_TASKS, 1))
        pairs = max(min(pairs, int(most_tasks / 2 / max(tasks, slots * servers**2 / _RATES_A_TASK))), 2)
        growth = max(pairs / settings.pairs, 1) if device.type != "cpu" else 1
        return {
            "pairs": pairs,
            "steps": round(steps * growth**0.5),
            "learning_rate": settings.learning_rate * growth**0.25,
        }

    def start_from(self, weights: Columns) -> None:
        super().start_from(weights)
        self._first.load_state_dict(self.policy.state_dict())

    def play_round(self, index: int, draws: Draws) -> Mapping[str, Tensor | float]:
        settings, weights, first = self.settings, self.policy.weights.numpy(), self._first.weights.numpy()

        def play(member: int, batch: int) -> Lesson:
            random, scenario = np.random.default_rng([self._seeds[member], index, batch]), self._scenario
            if settings.family:
                scenario = draw_scenario(settings.family, scenario, settings.episode_slots, random)
            return play_batch(scenario, weights[member], settings, random, self._device)

        jobs = list(product(range(len(self._seeds)), range(settings.batches)))
        with ThreadPoolExecutor(os.cpu_count() if self._device.type == "cpu" else 1) as threads:
            lessons = list(threads.map(play, *zip(*jobs, strict=True)))
        rate, rewards = settings.learning_rate * (1 - index / self.rounds), []
        for member in range(len(self._seeds)):
            own = lessons[member * settings.batches : (member + 1) * settings.batches]
            weights[member] = moved(weights[member], first[member], own, rate, settings.decay)
            rewards.append(np.mean([lesson.reward for lesson in own]))
        return {"steps": (index + 1) * self._round_steps, "reward": torch.tensor(rewards)}
