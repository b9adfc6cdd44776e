"""From what a user gives as `--policy` to something that decides."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeledger.controller.problem import Model, Policy, problem_of
from edgeledger.experiment.running.options import check_choice
from edgeledger.experiment.running.parameters import parameters_for, unused_parameters, unwrapped, with_defaults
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
        return problem_of(scenario).load(self.file, scenario, model)


@dataclass(frozen=True)
class Untrained:
    """An algorithm that has yet to be trained."""

    name: str
    own: OwnLearner | None = None
    """The user's, if it is not a built-in one."""


Ready = BuiltInRule | TrainedFile | Own
Player = str | Path | Policy
"""A rule's name or a file for a live controller to run, or a policy that runs in this process."""


def choose_policies(policies: Sequence[Any] | Mapping[str, Any], scenario: Scenario) -> dict[str, Ready | Untrained]:
    """By their names in the results: a mapping's keys, the `NAME` of `NAME=policy`, or else their own."""
    given = policies.items() if isinstance(policies, Mapping) else map(split_name, policies)
    named = {}
    for name, policy in given:
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise BadInput(f"--policy: {name!r} cannot be a policy's name; give some text on one line")
        named[name] = choose_policy(policy, scenario, name)
    if not named or len(named) < len(policies):
        raise BadInput("--policy: give one policy or more, each with a name of its own, as in NAME=my.py:MyPolicy")
    return named


def split_name(given: Any) -> tuple[str, Any]:
    """The two sides of `NAME=...`. What has no such name gets its own.

    A file whose path holds `=` is still that file. A name may hold `=` too, as in `V=10=my.py:Mine`.
    """
    if not isinstance(given, str):
        return _name_of(given), given
    starts = [0, *(equals.end() for equals in re.finditer("=", given))]
    files = (start for start in starts if os.path.isfile(re.sub(r"(?<=\.py):\w*$", "", given[start:])))  # noqa: PTH113
    start = next(files, starts[-1])
    return (given[: start - 1], given[start:]) if start else (given, given)


def _name_of(given: Any) -> str:
    source = unwrapped(given)
    return str(given) if isinstance(given, str | Path) else getattr(source, "__name__", type(source).__name__)


def choose_policy(given: Any, scenario: Scenario, called: str | None = None) -> Ready | Untrained:
    """Understand a name, a path or a Python object, and refuse a policy that cannot run on this scenario.

    `called` is its name in the results, under which the scenario may have parameters for it.
    """
    name = _name_of(given)

    def own(source: Any, file: Path | None = None) -> Own | Untrained:
        parts = name, source, file, parameters_for(called or name, source, scenario)
        return Untrained(name, OwnLearner(*parts)) if is_learner(source) else Own(*parts)

    problem = problem_of(scenario)
    if not isinstance(given, str | Path):
        return own(given)
    if name in problem.RULES:
        return BuiltInRule(name)
    if name in problem.LEARNERS:
        problem.check_learner(name, scenario)
        return Untrained(name)
    file = Path(name)
    if ".py:" in name:
        return own(load_object(name), Path(name.rpartition(":")[0]))
    if file.suffix == ".py":
        raise BadInput(f"--policy: say which class of {name} is the policy, as in {name}:MyPolicy")
    if not file.is_file():
        if file.suffix or file.name != name:
            raise BadInput(f"--policy: there is no file {name}; check the path, or make one with `edgeledger train`")
        check_choice("--policy", name, [*problem.RULES, *problem.LEARNERS], ", a trained file or file.py:Class")
    problem.load(file, scenario)
    return TrainedFile(name, file.absolute())


def _users_code(policy: Ready | Untrained) -> Own | OwnLearner | None:
    return policy.own if isinstance(policy, Untrained) else policy if isinstance(policy, Own) else None


def scenario_for(policy: Ready | Untrained, scenario: Scenario) -> Scenario:
    """With only the parameters that this policy is given, so that no other's are taken to change its results."""
    own = _users_code(policy)
    return scenario.replace(policy=own.parameters if own else {})


def parameters_of(policy: Ready | Untrained) -> dict[str, Any]:
    """The values that it plays with, for the results."""
    own = _users_code(policy)
    return with_defaults(own.source, own.parameters) if own else {}


def parameters_not_used(named: Mapping[str, Ready | Untrained], scenario: Scenario) -> list[str]:
    """The keys under `policy` that none of them is given. Raises `BadInput` for one that seems misspelt."""
    return unused_parameters(scenario, {name: own.source for name, each in named.items() if (own := _users_code(each))})


def notes_of(played: Player) -> list[str]:
    """What a reader of the results must know about a policy that has played, such as what it left to a rule.

    Each is a sentence that lacks the policy's name at its start, since the same episodes may be shown under several.
    """
    return list(getattr(played, "notes", ()))
