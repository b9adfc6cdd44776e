"""Random numbers for several training seeds at once, with no global state."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from edgeledger.scenario.world import TRAINING_SEEDS


class Draws:
    """One stream per seed, so that a seed draws the same numbers alone or stacked. Results are [seeds, *shape].

    `stage` names an independent set of streams. Taking a new one for each round of training leaves no generator
    state to save in a checkpoint.
    """

    def __init__(self, seeds: Sequence[int], device: torch.device, stage: int = 0) -> None:
        self.seeds, self.device = len(seeds), device
        self._sequences = [np.random.SeedSequence([seed, stage]) for seed in seeds]
        self._generators = [
            torch.Generator(device).manual_seed(int(sequence.generate_state(1)[0])) for sequence in self._sequences
        ]

    def uniform(self, *shape: int) -> Tensor:
        return self._each(lambda generator: torch.rand(shape, generator=generator, device=self.device))

    def normal(self, *shape: int) -> Tensor:
        return self._each(lambda generator: torch.randn(shape, generator=generator, device=self.device))

    def integers(self, below: int, *shape: int) -> Tensor:
        return self._each(lambda generator: torch.randint(below, shape, generator=generator, device=self.device))

    def worlds(self, per_seed: int) -> list[int]:
        """Seeds for `draw_world` that no evaluation can use, with each training seed's share consecutive."""
        return [
            TRAINING_SEEDS + int(offset)
            for sequence in self._sequences
            for offset in np.random.default_rng(sequence).integers(TRAINING_SEEDS, size=per_seed)
        ]

    def _each(self, draw: Callable[[torch.Generator], Tensor]) -> Tensor:
        return torch.stack([draw(generator) for generator in self._generators])
