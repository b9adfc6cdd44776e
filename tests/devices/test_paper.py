"""The `paper` engine with devices that come and go, and with servers of limited range."""

import numpy as np
import pytest

from tests.devices.plays import Always, episode, mobile, outcomes, played, standing

TO_THE_FIRST = Always([0.5, 0.5, 0, 0, 0], [1.5, 0, 0, 0])


def moving(tmp_path, rows, *overrides):
    (tmp_path / "move.csv").write_text(f"id,t,x,y\n{rows}")
    columns = "device: id, time: {column: t, unit: s}, x: {column: x, unit: m}, y: {column: y, unit: m}"
    return mobile(f"devices.movement={{file: {tmp_path}/move.csv, {columns}}}", *overrides)


def test_an_absent_device_has_no_task_and_earns_nothing(tmp_path):
    scenario = moving(tmp_path, "a,0,300,333\na,2,320,333\nb,7,670,333\nb,9,690,333\n")
    environment, steps = played(scenario, "paper")
    [result], seen = environment.finish(), environment.observe()
    tasks = result.tasks
    assert (tasks["task_id"].tolist(), tasks["created_s"].tolist()) == ([0, 1, 2, 3, 4, 5], [0, 1, 2, 7, 8, 9])
    assert (tasks["device"].tolist(), len(result.blocks["height"])) == ([0, 0, 0, 1, 1, 1], 6)
    expected = np.insert(tasks["reward"] / 2, 3, [0] * 4)
    assert steps[:, 0] == pytest.approx(expected) and result.slots["reward"] == pytest.approx(expected)
    assert (seen.new_tasks.tolist(), seen.bits[0, 0]) == ([[0, 1]], scenario.workload.mean_bits)
    assert not result.slots["busy_s"][3:7].any()


def test_an_absent_device_takes_no_share_of_a_server(tmp_path):
    alone, keys = "a,0,300,333\na,2,300,333\n", ("servers.*.cores=1", "workload.size=2 Mbit", "devices.speed=99 GHz")
    one, two = (
        episode(moving(tmp_path, rows, *keys), "paper", TO_THE_FIRST).tasks["latency_s"]
        for rows in (alone, f"{alone}b,2,300,333\n")
    )
    assert (one[:2] == two[:2]).all() and two[2] > one[2]


def test_a_task_for_a_server_out_of_range_fails_at_once():
    def tasks(*ranges):
        return episode(standing([(433, 333)], "workload.deadline=9 s", *ranges), "paper", TO_THE_FIRST).tasks

    assert outcomes(tasks("servers.*.range=50 m")) == {"failed"}
    assert not tasks("servers.*.range=50 m")["energy_j"].any()
    np.testing.assert_equal(tasks("servers.*.range=100 m"), tasks())
    assert outcomes(tasks()) == {"on_time"}
