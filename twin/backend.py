"""Choosing between the CPU and a card. Only the two backends know which device the twin is on."""

from importlib.util import find_spec

from edgeledger.scenario.errors import BadInput
from edgeledger.twin.cpu_backend import CpuBackend


def backend_of(device: object) -> CpuBackend:
    """For "cpu", "cuda" or a torch device."""
    if not str(device).startswith("cuda"):
        return CpuBackend()
    if not has_gpu_compiler():
        raise BadInput("on a card the twin needs numba-cuda, which the extra edgeledger[gpu] installs on Linux")
    from edgeledger.twin.cuda_backend import CudaBackend

    return CudaBackend()


def has_gpu_compiler() -> bool:
    return find_spec("numba_cuda") is not None
