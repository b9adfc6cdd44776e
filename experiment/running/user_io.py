"""Observations and decisions as users meet them: one episode at a time, by name or as flat vectors."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeledger.controller.cells import spaces as cells
from edgeledger.controller.problem import problem_of
from edgeledger.scenario.schema.scenario import Scenario


def unbatch(observations: Any, row: int) -> Any:
    """A copy of one episode's observation, without the padding of its task table."""
    own = {field.name: getattr(observations, field.name)[row].copy() for field in fields(observations)}
    if isinstance(observations, cells.Observation):
        listed = own["task_stage"] != cells.Stage.NONE
        own |= {name: column[listed] for name, column in own.items() if name.startswith("task_")}
    return replace(observations, **own)


def batch_of_one(observation: Any) -> Any:
    """The inverse of `unbatch`."""
    return replace(observation, **{name: np.asarray(value)[None] for name, value in vars(observation).items()})


def flatten(observations: Any, scenario: Scenario) -> NDArray[np.float32]:
    """A batch of observations as the environments' vectors."""
    return np.asarray(problem_of(scenario).flatten(observations, scenario))


def unflatten(actions: ArrayLike, scenario: Scenario) -> Any:
    """The decisions for a batch of the environments' actions. Raises `ValueError` for any outside their space."""
    return problem_of(scenario).unflatten(actions, scenario)


def flat_observation(observation: Any, scenario: Scenario) -> NDArray[np.float32]:
    """The vector that an environment would show for this observation; for `devices`, a row for each device."""
    return np.asarray(flatten(batch_of_one(observation), scenario)[0])


def flat_decision(action: ArrayLike, scenario: Scenario) -> dict[str, Any]:
    """What a policy returns in order to take an environment's action; for `devices`, a row for each device."""
    return {name: part[0] for name, part in vars(unflatten(np.asarray(action)[None], scenario)).items() if part.size}
