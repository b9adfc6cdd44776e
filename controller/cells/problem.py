"""The `cells` problem of paper B, as `edgeledger.controller.problem.Problem` describes it."""

from collections.abc import Callable, Sequence

from edgeledger.controller.cells import rules
from edgeledger.controller.cells.completion import RuleCompletion as completion
from edgeledger.controller.cells.greedy import Greedy, PaperGreedy
from edgeledger.controller.cells.learners import DEFAULT_LEARNER, LEARNERS, PAPER_LEARNER, check_learner, load, train
from edgeledger.controller.cells.paper import Paper
from edgeledger.controller.cells.spaces import check
from edgeledger.controller.cells.static import Static
from edgeledger.controller.cells.twin import Twin
from edgeledger.controller.problem import Environment, Model, Policy
from edgeledger.scenario.schema.scenario import Scenario

__all__ = [
    "BASELINES",
    "DEFAULT_LEARNER",
    "LEARNERS",
    "PAPER_LEARNER",
    "RULES",
    "check",
    "check_learner",
    "completion",
    "environment",
    "load",
    "rule",
    "train",
]

_ENGINES: dict[Model, type[Paper] | type[Twin]] = {"paper": Paper, "twin": Twin}
_RULES: dict[str, Callable[[Scenario, Model, Sequence[int]], Policy]] = {
    "random": lambda scenario, _model, seeds: rules.Random(scenario, seeds),
    "static": lambda scenario, model, _seeds: Static(scenario, _ENGINES[model]),
    "local": lambda scenario, model, _seeds: rules.Local(scenario, model),
    "nearest": lambda scenario, model, _seeds: rules.Nearest(scenario, model),
    "round-robin": lambda scenario, model, _seeds: rules.RoundRobin(scenario, model),
    "shortest-queue": lambda scenario, model, _seeds: rules.ShortestQueue(scenario, model),
    "earliest-finish": lambda scenario, model, _seeds: rules.EarliestFinish(scenario, model),
    "greedy": lambda scenario, model, _seeds: PaperGreedy(scenario) if model == "paper" else Greedy(scenario),
}
RULES = tuple(_RULES)
BASELINES = ("random", "static", "earliest-finish", "greedy")


def environment(scenario: Scenario, model: Model, seeds: Sequence[int]) -> Environment:
    return _ENGINES[model](scenario, seeds)


def rule(name: str, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
    return _RULES[name](scenario, model, seeds)
