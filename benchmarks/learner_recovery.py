"""A server of `factory` slows down in mid-run: each learner with `--learn` and without. A quarter of an hour.

The others can do the cloud's work, so all that its slowing costs can be won back. An edge server is also some cell's
nearest and one of five candidates for four seats, so much of what its slowing costs cannot.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks._learners import lead, trained
from benchmarks._live import Turn, play_live
from edgeledger.controller.cells import problem
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario

DURATION = "duration=130 s"
SLOWED = {
    name: [DURATION, f"faults=[{{at: 10 s, slow: {name}, factor: {factor}}}]"]
    for name, factor in (("cloud", 0.1), ("edge-4", 0.2))
}
SPANS = {"before": slice(2, 10), "first minute": slice(10, 70), "second minute": slice(70, 130)}
SEEDS, LIVE_SEEDS = range(6), range(3)
TESTBEDS = 3


def measure() -> dict[str, Any]:
    figures, factory = {}, load_scenario("factory")
    with trained("dqn", factory) as (dqn,), trained("rollout-value", factory) as (rollout_value,):
        for algorithm, file in (("dqn", dqn), ("rollout-value", rollout_value)):
            sound = np.array([_play(load_scenario("factory", [DURATION]), file, seed, False) for seed in SEEDS])
            figures[f"no fault, {algorithm}, twin"] = {name: sound[:, span].mean() for name, span in SPANS.items()}
            for server, overrides in SLOWED.items():
                figures[f"{server}, {algorithm}, twin"] = by_span(*in_twin(load_scenario("factory", overrides), file))
        on, off, unfaithful = on_live_nodes(dqn)
    # Rewards can be negative, so the headline is what falls short of a slot in which every task pays.
    ceiling = factory.cells.count * factory.workload.mean_rate
    lost, lost_frozen = (ceiling - each[:, SPANS["second minute"]].mean() for each in (on, off))
    return {
        "ours": lost,
        "baseline": lost_frozen,
        "ratio": lost_frozen / lost,
        "unit": "reward that dqn loses per slot on live nodes, in the second minute after the cloud slows",
        "cloud, dqn, live": by_span(on, off),
        "unfaithful_runs": unfaithful,
        **figures,
    }


def by_span(on: NDArray[Any], off: NDArray[Any]) -> dict[str, str]:
    """From [seeds, slots] rewards."""
    means = {name: (on[:, span].mean(1), off[:, span].mean(1)) for name, span in SPANS.items()}
    return {name: f"{a.mean():.1f} against {b.mean():.1f}, {lead(a, b)}" for name, (a, b) in means.items()}


def on_live_nodes(file: Path) -> tuple[NDArray[Any], NDArray[Any], int]:
    turns = [Turn(file, seed, learn) for seed in LIVE_SEEDS for learn in (True, False)]
    results = play_live("factory", SLOWED["cloud"], turns, TESTBEDS)
    earned = np.array([result.episode.slots["reward"] for result in results])
    return earned[::2], earned[1::2], sum(not result.faithful for result in results)


def in_twin(scenario: Scenario, file: Path) -> list[NDArray[Any]]:
    return [np.array([_play(scenario, file, seed, learn) for seed in SEEDS]) for learn in (True, False)]


def _play(scenario: Scenario, file: Path, seed: int, learn: bool) -> NDArray[Any]:
    policy, twin, earned = problem.load(file, scenario), problem.environment(scenario, "twin", [seed]), []
    for _ in range(scenario.slots):
        seen = twin.observe()
        decision = policy.decide(seen)
        earned.append(twin.step(decision))
        if learn:
            policy.learn(seen, decision, earned[-1], twin.observe())
    return np.concatenate(earned)
