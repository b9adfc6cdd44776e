"""The `cells` reward under each objective, and a user's replacement for it."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.pay import deadline_pay
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.plugins import load_object
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import LATE, ON_TIME, REJECTED, score_unit

Columns = Mapping[str, NDArray[Any]]
USER_COLUMNS = ("cell", "server", "bits", "cycles", "deadline_s", "latency_s", "outcome", "energy_j", "price")
"""What a user's reward function is told about each task, beside its `class` and `local` where tasks have them."""
_USUAL_INTERVALS = 4.0


def task_life_intervals(scenario: Scenario) -> float:
    """About how many block intervals a task stays open: ω where paper B's objective demands that."""
    return scenario.reward.omega if scenario.reward.objective == "paper-b" else _USUAL_INTERVALS


def horizon_s(scenario: Scenario) -> float:
    """A task that is older than this and than its deadline has no more effect on the reward."""
    return task_life_intervals(scenario) * max(scenario.ledger.intervals)


def slot_rewards(scenario: Scenario, tasks: Columns, blocks: Columns, slots: int) -> NDArray[np.float64]:
    """The reward of each of the first `slots` slots; whatever comes later falls into the last.

    A task pays in the slot where it becomes final, and costs its penalty in the slot where it is rejected or passes
    its deadline. The sum is over tasks, so any subset may be given, with an open task as `failed`. `blocks` must hold
    their blocks, in order of height.
    """
    rejected = tasks["outcome"] == REJECTED
    final = tasks["outcome"] <= LATE
    rejection_s = np.nan_to_num(tasks["dispatch_s"] + tasks["upload_s"])
    ended_s = np.select([final, rejected], [tasks["latency_s"], rejection_s], np.inf)

    def by_slot(amounts: NDArray[Any], after_s: NDArray[Any]) -> NDArray[np.float64]:
        slot = np.minimum(np.floor((tasks["created_s"] + after_s) / scenario.slot), slots - 1).astype(np.int64)
        return np.bincount(slot, amounts, slots) / scenario.slot

    if scenario.reward.function:
        return by_slot(user_rewards(scenario, user_columns(tasks)), ended_s)

    paid, charged = _pay(scenario, tasks, blocks), _charges(scenario, tasks)
    return by_slot(paid, ended_s) - by_slot(charged, np.minimum(ended_s, tasks["deadline_s"]))


def task_rewards(scenario: Scenario, tasks: Columns, blocks: Columns) -> NDArray[np.float64]:
    """What each of these settled tasks earned in all. A slot's reward is such a sum, divided by the slot's length."""
    if scenario.reward.function:
        return user_rewards(scenario, user_columns(tasks))
    return _pay(scenario, tasks, blocks) - _charges(scenario, tasks)


def deadline_charges(scenario: Scenario, tasks: Columns) -> NDArray[np.float64]:
    """What each task costs if it is not on time."""
    return scenario.reward.penalty * _worth(scenario, tasks)


def _charges(scenario: Scenario, tasks: Columns) -> NDArray[np.float64]:
    return np.asarray(deadline_charges(scenario, tasks) * (tasks["outcome"] != ON_TIME))


def _worth(scenario: Scenario, tasks: Columns) -> NDArray[np.float64]:
    """Its class's weight, times its score under paper B's objective."""
    weight = np.take(scenario.workload.weights, tasks["class"]) if "class" in tasks else np.ones(len(tasks["bits"]))
    is_scored = scenario.reward.objective != "deadline"
    return np.asarray(weight * (tasks["bits"] * tasks["cycles"] / score_unit(scenario)) if is_scored else weight)


def _pay(scenario: Scenario, tasks: Columns, blocks: Columns) -> NDArray[np.float64]:
    """What each task pays as it settles, less the cost of its joules and its price."""
    final, latency_s = tasks["outcome"] <= LATE, tasks["latency_s"]
    if scenario.reward.objective == "deadline":
        share = np.where(tasks["outcome"] == ON_TIME, deadline_pay(latency_s, tasks["deadline_s"]), 0.0)
    else:
        limit_s = np.full(len(final), horizon_s(scenario))
        if scenario.ledger.consensus != "none":
            block = np.searchsorted(blocks["height"], tasks["block"][final])
            limit_s[final] = scenario.reward.omega * blocks["interval_s"][block]
        share = final & (latency_s <= limit_s)
    paid: NDArray[np.float64] = _worth(scenario, tasks) * share
    for column, cost in (("energy_j", scenario.reward.energy_cost), ("price", scenario.reward.price_cost)):
        if cost:
            paid -= cost * tasks[column]
    return paid


def user_columns(tasks: Columns) -> Columns:
    return {name: tasks[name] for name in (*USER_COLUMNS, "class", "local") if name in tasks}


def user_rewards(scenario: Scenario, tasks: Columns) -> NDArray[np.float64]:
    """Call the scenario's `reward.function` on some settled tasks, and check that it gives a number for each."""
    count, name = len(tasks["outcome"]), scenario.reward.function
    if not count:
        return np.zeros(0)
    function = cast(Callable[[Columns], Any], load_object(str(name)))
    try:
        rewards = np.asarray(function(tasks), dtype=np.float64)
    except Exception as error:
        raise BadInput(f"reward.function: {name} raised {error!r}. Its columns are {', '.join(tasks)}.") from error
    if rewards.shape != (count,):
        raise BadInput(f"reward.function: {name} must return one number a task: got {rewards.shape} for {count} tasks.")
    if not np.isfinite(rewards).all():
        raise BadInput(f"reward.function: {name} returned NaN or infinity. latency_s is NaN for a task never final.")
    return rewards
