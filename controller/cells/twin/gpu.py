"""The twin on a CUDA card: the same kernels, with one thread for each episode or rollout."""

import math
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from edgeledger.controller.cells.spaces import Array
from edgeledger.controller.cells.twin.backend import Cpu, Kernel

cuda: Any = import_module("numba.cuda")
THREADS_PER_BLOCK = 32


class Cuda(Cpu):
    """Numba owns the memory and torch sees it in place. Both use the default stream, which keeps them in order."""

    xp = torch
    threads = 16_384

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

    def fetch(self, placed: Any) -> NDArray[Any]:
        return np.asarray(placed.copy_to_host())

    def launch(self, kernel: Kernel, rows: int, *arguments: Any) -> None:
        on_gpu(kernel)[math.ceil(rows / THREADS_PER_BLOCK), THREADS_PER_BLOCK](rows, arguments)

    def raw(self, placed: Any) -> Array:
        return torch.as_tensor(placed.view(np.uint8), device="cuda")


@cache
def on_gpu(kernel: Kernel) -> Any:
    def one_row(rows: int, arguments: Any) -> None:
        row = cuda.grid(1)
        if row < rows:
            kernel(row, *arguments)

    return cuda.jit(one_row)
