"""`rollout-value` at its long budget against the best rules, on 30 held-out seeds of `factory`. Ten minutes."""

import time
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks._learners import lead, rewards, trained
from edgeledger.controller.cells import problem
from edgeledger.controller.cells.agent import CPU
from edgeledger.controller.cells.rollout_value.agent import RolloutValue
from edgeledger.controller.cells.rollout_value.settings import RolloutValueSettings
from edgeledger.controller.learning.device import one_thread
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario

STEPS = 30_000
TRAINING_SEEDS, SEEDS = range(3), range(30)


def measure() -> dict[str, Any]:
    scenario, started_s = load_scenario("factory", [f"learner.steps={STEPS}"]), time.process_time()
    with trained("rollout-value", scenario, TRAINING_SEEDS) as files:
        training_s = (time.process_time() - started_s) / len(files)
        each = np.array([rewards(scenario, problem.load(file, scenario).decide, SEEDS) for file in files])
    return {**judged(each.mean(0), scenario), "by_training_seed": each.mean(1).tolist(), "training_cpu_s": training_s}


def judged(ours: NDArray[Any], scenario: Scenario) -> dict[str, Any]:
    rivals = {name: problem.rule(name, scenario, "twin", SEEDS).decide for name in ("greedy", "earliest-finish")}
    # The same search and lookahead with no correction show how much of the lead is learned.
    blank = RolloutValue(scenario, "twin", RolloutValueSettings(), [0], CPU)
    for parameter in blank.policy.parameters():
        parameter.data.zero_()
    rivals["unlearned"] = one_thread()(partial(blank.decide, blank.policy))
    others = {name: rewards(scenario, decide, SEEDS) for name, decide in rivals.items()}
    return {
        "ours": ours.mean(),
        "baseline": others["greedy"].mean(),
        "ratio": ours.mean() / others["greedy"].mean(),
        "unit": "reward per slot",
        **{name: f"{other.mean():.2f}, lead {lead(ours, other)}" for name, other in others.items()},
    }
