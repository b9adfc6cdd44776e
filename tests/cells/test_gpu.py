import os
import subprocess
import sys
from pathlib import Path

import pytest

from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.scenario.errors import BadInput
from edgeledger.twin import backend
from tests.cells.playing import factory

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the gpu extra is for Linux")


def without_a_card(mode, **variables):
    command = [sys.executable, "-m", "tests.cells.without_a_card", mode]
    ended = subprocess.run(command, cwd=Path(__file__).parents[2], env=os.environ | variables, capture_output=True)
    assert ended.returncode == 0, ended.stderr.decode()


@pytest.mark.full
def test_simulated_gpu_threads_give_the_cpus_results():
    without_a_card("simulate", NUMBA_ENABLE_CUDASIM="1", NUMBA_DISABLE_JIT="1")


@pytest.mark.full
@on_linux
def test_every_kernel_compiles_for_a_card():
    assert backend.has_gpu_compiler(), "install the gpu extra, as `make test-full` does"
    without_a_card("compile")


@pytest.mark.full
@on_linux
def test_a_card_gives_the_cpus_results():
    import torch

    from tests.cells.without_a_card import compare_with_cpu

    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA card")
    compare_with_cpu()


def test_a_missing_gpu_compiler_is_named(monkeypatch):
    monkeypatch.setattr(backend, "has_gpu_compiler", lambda: False)
    with pytest.raises(BadInput, match=r"edgeledger\[gpu\]"):
        CellsTwin(factory(), [0], "cuda")
