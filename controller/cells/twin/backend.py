"""Where the twin's arrays live and how its kernels start. Only this file differs between a CPU and a GPU.

A kernel is a function of a row number and some arrays. It and all it calls allocate nothing.
"""

import math
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from importlib import import_module
from inspect import getfile
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from edgeledger.controller.cells.spaces import Array
from edgeledger.scenario import verification

Function = TypeVar("Function", bound=Callable[..., Any])
Kernel = Callable[..., None]
THREADS_PER_BLOCK = 32

# Without Numba's runtime there is no reference counting, which would cost more than the model itself.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


def compiled(function: Function) -> Function:
    """Make a function part of the kernels that call it."""
    return register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


class Cpu:
    xp: Any = np
    threads = 1
    """How many rollouts run at once, each in memory of its own."""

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

    def fetch(self, placed: Any) -> NDArray[Any]:
        return np.asarray(placed)

    def launch(self, kernel: Kernel, rows: int, *arguments: Any) -> None:
        _on_cpu(kernel)(rows, arguments)


class Cuda(Cpu):
    """Numba owns the memory and torch sees it in place. Both use the default stream, which keeps them in order."""

    threads = 16_384

    def __init__(self) -> None:
        self.xp, self._cuda = import_module("torch"), import_module("numba.cuda")

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        return self._cuda.device_array(shape, dtype)

    def place(self, array: NDArray[Any]) -> Any:
        return self._cuda.to_device(array)

    def share(self, array: Array, dtype: str) -> Any:
        tensor = self.xp.as_tensor(array, dtype=getattr(self.xp, dtype), device="cuda").contiguous()
        return self._cuda.as_cuda_array(tensor, sync=False)

    def view(self, placed: Any, field: str | None = None) -> Array:
        dtype, offset = placed.dtype.fields[field][:2] if field else (placed.dtype, 0)
        raw = self._bytes(placed).reshape(*placed.shape, placed.dtype.itemsize)
        return raw[..., offset : offset + dtype.itemsize].view(getattr(self.xp, dtype.name))[..., 0]

    def fetch(self, placed: Any) -> NDArray[Any]:
        return np.asarray(placed.copy_to_host())

    def launch(self, kernel: Kernel, rows: int, *arguments: Any) -> None:
        on_gpu(kernel)[math.ceil(rows / THREADS_PER_BLOCK), THREADS_PER_BLOCK](rows, arguments)

    def _bytes(self, placed: Any) -> Array:
        return self.xp.as_tensor(placed.view(np.uint8), device="cuda")


def backend_of(device: object) -> Cpu:
    """For "cpu", "cuda" or a torch device."""
    return Cuda() if str(device).startswith("cuda") else Cpu()


@cache
def _on_cpu(kernel: Kernel) -> Kernel:
    def each_row(rows: int, arguments: Any) -> None:
        for row in range(rows):
            kernel(row, *arguments)

    # Numba's cache watches only this file, so the name that it stores under carries a digest of all the source.
    sources = [*sorted(Path(__file__).parent.glob("*.py")), Path(verification.__file__), Path(getfile(kernel))]
    digest = sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
    each_row.__qualname__ = f"{kernel.__name__}_{digest}"
    return cast(Kernel, numba.njit(cache=True, nogil=True, **_OPTIONS)(each_row))


@cache
def on_gpu(kernel: Kernel) -> Any:
    cuda: Any = import_module("numba.cuda")

    def one_row(rows: int, arguments: Any) -> None:
        row = cuda.grid(1)
        if row < rows:
            kernel(row, *arguments)

    return cuda.jit(one_row)
