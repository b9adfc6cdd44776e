"""Small verbs for the tests of the cells problem."""

import numpy as np

from edgeledger.controller.cells import problem
from edgeledger.controller.cells.spaces import Decision
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import OUTCOMES

OFFLOADING_RULES = [rule for rule in problem.RULES if rule != "local"]
"""Those that need no CPU in the cells."""


def factory(*overrides):
    return load_scenario("factory", ["duration=20 s", *overrides])


class Fixed:
    """The same decision in every slot. By default each cell uses its nearest edge server."""

    def __init__(self, scenario, server=None, validators=None, interval=0, block_size=0):
        edges = scenario.edges
        server = [edges[cell % len(edges)] for cell in range(scenario.cells.count)] if server is None else server
        seated = np.isin(range(len(scenario.servers)), validators or edges[: scenario.ledger.validators])
        self.decision = problem.check(Decision([server], [seated], interval, block_size), scenario)

    def decide(self, observation):
        return self.decision[np.zeros(len(observation.slot), int)]


def play(scenario, policy, seeds=(0,), model="twin", watch=lambda seen, decision: None):
    """The episodes, and the [seeds, slots] rewards that stepping returned. A policy may be a rule's name."""
    if isinstance(policy, str):
        policy = problem.rule(policy, scenario, model, seeds)
    environment, rewards = problem.environment(scenario, model, seeds), []
    for _ in range(scenario.slots):
        seen = environment.observe()
        decision = problem.check(policy.decide(seen), scenario)
        watch(seen, decision)
        rewards.append(environment.step(decision))
    return environment.finish(), np.array(rewards).T


def episode_of(scenario, policy, seed=0, **options):
    return play(scenario, policy, [seed], **options)[0][0]


def mean_reward(scenario, policy, seeds, model="twin"):
    return np.mean([episode.slots["reward"] for episode in play(scenario, policy, seeds, model)[0]])


def has(episode, outcome):
    return episode.tasks["outcome"] == OUTCOMES.index(outcome)


def assert_same(one, other):
    for table in ("tasks", "slots", "blocks"):
        np.testing.assert_equal(getattr(one, table), getattr(other, table))
