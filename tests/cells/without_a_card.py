"""Exercises the twin's GPU path as far as a machine without a card can. `test_gpu` runs it in a process of its own."""

import sys
from types import SimpleNamespace

import numba
import numpy as np
import torch
from numba import cuda

from edgeledger.controller.cells.trial import twin_trial
from edgeledger.controller.devices.rules import RandomSplit
from edgeledger.controller.devices.twin import DevicesTwin
from edgeledger.controller.learning.device import CARD, mismatch
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.twin import backend, cuda_backend
from edgeledger.twin.cpu_backend import CpuBackend
from edgeledger.twin.setup import PlainSetup


def devices_trial(device):
    scenario = load_scenario("mobile", ["duration=3 s", "faults=[{at: 1.2 s, kill: edge-2, for: 1 s}]"])
    twin, policy = DevicesTwin(scenario, [0, 1], device), RandomSplit(scenario, [0, 1])
    rewards = [twin.step(policy.decide(twin.observe())) for _ in range(scenario.slots)]
    return rewards + [episode.tasks["latency_s"] for episode in twin.finish()]


def compare_with_cpu():
    on_card = twin_trial(CARD)
    assert isinstance(on_card[0], torch.Tensor)
    for expected, given in zip(twin_trial("cpu") + devices_trial("cpu"), on_card + devices_trial(CARD), strict=True):
        np.testing.assert_allclose(torch.as_tensor(given).cpu().numpy(), expected, rtol=1e-5, atol=1e-9)
    assert mismatch(twin_trial, CARD) == ""


def simulate():
    """Numba's simulator runs the threads. Only the two hand-overs of memory between it and torch are replaced."""
    backend.has_gpu_compiler, cuda_backend.MOST_ROLLOUTS = lambda: True, 3
    torch.cuda.get_device_properties = lambda _: SimpleNamespace(total_memory=2**30)
    cuda_backend.CudaBackend.share = lambda _, array, dtype: cuda.to_device(
        torch.as_tensor(array, dtype=getattr(torch, dtype)).numpy()
    )
    cuda_backend.CudaBackend.raw = lambda _, placed: torch.from_numpy(placed._ary.view(np.uint8))
    compare_with_cpu()


def compile_for_a_card():
    """NVIDIA's compiler needs no card, only to be told which one to aim at."""
    launches, launch = set(), CpuBackend.launch

    def note(self, kernel, rows, *arguments):
        launches.add((kernel, numba.typeof(arguments)))
        launch(self, kernel, rows, *arguments)

    CpuBackend.launch = note
    PlainSetup.ABSENT = {"servers"}  # No scenario is without those, so the CPU takes the whole build, as a card does.
    twin_trial("cpu")
    devices_trial("cpu")
    cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
    assert launches
    for kernel, types in launches:
        ptx, _ = cuda.compile_ptx(cuda_backend.on_gpu(kernel).py_func, (numba.int64, types), cc=(9, 0))
        assert ".entry" in ptx, kernel.__name__


if __name__ == "__main__":
    {"simulate": simulate, "compile": compile_for_a_card}[sys.argv[1]]()
