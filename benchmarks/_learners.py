"""Training and playing policies for cells, as the learners' benchmarks do."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edgeledger.controller.cells import problem
from edgeledger.controller.problem import Model
from edgeledger.scenario.schema import Scenario


def trained(algorithm: str, scenario: Scenario, *users: Scenario) -> list[Any]:
    """Train once in the twin, and load the policy for each of `users`."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "policy.safetensors")
        problem.train(algorithm, scenario, "twin", {0: file}, "cpu", lambda *_: None)
        return [problem.load(file, user) for user in users]


def rewards(
    scenario: Scenario, decide: Callable[[Any], Any], seeds: Sequence[int], model: Model = "twin"
) -> NDArray[Any]:
    """Each seed's reward per slot."""
    environment = problem.environment(scenario, model, seeds)
    for _ in range(scenario.slots):
        environment.step(decide(environment.observe()))
    return np.array([episode.slots["reward"].mean() for episode in environment.finish()])


def lead(ours: NDArray[Any], other: NDArray[Any]) -> str:
    """The mean paired difference, with its 95% interval."""
    low, high = stats.ttest_rel(ours, other).confidence_interval()
    return f"{(ours - other).mean():+.2f} [{low:+.2f}, {high:+.2f}]"
