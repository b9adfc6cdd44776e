"""Observations and decisions as users meet them: one episode at a time, by name or as flat vectors."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeledger.controller.cells import spaces as cells
from edgeledger.controller.devices import spaces as devices
from edgeledger.scenario.schema.scenario import Scenario


def unbatch(observations: Any, row: int) -> Any:
    """A copy of one episode's observation, without the padding of its task table."""
    own = {field.name: getattr(observations, field.name)[row].copy() for field in fields(observations)}
    if isinstance(observations, cells.Observation):
        listed = own["task_stage"] != cells.Stage.NONE
        own |= {name: column[listed] for name, column in own.items() if name.startswith("task_")}
    return replace(observations, **own)


def parts_of(answer: Any, scenario: Scenario) -> dict[str, NDArray[Any]]:
    """The fields that a user's answer gives, each as a batch of one. Raises `ValueError` if it makes no sense."""
    if is_dataclass(answer):
        answer = {name: part for name, part in vars(answer).items() if np.size(part)}
    if scenario.problem == "devices":
        return _parts(answer, devices.Decision, all_needed=True)
    parts = _parts(answer if isinstance(answer, Mapping) else {"server": answer}, cells.Decision, all_needed=False)
    if "validators" in parts:
        parts["validators"] = _mask(parts["validators"], len(scenario.servers))
    return parts


def flatten(observations: Any, scenario: Scenario) -> NDArray[np.float32]:
    """A batch of observations as the environments' vectors."""
    form = devices.flatten if scenario.problem == "devices" else cells.flatten_observation
    return np.asarray(form(observations, scenario))


def unflatten(actions: ArrayLike, scenario: Scenario) -> Any:
    """The decisions for a batch of the environments' actions. Raises `ValueError` for any outside their space."""
    if scenario.problem == "devices":
        return devices.decode(actions, scenario)
    given, sizes = np.asarray(actions), cells.action_sizes(scenario)
    if given.dtype.kind not in "iu" or given.shape[1:] != (len(sizes),) or ((given < 0) | (given >= sizes)).any():
        raise ValueError(f"an action is {len(sizes)} integers from 0 to below {sizes}, not {given.squeeze().tolist()}")
    return cells.unflatten_action(given, scenario)


def flat_observation(observation: Any, scenario: Scenario) -> NDArray[np.float32]:
    """The vector that an environment would show for this observation; for `devices`, a row for each device."""
    batch = replace(observation, **{name: np.asarray(value)[None] for name, value in vars(observation).items()})
    return np.asarray(flatten(batch, scenario)[0])


def flat_decision(action: ArrayLike, scenario: Scenario) -> dict[str, Any]:
    """What a policy returns in order to take an environment's action; for `devices`, a row for each device."""
    return {name: part[0] for name, part in vars(unflatten(np.asarray(action)[None], scenario)).items() if part.size}


def _parts(answer: Any, kind: type, all_needed: bool) -> dict[str, NDArray[Any]]:
    names = [field.name for field in fields(kind)]
    if not isinstance(answer, Mapping) or not set(answer) <= set(names) or (all_needed and len(answer) < len(names)):
        got = f"the keys {list(answer)}" if isinstance(answer, Mapping) else type(answer).__name__
        raise ValueError(
            f"a decision is a dict with {'' if all_needed else 'any of '}the keys {', '.join(names)}; got {got}"
        )
    return {name: np.array(part)[None] for name, part in answer.items()}


def _mask(validators: NDArray[Any], servers: int) -> NDArray[np.bool_]:
    """Validators may be given as a mask or as indices."""
    if validators.dtype == bool:
        return validators
    mask = np.isin(np.arange(servers), validators)
    if mask.sum() != validators.size:
        raise ValueError(f"validators must be distinct indices below {servers}, got {validators[0].tolist()}")
    return mask[None]
