"""Small `devices` scenarios, and playing them."""

import numpy as np

from edgeledger.controller.devices import problem
from edgeledger.controller.devices.rules import NearestSplit
from edgeledger.controller.devices.spaces import Decision
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import OUTCOMES


def mobile(*overrides):
    return load_scenario("mobile", list(overrides))


def standing(points, *overrides):
    """A device at rest on each point, with tasks of 2 Mbit."""
    paths = ", ".join(f"[[{x} m, {y} m]]" for x, y in points)
    still = [f"devices.count={len(points)}", f"devices.mobility={{model: paths, paths: [{paths}]}}"]
    return mobile(*still, "cells.count=1", "workload.size=2 Mbit", "duration=4 s", *overrides)


class Always:
    """The same shares and powers for every device."""

    def __init__(self, shares, powers_w):
        self.shares, self.powers_w = shares, powers_w

    def decide(self, observation):
        return Decision(*(np.tile(row, (*observation.bits.shape, 1)) for row in (self.shares, self.powers_w)))


def played(scenario, model, policy=None, seeds=(0,)):
    """The environment after its last slot, and what each step paid. The default policy sends half to the nearest."""
    environment, policy = problem.environment(scenario, model, seeds), policy or NearestSplit(scenario, 0.5)
    steps = [
        environment.step(problem.check(policy.decide(environment.observe()), scenario)) for _ in range(scenario.slots)
    ]
    return environment, np.array(steps)


def episode(scenario, model, policy=None, seed=0):
    return played(scenario, model, policy, [seed])[0].finish()[0]


def score(scenario, model, policy, seeds):
    return played(scenario, model, policy, seeds)[1].mean()


def outcomes(tasks):
    return {OUTCOMES[outcome] for outcome in tasks["outcome"]}
