"""A server of `factory` drops to a fifth of its speed in mid-run: each learner with `--learn` and without. Minutes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks._learners import lead, trained
from edgeledger.controller.cells import problem
from edgeledger.scenario.load import load_scenario

SPANS = {"before": slice(5, 30), "first minute": slice(30, 90), "second minute": slice(90, 150)}
SEEDS = range(4)
SLOWED = load_scenario("factory", ["duration=150 s", "faults=[{at: 30 s, slow: edge-4, factor: 0.2}]"])


def measure() -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for algorithm in ("dqn", "rollout-value"):
        frozen, *learning = trained(algorithm, load_scenario("factory"), *[SLOWED] * (1 + len(SEEDS)))
        off = np.array([_play(frozen, seed, learn=False) for seed in SEEDS])
        on = np.array([_play(policy, seed, learn=True) for policy, seed in zip(learning, SEEDS, strict=True)])
        for name, span in SPANS.items():
            ours, other = on[:, span].mean(1), off[:, span].mean(1)
            figures[f"{algorithm}, {name}"] = f"{ours.mean():.1f} against {other.mean():.1f}, {lead(ours, other)}"
    # Rewards can be negative, so the headline is what falls short of a slot in which every task pays.
    ceiling = SLOWED.cells.count * SLOWED.workload.mean_rate
    lost, lost_frozen = ceiling - ours.mean(), ceiling - other.mean()
    unit = "reward that rollout-value loses per slot in the second minute"
    return {"ours": lost, "baseline": lost_frozen, "ratio": lost_frozen / lost, "unit": unit, **figures}


def _play(policy: Any, seed: int, learn: bool) -> NDArray[Any]:
    twin, earned = problem.environment(SLOWED, "twin", [seed]), []
    for _ in range(SLOWED.slots):
        seen = twin.observe()
        decision = policy.decide(seen)
        earned.append(twin.step(decision))
        if learn:
            policy.learn(seen, decision, earned[-1], twin.observe())
    return np.concatenate(earned)
