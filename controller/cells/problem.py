"""The `cells` problem of paper B, as `edgeledger.controller.problem.Problem` describes it."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeledger.controller.cells import rules
from edgeledger.controller.cells.completion import RuleCompletion as completion
from edgeledger.controller.cells.greedy import Greedy, PaperGreedy
from edgeledger.controller.cells.heft import heft_rule
from edgeledger.controller.cells.learners import DEFAULT_LEARNER, LEARNERS, PAPER_LEARNER, check_learner, load, train
from edgeledger.controller.cells.paper import CellsPaper
from edgeledger.controller.cells.spaces import Decision, action_sizes, check, unflatten_action
from edgeledger.controller.cells.spaces import flatten_observation as flatten
from edgeledger.controller.cells.static import Static
from edgeledger.controller.cells.trust_aware import TrustAware
from edgeledger.controller.cells.twin import CellsTwin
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
    "flatten",
    "load",
    "rule",
    "train",
]

_ENGINES: dict[Model, type[CellsPaper] | type[CellsTwin]] = {"paper": CellsPaper, "twin": CellsTwin}
_RULES: dict[str, Callable[[Scenario, Model, Sequence[int]], Policy]] = {
    "random": lambda scenario, _model, seeds: rules.Random(scenario, seeds),
    "static": lambda scenario, model, _seeds: Static(scenario, _ENGINES[model]),
    "local": lambda scenario, model, _seeds: rules.Local(scenario, model),
    "nearest": lambda scenario, model, _seeds: rules.Nearest(scenario, model),
    "round-robin": lambda scenario, model, _seeds: rules.RoundRobin(scenario, model),
    "shortest-queue": lambda scenario, model, _seeds: rules.ShortestQueue(scenario, model),
    "earliest-finish": lambda scenario, model, _seeds: rules.EarliestFinish(scenario, model),
    "heft": lambda scenario, model, _seeds: heft_rule(scenario, model),
    "greedy": lambda scenario, model, _seeds: PaperGreedy(scenario) if model == "paper" else Greedy(scenario),
    "trust-aware": lambda scenario, model, _seeds: PaperGreedy(scenario) if model == "paper" else TrustAware(scenario),
}
RULES = tuple(_RULES)
BASELINES = ("random", "static", "earliest-finish", "greedy")
LEARNS_LIVE = True


def environment(scenario: Scenario, model: Model, seeds: Sequence[int]) -> Environment:
    return _ENGINES[model](scenario, seeds)


def rule(name: str, scenario: Scenario, model: Model, seeds: Sequence[int]) -> Policy:
    return _RULES[name](scenario, model, seeds)


def unflatten(action: ArrayLike, scenario: Scenario) -> Decision:
    return unflatten_action(action_entries(action, scenario), scenario)


def action_entries(action: ArrayLike, scenario: Scenario) -> NDArray[np.int64]:
    """Check a batch of actions: an integer for each of `action_sizes`, or one that counts their combinations."""
    given, sizes = np.asarray(action), action_sizes(scenario)
    if given.ndim == 1:
        if given.dtype.kind not in "iu" or given.min() < 0 or int(given.max()) >= prod(sizes):
            raise ValueError(f"a discrete action is an integer from 0 to {prod(sizes) - 1}, not {given.squeeze()}")
        return np.stack(np.unravel_index(given, sizes), axis=1)
    if given.dtype.kind not in "iu" or given.shape[1:] != (len(sizes),) or ((given < 0) | (given >= sizes)).any():
        raise ValueError(f"an action is {len(sizes)} integers from 0 to below {sizes}, not {given.squeeze().tolist()}")
    return given
