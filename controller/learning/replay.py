"""Experience replay in tensors that are allocated once, on the training device."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


class Replay(nn.Module):
    """A ring of the latest `capacity` transitions for each member.

    `example` gives each field's shape and type for one transition, and the device.
    """

    def __init__(self, members: int, capacity: int, example: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.capacity = capacity
        self._fields = {name: value.new_zeros(members, capacity, *value.shape) for name, value in example.items()}
        for name, field in self._fields.items():
            self.register_buffer(f"field_{name}", field)
        self._first_rows = capacity * torch.arange(members, device=field.device)[:, None]
        # The count stays on the host, where reading it does not wait for the card.
        self.added = nn.Buffer(torch.zeros((), dtype=torch.int64))

    def __len__(self) -> int:
        return min(int(self.added), self.capacity)

    def add(self, **transitions: Tensor) -> None:
        """Store every field's [members, count, ...] values over the oldest ones."""
        for name, field in self._fields.items():
            values = transitions[name][:, -self.capacity :]
            start, count = int(self.added) % self.capacity, values.shape[1]
            before_end = min(count, self.capacity - start)
            field[:, start : start + before_end] = values[:, :before_end]
            field[:, : count - before_end] = values[:, before_end:]
        self.added.add_(count)

    def take(self, rows: Tensor) -> dict[str, Tensor]:
        """Each member's transitions at its [members, batch] `rows`, which must be below `len(self)`."""
        flat = (rows + self._first_rows).flatten()
        return {
            name: field.flatten(0, 1).index_select(0, flat).unflatten(0, rows.shape)
            for name, field in self._fields.items()
        }
