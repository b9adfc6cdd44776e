"""A run's genesis never refuses an order that its own cells would make."""

import pytest

from edgeledger.experiment.live.plan import order_caps
from edgeledger.model.system import System
from edgeledger.node.task import PARCEL_S, most_parcel_parts
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import draw_world

HEAVY_TAIL = "workload.size={lognormal: {median: 500 kbit, sigma: 1.5, max: 64 MB}}"
TINY = ["workload.size=100 bit", "workload.cycles={uniform: [1e4 cycle, 1e6 cycle]}", "ledger.record_size=1 kbit"]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("factory", []),
        ("factory", ["workload.size=64 MB"]),
        ("factory", TINY),
        ("mobile", []),
        ("mobile", [HEAVY_TAIL]),
    ],
)
def test_the_caps_hold_the_largest_task_and_every_parcel(name, overrides, seed):
    scenario = load_scenario(name, overrides)
    system, world = System.of(scenario), draw_world(scenario, seed)
    caps, most_parts = order_caps(scenario, system, seed), max(most_parcel_parts(scenario, system))
    for first in range(len(world.bits)):
        cycles = world.cycles[first : first + most_parts].cumsum()
        parts = max(1, (cycles <= PARCEL_S * system.servers["speed_hz"].max()).sum())
        assert parts <= caps.records and cycles[parts - 1] <= caps.cycles
        assert world.bits[first : first + parts].sum() <= caps.bits
    assert caps.cycles <= most_parts * (world.cycles.max() + 1)
