from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from edgeledger.controller.problem import Episode
from edgeledger.experiment.live.plan import Scales, choose_scales
from edgeledger.experiment.live.verdict import distortion, recoveries
from edgeledger.proto.testbed_pb2 import Calibration
from edgeledger.scenario.load import load_scenario
from tests.live.runs import factory

TWO_CORES = Calibration(rounds_per_s=6e6, cores=2)


def episode(latencies_s):
    """One task in each slot, on time within 3 s, and a block every second but from 2 to 5."""
    slots, latency_s = np.arange(len(latencies_s)), np.array(latencies_s, float)
    tasks = {"created_s": slots * 1.0, "latency_s": latency_s, "outcome": (latency_s > 3) * 1}
    return Episode(tasks, {"slot": slots}, {"committed_s": np.array([1.0, 2.0, *slots[5:]])})


def test_recovery_lasts_until_the_last_hurt_slot_is_final_and_redone_work_is_the_cheats():
    faults = "[{at: 2 s, kill: edge-1, for: 2 s}, {at: 8 s, cheat: cloud, for: 1 s}, {at: 19 s, pause: edge-2}]"
    latencies_s = [1, 1, 12, 4, 2, *[1] * 14, 9]
    log = SimpleNamespace(convictions=[(9.5, "cloud", "cheating")], superseded={2: (0, 2.5)})
    kill, cheat, pause = recoveries(factory("duration=20 s", f"faults={faults}"), episode(latencies_s), log)
    assert (kill["recovery_s"], kill["longest_block_gap_s"], kill["convicted_after_s"]) == (5, 3, None)
    assert (cheat["recovery_s"], cheat["convicted_after_s"]) == (6, 1.5)
    assert pause["recovery_s"] is None


@pytest.mark.parametrize(
    ("counts", "setting"),
    [
        ({"events": 100, "lag_s": 0.5, "executions": 100, "overruns": 5, "overrun_s": 0.1}, None),
        ({"events": 100, "lag_s": 2}, "time_scale=3"),
        ({"executions": 100, "overruns": 30}, "work_scale=0.1"),
        ({"executions": 100, "overruns": 1, "overrun_s": 5}, "work_scale=0.1"),
    ],
)
def test_a_distorted_run_names_the_setting_to_change(counts, setting):
    advice = distortion(episode([1] * 10), Counter(counts), Scales(0.3, 1, 1), 1)
    assert f"--set {setting}." in advice if setting else advice == ""


@pytest.mark.parametrize("name", ["factory", "iiot", "mobile", "faults"])
def test_the_small_scenarios_run_in_real_time_on_two_cores_within_the_work_budget(name):
    scenario = load_scenario(name)
    scales = choose_scales(scenario, TWO_CORES)
    cores = [scales.rounds_per_cycle * server.speed * server.cores / 6e6 for server in scenario.servers]
    assert scales.time == 1 and 0.1 < sum(cores) <= 0.45 * 2 and max(cores) <= 0.5


def test_auto_slows_a_run_that_the_host_could_not_keep_up_with():
    assert choose_scales(load_scenario("city"), TWO_CORES).time > 1
    assert choose_scales(factory("work_scale=1"), TWO_CORES).time >= 155 / (0.45 * 2 * 3)
