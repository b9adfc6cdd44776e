"""The `cells` reward in the twin and live (paper B, Eq 20, per task), and a user's replacement for it."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.plugins import load_object
from edgeledger.scenario.schema import Scenario
from edgeledger.scenario.world import LATE, ON_TIME, REJECTED, score_unit

Columns = Mapping[str, NDArray[Any]]
USER_COLUMNS = ("cell", "server", "bits", "cycles", "deadline_s", "latency_s", "outcome")
"""What a user's reward function is told about each task, on every engine."""


def horizon_s(scenario: Scenario) -> float:
    """The age past which no block can pay for a task. One that is past its deadline too has no more effect."""
    return scenario.reward.omega * max(scenario.ledger.intervals)


def slot_rewards(scenario: Scenario, tasks: Columns, blocks: Columns, slots: int) -> NDArray[np.float64]:
    """The reward of each of the first `slots` slots; whatever comes later falls into the last.

    A task pays its score in the slot where it becomes final, if that is within omega of its block's intervals. It
    costs `penalty` times its score in the slot where it is rejected or passes its deadline. The sum is over tasks, so
    any subset may be given, with an open task as `failed`. `blocks` must hold their blocks, in order of height.
    """
    rejected = tasks["outcome"] == REJECTED
    final = tasks["outcome"] <= LATE
    rejection_s = np.nan_to_num(tasks["dispatch_s"] + tasks["upload_s"])
    ended_s = np.select([final, rejected], [tasks["latency_s"], rejection_s], np.inf)

    def by_slot(amounts: NDArray[Any], after_s: NDArray[Any]) -> NDArray[np.float64]:
        slot = np.minimum(np.floor((tasks["created_s"] + after_s) / scenario.slot), slots - 1).astype(np.int64)
        return np.bincount(slot, amounts, slots) / scenario.slot

    if scenario.reward.function:
        return by_slot(user_rewards(scenario, {name: tasks[name] for name in USER_COLUMNS}), ended_s)

    limit_s = np.full(len(final), horizon_s(scenario))
    if scenario.ledger.consensus != "none":
        block = np.searchsorted(blocks["height"], tasks["block"][final])
        limit_s[final] = scenario.reward.omega * blocks["interval_s"][block]
    score = tasks["bits"] * tasks["cycles"] / score_unit(scenario)
    paid = score * (final & (ended_s <= limit_s))
    charged = scenario.reward.penalty * score * (tasks["outcome"] != ON_TIME)
    return by_slot(paid, ended_s) - by_slot(charged, np.minimum(ended_s, tasks["deadline_s"]))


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
