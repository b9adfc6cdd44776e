"""Checks of the choices that every way of running shares."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import get_args

from edgeledger.controller.problem import Model
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import Source as Source
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.loading.python_values import Overrides
from edgeledger.scenario.loading.unused import unused_keys
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import TRAINING_SEEDS

MODELS: tuple[Model, ...] = get_args(Model)


def check_choice(option: str, given: str, choices: Sequence[str], besides: str = "") -> None:
    if given not in choices:
        guess = "".join(f" (did you mean {near}?)" for near in get_close_matches(given, choices, n=1))
        raise BadInput(f"{option}: there is no {given!r}{guess}; choose from {', '.join(choices)}{besides}")


def check_seed(seed: int, option: str = "--seed") -> None:
    if not 0 <= seed < TRAINING_SEEDS:
        raise BadInput(f"{option}: {seed} is not from 0 to {TRAINING_SEEDS - 1}; higher seeds are kept for training")


def check_device(device: str) -> None:
    check_choice("--device", device, ("auto", "cpu", "cuda"))


def scenario_of(source: Source, overrides: Overrides | None = ()) -> Scenario:
    return source if isinstance(source, Scenario) and not overrides else load_scenario(source, overrides)


def unused_by(scenario: Scenario, engine: str, learns: bool) -> list[str]:
    """The keys that would have no effect. Refuses an engine that cannot run the scenario at all."""
    return unused_keys(scenario, engine) + (["learner"] if scenario.learner and not learns else [])
