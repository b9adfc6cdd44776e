"""Training and loading `cells` policies. Only these calls import torch, so the rules run without it."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgeledger.controller.cells.generalist.settings import GeneralistSettings
from edgeledger.controller.learning.files import read_policy
from edgeledger.controller.learning.settings import Settings, read_settings
from edgeledger.controller.problem import Model, Progress
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

if TYPE_CHECKING:
    from edgeledger.controller.cells.agent import Agent, Trained
    from edgeledger.controller.cells.generalist.trained import TrainedGeneralist

_AGENTS = {"dqn": ("dqn.agent", "Dqn"), "rollout-value": ("rollout_value.agent", "RolloutValue")}
"""The learners whose files fit one shape of scenario."""
DEFAULT_LEARNER, PAPER_LEARNER = "generalist", "dqn"
LEARNERS = (*_AGENTS, DEFAULT_LEARNER)


def train(
    algorithm: str,
    scenario: Scenario,
    model: Model,
    outputs: Mapping[int, Path],
    device: str,
    progress: Progress,
    start: Path | None = None,
) -> None:
    from edgeledger.controller.cells.trial import twin_trial
    from edgeledger.controller.learning.device import choose_device
    from edgeledger.controller.learning.training import train_learner

    where = choose_device(device, twin_trial if model == "twin" else None)
    given = _settings(algorithm, scenario)
    fits: dict[str, Any]
    if algorithm == DEFAULT_LEARNER:
        from edgeledger.controller.cells.generalist.agent import GeneralistAgent

        kind: Any = GeneralistAgent
        defaults, fits = kind.defaults(given, scenario, where), {"problem": scenario.problem}
    else:
        kind = _agent(algorithm, "--algo")
        freedoms = {"each task": scenario.cells.server_choice == "per_task", "cells.speed": bool(scenario.cells.speed)}
        defaults, fits = kind.defaults(given, scenario, model), _fits(scenario) | freedoms
    settings = given.model_validate(defaults | given.model_dump(exclude_unset=True))
    agent = kind(scenario, model, settings, list(outputs), where)
    train_learner(agent, algorithm, scenario, model, fits, outputs, where, progress, start)


def check_learner(algorithm: str, scenario: Scenario) -> None:
    _settings(algorithm, scenario)


def _settings(algorithm: str, scenario: Scenario) -> Settings:
    kind = GeneralistSettings if algorithm == DEFAULT_LEARNER else _agent(algorithm, "--algo").SETTINGS
    return read_settings(kind, algorithm, scenario)


def load(file: Path, scenario: Scenario, model: Model = "twin") -> "Trained | TrainedGeneralist":
    stored = read_policy(file, {"problem": scenario.problem})
    if stored.algorithm != DEFAULT_LEARNER:
        return _load_fitted(file, scenario)
    from edgeledger.controller.cells.generalist.trained import TrainedGeneralist

    return TrainedGeneralist(file, stored, scenario, model)


def _load_fitted(file: Path, scenario: Scenario) -> "Trained":
    """A policy decides as it was trained to: for each cell or each task, and with or without the cells' own CPUs."""
    stored = read_policy(file, _fits(scenario))
    if stored.fits.get("cells.speed") and not scenario.cells.speed:
        raise BadInput(
            f"{file}: cells.speed: this policy was trained for cells with CPUs; give cells.speed, or train again"
        )
    if not stored.fits.get("cells.speed"):
        scenario = scenario.replace(cells=scenario.cells.replace(speed=None))
    if not stored.fits.get("each task") and scenario.cells.server_choice == "per_task":
        scenario = scenario.replace(cells=scenario.cells.replace(server_choice="per_cell"))
    from edgeledger.controller.cells.agent import Trained

    return Trained(_agent(stored.algorithm, str(file)), stored, scenario)


def _agent(algorithm: str, source: str) -> "type[Agent]":
    if algorithm not in _AGENTS:
        raise BadInput(f"{source}: {algorithm!r} is not a learner for cells; use {', '.join(LEARNERS)}")
    module, name = _AGENTS[algorithm]
    kind: type[Agent] = getattr(import_module(f"{__package__}.{module}"), name)
    return kind


def _fits(scenario: Scenario) -> dict[str, Any]:
    """The shape of a decision. Speeds, rates and loads may differ from those of training."""
    return {
        "problem": scenario.problem,
        "servers": [server.tier for server in scenario.servers],
        "cells.count": scenario.cells.count,
        "cells.server_choice": "batch" if scenario.cells.server_choice == "batch" else "per_cell",
        "ledger.validators": scenario.seats,
        "number of ledger.intervals": len(scenario.ledger.intervals),
        "number of ledger.block_sizes": len(scenario.ledger.block_sizes),
    }
