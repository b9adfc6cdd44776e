from collections import Counter

import numpy as np
import pytest

from benchmarks._tiny_tasks import UNSHAPED
from edgeledger.experiment.live.plan import Scales, choose_scales
from edgeledger.experiment.live.verdict import Host, backlog_added_s, distortion
from edgeledger.experiment.results.recovery import recoveries
from edgeledger.model.episode import Episode, TrustRecord
from edgeledger.model.faults import draw_faults
from edgeledger.proto.testbed_pb2 import Calibration
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import REJECTED
from tests.live.runs import factory

TWO_CORES = Calibration(rounds_per_s=6e6, cores=2)


def episode(latencies_s):
    """One task in each slot, on time within 3 s, and a block every second but from 2 to 5."""
    slots, latency_s = np.arange(len(latencies_s)), np.array(latencies_s, float)
    tasks = {"created_s": slots * 1.0, "latency_s": latency_s, "outcome": (latency_s > 3) * 1}
    tasks["deadline_s"] = np.full(len(slots), 3.0)
    return Episode(tasks, {"slot": slots}, {"committed_s": np.array([1.0, 2.0, *slots[5:]])})


def advice_for(latencies_s, added_s, counts):
    tasks = episode(latencies_s).tasks
    return distortion(Host.of(tasks, np.array(added_s, float), Counter(counts)), tasks, Scales(0.3, 1, 1), 1)


def test_recovery_lasts_until_the_last_hurt_slot_is_final_and_redone_work_is_the_cheats():
    faults = "[{at: 2 s, kill: edge-1, for: 2 s}, {at: 8 s, cheat: cloud, for: 1 s}, {at: 19 s, pause: edge-2}]"
    latencies_s = [1, 1, 12, 4, 2, *[1] * 14, 9]
    scenario = factory("duration=20 s", f"faults={faults}")
    reputation = np.full((20, 6), 0.5)
    reputation[8:, 5] = 0.4
    trust = TrustRecord(draw_faults(scenario, 0), reputation, [(9.5, 5, "cheating")], {}, {2: (0, 2.5)}, 0, 0, 0, 0, 0)
    kill, cheat, pause = recoveries(scenario, episode(latencies_s), trust)
    assert (kill["detected_after_s"], cheat["detected_after_s"]) == (None, 1)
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
    advice = advice_for([1] * 10, [0] * 10, counts)
    assert f"--set {setting}." in advice if setting else advice == ""


@pytest.mark.parametrize(
    ("latencies_s", "added_s", "finding"),
    [
        ([1] * 10, [0.04] * 10, None),
        ([1] * 10, [0.24, 0] * 5, "12% of the mean latency"),
        ([1] * 9 + [1.3], [0] * 9 + [0.3], "14% of the p95 latency"),
        ([2.9] * 8 + [3.01] * 2, [0.02] * 10, "20% of the tasks late"),
    ],
)
def test_punctual_timers_do_not_excuse_what_the_host_added_to_the_tasks(latencies_s, added_s, finding):
    advice = advice_for(latencies_s, added_s, {"events": 1000})
    assert finding in advice and "--set time_scale" in advice if finding else advice == ""


@pytest.mark.parametrize(
    ("gap_s", "records", "rejected", "expected_s"),
    [
        pytest.param(0.4, [16] * 5, [], [0] * 5, id="the interval covers it"),
        pytest.param(1, [16] * 5, [], [0, 0.1, 0.2, 0.3, 0.4], id="full blocks add it up"),
        pytest.param(1, [16, 16, 3, 16, 16], [], [0, 0.1, 0.2, 0.1, 0.2], id="a block with room makes up for it"),
        pytest.param(1, [16] * 5, [3], [0, 0.1, 0.2, 0.1, 0.1], id="a bounded backlog cannot grow"),
    ],
)
def test_what_late_blocks_cost_the_records_behind_them(gap_s, records, rejected, expected_s):
    heights, each = np.arange(1, 6), np.ones(5)
    blocks = {"height": heights, "proposed_s": heights * gap_s, "records": np.array(records)}
    blocks |= {"interval_s": 0.4 * each, "block_bits": 4e6 * each}
    tasks = {"block": heights, "created_s": heights * gap_s + 0.5, "finality_s": each, "outcome": 0 * heights}
    tasks["outcome"][rejected] = REJECTED
    assert backlog_added_s(factory(), Episode(tasks, {}, blocks), 0.1 * each) == pytest.approx(expected_s)


@pytest.mark.parametrize("name", ["factory", "iiot", "mobile", "faults", "trust"])
def test_the_small_scenarios_run_in_real_time_on_two_cores_within_the_work_budget(name):
    scenario = load_scenario(name)
    scales = choose_scales(scenario, TWO_CORES)
    cores = [scales.rounds_per_cycle * server.speed * server.cores / 6e6 for server in scenario.servers]
    assert scales.time == 1 and 0.1 < sum(cores) <= 0.45 * 2 and max(cores) <= 0.5


def test_auto_slows_a_run_that_the_host_could_not_keep_up_with():
    assert choose_scales(load_scenario("city"), TWO_CORES).time > 1
    assert choose_scales(load_scenario("city", ["cells.count=20"]), TWO_CORES).time > 1
    assert choose_scales(factory("work_scale=1"), TWO_CORES).time >= 155 / (0.45 * 2 * 3)


def test_auto_does_not_charge_an_order_to_tasks_that_share_one_or_are_rejected():
    tiny = [setting for setting in UNSHAPED if setting != "time_scale=1"]
    assert choose_scales(factory(*tiny, "workload.rate=400/s", "ledger.intervals=[0.4 s]"), TWO_CORES).time == 1
    assert choose_scales(factory("workload.rate=180/s"), TWO_CORES).time == 1
