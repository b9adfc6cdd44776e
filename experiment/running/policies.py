"""From what a user gives as `--policy` to something that decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeledger.controller.problem import Model, Policy, problem_of
from edgeledger.experiment.running.options import check_choice
from edgeledger.experiment.running.user_learner import OwnLearner, is_learner
from edgeledger.experiment.running.user_policy import Own
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.plugins import load_object
from edgeledger.scenario.schema.scenario import Scenario


@dataclass(frozen=True)
class BuiltInRule:
    name: str

    def build(self, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
        return problem_of(scenario).rule(self.name, scenario, model, seeds)


@dataclass(frozen=True)
class TrainedFile:
    name: str
    file: Path

    def build(self, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
        return problem_of(scenario).load(self.file, scenario)


@dataclass(frozen=True)
class Untrained:
    """An algorithm that has yet to be trained."""

    name: str
    own: OwnLearner | None = None
    """The user's, if it is not a built-in one."""


Ready = BuiltInRule | TrainedFile | Own
Player = str | Path | Policy
"""A rule's name or a file for a live controller to run, or a policy that runs in this process."""


def choose_policy(given: Any, scenario: Scenario) -> Ready | Untrained:
    """Understand a name, a path or a Python object, and refuse a policy that cannot run on this scenario."""
    problem = problem_of(scenario)
    if not isinstance(given, str | Path):
        return _own(getattr(given, "__name__", type(given).__name__), given)
    name = str(given)
    if name in problem.RULES:
        return BuiltInRule(name)
    if name in problem.LEARNERS:
        problem.check_learner(name, scenario)
        return Untrained(name)
    file = Path(name)
    if ".py:" in name:
        return _own(name, load_object(name), Path(name.rpartition(":")[0]))
    if file.suffix == ".py":
        raise BadInput(f"--policy: say which class of {name} is the policy, as in {name}:MyPolicy")
    if not file.is_file():
        if file.suffix or file.name != name:
            raise BadInput(f"--policy: there is no file {name}; check the path, or make one with `edgeledger train`")
        check_choice("--policy", name, [*problem.RULES, *problem.LEARNERS], ", a trained file or file.py:Class")
    problem.load(file, scenario)
    return TrainedFile(name, file.absolute())


def _own(name: str, source: Any, file: Path | None = None) -> Own | Untrained:
    return Untrained(name, OwnLearner(name, source, file)) if is_learner(source) else Own(name, source, file)


def notes_of(played: Player) -> list[str]:
    """What a reader of the results must know about a policy that has played, such as what it left to a rule."""
    return list(getattr(played, "notes", ()))
