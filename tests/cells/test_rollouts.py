import numpy as np
import pytest

from edgeledger.controller.cells.rollouts import Rollouts
from edgeledger.controller.cells.rules import EarliestFinish
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.scenario.world import TRAINING_SEEDS, draw_world
from tests.cells.playing import factory

SEEDS = range(40)


def forecast_and_truth(scenario, rollouts, slot):
    """The forecast reward at `slot`, and what the twin then pays from there on with the ledger settings held."""
    twin, policy, earned = CellsTwin(scenario, SEEDS), EarliestFinish(scenario), 0.0
    for _ in range(slot):
        earned += twin.step(policy.decide(twin.observe()))
    seen = twin.observe()
    decision = policy.decide(seen)
    rollouts.restore(seen)
    forecast = rollouts.play(decision[:, None]).reward[:, 0]
    while twin.slot < scenario.slots:
        decision.server[:] = policy.decide(twin.observe()).server
        twin.step(decision)
    return forecast, np.array([episode.slots["reward"].sum() for episode in twin.finish()]) - earned


@pytest.mark.parametrize("overrides", [[], ["ledger.consensus=none"], ["workload.rate=14/s"]])
def test_an_observation_is_enough_to_foretell_the_open_tasks(overrides):
    scenario = factory("duration=9 s", "links.keep=1", "drain=60 s", *overrides)
    forecast, truth = forecast_and_truth(scenario, Rollouts(scenario), slot=8)
    assert np.median(abs(forecast - truth)) < 0.03 * np.mean(abs(truth))
    assert np.corrcoef(forecast, truth)[0, 1] > 0.98


def test_futures_foretell_link_changes_and_later_tasks_on_average():
    scenario = factory("duration=8 s", "links.keep=0.6", "workload.burst=null", "drain=60 s")
    futures = [draw_world(scenario, TRAINING_SEEDS + sample) for sample in range(32)]
    forecast, truth = forecast_and_truth(scenario, Rollouts(scenario, futures, arrival_slots=2), slot=5)
    assert forecast.mean() == pytest.approx(truth.mean(), rel=0.08)
