"""Training the `devices` learners by name, and loading what they wrote."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from edgeledger.controller.devices import actor_critic, q_learning
from edgeledger.controller.devices.team import Team, TeamLearner, TeamSettings
from edgeledger.controller.learning.device import choose_device
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.files import read_policy
from edgeledger.controller.learning.settings import read_settings
from edgeledger.controller.learning.training import restore, train_learner
from edgeledger.controller.problem import Model, Progress
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

MAX_AGENTS = 200
"""Each agent's critic sees every device, so memory grows with the square of their number."""


class Algorithm(NamedTuple):
    settings: type[TeamSettings]
    team: Callable[[Scenario, Any, Any, Draws], Team]
    learner: Callable[[Team, Model, Any, Draws], TeamLearner]


ALGORITHMS = {
    "maac": Algorithm(actor_critic.MaacSettings, actor_critic.Actors, actor_critic.Maac),
    "jodrl-pp": Algorithm(actor_critic.JodrlSettings, actor_critic.Actors, actor_critic.Jodrl),
    "iql": Algorithm(q_learning.GridSettings, q_learning.Grid, q_learning.Iql),
    "vdn": Algorithm(q_learning.VdnSettings, q_learning.Grid, q_learning.Vdn),
    "qmix": Algorithm(q_learning.QmixSettings, q_learning.Grid, q_learning.Qmix),
}


def settings_of(algorithm: str, scenario: Scenario) -> TeamSettings:
    if algorithm not in ALGORITHMS:
        raise BadInput(f"--algo: {algorithm!r} does not learn the devices problem; use one of {', '.join(ALGORITHMS)}")
    if scenario.devices.count > MAX_AGENTS:
        fix = f"a learner trains at most {MAX_AGENTS}; use fewer devices, or a rule such as search"
        raise BadInput(f"{scenario.name}: devices.count: {fix}")
    return read_settings(ALGORITHMS[algorithm].settings, algorithm, scenario)


def new_learner(algorithm: str, scenario: Scenario, model: Model, draws: Draws) -> TeamLearner:
    settings, kind = settings_of(algorithm, scenario), ALGORITHMS[algorithm]
    return kind.learner(kind.team(scenario, model, settings, draws), model, settings, draws)


def train(
    algorithm: str,
    scenario: Scenario,
    model: Model,
    outputs: Mapping[int, Path],
    device: str,
    progress: Progress,
    start: Path | None = None,
) -> None:
    draws = Draws(list(outputs), choose_device(device, twin=None))
    learner = new_learner(algorithm, scenario, model, draws)
    train_learner(learner, algorithm, scenario, model, _fits(scenario), outputs, draws.device, progress, start)


def load(file: Path, scenario: Scenario) -> Team:
    policy = read_policy(file, _fits(scenario))
    kind = ALGORITHMS[policy.algorithm]
    team = kind.team(scenario, policy.model, kind.settings(**policy.settings), Draws([0], torch.device("cpu")))
    restore(team, policy.weights)
    return team


def _fits(scenario: Scenario) -> dict[str, Any]:
    return {"problem": scenario.problem, "devices.count": scenario.devices.count, "servers": len(scenario.servers)}
