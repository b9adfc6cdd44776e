"""Lets a user's policy ask a built-in rule for its answer."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from edgeledger.controller.cells.spaces import Stage
from edgeledger.controller.problem import Model, Policy, problem_of
from edgeledger.experiment.running.options import check_choice
from edgeledger.experiment.running.user_io import AnyObservation, batch_of_one
from edgeledger.scenario.arguments import checked
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario

_DECIDING: ContextVar["EpisodeRules"] = ContextVar("the episode whose policy is deciding")
_SHARED = ("static", "nearest", "search")
"""These may tune themselves for seconds when they are made, and then depend on neither a seed nor earlier slots."""


@checked
def ask_rule(name: str, observation: AnyObservation) -> dict[str, Any]:
    """What the built-in rule `name` would decide, as a dict that a policy may change and return.

    Call it from a policy's `decide`. The rule is made for the scenario, the engine and the seed of that episode.
    """
    if not (rules := _DECIDING.get(None)):
        raise BadInput("ask_rule: call it from the decide method of a policy that run or compare is playing")
    return rules.ask(name, observation)


class EpisodeRules:
    """The rules of one episode. Each is made when it is first asked, and keeps its state from then on."""

    def __init__(self, scenario: Scenario, model: Model, seed: int, shared: dict[str, Policy]) -> None:
        """`shared` is one dict for all the episodes of a batch."""
        self._scenario, self._model, self._seed, self._shared = scenario, model, seed, shared
        self._rules: dict[str, Policy] = {}
        self._answers: list[dict[str, Any]] = []

    @contextmanager
    def offered(self) -> Iterator[None]:
        """For one decision."""
        self._answers, token = [], _DECIDING.set(self)
        try:
            yield
        finally:
            _DECIDING.reset(token)

    def ask(self, name: str, observation: Any) -> dict[str, Any]:
        problem, rules = problem_of(self._scenario), self._shared if name in _SHARED else self._rules
        if name not in rules:
            check_choice("ask_rule", name, problem.RULES)
            rules[name] = problem.rule(name, self._scenario, self._model, [self._seed])
        decision = rules[name].decide(batch_of_one(observation))
        answer = {field: np.array(part[0]) for field, part in vars(decision).items()}
        if "task_server" in answer:
            answer["task_server"] = answer["task_server"][: observation.new_tasks.sum()]
        self._answers.append({field: part for field, part in answer.items() if part.size})
        return {field: part.copy() if part.ndim else part.item() for field, part in self._answers[-1].items()}

    def following_cells(self, given: Mapping[str, Any], observations: Any, row: int) -> dict[str, Any]:
        """If a policy changes a cell's `server` and keeps a rule's `task_server`, the cell's tasks follow the change.

        Otherwise the rule's places for single tasks would undo it. `given` holds checked fields, as a batch of one.
        """
        if "server" in given and "task_server" in given:
            for answer in reversed(self._answers):
                if "task_server" in answer and np.array_equal(answer["task_server"], given["task_server"][0]):
                    cells = observations.task_cell[row][observations.task_stage[row] == Stage.NEW]
                    server = given["server"][:, cells]
                    moved = server != answer["server"][cells]
                    return {**given, "task_server": np.where(moved, server, given["task_server"])}
        return dict(given)
