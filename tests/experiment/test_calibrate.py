"""The fit, on folders whose true figures are known and then hidden. `tests/live/test_calibration.py` has live runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from edgeledger.experiment import BadInput, calibrate, load_scenario, run
from edgeledger.scenario.loading.load import save_scenario
from edgeledger.scenario.world import delays_s, uplink_bps

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
SERVERS = "servers=[{name: a, speed: 11 GHz}, {name: b, speed: 17 GHz}, {name: '=c', speed: 29 GHz}]"
BASE = (SERVERS, "duration=30 s", "cells.count=2", "ledger.validators=3", "workload.burst=null", "workload.rate=5/s")
HIDDEN = ("servers.*.speed=40 GHz", "radio.bandwidth=7 MHz", "links.delay=31 ms")


def observed(folder, *overrides, policy="round-robin", hidden=HIDDEN, base=("factory", *BASE)):
    """The twin's tables, as those of a live run whose scenario states other figures. Returns the true scenario."""
    true = load_scenario(base[0], [*base[1:], *overrides])
    summary = run(true, on="twin", policy=policy, out=folder, report=False).summary
    (folder / "summary.json").write_text(json.dumps(summary | {"engine": "local"}))
    save_scenario(load_scenario(true, hidden), folder)
    return true


def speeds(scenario):
    return np.array([server.speed for server in scenario.servers])


@pytest.mark.parametrize(
    "overrides",
    [
        (),
        ("servers.*.cores=2", "workload.arrivals=continuous"),
        ("servers.*.discipline=shared",),
        ("faults=[{at: 5 s, for: 20 s, slow: a, factor: 3}, {at: 9 s, for: 3 s, kill: b}]",),
    ],
)
def test_the_hidden_speeds_rates_and_delays_come_back(overrides, tmp_path):
    true = observed(tmp_path / "run", *overrides)
    result = calibrate(tmp_path / "run", tmp_path / "fitted.yaml")
    fitted = load_scenario(tmp_path / "fitted.yaml")
    assert fitted.model_dump() == result.scenario.model_dump()
    np.testing.assert_allclose(speeds(fitted), speeds(true), rtol=0.01)
    np.testing.assert_allclose(uplink_bps(fitted), uplink_bps(true), rtol=0.01)
    np.testing.assert_allclose(delays_s(fitted)[3:5, :3], 0.005, rtol=0.02)


def test_a_server_without_tasks_keeps_its_stated_figures_and_is_named(tmp_path):
    observed(tmp_path / "run", policy="nearest")
    result = calibrate(tmp_path / "run", tmp_path / "fitted.yaml")
    assert speeds(result.scenario) == pytest.approx([11e9, 17e9, 40e9], rel=0.01)
    stated = load_scenario(tmp_path / "run" / "scenario.yaml")
    assert uplink_bps(result.scenario)[:, 2].tolist() == uplink_bps(stated)[:, 2].tolist()
    assert delays_s(result.scenario)[3, 2] == 0.031
    assert "no task ran there. The scenario's own speed is kept for =c (40 GHz)." in result.undetermined[0]
    assert "own speed is kept for =c" in (tmp_path / "fitted.yaml").read_text()


def test_lone_uploads_of_one_size_tell_neither_rate_nor_delay(tmp_path):
    (tmp_path / "t.csv").write_text("t\n" + "".join(f"{second}\n" for second in range(20)))
    trace = f"workload.trace={{file: {tmp_path}/t.csv, time: {{column: t, unit: s}}}}"
    alone = ("factory", SERVERS, "cells.count=1", "ledger.validators=3", "workload.size=100 kbit")
    observed(tmp_path / "run", trace, base=alone)
    result = calibrate(tmp_path / "run")
    links = [each for each in result.figures if each.of.startswith("cell-1")]
    assert len(links) == 6 and all(each.value is None and "rate from delay" in each.remark for each in links)


@pytest.mark.parametrize(
    "cost", ["cycles={lognormal: {median: 0.4 Gcycle, sigma: 0.2}}", "cycles_per_bit=900 cycle/bit"]
)
def test_measured_times_give_each_servers_time_for_a_task_and_not_its_speed(cost, tmp_path):
    true = observed(tmp_path, "execution=measured", f"workload.{cost}", hidden=[*HIDDEN, "workload.cycles=1 Mcycle"])
    result = calibrate(tmp_path)
    fitted = result.scenario
    task_s = [scenario.workload.mean_cycles / speeds(scenario) for scenario in (fitted, true)]
    np.testing.assert_allclose(*task_s, rtol=0.05)
    assert bool(fitted.workload.cycles_per_bit) == bool(true.workload.cycles_per_bit)
    assert list(speeds(fitted)).count(40e9) == 1 and "yardstick" in result.undetermined[0]


def test_servers_that_share_no_class_are_not_compared(tmp_path):
    classes = "[{name: x, rate: [4/s, 0/s], cycles: 0.2 Gcycle}, {name: y, rate: [0/s, 4/s], cycles: 0.9 Gcycle}]"
    observed(tmp_path, "execution=measured", f"workload.classes={classes}", policy="nearest")
    fitted = calibrate(tmp_path).scenario
    assert speeds(fitted).tolist() == [40e9] * 3
    assert [each.cycles.mean / 40e9 for each in fitted.workload.classes] == pytest.approx([0.2 / 11, 0.9 / 17], 1e-3)


@pytest.mark.full
def test_a_network_with_graphs_gets_its_speeds_and_keeps_its_links(tmp_path):
    hidden = ["servers.*.speed=77 GHz", "cells.speed=77 GHz"]
    true = observed(tmp_path, policy="heft", hidden=hidden, base=("continuum", "duration=6 s"))
    result = calibrate(tmp_path)
    known = [each.value is not None for each in result.figures[: len(true.servers)]]
    assert sum(known) >= 2 and result.scenario.network == true.network
    np.testing.assert_allclose(speeds(result.scenario)[known], speeds(true)[known], rtol=0.01)
    assert any("`network` is always emulated" in sentence for sentence in result.undetermined)


@pytest.fixture
def released(tmp_path):
    folder = shutil.copytree(RELEASED / "pbft-run", tmp_path / "run", ignore=shutil.ignore_patterns("ledger"))
    save_scenario(load_scenario(folder / "scenario.yaml", HIDDEN), folder)
    return folder


def test_a_run_of_the_first_release_gives_its_speeds_and_rates(released):
    fitted, true = calibrate(released).scenario, load_scenario(RELEASED / "pbft-run" / "scenario.yaml")
    np.testing.assert_allclose(speeds(fitted)[:2], speeds(true)[:2], rtol=0.01)
    np.testing.assert_allclose(uplink_bps(fitted).diagonal(), uplink_bps(true).diagonal(), rtol=0.01)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_run_that_was_not_faithful_is_fitted_with_a_warning(released):
    edit(released / "summary.json", '"faithful": true', '"faithful": false')
    assert "not faithful" in calibrate(released).warnings[0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no such folder"),
        (lambda run: (run / "summary.json").rename(run / "unfinished.txt"), "has not finished"),
        (lambda run: (run / "summary.json").write_text("{"), "damaged.*JSON"),
        (lambda run: (run / "summary.json").write_text('{"format": 2}'), "not the summary of one run"),
        (lambda run: edit(run / "summary.json", '"format": 1', '"format": 9'), "upgrade edgeledger"),
        (lambda run: edit(run / "summary.json", '"local"', '"twin"'), "measures nothing"),
        (lambda run: (run / "scenario.yaml").write_text("extends: mobile"), "only the cells problem"),
        (lambda run: (run / "scenario.yaml").unlink(), "no such file"),
        (lambda run: (run / "blocks.csv").unlink(), "blocks.csv: this file of the run is missing"),
        (lambda run: (run / "tasks.csv").write_text(""), "tasks.csv: this is not the table"),
        (lambda run: edit(run / "tasks.csv", "132330", "many"), "tasks.csv: this is not the table"),
        (lambda run: edit(run / "tasks.csv", "132330", "inf"), "not a finite number"),
        (lambda run: edit(run / "tasks.csv", "edge-2", "edge-9"), "names 'edge-9'"),
        (lambda run: (run / "transits.csv").write_text("a,b\n1,2\n"), "transits.csv: this is not the table"),
        (lambda run: (file := run / "tasks.csv").write_text(file.read_text().split()[0]), "no task of this run"),
        (lambda run: (file := run / "decisions.csv").write_text(file.read_text().split()[0]), "has no slot"),
    ],
)
def test_a_folder_that_cannot_be_fitted_is_refused_with_the_cause(damage, message, released, tmp_path):
    damage(released)
    with pytest.raises(BadInput, match=message):
        calibrate(released, tmp_path / "fitted.yaml")
    assert not (tmp_path / "fitted.yaml").exists()


def test_a_file_is_never_overwritten(released):
    with pytest.raises(BadInput, match="never overwritten"):
        calibrate(released, released / "scenario.yaml")
