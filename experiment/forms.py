"""Observations and decisions as users meet them: one episode at a time, by name or as flat vectors."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeledger.controller.cells import spaces as cells
from edgeledger.controller.devices import spaces as devices
from edgeledger.controller.problem import problem_of
from edgeledger.scenario.schema import Scenario


def unbatch(observations: Any, row: int) -> Any:
    """A copy of one episode's observation, without the padding of its task table."""
    own = {field.name: getattr(observations, field.name)[row].copy() for field in fields(observations)}
    if isinstance(observations, cells.Observation):
        listed = own["task_stage"] != cells.Stage.NONE
        own |= {name: column[listed] for name, column in own.items() if name.startswith("task_")}
    return replace(observations, **own)


def decision_of(answer: Any, observation: Any, scenario: Scenario) -> Any:
    """A user's answer to one observation as a checked batch of one. Raises `ValueError` if it makes no sense."""
    if is_dataclass(answer):
        answer = vars(answer)
    if scenario.problem == "devices":
        decision: Any = devices.Decision(**_parts(answer, {}, devices.Decision))
    else:
        unchanged = {name: getattr(observation, f"pending_{name}") for name in ("validators", "interval", "block_size")}
        parts = _parts(answer if isinstance(answer, Mapping) else {"server": answer}, unchanged, cells.Decision)
        decision = cells.Decision(**parts | {"validators": _mask(parts["validators"], len(scenario.servers))})
    return problem_of(scenario).check(decision, scenario)


def join(batches: list[Any]) -> Any:
    """Several batches of decisions as one."""
    return type(batches[0])(*map(np.concatenate, zip(*(vars(batch).values() for batch in batches), strict=True)))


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
    return {name: part[0] for name, part in vars(unflatten(np.asarray(action)[None], scenario)).items()}


def _parts(answer: Any, defaults: Mapping[str, Any], kind: type) -> dict[str, NDArray[Any]]:
    names = [field.name for field in fields(kind)]
    if not isinstance(answer, Mapping) or {*answer, *defaults} != set(names):
        got = f"the keys {list(answer)}" if isinstance(answer, Mapping) else type(answer).__name__
        optional = f", of which {', '.join(defaults)} may be left out" if defaults else ""
        raise ValueError(f"a decision is a dict with the keys {', '.join(names)}{optional}; got {got}")
    return {name: np.array(part)[None] for name, part in {**defaults, **answer}.items()}


def _mask(validators: NDArray[Any], servers: int) -> NDArray[np.bool_]:
    """Validators may be given as a mask or as indices."""
    if validators.dtype == bool:
        return validators
    mask = np.isin(np.arange(servers), validators)
    if mask.sum() != validators.size:
        raise ValueError(f"validators must be distinct indices below {servers}, got {validators[0].tolist()}")
    return mask[None]
