"""The loop around every learner: rounds, the learning curve, checkpoints, and the policy files at the end."""

import hashlib
import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edgeledger.controller import fingerprint
from edgeledger.controller.learning.device import one_thread
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.files import PolicyFile, read_policy, read_tensors, write_policy, write_tensors
from edgeledger.controller.learning.settings import Settings
from edgeledger.controller.problem import Model, Progress
from edgeledger.model.episode import Columns
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

CHECKPOINT_EVERY_S = 10.0

log = logging.getLogger(__name__)


class Learner(nn.Module):
    """An algorithm training several seeds at once.

    Whatever passes from one round to the next must be in `state_dict()` or follow from the round's index. A resumed
    training then ends exactly as an uninterrupted one does.
    """

    settings: Settings
    rounds: int
    policy: nn.Module
    """The part that goes into the policy files. Each tensor's first axis is split evenly among the seeds."""

    def play_round(self, index: int, draws: Draws) -> Mapping[str, Tensor | float]:
        """Train on fresh episodes. Return `steps` so far, `reward` and `loss`, as numbers or one for each seed."""
        raise NotImplementedError

    def start_from(self, weights: Columns) -> None:
        """Begin with a trained policy's weights, already repeated for each seed, in place of random ones."""
        restore(self.policy, weights)


@one_thread()
def train_learner(
    learner: Learner,
    algorithm: str,
    scenario: Scenario,
    model: Model,
    fits: Mapping[str, Any],
    outputs: Mapping[int, Path],
    device: torch.device,
    progress: Progress,
    start: Path | None = None,
) -> None:
    """Train, and write a policy for each seed.

    Training goes on from the checkpoint beside the first output, or else begins from the policy file `start` if given.
    """
    seeds, first = list(outputs), next(iter(outputs.values()))
    settings = learner.settings.model_dump(mode="json")
    if start:
        learner.start_from(_starting_weights(start, learner, algorithm, scenario, len(seeds)))
    for file in outputs.values():
        file.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = first.with_name(f"{first.name}.checkpoint")
    described = f"{fingerprint.CODE} {algorithm} {settings} {model} {seeds} {scenario.model_dump_json()}"
    inputs = [*scenario.plugin_files, *([start] if start else [])]
    job = hashlib.sha256(described.encode() + b"".join(file.read_bytes() for file in inputs)).hexdigest()
    history = _resume(learner, checkpoint, job) if checkpoint.exists() else []

    saved_at = time.monotonic()
    for index in range(len(history), learner.rounds):
        figures = learner.play_round(index, Draws(seeds, device, stage=index + 1))
        history.append({name: torch.as_tensor(value).expand(len(seeds)).tolist() for name, value in figures.items()})
        if time.monotonic() - saved_at >= CHECKPOINT_EVERY_S:
            write_tensors(checkpoint, "checkpoint", {"job": job, "history": history}, arrays_of(learner))
            saved_at = time.monotonic()
        progress((index + 1) / learner.rounds, {name: sum(each) / len(each) for name, each in history[-1].items()})

    trained_on = scenario.name if settings.get("family") is None else "a family of scenarios"
    common = PolicyFile(algorithm, settings, dict(fits), trained_on, model, 0, {}, {})
    stacked = arrays_of(learner.policy)
    for place, (seed, file) in enumerate(outputs.items()):
        curve = {name: [figures[name][place] for figures in history] for name in (history[0] if history else ())}
        weights = {name: array.reshape(len(seeds), -1, *array.shape[1:])[place] for name, array in stacked.items()}
        write_policy(file, replace(common, seed=seed, curve=curve, weights=weights))
    checkpoint.unlink(missing_ok=True)


def arrays_of(module: nn.Module) -> Columns:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def restore(module: nn.Module, arrays: Columns) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def _starting_weights(start: Path, learner: Learner, algorithm: str, scenario: Scenario, seeds: int) -> Columns:
    stored = read_policy(start, {"problem": scenario.problem})
    if stored.algorithm != algorithm:
        raise BadInput(f"--from: {start} was trained by {stored.algorithm}, not {algorithm}; leave out --algo")
    weights = {name: np.concatenate([array] * seeds) for name, array in stored.weights.items()}
    needed = {name: array.shape for name, array in arrays_of(learner.policy).items()}
    if {name: array.shape for name, array in weights.items()} != needed:
        ours, theirs = learner.settings.model_dump(mode="json").get("hidden"), stored.settings.get("hidden")
        fix = f"set learner.hidden={theirs}" if ours != theirs else f"use the sizes and settings of {stored.scenario}"
        raise BadInput(f"--from: the network in {start} has another shape than the one to be trained; {fix}")
    return weights


def _resume(learner: Learner, checkpoint: Path, job: str) -> list[dict[str, list[float]]]:
    header, arrays = read_tensors(checkpoint, "checkpoint")
    if header["job"] != job:
        raise BadInput(
            f"{checkpoint}: left by an interrupted training with another scenario, algorithm, seed, settings, --from "
            "or code. Repeat that command to finish it, delete this file, or choose another --out"
        )
    restore(learner, arrays)
    log.warning("Resuming from %s, after round %d of %d", checkpoint, len(header["history"]), learner.rounds)
    return list(header["history"])
