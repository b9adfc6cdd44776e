"""The `devices` problem, as `edgeledger.controller.problem.Problem` describes it. Numba and torch load on demand."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgeledger.controller.answers import named_fields
from edgeledger.controller.devices.engines import environment as environment
from edgeledger.controller.devices.rules import NearestSplit, RandomSplit, SplitSearch
from edgeledger.controller.devices.spaces import Decision, Observation, decode
from edgeledger.controller.devices.spaces import check as check
from edgeledger.controller.devices.spaces import flatten as flatten
from edgeledger.controller.problem import Model, Policy, Progress
from edgeledger.controller.trust import joined_audits
from edgeledger.model.episode import Columns
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

RULES = BASELINES = ("random", "nearest", "search")
LEARNERS = ("generalist", "maac", "jodrl-pp", "iql", "vdn", "qmix")
DEFAULT_LEARNER, PAPER_LEARNER = "generalist", "maac"
LEARNS_LIVE = False
unflatten = decode


def rule(name: str, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
    def engine(short: Scenario, worlds: Sequence[int]) -> Any:
        return environment(short, model, worlds)

    match name:
        case "random":
            return RandomSplit(scenario, seeds)
        case "nearest":
            return NearestSplit.tuned(scenario, engine)
        case "search":
            return SplitSearch(scenario, model) if model == "paper" else SplitSearch.tuned(scenario, engine)
    raise BadInput(f"--policy: {name!r} is not a rule of the devices problem; use one of {', '.join(RULES)}")


class WholeDecisions:
    """A user's policy must give `shares` and `powers_w`, so there is nothing to fill in."""

    optional: Sequence[str] = ()

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario

    def fields_of(self, answer: Any) -> Columns:
        return named_fields(answer, Decision, all_needed=True)

    def check(self, given: Columns, observation: Observation, row: int) -> Columns:
        checked = check(Decision(**given), self._scenario)
        return {name: getattr(checked, name) for name in given}

    def complete(self, observation: Observation, given: Sequence[Columns]) -> Decision:
        shares, powers_w = (np.concatenate([fields[name] for fields in given]) for name in ("shares", "powers_w"))
        return Decision(shares, powers_w, joined_audits(given, self._scenario))


def completion(scenario: Scenario, model: Model) -> WholeDecisions:
    return WholeDecisions(scenario)


def check_learner(algorithm: str, scenario: Scenario) -> None:
    from edgeledger.controller.devices import learners

    learners.settings_of(algorithm, scenario)


def train(
    algorithm: str,
    scenario: Scenario,
    model: Model,
    outputs: Mapping[int, Path],
    device: str,
    progress: Progress,
    start: Path | None = None,
) -> None:
    from edgeledger.controller.devices import learners

    learners.train(algorithm, scenario, model, outputs, device, progress, start)


def load(file: Path, scenario: Scenario, model: Model = "twin") -> Policy:
    from edgeledger.controller.devices import learners

    return learners.load(file, scenario, model)
