"""`rollout-value` at its long budget against the best rules, on 30 held-out seeds of `factory`. Takes minutes."""

import time
from functools import partial
from typing import Any

from benchmarks._learners import lead, rewards, trained
from edgeledger.controller.cells import problem
from edgeledger.controller.cells.agent import CPU
from edgeledger.controller.cells.rollout_value.agent import RolloutValue
from edgeledger.controller.cells.rollout_value.settings import RolloutValueSettings
from edgeledger.controller.learning.device import one_thread
from edgeledger.controller.problem import Policy
from edgeledger.scenario.load import load_scenario
from edgeledger.scenario.schema import Scenario

STEPS = 30_000
SEEDS = range(30)


def measure() -> dict[str, Any]:
    scenario, started_s = load_scenario("factory", [f"learner.steps={STEPS}"]), time.process_time()
    (policy,) = trained("rollout-value", scenario, scenario)
    return {"training_cpu_s": time.process_time() - started_s, **judged(policy, scenario)}


def judged(policy: Policy, scenario: Scenario) -> dict[str, Any]:
    rivals = {name: problem.rule(name, scenario, "twin", SEEDS).decide for name in ("greedy", "earliest-finish")}
    # The same search and lookahead with no correction show how much of the lead is learned.
    blank = RolloutValue(scenario, "twin", RolloutValueSettings(), [0], CPU)
    for parameter in blank.policy.parameters():
        parameter.data.zero_()
    rivals["unlearned"] = one_thread()(partial(blank.decide, blank.policy))
    ours = rewards(scenario, policy.decide, SEEDS)
    others = {name: rewards(scenario, decide, SEEDS) for name, decide in rivals.items()}
    return {
        "ours": ours.mean(),
        "baseline": others["greedy"].mean(),
        "ratio": ours.mean() / others["greedy"].mean(),
        "unit": "reward per slot",
        **{name: f"{other.mean():.2f}, lead {lead(ours, other)}" for name, other in others.items()},
    }
