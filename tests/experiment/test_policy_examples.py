import numpy as np
import pytest

from edgeledger.experiment import compare, load_scenario
from tests.experiment.commands import EXAMPLES


@pytest.fixture
def means(tmp_path):
    """A function from a measure to its mean in each row of a comparison."""

    def call(scenario, *overrides, **options):
        scenario = load_scenario(scenario, ["duration=40 s", *overrides])
        found = compare(scenario, seeds=[20, 21], report=False, out=tmp_path, **options).means
        return lambda measure: found.filter(measure=measure)["mean"].to_numpy()

    return call


def test_a_larger_v_saves_energy_and_lengthens_the_queues(means):
    policy = f"{EXAMPLES}/lyapunov.py:DriftPlusPenalty"
    of = means(EXAMPLES / "energy.yaml", policies=[policy], sweep={"policy.V": [1, 30, 100]})
    assert (np.diff(of("energy_j")) < 0).all()
    assert (np.diff(of("queue_s")) > 0).all()
    assert of("latency_mean_s")[-1] > 1.2 * of("latency_mean_s")[0]


def test_a_virtual_queue_holds_the_power_near_its_budget(means):
    policy, steady = f"{EXAMPLES}/lyapunov.py:EnergyBudget", "workload.burst=null"
    of = means(EXAMPLES / "energy.yaml", steady, policies=[policy], sweep={"policy.budget_w": [100, 120, 1000]})
    assert of("own.Mean power (W)")[:2] == pytest.approx([100, 120], rel=0.05)
    assert of("own.Mean power (W)")[2] > 130
    assert of("own.Mean power (W)") == pytest.approx(of("energy_j") * of("offered") / 40, rel=0.02)


@pytest.mark.parametrize(
    ("scenario", "bandit"), [(["factory", "workload.burst=null"], "ServerBandit"), (["mobile"], "ShareBandit")]
)
def test_a_bandit_does_better_than_one_that_only_explores(means, scenario, bandit):
    measures = [f"{EXAMPLES}/measures.py:worst_cell_s"]
    policy, sweep = f"{EXAMPLES}/bandit.py:{bandit}", {"policy.exploration": [0.1, 1000]}
    of = means(*scenario, policies=[policy], sweep=sweep, measures=measures)
    assert of("reward_per_slot")[0] > of("reward_per_slot")[1]
    assert (of("own.worst_cell_s") >= of("latency_mean_s")).all()
