"""The network's input: the flat observation, and a few sums over it that a small network is slow to find itself."""

import torch
from torch import Tensor

from edgeledger.controller.cells.paper import CellsPaper
from edgeledger.controller.cells.spaces import Array, Observation, flatten_observation, validator_sets
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS


class DqnFeatures:
    def __init__(self, scenario: Scenario, device: torch.device) -> None:
        self._scenario, self._device = scenario, device
        self._mean_tasks = max(scenario.cells.count * scenario.workload.mean_rate * scenario.slot, 1.0)
        sets = self._tensor(validator_sets(scenario))
        self._pairs = (sets[:, :, None] * sets[:, None, :]).triu(1).flatten(1)
        self._slowest_bps = min(scenario.links.rates)
        self.size = self(CellsPaper(scenario, [TRAINING_SEEDS]).observe()).shape[1]

    def __call__(self, seen: Observation) -> Tensor:
        """[B,size]. The constants centre each part and spread it to about 1."""
        slowness = (self._slowest_bps / self._tensor(seen.link_bps)).flatten(1)[:, None] * self._pairs
        tasks = self._tensor(seen.new_tasks).sum(1, keepdim=True)
        cycles = self._tensor(seen.queue_cycles) + self._tensor(seen.new_cycles).sum(1, keepdim=True)
        busy_slots = cycles / self._tensor(seen.speed_hz) / self._scenario.slot
        parts = [
            2 * self._tensor(flatten_observation(seen, self._scenario)) - 1,
            6 * slowness.sum(2) / self._pairs[0].sum().clamp(min=1) - 3,  # Each validator set's mean link,
            3 * slowness.amax(2) - 2,  # and its worst.
            4 * tasks / self._mean_tasks - 4,
            3 * busy_slots.log1p() - 3,  # If each server took all the new tasks.
        ]
        return torch.cat(parts, 1)

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._device)
