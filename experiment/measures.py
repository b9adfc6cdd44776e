"""The figures of one episode, computed the same way on every engine."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.problem import Episode
from edgeledger.scenario.schema import Scenario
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
        "throughput_per_s": _throughput(episode, scenario, len(latency_s)),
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


def _throughput(episode: Episode, scenario: Scenario, final: int) -> float | None:
    """Paper B's model has its own figure, Φ of Eq 12, which leaves out the records that a block has no room for."""
    if "throughput_per_s" in episode.slots:
        return _mean(episode.slots["throughput_per_s"][warmup_slots(scenario) :])
    slots = len(episode.slots["slot"]) - warmup_slots(scenario)
    return final / (slots * scenario.slot) if slots > 0 else None


def _mean(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if len(values) else None
