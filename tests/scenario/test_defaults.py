"""Defaults that follow from other keys, and what a file of format 1 keeps."""

import pytest

from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.loading.unused import unused_keys


@pytest.fixture
def every_way(tmp_path):
    """The scenario loaded at once, given its overrides after loading, and saved and loaded again."""

    def load(text, *overrides):
        (tmp_path / "mine.yaml").write_text(text)
        at_once = load_scenario(tmp_path / "mine.yaml", overrides)
        later = load_scenario(load_scenario(tmp_path / "mine.yaml"), overrides)
        return at_once, later, load_scenario(save_scenario(at_once, tmp_path))

    return load


@pytest.mark.parametrize(
    ("text", "overrides", "tasks", "unused"),
    [
        ("extends: mobile", [], "one_a_slot", []),
        ("extends: mobile", ["workload.rate=2/s"], "workload", []),
        ("extends: mobile", ["workload.burst={rate: 2/s, start: 1, end: 1}"], "workload", []),
        ("extends: mobile", ["workload.burst=null", "workload.classes=[]"], "one_a_slot", []),
        ("{extends: mobile, workload: {classes: [{name: a}]}}", ["slot=2 s"], "workload", []),
        ("{extends: mobile, devices: {tasks: one_a_slot}}", ["workload.rate=2/s"], "one_a_slot", ["workload.rate"]),
        ("{format: 1, extends: mobile, workload: {rate: 2/s}}", [], "one_a_slot", ["workload.rate"]),
    ],
)
def test_devices_take_the_workloads_arrivals_once_the_user_describes_them(text, overrides, tasks, unused, every_way):
    for scenario in every_way(text, *overrides):
        assert (scenario.devices.tasks, [key.split()[0] for key in unused_keys(scenario, "twin")]) == (tasks, unused)


def test_a_builtins_rate_does_not_count_as_the_users(every_way):
    keys = "problem: devices, servers: [{name: a, speed: 1 GHz, count: 4, position: [0 m, 0 m]}]"
    scenarios = every_way(f"{{extends: factory, {keys}}}", "slot=2 s")
    assert {scenario.devices.tasks for scenario in scenarios} == {"one_a_slot"}


def test_cores_in_cells_of_format_1_mean_one_core_and_are_listed(every_way):
    text = "{format: 1, extends: factory, servers: [{name: a, speed: 1 GHz, cores: 8, count: 4}]}"
    for scenario in every_way(text, "slot=2 s")[:2]:
        assert {server.cores for server in scenario.servers} == {1}
        assert "state format: 2" in unused_keys(scenario, "twin")[0]
    for scenario in (*every_way(text, "servers.*.cores=4"), *every_way("{format: 1, extends: mobile}")):
        assert ({server.cores for server in scenario.servers}, unused_keys(scenario, "twin")) == ({4}, [])


@pytest.mark.parametrize(
    ("text", "overrides", "choice"),
    [
        ("extends: factory", [], "per_task"),
        ("extends: city", ["workload.arrivals=continuous"], "per_cell"),
        ("{extends: factory, workload: {arrivals: continuous}}", ["slot=2 s"], "per_cell"),
        ("{extends: factory, workload: {arrivals: continuous}}", ["workload.arrivals=slot"], "per_task"),
        ("{extends: factory, workload: {arrivals: continuous}}", ["cells.server_choice=per_task"], "per_task"),
        ("{extends: factory, cells: {server_choice: per_task}}", ["workload.arrivals=continuous"], "per_task"),
        ("extends: iiot", ["workload.arrivals=continuous"], "batch"),
        ("{format: 1, extends: factory}", ["slot=2 s"], "per_cell"),
        ("{format: 1, extends: iiot}", [], "batch"),
        ("{format: 1, extends: each.yaml}", [], "per_cell"),
        ("{format: 1, extends: factory, cells: {server_choice: per_task}}", [], "per_task"),
        ("extends: factory", ["format=1"], "per_cell"),
    ],
)
def test_the_server_choice_follows_the_arrivals_and_the_format(text, overrides, choice, every_way, tmp_path):
    (tmp_path / "each.yaml").write_text("{extends: factory, cells: {server_choice: per_task}}")
    assert {scenario.cells.server_choice for scenario in every_way(text, *overrides)} == {choice}
