"""Policy files and checkpoints: safetensors with a versioned, checksummed header. Reading one needs no torch."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from edgeledger.model.episode import Columns
from edgeledger.scenario.errors import BadInput

FORMAT = 1


@dataclass(frozen=True)
class PolicyFile:
    """A trained policy. `fits` holds what must be equal in any scenario that it runs on."""

    algorithm: str
    settings: dict[str, Any]
    fits: dict[str, Any]
    scenario: str
    model: str
    seed: int
    curve: dict[str, list[float]]
    """A value for each round of training: `steps` so far, `reward` per slot, `loss`."""
    weights: Columns


def write_policy(file: Path, policy: PolicyFile) -> None:
    header = dict(vars(policy))
    write_tensors(file, "policy", header, header.pop("weights"))


def read_policy(file: Path, fits: Mapping[str, Any] | None = None) -> PolicyFile:
    """Read a policy, refusing one that was not trained for `fits`."""
    header, weights = read_tensors(file, "policy")
    policy = PolicyFile(**header, weights=weights)
    for key, needed in json.loads(json.dumps(fits or {})).items():
        if policy.fits.get(key) != needed:
            raise BadInput(
                f"{file}: {key}: this policy was trained for {policy.fits.get(key)} (on {policy.scenario}), and the "
                f"scenario has {needed}. Train one for this scenario with `edgeledger train`"
            )
    return policy


def write_tensors(file: Path, kind: str, header: Mapping[str, Any], tensors: Columns) -> None:
    """Replace `file` atomically: an interruption leaves the old content or the new."""
    text = json.dumps(header)
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    metadata = {"format": str(FORMAT), "kind": kind, "header": text, "sha256": _digest(text, tensors)}
    partial = file.with_name(f"{file.name}.partial")
    with partial.open("wb") as stream:
        stream.write(save(tensors, metadata))
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(file)


def read_tensors(file: Path, kind: str) -> tuple[dict[str, Any], Columns]:
    fix = "train again with `edgeledger train`"
    try:
        with safe_open(file, "numpy") as stored:
            metadata = stored.metadata() or {}
            if metadata.get("kind") != kind:
                raise BadInput(f"{file}: not an edgeledger {kind}; {fix}")
            if metadata.get("format") != str(FORMAT):
                raise BadInput(
                    f"{file}: format: this {kind} has format {metadata.get('format')}, and this version reads "
                    f"format {FORMAT}; upgrade edgeledger, or {fix}"
                )
            names = stored.keys()
            tensors = {name: stored.get_tensor(name) for name in names}
    except (OSError, SafetensorError) as error:
        raise BadInput(f"{file}: cannot be read as a {kind} ({error}); check the path, or {fix}") from None
    if metadata.get("sha256") != _digest(metadata.get("header", ""), tensors):
        raise BadInput(f"{file}: this {kind} is damaged (its checksum differs); copy it again, or {fix}")
    return json.loads(metadata["header"]), tensors


def _digest(header: str, tensors: Columns) -> str:
    digest = hashlib.sha256(header.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.data)
    return digest.hexdigest()
