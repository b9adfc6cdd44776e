"""Training and playing policies for cells, as the learners' benchmarks do."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edgeledger.controller.cells import problem
from edgeledger.controller.problem import Model
from edgeledger.experiment.running.training import train
from edgeledger.scenario.schema.scenario import Scenario


@contextmanager
def trained(algorithm: str, scenario: Scenario, seeds: Sequence[int] = (0,)) -> Iterator[list[Path]]:
    """A policy file for each training seed, trained in the twin as one batch."""
    with tempfile.TemporaryDirectory() as folder:
        files = {seed: Path(folder, f"{seed}.safetensors") for seed in seeds}
        problem.train(algorithm, scenario, "twin", files, "cpu", lambda *_: None)
        yield list(files.values())


@contextmanager
def generalists(scenario: Scenario, seeds: Sequence[int] = (0,), family: bool = False) -> Iterator[list[Path]]:
    """A policy file for each training seed, each trained on its own as `edgeledger train` does it."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"algo": "generalist", "family": family, "device": "cpu"}
        yield [train(scenario, out=Path(folder, f"{seed}.safetensors"), seed=seed, **options) for seed in seeds]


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
