"""Training the `devices` learners by name, and loading what they wrote."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast

from edgeledger.controller.devices import actor_critic, q_learning
from edgeledger.controller.devices.generalist.learner import GeneralistLearner
from edgeledger.controller.devices.generalist.options import Setting
from edgeledger.controller.devices.generalist.policy import Generalist, Scorer
from edgeledger.controller.devices.generalist.settings import FAMILY_STEPS, GeneralistSettings
from edgeledger.controller.devices.team import Team, TeamLearner, TeamSettings
from edgeledger.controller.learning.device import CPU, choose_device
from edgeledger.controller.learning.draws import Draws
from edgeledger.controller.learning.files import PolicyFile, read_policy
from edgeledger.controller.learning.settings import read_settings
from edgeledger.controller.learning.training import Learner, restore, train_learner
from edgeledger.controller.problem import Model, Progress
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

MAX_AGENTS = 200
"""Each agent's critic sees every device, so memory grows with the square of their number."""


class Algorithm(NamedTuple):
    settings: type[TeamSettings]
    team: Callable[[Scenario, Any, Any, Draws], Team]
    learner: Callable[[Team, Model, Any, Draws], TeamLearner]


GENERALIST = "generalist"
TEAMS = {
    "maac": Algorithm(actor_critic.MaacSettings, actor_critic.Actors, actor_critic.Maac),
    "jodrl-pp": Algorithm(actor_critic.JodrlSettings, actor_critic.Actors, actor_critic.Jodrl),
    "iql": Algorithm(q_learning.GridSettings, q_learning.Grid, q_learning.Iql),
    "vdn": Algorithm(q_learning.VdnSettings, q_learning.Grid, q_learning.Vdn),
    "qmix": Algorithm(q_learning.QmixSettings, q_learning.Grid, q_learning.Qmix),
}
"""The papers' learners, which have a network for each device."""


def settings_of(algorithm: str, scenario: Scenario) -> Any:
    if algorithm == GENERALIST:
        given = read_settings(GeneralistSettings, algorithm, scenario)
        longer = given.family and "steps" not in given.model_fields_set
        return given.model_copy(update={"steps": FAMILY_STEPS}) if longer else given
    if algorithm not in TEAMS:
        names = ", ".join([GENERALIST, *TEAMS])
        raise BadInput(f"--algo: {algorithm!r} does not learn the devices problem; use one of {names}")
    if scenario.devices.count > MAX_AGENTS:
        fix = f"{algorithm} trains at most {MAX_AGENTS}; use fewer devices, {GENERALIST}, or a rule such as search"
        raise BadInput(f"{scenario.name}: devices.count: {fix}")
    return read_settings(TEAMS[algorithm].settings, algorithm, scenario)


def new_learner(algorithm: str, scenario: Scenario, model: Model, draws: Draws) -> Learner:
    settings = settings_of(algorithm, scenario)
    if algorithm == GENERALIST:
        return GeneralistLearner(scenario, model, settings, draws)
    kind = TEAMS[algorithm]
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
    train_learner(
        learner, algorithm, scenario, model, _fits(algorithm, scenario), outputs, draws.device, progress, start
    )


def load(file: Path, scenario: Scenario, model: Model) -> Team | Generalist:
    algorithm = read_policy(file, {"problem": scenario.problem}).algorithm
    policy = read_policy(file, _fits(algorithm, scenario))
    if algorithm == GENERALIST:
        return _generalist(policy, scenario, model)
    kind = TEAMS[algorithm]
    team = kind.team(scenario, cast(Model, policy.model), kind.settings(**policy.settings), Draws([0], CPU))
    restore(team, policy.weights)
    return team


def _generalist(policy: PolicyFile, scenario: Scenario, model: Model) -> Generalist:
    """A network that has never played `paper` decides there as it would in the twin, which errs on the safe side."""
    settings = GeneralistSettings(**policy.settings)
    knows_paper = policy.model == "paper" or (settings.family and settings.family.on_paper)
    scorer = Scorer(settings, Draws([0], CPU))
    restore(scorer, policy.weights)
    return Generalist(scorer, Setting(scenario, model if knows_paper else "twin", settings.candidates))


def _fits(algorithm: str, scenario: Scenario) -> dict[str, Any]:
    sizes = {"devices.count": scenario.devices.count, "servers": len(scenario.servers)}
    return {"problem": scenario.problem} | (sizes if algorithm in TEAMS else {})
