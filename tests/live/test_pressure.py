"""Too many tasks, and too little CPU."""

import numpy as np
import pytest

from benchmarks._tiny_tasks import twin_tasks
from benchmarks.hog import against_the_twin, case, hogs
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.verdict import TOLERANCE
from edgeledger.scenario.world import ON_TIME, REJECTED
from tests.live.runs import SEED, SLOWDOWNS, ended, factory, play_faithfully

pytestmark = [pytest.mark.full, pytest.mark.alone]


def test_at_ten_times_capacity_cells_reject_as_in_the_twin_and_the_rest_is_on_time(tmp_path):
    steady = ["workload.burst=null", "links.rates=[50 Mbit/s]", "time_scale=1"]
    scenario = factory(*steady, "workload.rate=180/s", "duration=6 s", "drain=30 s")
    result = play_faithfully(scenario, "earliest-finish", tmp_path)
    twin = twin_tasks(scenario, "earliest-finish", SEED)
    tasks, taken = result.episode.tasks, ~ended(result, "rejected")
    first = tasks["created_s"] == 0
    np.testing.assert_array_equal(taken[first], twin["outcome"][first] != REJECTED)
    assert taken.mean() < 0.2 and not ended(result, "failed").any()
    assert ended(result, "on_time").sum() > 0.8 * (twin["outcome"] == ON_TIME).sum()


@pytest.mark.parametrize("name", ["cells", "devices"])
def test_beside_busy_processes_the_first_run_that_is_called_faithful_is_accurate(name, tmp_path):
    scenario, rule = case(name, seconds=5)
    scenario = scenario.model_copy(update={"work_scale": 0.005})  # `auto` would grow as the clock slows.
    with start(scenario) as testbed:
        for slowdown in SLOWDOWNS:
            slowed, load = scenario.model_copy(update={"time_scale": slowdown}), hogs(4, busy_s=1.0, period_s=1.7)
            run = against_the_twin(slowed, rule, testbed, tmp_path / str(slowdown), load)
            if run["faithful"]:
                break
    assert run["faithful"]
    assert abs(run["mean_error"]) < 3 * TOLERANCE
