"""The `devices` problem, as `edgeledger.controller.problem.Problem` describes it. Numba and torch load on demand."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgeledger.controller.devices.paper import Paper
from edgeledger.controller.devices.rules import Nearest, Random, Search
from edgeledger.controller.devices.spaces import Decision, Observation
from edgeledger.controller.devices.spaces import check as check
from edgeledger.controller.problem import Model, Policy, Progress
from edgeledger.model.episode import Columns
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

if TYPE_CHECKING:
    from edgeledger.controller.devices.twin import Twin

RULES = BASELINES = ("random", "nearest", "search")
LEARNERS = ("maac", "jodrl-pp", "iql", "vdn", "qmix")
DEFAULT_LEARNER = PAPER_LEARNER = "maac"


def environment(scenario: Scenario, model: Model, seeds: Sequence[int]) -> "Paper | Twin":
    if model == "paper":
        return Paper(scenario, seeds)
    from edgeledger.controller.devices.twin import Twin

    return Twin(scenario, seeds)


def rule(name: str, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
    def engine(short: Scenario, worlds: Sequence[int]) -> "Paper | Twin":
        return environment(short, model, worlds)

    match name:
        case "random":
            return Random(scenario, seeds)
        case "nearest":
            return Nearest.tuned(scenario, engine)
        case "search":
            return Search(scenario, model) if model == "paper" else Search.tuned(scenario, engine)
    raise BadInput(f"--policy: {name!r} is not a rule of the devices problem; use one of {', '.join(RULES)}")


class WholeDecisions:
    """A user's policy must give both fields, so there is nothing to fill in."""

    optional: Sequence[str] = ()

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario

    def check(self, given: Columns, observation: Observation, row: int) -> Columns:
        return vars(check(Decision(**given), self._scenario))

    def complete(self, observation: Observation, given: Sequence[Columns]) -> Decision:
        return Decision(**{name: np.concatenate([fields[name] for fields in given]) for name in given[0]})


def completion(scenario: Scenario, model: Model) -> WholeDecisions:
    return WholeDecisions(scenario)


def check_learner(algorithm: str, scenario: Scenario) -> None:
    from edgeledger.controller.devices import learners

    learners.settings_of(algorithm, scenario)


def train(
    algorithm: str, scenario: Scenario, model: Model, outputs: Mapping[int, Path], device: str, progress: Progress
) -> None:
    from edgeledger.controller.devices import learners

    learners.train(algorithm, scenario, model, outputs, device, progress)


def load(file: Path, scenario: Scenario) -> Policy:
    from edgeledger.controller.devices import learners

    return learners.load(file, scenario)
