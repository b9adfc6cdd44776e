"""Training from a file, and the ranges of a family."""

from typing import Annotated

import numpy as np
import pytest

from edgeledger.controller.learning.files import read_policy
from edgeledger.controller.learning.ranges import Range, Within
from edgeledger.controller.learning.settings import Settings, read_settings, with_family
from edgeledger.experiment.running.training import train
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario

TINY = ("duration=4 s", "learner={steps: 8, environments: 2, updates: 1, batch: 8, hidden: [8]}")


class Family(Settings):
    cells: Annotated[Range, Within(1, 50, whole=True)] = Range(2, 9)
    load: Annotated[Range, Within(0.1, 2)] = Range(0.5, 1)


class WithFamily(Settings):
    family: Family | None = None


def family_of(*overrides, **ranges):
    return read_settings(WithFamily, "dqn", with_family(load_scenario("factory", overrides), "dqn", ranges))


def test_a_family_takes_its_ranges_from_the_call_then_the_scenario_then_the_defaults():
    assert family_of().family == Family()
    settings = family_of("learner.family={cells: 4, load: [1, 2]}", load=(0.2, 0.3))
    assert settings.model_dump(mode="json") == {"family": {"cells": [4, 4], "load": [0.2, 0.3]}}


@pytest.mark.parametrize("given", ["[9, 2]", "[0, 4]", "2.5", "[1, 2, 3]", "many", "true", "51"])
def test_a_bad_range_is_refused_with_its_limits(given):
    with pytest.raises(BadInput, match=r"learner\.family\.cells: give a whole number from 1 to 50, or two"):
        family_of(f"learner.family.cells={given}")


def test_a_misspelt_range_gets_the_nearest_name():
    with pytest.raises(BadInput, match=r"did you mean cells\? It has cells, load"):
        family_of(cell=3)


def test_draws_reach_both_ends_of_a_range_and_nothing_else():
    random, given = np.random.default_rng(0), Range(2, 5)
    assert {given.log_integer(random) for _ in range(200)} == {2, 3, 4, 5}
    for draw, median in ((given.uniform, 3.5), (given.log_uniform, 10**0.5)):
        assert np.quantile([draw(random) for _ in range(2000)], [0, 0.5, 1]) == pytest.approx([2, median, 5], abs=0.1)


@pytest.mark.full
def test_training_starts_from_a_file_of_the_same_learner_problem_and_shape(tmp_path):
    def trained(*overrides, name="factory", **options):
        return train(load_scenario(name, [*TINY, *overrides]), out=tmp_path / "next", **options)

    first = trained(algo="dqn").rename(tmp_path / "first")
    with pytest.raises(BadInput, match="was trained by dqn, not rollout-value"):
        trained(start=first, algo="rollout-value")
    with pytest.raises(BadInput, match=r"another shape .* set learner\.hidden=\[8\]"):
        trained("learner.hidden=[9]", start=first)
    with pytest.raises(BadInput, match="problem: this policy was trained for cells"):
        trained(name="mobile", start=first)
    with pytest.raises(BadInput, match="dqn trains on one scenario only"):
        trained(algo="dqn", family=True)
    second = read_policy(trained("learner.learning_rate=1e-9", start=first, seed=1))
    for name, weights in read_policy(first).weights.items():
        np.testing.assert_allclose(second.weights[name], weights, atol=1e-6)
