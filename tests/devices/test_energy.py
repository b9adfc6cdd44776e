"""Work costs energy even when it comes to nothing, alike in the twin and on live nodes.

One device stands 100 m from each of two servers. Its 2 Mbit take 0.3 s to send at 1 W, a server draws 8 W, and the
device's own CPU 1 W. Messages take no time.
"""

from typing import NamedTuple

import pytest

from edgeledger.scenario.loading.load import load_scenario
from tests.devices.plays import Always, episode
from tests.live.runs import play_faithfully

SCENARIO = """
problem: devices
duration: 4 s
slot: 4 s
drain: 8 s
work_scale: 0.00001
servers:
  - {name: a, speed: 2 GHz, position: [0 m, 0 m]}
  - {name: b, speed: 2 GHz, position: [200 m, 0 m]}
cells: {count: 1}
radio: {bandwidth: 1 MHz, power: 1 W, noise: 1e-6 W}
ledger: {consensus: none, validators: 1}
devices:
  path_loss: 2
  count: 1
  speed: 1 GHz
  mobility: {model: paths, paths: [[[100 m, 0 m]]]}
workload: {size: 2 Mbit, cycles: 2 Gcycle, deadline: 200 s}
"""
SHORT = "duration=1 s", "slot=1 s", "drain=2 s"


class Case(NamedTuple):
    overrides: tuple[str, ...]
    energy_j: float
    server: int
    tokens: float
    offloaded: float = 1.0


CASES = {
    "killed while executing": Case(("faults=[{at: 0.8 s, kill: a}]",), 2 * 0.3004 + 8 * 0.4996 + 8, 1, 0.8),
    "killed while uploading": Case(
        ("faults=[{at: 1 s, kill: a}]", "workload.size=20 Mbit", "workload.cycles=1 Mcycle"), 1 + 3.008, 1, 4e-4
    ),
    "dead before the upload": Case(("faults=[{at: 0 s, kill: a}]",), 0.3004 + 8, 1, 0.8),
    "still executing": Case((*SHORT, "workload.cycles=200 Gcycle"), 0.3004 + 8 * 2.6996, 0, 0),
    "still uploading, and working on the device": Case(
        (*SHORT, "workload.size=60 Mbit", "workload.cycles=200 Gcycle"), 3 + 3, 0, 0, offloaded=0.5
    ),
}


def set_up(case, folder, *overrides):
    (folder / "scenario.yaml").write_text(SCENARIO)
    scenario = load_scenario(str(folder / "scenario.yaml"), [*case.overrides, *overrides])
    return scenario, Always([1 - case.offloaded, case.offloaded, 0], [1, 0])


def assert_costs(tasks, case, tolerance):
    assert tasks["energy_j"] == pytest.approx([case.energy_j], rel=tolerance)
    assert tasks["tokens"] == pytest.approx([case.tokens])
    assert tasks["server"].tolist() == [case.server]


@pytest.mark.parametrize("name", CASES)
def test_the_twin_charges_what_was_really_spent(name, tmp_path):
    scenario, policy = set_up(CASES[name], tmp_path)
    assert_costs(episode(scenario, "twin", policy).tasks, CASES[name], 1e-3)


@pytest.mark.full
@pytest.mark.parametrize("name", [name for name in CASES if name != "dead before the upload"])
def test_live_nodes_charge_the_same(name, tmp_path):
    scenario, policy = set_up(CASES[name], tmp_path, "time_scale=2")
    assert_costs(play_faithfully(scenario, policy, tmp_path).episode.tasks, CASES[name], 0.05)
