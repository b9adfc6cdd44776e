import numpy as np
import pytest
from scipy.optimize import differential_evolution

from edgeledger.controller.devices import problem, spaces
from edgeledger.model.device_model import DeviceModel
from tests.devices.plays import episode, mobile, score, standing


@pytest.mark.parametrize(("rule", "expected"), [("random", -0.81), ("nearest", 0.19), ("search", 0.26)])
def test_the_rules_scores_on_paper(rule, expected):
    scenario, seeds = mobile("duration=5 s"), range(100)
    policy = problem.rule(rule, scenario, "paper", seeds)
    assert score(scenario, "paper", policy, seeds) == pytest.approx(expected, abs=0.02 if rule == "random" else 0.01)


@pytest.mark.parametrize(("point", "bits"), [((300, 200), 1e6), ((40, 900), 2.6e6), ((500, 510), 3.4e6)])
def test_search_is_as_good_as_a_global_optimiser_that_may_split(point, bits):
    scenario = standing([point], f"workload.size={bits} bit", "duration=1 s")
    model = DeviceModel.of(scenario)

    def loss(actions):
        shares, powers_w = model.decode(actions.T)
        parts = model.split(shares, powers_w, np.array(point), np.array(bits), np.array(500 * bits))
        costs, _ = model.closed_form(shares, parts, 1.0, 1.0, np.arange(4) < 2, 1e7)
        return np.nan_to_num(np.maximum(costs.latency_s - 1, 0), nan=100) - costs.reward

    best = -differential_evolution(loss, [(-1, 1)] * 10, rng=0, vectorized=True, updating="deferred", polish=False).fun
    assert 0 < best < score(scenario, "paper", problem.rule("search", scenario, "paper", [0]), [0]) + 0.001


def test_search_allows_for_the_shared_ledger_in_the_twin():
    scenario, seeds = mobile("duration=10 s"), range(10)
    tuned, naive = (problem.rule("search", scenario, model, seeds) for model in ("twin", "paper"))
    assert score(scenario, "twin", tuned, seeds) > 0.21 > 0.1 > score(scenario, "twin", naive, seeds)


@pytest.mark.parametrize("rule", ["nearest", "search"])
def test_rules_avoid_a_dead_server(rule):
    scenario = standing([(333, 450)], "faults=[{at: 1.9 s, kill: edge-1}]")
    policy = problem.rule(rule, standing([(333, 450)]), "paper", [0])
    assert episode(scenario, "twin", policy).tasks["server"].tolist() == [0, 0, 1, 1]


def decision(shares=(0.5, 0.5, 0, 0, 0), powers_w=(1.5, 0, 0, 0)):
    """Good for all devices but number 3."""
    good = spaces.to_one_server(np.zeros((1, 10), int), 0.5, 1.5, 4)
    good.shares[0, 3], good.powers_w[0, 3] = shares, powers_w
    return good


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (decision(shares=[np.nan, 1, 0, 0, 0]), "shares holds NaN or infinity for device 3"),
        (decision(powers_w=[np.inf, 0, 0, 0]), "powers_w holds NaN or infinity for device 3"),
        (decision(shares=[1.5, -0.5, 0, 0, 0]), "a share is negative for device 3"),
        (decision(shares=[0.5, 0.4, 0, 0, 0]), "do not add up to 1 for device 3"),
        (decision(powers_w=[-1, 0, 0, 0]), "a power is negative for device 3"),
        (decision(powers_w=[1, 1, 0, 0]), "more than radio.power, 1.5 W, for device 3"),
        (spaces.Decision(np.ones((1, 10, 4)), np.ones((1, 10, 4))), r"not \(episodes, 10, 5\)"),
        (spaces.Decision("half", None), "not an array of numbers"),
        (None, "not NoneType"),
    ],
)
def test_a_decision_outside_its_space_is_refused(bad, message):
    with pytest.raises(ValueError, match=message):
        problem.check(bad, mobile())


@pytest.mark.parametrize(("value", "message"), [(1.01, "outside"), (np.nan, "NaN")])
def test_a_flat_action_outside_its_space_is_refused(value, message):
    with pytest.raises(ValueError, match=message):
        spaces.decode(np.full((1, 10, 10), value), mobile())
