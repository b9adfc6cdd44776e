"""The twin on the CPU: where its arrays live and how its kernels start."""

from collections.abc import Sequence
from functools import cache
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

from edgeledger.twin.compiling import OPTIONS, Kernel, stamped
from edgeledger.twin.linking import KernelCompiler, QuickCache

Array = Any
"""A NumPy array, or a torch tensor on a card."""


class CpuBackend:
    """The CPU and its memory."""

    xp: Any = np

    def workspaces(self, one: Sequence[NDArray[Any]]) -> list[Any]:
        """These arrays of one row each, placed with a row for every rollout that can run at once."""
        return list(one)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """An array for a kernel to fill."""
        return np.empty(shape, dtype)

    def place(self, array: NDArray[Any]) -> Any:
        """A host array, as kernels take it."""
        return array

    def share(self, array: Array, dtype: str) -> Any:
        """An array of `xp`, as kernels take it."""
        return np.require(array, dtype, ["C", "W"])

    def view(self, placed: Any, field: str | None = None) -> Array:
        """The memory of a placed array, or of one field of its records, as an array of `xp`."""
        return placed[field] if field else placed

    def copy(self, array: Array) -> Array:
        """Of an array of `xp`."""
        return array.copy()

    def raw(self, placed: Any) -> Array:
        """The memory of a placed array, as bytes."""
        return placed.view(np.uint8)

    def fetch(self, placed: Any) -> NDArray[Any]:
        return np.asarray(placed)

    def launch(self, kernel: Kernel, rows: int, *arguments: Any) -> None:
        _on_host(kernel)(rows, arguments)


@cache
def _on_host(kernel: Kernel) -> Kernel:
    def each_row(rows: int, arguments: Any) -> None:
        for row in range(rows):
            kernel(row, *arguments)

    dispatcher: Any = numba.njit(nogil=True, pipeline_class=KernelCompiler, **OPTIONS)(stamped(each_row, kernel))
    dispatcher._cache = QuickCache(each_row)  # type: ignore[no-untyped-call]
    return cast(Kernel, dispatcher)
