"""Observations and decisions as users meet them: one episode at a time, by name or as flat vectors."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeledger.controller.cells import spaces as cells
from edgeledger.controller.devices import spaces as devices
from edgeledger.controller.problem import problem_of
from edgeledger.scenario.arguments import checked
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

AnyObservation = cells.Observation | devices.Observation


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


def checked_batch(observation: AnyObservation, scenario: Scenario) -> Any:
    """As `batch_of_one`, for an observation that a user passes with a scenario."""
    is_of_cells = isinstance(observation, cells.Observation)
    if is_of_cells != (scenario.problem == "cells"):
        raise BadInput(f"observation: it is not of the {scenario.problem} problem; give the scenario that it is from")
    shapes = observation.reputation.shape, observation.new_tasks.shape
    if shapes != ((len(scenario.servers),), (scenario.sources,)):
        raise BadInput(f"observation: its sizes are not those of one episode of {scenario.name}")
    return batch_of_one(observation)


def flatten(observations: Any, scenario: Scenario) -> NDArray[np.float32]:
    """A batch of observations as the environments' vectors."""
    return np.asarray(problem_of(scenario).flatten(observations, scenario))


def unflatten(actions: ArrayLike, scenario: Scenario) -> Any:
    """The decisions for a batch of the environments' actions. Raises `ValueError` for any outside their space."""
    return problem_of(scenario).unflatten(actions, scenario)


@checked
def flat_observation(observation: AnyObservation, scenario: Scenario) -> NDArray[np.float32]:
    """The vector that an environment would show for this observation; for `devices`, a row for each device."""
    return np.asarray(flatten(checked_batch(observation, scenario), scenario)[0])


@checked
def flat_decision(action: Any, scenario: Scenario) -> dict[str, Any]:
    """What a policy returns in order to take an environment's action; for `devices`, a row for each device."""
    with refusing_bad_actions():
        decision = unflatten(np.asarray(action)[None], scenario)
    return {name: part[0] for name, part in vars(decision).items() if part.size}


@contextmanager
def refusing_bad_actions() -> Iterator[None]:
    """NumPy raises one of these errors for what is not an array of numbers."""
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"action: {error}") from None
