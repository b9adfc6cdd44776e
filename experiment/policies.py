"""From what a user gives as `--policy` to something that decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgeledger.controller.problem import Model, Policy, problem_of
from edgeledger.experiment.options import check_choice
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema import Scenario


@dataclass(frozen=True)
class Rule:
    name: str

    def build(self, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
        return problem_of(scenario).rule(self.name, scenario, model, seeds)

    def for_controller(self, scenario: Scenario, seed: int) -> str:
        return self.name


@dataclass(frozen=True)
class Trained:
    name: str
    file: Path

    def build(self, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
        return problem_of(scenario).load(self.file, scenario)

    def for_controller(self, scenario: Scenario, seed: int) -> Path:
        return self.file


@dataclass(frozen=True)
class Learner:
    """An algorithm that has yet to be trained."""

    name: str


Ready = Rule | Trained


def choose_policy(given: str | Path | None, scenario: Scenario) -> Ready | Learner:
    """Understand a policy's description, and refuse one that cannot run on this scenario."""
    problem = problem_of(scenario)
    name = problem.DEFAULT_LEARNER if given is None else str(given)
    if name in problem.RULES:
        return Rule(name)
    if name in problem.LEARNERS:
        return Learner(name)
    file = Path(name)
    if not file.is_file():
        if file.suffix or file.name != name:
            raise BadInput(f"--policy: there is no file {name}; check the path, or make one with `edgeledger train`")
        check_choice("--policy", name, [*problem.RULES, *problem.LEARNERS], ", a trained file or file.py:Class")
    problem.load(file, scenario)
    return Trained(name, file.absolute())
