"""The figures of one episode, computed the same way on every engine."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.episode import Episode
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import LATE, ON_TIME, OUTCOMES, STAGES

DEVICE_COSTS = ("energy_j", "privacy", "tokens")

Figures = dict[str, Any]


def measure(episode: Episode, scenario: Scenario) -> Figures:
    """Figures for the slots after `warmup` and the tasks created in them. One that has no data is None."""
    tasks, counted = episode.tasks, after_warmup(episode, scenario)
    rewards = episode.slots["reward"][warmup_slots(scenario) :]
    final = counted & is_final(episode)
    latency_s = tasks["latency_s"][final]
    outcomes = np.bincount(tasks["outcome"][counted], minlength=len(OUTCOMES)).tolist()
    percentiles = np.percentile(latency_s, (50, 95, 99)).tolist() if len(latency_s) else [None] * 3
    return {
        "tasks": {"offered": sum(outcomes), **dict(zip(OUTCOMES, outcomes, strict=True))},
        "on_time_share": _mean(tasks["outcome"][counted] == ON_TIME),
        "reward_per_slot": _mean(rewards),
        "throughput_per_s": _throughput(episode, scenario),
        "latency_s": {"mean": _mean(latency_s), **dict(zip(("p50", "p95", "p99"), percentiles, strict=True))},
        "stages_s": {stage: _mean(tasks[f"{stage}_s"][final]) for stage in STAGES},
        **{cost: _mean(tasks[cost][counted]) for cost in DEVICE_COSTS if cost in tasks},
        # The models have no cheats and no checks. A live run puts its own counts in place of these.
        "trust": {
            "forged_accepted": int(np.sum(tasks.get("forged", 0))),
            "forged_redone": 0,
            "checks": 0,
            "disputed": 0,
            "checking_share": 0.0,
        },
    }


def warmup_slots(scenario: Scenario) -> int:
    return math.ceil(round(scenario.warmup / scenario.slot, 9))


def after_warmup(episode: Episode, scenario: Scenario) -> NDArray[np.bool_]:
    return np.asarray(episode.tasks["created_s"] >= warmup_slots(scenario) * scenario.slot)


def is_final(episode: Episode) -> NDArray[np.bool_]:
    return np.asarray(episode.tasks["outcome"] <= LATE)


def _throughput(episode: Episode, scenario: Scenario) -> float | None:
    """Tasks that became final after the warm-up, over the time that they really took.

    Paper B's model has its own figure, Φ of Eq 12, which leaves out the records that a block has no room for.
    """
    first_slot, slots = warmup_slots(scenario), len(episode.slots["slot"])
    if "throughput_per_s" in episode.slots:
        return _mean(episode.slots["throughput_per_s"][first_slot:])
    if slots <= first_slot:
        return None
    tasks, final = episode.tasks, is_final(episode)
    final_s = (tasks["created_s"] + tasks["latency_s"])[final]
    start_s, stop_s = first_slot * scenario.slot, slots * scenario.slot
    # A block just after the warm-up holds work from before its end, so the executions begun since are timed too.
    executed_s = final_s - tasks["finality_s"][final]
    begun = executed_s - tasks["execute_s"][final] >= start_s - 1e-9
    return min(_best_rate(final_s, start_s, stop_s), _best_rate(executed_s[begun], start_s, stop_s))


def _best_rate(ends_s: NDArray[np.float64], start_s: float, stop_s: float) -> float:
    """The most ends a second from `start_s` until `stop_s` or any later moment.

    The drain thus counts for as long as work goes on at the same pace, and a straggler does not stretch the time.
    """
    ends_s = np.sort(ends_s[ends_s >= start_s])
    return float(np.max(np.arange(1, len(ends_s) + 1) / (np.maximum(ends_s, stop_s) - start_s), initial=0.0))


def _mean(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if len(values) else None
