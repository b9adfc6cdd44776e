"""Where training runs. A card is used only once it has given the CPU's results."""

import logging
import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch

from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.networks import Adam, Stack
from edgeledger.scenario.errors import BadInput

CPU, CARD = torch.device("cpu"), torch.device("cuda")

Trial = Callable[[torch.device], Sequence[Any]]
"""A short piece of work that returns the same arrays or tensors on every sound device."""

_RELATIVE_ERROR, _ABSOLUTE_ERROR = 1e-3, 1e-3
"""What the rounding of 32-bit sums may explain."""

log = logging.getLogger(__name__)


def choose_device(name: str, twin: Trial | None) -> torch.device:
    """Resolve `--device`. `twin` tries the engine that would move to the card, or is None if the engine cannot move."""
    if name not in ("auto", "cpu", "cuda"):
        raise BadInput(f"--device: {name!r} is not a device; use auto, cpu or cuda")
    if name == "cpu":
        return CPU
    if name == "auto" and twin is None:
        obstacle = "this engine runs on the CPU, so a card would only add copies (--device cuda uses it anyway)"
    else:
        obstacle = _no_card() or mismatch(network_trial, CARD) or (mismatch(twin, CARD) if twin else "")
    if not obstacle:
        return CARD
    if name == "cuda":
        raise BadInput(f"--device cuda: {obstacle}. Put that right, or use --device cpu")
    _explain(obstacle)
    return CPU


@cache
def mismatch(trial: Trial, device: torch.device) -> str:
    """How `trial` fails on `device` or differs from the CPU, or nothing if it does neither."""
    expected = trial(CPU)
    try:
        given = [torch.as_tensor(array).cpu().numpy() for array in trial(device)]
    except BadInput as error:
        return str(error)
    except Exception as error:  # The driver, PyTorch and Numba each have errors of their own.
        cause = str(error).strip().partition("\n")[0]
        return f"a short trial on the card failed with {type(error).__name__}: {cause}"
    for ours, theirs in zip(map(np.asarray, expected), given, strict=True):
        if ours.shape != theirs.shape or not np.allclose(theirs, ours, _RELATIVE_ERROR, _ABSOLUTE_ERROR, True):
            return "in a short trial the card's results differ from the CPU's"
    return ""


def network_trial(device: torch.device) -> list[torch.Tensor]:
    """A few updates of a small network. PyTorch also lists cards that its build has no code for, and they fail here."""
    draws = Draws([0], CPU)  # A card's generator would give other numbers.
    network, inputs = Stack([8, 16, 1], draws).to(device), draws.normal(32, 8).to(device)
    optimiser = Adam(network.parameters(), 1e-2)
    for _ in range(3):
        optimiser.descend((network(inputs) - 1).square().mean())
    return [network(inputs).detach()]


def _no_card() -> str:
    """Why PyTorch has no card, or nothing if it has one."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return ""
    if not torch.backends.cuda.is_built():
        cause = "it is a build without CUDA"
    elif caught:  # A driver that is too old is reported only as a warning.
        cause = str(caught[0].message)
    else:
        cause = "check the driver and CUDA_VISIBLE_DEVICES"
    return f"PyTorch {torch.__version__} sees no CUDA card: {cause}"


def _explain(obstacle: str) -> None:
    """Where there is no sign of a card, nobody expects one to be used."""
    has_card = shutil.which("nvidia-smi") or not _no_card()
    log.log(logging.WARNING if has_card else logging.INFO, "Training on the CPU, because %s.", obstacle)


@contextmanager
def one_thread() -> Iterator[None]:
    """Networks this small gain little from more, and threads that spin for each other crawl beside a busy process."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
