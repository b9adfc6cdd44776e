import os
import subprocess
import sys
from pathlib import Path

import pytest

from edgeledger.controller.cells.twin import backend
from edgeledger.controller.cells.twin.environment import Twin
from edgeledger.scenario.errors import BadInput
from tests.cells.playing import factory

needs_compiler = pytest.mark.skipif(not backend.has_gpu_compiler(), reason="the gpu extra is not installed")


def without_a_card(mode, **variables):
    command = [sys.executable, "-m", "tests.cells.without_a_card", mode]
    ended = subprocess.run(command, cwd=Path(__file__).parents[2], env=os.environ | variables, capture_output=True)
    assert ended.returncode == 0, ended.stderr.decode()


@pytest.mark.full
def test_simulated_gpu_threads_give_the_cpus_results():
    without_a_card("simulate", NUMBA_ENABLE_CUDASIM="1", NUMBA_DISABLE_JIT="1")


@pytest.mark.full
@needs_compiler
def test_every_kernel_compiles_for_a_card():
    without_a_card("compile")


@pytest.mark.full
@needs_compiler
def test_a_card_gives_the_cpus_results():
    import torch

    from tests.cells.without_a_card import compare_with_cpu

    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA card")
    compare_with_cpu("cuda")


def test_a_missing_gpu_compiler_is_named(monkeypatch):
    monkeypatch.setattr(backend, "has_gpu_compiler", lambda: False)
    with pytest.raises(BadInput, match=r"edgeledger\[gpu\]"):
        Twin(factory(), [0], "cuda")
