"""What observations and decisions share: fields whose first axis runs over episodes, on the host or on a card."""

from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, Self

import numpy as np
from array_api_compat import device
from numpy.typing import ArrayLike

from edgeledger.controller.arrays import array_namespace

Array = Any
"""A NumPy array, or a torch tensor when the twin runs on a GPU."""


def like(constants: ArrayLike, array: Array) -> Array:
    """The constants as the same kind of array as `array`, on its device. Do not write to the result."""
    values = np.asarray(constants)
    if isinstance(array, np.ndarray):
        return values
    return _uploaded(array_namespace(array), device(array), values.tobytes(), values.dtype, values.shape)


@lru_cache(maxsize=256)
def _uploaded(xp: Any, where: Any, content: bytes, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    """Kept, since every copy to a card waits for all its work."""
    return xp.asarray(np.frombuffer(content, dtype).reshape(shape).copy(), device=where)


@dataclass(frozen=True)
class Batch:
    def __getitem__(self, index: Any) -> Self:
        """Index every field alike: `batch[2:3]` is a batch of one."""
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))
