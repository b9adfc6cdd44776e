"""In `continuum`, offloading matters, and the best rule still leaves a learner something to gain."""

import numpy as np

from edgeledger.controller.problem import problem_of
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import ON_TIME

SEEDS = list(range(8))


def missed_share(scenario, rule):
    problem = problem_of(scenario)
    environment, policy = problem.environment(scenario, "twin", SEEDS), problem.rule(rule, scenario, "twin", SEEDS)
    for _ in range(scenario.slots):
        environment.step(policy.decide(environment.observe()))
    return np.mean(np.concatenate([episode.tasks["outcome"] for episode in environment.finish()]) != ON_TIME)


def test_nearest_and_local_miss_three_times_as_many_deadlines_as_earliest_finish():
    scenario = load_scenario("continuum")
    planned = missed_share(scenario, "earliest-finish")
    assert 0.03 <= planned <= 0.10
    assert missed_share(scenario, "nearest") >= 3 * planned
    assert missed_share(scenario, "local") >= 3 * planned
