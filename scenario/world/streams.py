"""The random generators of one seed."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """Each has its own generator, so that changing one key, or the duration, leaves the other draws as they were."""

    BURSTS, ARRIVALS, BITS, CYCLES, DEADLINES, LINKS, MOVEMENT, INSTANTS, RESULTS = range(9)
    # These two are not part of the world: paper A's proposers, and the `random` policy of `devices`.
    PROPOSERS, RANDOM_POLICY = 100, 101
    # The faults that are drawn at random, and the generators that users' adversaries get.
    FAULTS, ADVERSARIES = 200, 201

    def of(self, seed: int, task_class: int = 0) -> np.random.Generator:
        return np.random.default_rng((seed, self.value, task_class) if task_class else (seed, self.value))
