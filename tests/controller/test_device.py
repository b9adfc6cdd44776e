"""Which device trains. PyTorch is told that it has a card, and the CPU does that card's work."""

import logging
import warnings

import pytest
import torch

from edgeledger.controller.learning import device
from edgeledger.controller.learning.device import CARD, CPU, choose_device, network_trial
from edgeledger.controller.problem import problem_of
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.twin import backend


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(device, "network_trial", lambda _: network_trial(CPU))
    yield
    device.mismatch.cache_clear()


def twin_that_gives(on_card):
    return lambda where: [torch.tensor([1.0, torch.nan] if where == CPU else on_card())]


def no_code_for_it():
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")


def test_a_card_that_gives_the_cpus_results_is_used(card, caplog):
    twin = twin_that_gives(lambda: [1.000001, torch.nan])
    assert [choose_device(name, twin) for name in ("auto", "cuda", "cpu")] == [CARD, CARD, CPU]
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("on_card", "cause"),
    [
        (no_code_for_it, "RuntimeError: CUDA error: no kernel image"),
        (lambda: [1.1, torch.nan], "differ from the CPU's"),
        (lambda: [torch.nan, torch.nan], "differ from the CPU's"),
        (lambda: [1.0], "differ from the CPU's"),
    ],
)
def test_a_card_that_fails_the_trial_is_not_used_and_the_cause_is_given(card, caplog, on_card, cause):
    twin = twin_that_gives(on_card)
    assert choose_device("auto", twin) == CPU
    assert "Training on the CPU" in caplog.text and cause in caplog.text
    with pytest.raises(BadInput, match=f"{cause}.*--device cpu"):
        choose_device("cuda", twin)


def test_a_card_that_pytorch_lists_but_cannot_use_is_not_used(card, monkeypatch, caplog):
    monkeypatch.setattr(device, "network_trial", network_trial)
    monkeypatch.setattr(device, "CARD", torch.device("cuda:99"))
    assert choose_device("auto", twin_that_gives(lambda: [1.0, torch.nan])) == CPU
    assert "a short trial on the card failed" in caplog.text


def test_an_engine_that_stays_on_the_cpu_gets_the_card_only_on_request(card):
    assert (choose_device("auto", None), choose_device("cuda", None)) == (CPU, CARD)


@pytest.mark.parametrize(
    ("name", "algorithm", "model", "cause"),
    [
        ("mobile", "iql", "paper", "only add copies"),
        ("iiot", "dqn", "paper", "only add copies"),
        ("factory", "dqn", "twin", "edgeledger[gpu]"),
    ],
)
def test_auto_trains_on_the_cpu_beside_a_card_that_cannot_help(
    card, monkeypatch, caplog, tmp_path, name, algorithm, model, cause
):
    monkeypatch.setattr(backend, "has_gpu_compiler", lambda: False)
    scenario, file = load_scenario(name, ["duration=4 s", "learner.steps=64"]), tmp_path / "policy.safetensors"
    problem_of(scenario).train(algorithm, scenario, model, {0: file}, "auto", lambda *_: None)
    assert file.exists() and cause in caplog.text


def test_without_a_card_auto_is_quiet_and_cuda_is_a_clear_error(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("PATH", "")
    with caplog.at_level(logging.WARNING):
        assert choose_device("auto", network_trial) == CPU
    assert caplog.text == ""
    with pytest.raises(BadInput, match=r"no CUDA card.*--device cpu"):
        choose_device("cuda", network_trial)


def test_a_driver_that_is_too_old_is_named(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn("The driver is too old", stacklevel=1))
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(device.shutil, "which", lambda program: program)
    assert choose_device("auto", network_trial) == CPU
    assert "The driver is too old" in caplog.text
