"""Where the twin's arrays live and how its kernels start. Only this and `gpu` know which device it is.

A kernel is a function of a row number and some arrays. It and all it calls allocate nothing.
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from edgeledger.scenario.errors import BadInput
from edgeledger.twin.compiling import Function, stamped

Kernel = Callable[..., None]
Array = Any
"""A NumPy array, or a torch tensor on a card."""

# Without Numba's runtime there is no reference counting, which would cost more than the model itself.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


def compiled(function: Function) -> Function:
    """Make a function part of the kernels that call it."""
    return register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def compiled_apart(function: Function) -> Function:
    """The same, but called and not copied into each caller. That compiles sooner, and suits what is seldom run."""
    return register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function)


class Host:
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


def backend_of(device: object) -> Host:
    """For "cpu", "cuda" or a torch device."""
    if not str(device).startswith("cuda"):
        return Host()
    if not has_gpu_compiler():
        raise BadInput("on a card the twin needs numba-cuda, which the extra edgeledger[gpu] installs on Linux")
    from edgeledger.twin.gpu import Cuda

    return Cuda()


def has_gpu_compiler() -> bool:
    return find_spec("numba_cuda") is not None


@cache
def _on_host(kernel: Kernel) -> Kernel:
    def each_row(rows: int, arguments: Any) -> None:
        for row in range(rows):
            kernel(row, *arguments)

    return cast(Kernel, numba.njit(cache=True, nogil=True, **_OPTIONS)(stamped(each_row, kernel)))
