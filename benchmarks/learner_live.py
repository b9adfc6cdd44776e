"""`rollout-value` at its default budget against `greedy`, on live nodes and 21 held-out seeds. Twenty minutes."""

from typing import Any

import numpy as np

from benchmarks._learners import lead, rewards, trained
from benchmarks._live import Turn, play_live
from edgeledger.controller.cells import problem
from edgeledger.scenario.loading.load import load_scenario

SEEDS = range(21)
TESTBEDS = 3


def measure() -> dict[str, Any]:
    scenario = load_scenario("factory")
    with trained("rollout-value", scenario) as (file,):
        policies = (problem.load(file, scenario), problem.rule("greedy", scenario, "twin", SEEDS))
        predicted = [rewards(scenario, policy.decide, SEEDS) for policy in policies]
        turns = [Turn(policy, seed) for policy in (file, "greedy") for seed in SEEDS]
        results = play_live("factory", [], turns, TESTBEDS)
    ours, greedy = np.reshape([result.episode.slots["reward"].mean() for result in results], (2, -1))
    return {
        "ours": ours.mean(),
        "baseline": greedy.mean(),
        "ratio": ours.mean() / greedy.mean(),
        "unit": "reward per slot",
        "lead": lead(ours, greedy),
        "twin": f"{predicted[0].mean():.2f} against {predicted[1].mean():.2f}, {lead(*predicted)}",
        "unfaithful_runs": sum(not result.faithful for result in results),
    }
