"""How much training and how many seeds a reproduction spends on each figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgeledger.experiment.results.formatting import seeds_used


class Effort(NamedTuple):
    steps: int
    training_seeds: int
    seeds: int

    def __str__(self) -> str:
        return f"{self.steps:,} slots of training, {seeds_used(self.seeds, self.training_seeds)}"


@dataclass(frozen=True)
class Budget:
    ten_devices: Effort
    """Paper A's Figures 5 to 7, 10 and 11."""
    scales: Effort
    """Its Figures 8 and 9."""
    cells: Effort
    """Paper B's figures."""
    live_s: int
    device_counts: Sequence[int] = (10, 15, 20, 25, 30)
    omegas: Sequence[int] = (4, 5, 6, 7, 8, 9, 10)
    record_sizes_kb: Sequence[int] = (10, 20, 30, 40, 50)
    block_sizes_mbit: Sequence[int] = (2, 4, 8, 12, 16)


BUDGETS = {
    "quick": Budget(
        ten_devices=Effort(6000, 2, 5),
        scales=Effort(2000, 1, 5),
        cells=Effort(30_000, 1, 5),
        live_s=10,
        device_counts=(10, 20, 30),
        omegas=(4, 6, 10),
        record_sizes_kb=(10, 30, 50),
        block_sizes_mbit=(4, 16),
    ),
    "default": Budget(Effort(20_000, 3, 10), Effort(8000, 1, 10), Effort(100_000, 2, 10), live_s=20),
    # Paper A trains for 1,000 episodes, five times over. Paper B states no budget, so it gets our learner's default.
    "full": Budget(Effort(60_000, 5, 30), Effort(60_000, 5, 30), Effort(300_000, 5, 30), live_s=200),
}
