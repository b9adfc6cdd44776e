"""Throughput is what the system really carried, so it never exceeds the capacity."""

import numpy as np
import pytest

from edgeledger.experiment import run
from edgeledger.experiment.results.measures import measure
from edgeledger.model.episode import Episode
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import ON_TIME, STAGES

TEN_A_SECOND = """
servers: [{name: a, speed: 10 GHz}]
cells: {count: 1, buffer: 1000}
duration: 10 s
workload: {size: 1 kbit, cycles: 1 Gcycle, deadline: 100 s, rate: 30/s}
ledger: {consensus: none, validators: 1}
"""


@pytest.mark.parametrize("override", ["drain=1 s", "drain=100 s", "warmup=5 s"])
def test_an_overloaded_server_shows_its_capacity(override, tmp_path):
    (tmp_path / "scenario.yaml").write_text(TEN_A_SECOND)
    scenario = load_scenario(str(tmp_path / "scenario.yaml"), [override])
    summary = run(scenario, on="twin", policy="earliest-finish", out=tmp_path / "run", report=False).summary
    assert 9.9 < summary["throughput_per_s"] <= 10


def throughput(latency_s, *overrides, finality_s=0.0):
    """Of one task in each of ten slots."""
    tasks = {f"{stage}_s": np.zeros(10) for stage in STAGES}
    tasks |= {"created_s": np.arange(10.0), "latency_s": np.array(latency_s), "outcome": np.full(10, ON_TIME)}
    tasks["finality_s"] += finality_s
    episode = Episode(tasks, {"slot": np.arange(10), "reward": np.zeros(10)}, {})
    return measure(episode, load_scenario("factory", ["duration=10 s", *overrides]))["throughput_per_s"]


def test_a_load_that_is_carried_is_the_throughput():
    assert throughput([0.5] * 10) == 1


def test_work_that_goes_on_in_the_drain_takes_its_time():
    assert throughput(3 + 2 * np.arange(10.0)) == pytest.approx(1 / 3)


def test_a_straggler_costs_only_itself():
    assert throughput([0.5] * 9 + [500]) == 0.9


def test_a_block_of_the_warmups_work_is_not_counted_after_it():
    all_in_one_block = 9.9 - np.arange(10.0)
    assert throughput(all_in_one_block, "warmup=5 s", finality_s=all_in_one_block - 0.5) == 1
