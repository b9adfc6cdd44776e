"""Public traces and movement run unmodified, and give the figures that other readers find in them."""

import os
from pathlib import Path

import numpy as np
import pytest

from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.loading.unused import unused_keys
from edgeledger.scenario.world import draw_world
from tests.scenario.playing import play

pytestmark = pytest.mark.skipif(
    "EDGELEDGER_DATA" not in os.environ, reason="EDGELEDGER_DATA does not name the public data files"
)


def world_of(key, name, keys, *overrides, builtin="factory"):
    """The world of a scenario that uses every row of the file, and that the twin has run."""
    file = Path(os.environ["EDGELEDGER_DATA"], name).resolve()
    scenario = load_scenario(builtin, [f"{key}={{file: {file}, {keys}}}", *overrides])
    world = draw_world(scenario, 0)
    assert unused_keys(scenario, "twin") == []
    assert len(play(scenario, "twin", "nearest").tasks["outcome"]) == len(world.slot)
    return world


def test_azure_virtual_machines_are_compressed_with_no_header():
    keys = "time: {column: 4, unit: s}, end: {column: 5, unit: s}, reference_speed: 100 MHz"
    world = world_of("workload.trace", "azure_vmtable.csv.gz", keys, "slot=1 d")
    assert sorted(world.created_s) == [0] * 7 + [2_188_800, 2_281_200, 2_290_500]
    assert world.cycles.sum() / 1e8 == 5 * 2_591_700 + 1_539_300 + 2_188_500 + 402_900 + 1_800 + 18_900


def test_surf_tasks_are_parquet_in_unix_milliseconds():
    keys = "time: {column: submission_time, unit: ms}, cycles: {column: duration, unit: ms}, reference_speed: 1 GHz"
    world = world_of("workload.trace", "surf_week_tasks.parquet", f"{keys}, start: 2022-10-06 22:00:00", "slot=1 h")
    assert (len(world.slot), world.created_s.min()) == (6295, 0)
    assert world.cycles.sum() / 1e9 == pytest.approx(69_704_250, abs=1e-3)


def test_azure_calls_have_an_end_and_a_duration():
    keys = "end: {column: end_timestamp, unit: s}, cycles: {column: duration, unit: s}, reference_speed: 1 GHz"
    world = world_of("workload.trace", "Azure2021_200.csv", keys)
    assert (len(world.slot), (world.cycles == 1).sum()) == (199, 8)
    assert world.cycles.sum() / 1e9 == pytest.approx(10_599.170, abs=1e-3)


def test_azure_invocations_have_a_column_for_each_minute():
    world = world_of("workload.counts", "azure2019_100_invocations.csv", "first: 480, interval: 1 min", "slot=1 min")
    assert (len(world.slot), np.bincount(world.slot)[:3].tolist()) == (339_657, [589, 759, 588])


def test_bonnmotion_is_ns2_movement():
    world = world_of("devices.movement", "bonnmotion.ns_movements", "", builtin="mobile")
    np.testing.assert_allclose(world.positions_m[150], [[350.321, 75.250]], atol=1e-3)
