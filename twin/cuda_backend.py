"""The twin on a CUDA card: the same kernels, with one thread for each episode or rollout."""

import math
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from edgeledger.twin.compiling import Kernel, stamped
from edgeledger.twin.cpu_backend import Array, CpuBackend
from edgeledger.twin.pointers import by_address

cuda: Any = import_module("numba.cuda")
THREADS_PER_BLOCK = 32
MOST_ROLLOUTS, WORKSPACE_SHARE = 65_536, 0.15
"""How many run at once, and the share of the card's memory that they may take."""


class CudaBackend(CpuBackend):
    """Numba owns the memory and torch sees it in place. Both use the default stream, which keeps them in order."""

    xp = torch

    def workspaces(self, one: Sequence[NDArray[Any]]) -> list[Any]:
        room = WORKSPACE_SHARE * torch.cuda.get_device_properties(0).total_memory
        rows = int(np.clip(room // sum(array.nbytes for array in one), 1, MOST_ROLLOUTS))
        placed = [self.empty((rows, *array.shape[1:]), array.dtype) for array in one]
        for each, array in zip(placed, one, strict=True):
            self.raw(each).view(rows, -1)[...] = self.raw(self.place(array)).view(1, -1)
        return placed

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        return cuda.device_array(shape, dtype)

    def place(self, array: NDArray[Any]) -> Any:
        return cuda.to_device(array)

    def share(self, array: Array, dtype: str) -> Any:
        tensor = torch.as_tensor(array, dtype=getattr(torch, dtype), device="cuda").contiguous()
        return cuda.as_cuda_array(tensor, sync=False)

    def view(self, placed: Any, field: str | None = None) -> Array:
        dtype, offset = placed.dtype.fields[field][:2] if field else (placed.dtype, 0)
        raw = self.raw(placed).reshape(*placed.shape, placed.dtype.itemsize)
        return raw[..., offset : offset + dtype.itemsize].view(getattr(torch, dtype.name))[..., 0]

    def copy(self, array: Array) -> Array:
        return array.clone()

    def fetch(self, placed: Any) -> NDArray[Any]:
        return np.asarray(placed.copy_to_host())

    def launch(self, kernel: Kernel, rows: int, *arguments: Any) -> None:
        on_gpu(kernel)[math.ceil(rows / THREADS_PER_BLOCK), THREADS_PER_BLOCK](rows, arguments)

    def raw(self, placed: Any) -> Array:
        return torch.as_tensor(placed.view(np.uint8), device="cuda")


@cache
def on_gpu(kernel: Kernel) -> Any:
    def one_row(rows: int, arguments: Any) -> None:
        row, addressed = cuda.grid(1), by_address(arguments)
        if row < rows:
            kernel(row, *addressed)

    return cuda.jit(stamped(one_row, kernel), cache=True)
