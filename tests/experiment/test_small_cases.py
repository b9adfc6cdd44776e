"""Scenarios small enough to work out by hand, from a user's files through the command line to `tasks.csv`."""

import math
from pathlib import Path

import polars as pl
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq

ONE_DEVICE = """
problem: devices
duration: 1 s
servers: [{name: a, speed: 2 GHz, position: [0 m, 0 m]}]
cells: {count: 1}
radio: {bandwidth: 1 MHz, power: 1 W, noise: 1e-6 W}
ledger: {consensus: none}
devices:
  path_loss: 2
  sites: {file: device.csv, x: {column: x, unit: m}, y: {column: y, unit: m}}
workload: {size: 2 Mbit, cycles: 2 Gcycle, deadline: 200 s}
"""
ALL_TO_THE_FIRST_SERVER = """
class First:
    def decide(self, observation):
        others = [0] * (len(observation.server_hz) - 1)
        return {"shares": [[0, 1, *others]], "powers_w": [[1, *others]]}
"""
SERVER_W = 8
"""Paper A's 1e-27 J for each cycle and squared hertz, at 2 GHz."""


def rate_bps(distance_m):
    return 1e6 * math.log2(1 + 1e6 / distance_m**2)


UPLOAD_S = 2e6 / rate_bps(100)
"""At 1 W, it is also the upload's joules."""


@pytest.fixture
def tasks_of(edgeledger):
    def call(scenario, *overrides, policy="nearest"):
        words = [f"--policy={policy}", *(f"--set={each}" for each in overrides)]
        ended = edgeledger("run", scenario, "--on=twin", "--no-baselines", "--out=run", *words)
        assert ended.status == 0, ended.err
        return pl.read_csv("run/tasks.csv")

    return call


@pytest.fixture
def only_task(tasks_of):
    """That of a device which stands 100 m from its server, and offloads all of it."""
    Path("device.yaml").write_text(ONE_DEVICE)
    Path("device.csv").write_text("x,y\n100,0\n")
    Path("first.py").write_text(ALL_TO_THE_FIRST_SERVER)

    def call(*overrides):
        [task] = tasks_of("device.yaml", *overrides, policy="first.py:First").to_dicts()
        return task

    return call


def test_four_tasks_on_four_cores_run_side_by_side(tasks_of):
    Path("times.csv").write_text("t\n0\n0\n0\n0\n")
    Path("cores.yaml").write_text(
        "servers: [{name: a, speed: 1 GHz, cores: 4}]\ncells: {count: 1}\nledger: {consensus: none}\n"
        "workload: {size: 1 bit, cycles: 1 Gcycle, trace: {file: times.csv, time: {column: t, unit: s}}}\n"
    )
    assert tasks_of("cores.yaml")["latency_s"].to_list() == pytest.approx([1] * 4, abs=1e-5)


def test_each_cell_has_its_own_rate(tasks_of):
    cells = tasks_of("factory", "cells.count=2", "workload={rate: [2/s, 4/s], burst: null}")["cell"]
    for cell, mean in (("cell-1", 120), ("cell-2", 240)):
        assert (cells == cell).sum() == pytest.approx(mean, abs=3 * math.sqrt(mean))


def test_a_vehicle_makes_tasks_only_while_it_is_on_the_map(tasks_of):
    present = dict.fromkeys((0, 1, 2), "a") | dict.fromkeys((7, 8, 9), "b")
    vehicles = {second: f'<vehicle id="{name}" x="{300 + second}" y="333"/>' for second, name in present.items()}
    steps = "".join(f'<timestep time="{second}">{vehicles.get(second, "")}</timestep>' for second in range(10))
    Path("fcd.xml").write_text(f"<fcd-export>{steps}</fcd-export>")
    tasks = tasks_of("mobile", "devices.movement={file: fcd.xml}")
    assert tasks.select("created_s", "device").rows() == [(0, 0), (1, 0), (2, 0), (7, 1), (8, 1), (9, 1)]


@pytest.mark.parametrize(("reach", "outcome"), [("99 m", "failed"), ("101 m", "on_time")])
def test_a_server_takes_tasks_only_from_within_its_range(only_task, reach, outcome):
    assert only_task(f"servers.a.range={reach}")["outcome"] == outcome


def test_an_upload_slows_down_as_its_device_drives_away(only_task):
    Path("way.csv").write_text("id,t,x,y\ncar,0,10,0\ncar,60,1810,0\n")
    columns = "device: id, time: {column: t, unit: s}, x: {column: x, unit: m}, y: {column: y, unit: m}"
    task = only_task(f"devices.movement={{file: way.csv, {columns}}}", "workload.size=40 Mbit", "drain=100 s")

    def bits_sent(until_s):
        return quad(lambda at_s: rate_bps(10 + 30 * at_s), 0, until_s)[0]

    assert task["upload_s"] == pytest.approx(brentq(lambda until_s: bits_sent(until_s) - 40e6, 0, 60), rel=1e-3)


def test_work_that_a_killed_server_loses_still_costs_energy(only_task):
    servers = "[{name: a, speed: 2 GHz, position: [0 m, 0 m]}, {name: b, speed: 2 GHz, position: [200 m, 0 m]}]"
    task = only_task(f"servers={servers}", "duration=4 s", "slot=4 s", "faults=[{at: 0.8 s, kill: a}]")
    lost_s, redone_s = 0.8 - UPLOAD_S, 1
    assert task["energy_j"] == pytest.approx(2 * UPLOAD_S + SERVER_W * (lost_s + redone_s))
    assert task["server"] == "b"


def test_work_that_outlasts_the_drain_costs_energy_until_then(only_task):
    task = only_task("workload.cycles=200 Gcycle", "drain=4 s")
    assert task["energy_j"] == pytest.approx(UPLOAD_S + SERVER_W * (5 - UPLOAD_S))
    assert task["outcome"] == "failed"


def test_check_names_an_overloaded_radio(edgeledger):
    ended = edgeledger("scenario", "check", "--set=workload={rate: 1/s, burst: null, size: 20 Mbit, cycles: 30 Mcycle}")
    assert ended.status == 0
    assert "The bottleneck is the radio." in ended.out and "Warning: the radio is at 300%" in ended.out
