"""`scenario check` shows each resource's load, and warns of what cannot work."""

import pytest

from edgeledger.model.overview import offered_load, overview
from edgeledger.scenario.loading.layers import BUILTINS
from edgeledger.scenario.loading.load import load_scenario

HEAVY_UPLOADS = "workload={rate: 1/s, burst: null, size: 20 Mbit, cycles: 30 Mcycle}"


def checked(builtin, *overrides):
    return "\n".join(overview(load_scenario(builtin, overrides)))


@pytest.mark.parametrize("builtin", BUILTINS)
def test_a_builtin_has_a_bottleneck_and_no_warning(builtin):
    assert "The bottleneck is" in checked(builtin) and "Warning" not in checked(builtin)


@pytest.mark.parametrize(
    ("builtin", "override", "resource", "line"),
    [
        ("factory", HEAVY_UPLOADS, "radio", "300.4% at cell-1 (20 Mbit/s offered, 6.66 Mbit/s at best)"),
        (
            "factory",
            "workload={rate: 8/s, burst: null, size: 10 kbit, result_size: 2 Mbit}",
            "radio",
            "240.3% at cell-1",
        ),
        ("iiot", "workload.rate=[1/s, 1/s, 30/s, 1/s, 1/s]", "radio", "135.2% at cell-3"),
        ("factory", "servers.*={speed: 3 GHz, cores: 2}", "CPU", "200.0% of the servers' cycles"),
        ("factory", "ledger.intervals=[3.3 s]", "ledger", "200.0% (60 tasks a second offered, 30 at best)"),
        ("mobile", "workload.cycles=14.8 Gcycle", "CPU", "200.0% of the servers' and devices' cycles"),
        ("mobile", "devices.record_ratio=1", "ledger", "if all are offloaded whole"),
    ],
)
def test_an_overloaded_resource_is_named(builtin, override, resource, line):
    text = checked(builtin, override)
    assert f"The bottleneck is the {resource}." in text and f"Warning: the {resource} is at" in text
    assert line in text


def test_a_cells_own_cpu_relieves_the_servers_and_the_radio():
    text = checked("factory", HEAVY_UPLOADS, "cells.speed=1 GHz")
    assert "667 Mbit/s on its own CPU" in text and "Warning" not in text
    assert "23.2% of the servers' and cells' cycles (46.5% of the servers' alone)" in checked(
        "factory", "cells.speed=31 GHz"
    )


def test_a_device_out_of_every_range_has_no_radio():
    assert "0 bit/s at best" in checked("mobile", "servers.*.range=1 m")


def test_each_class_has_its_own_line_and_its_own_warning():
    classes = (
        "workload.classes=[{name: control, rate: 5/s, size: 8 kbit, cycles: 20 Mcycle, deadline: 100 ms},"
        " {name: video, rate: 1/s}, {name: huge, rate: 0.01/s, cycles: 400 Gcycle}]"
    )
    text = checked("factory", classes, "workload.burst=null")
    assert "control: 25 a second, of 8 kbit and 20 Mcycle" in text
    warnings = [line for line in text.splitlines() if line.startswith("Warning")]
    assert len(warnings) == 2
    assert "no block interval can meet class control's deadline of 100 ms" in warnings[0]
    assert "no server can meet class huge's deadline" in warnings[1]
    assert offered_load(load_scenario("factory", [classes, "workload.burst=null"])) == pytest.approx(
        (30.05, 26.5 / 155)
    )


def test_a_slow_ledger_misses_a_devices_deadline_and_a_quick_one_paper_bs_limit():
    assert "no block interval can meet the deadline of 1 s" in checked("mobile", "ledger.intervals=[2 s, 0 s]")
    assert "within reward.omega intervals" in checked("iiot", "ledger.intervals=[10 ms]")


def test_a_graph_is_judged_by_its_longest_path_and_uploads_for_each_first_step():
    steps = ", ".join(f"{{name: s{step}, cycles: 40 Gcycle}}" for step in range(10))
    flow = f"{{name: flow, rate: 0.01/s, size: 100 kbit, deadline: 3 s, graph: {{steps: [{steps}]}}}}"
    text = checked("factory", f"workload={{burst: null, classes: [{flow}]}}")
    assert "in 10 steps and 0 edges with 0 bit; the longest path has 40 Gcycle" in text
    assert "(10 kbit/s offered" in text
    assert "Warning" not in text
