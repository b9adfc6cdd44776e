"""Movement in ns-2 form, a file for each device, paths with no times, repeated fixes, and bad rows of places."""

import gzip

import numpy as np
import pytest

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.loading.unused import skipped_rows, unused_keys
from edgeledger.scenario.world import draw_world

ONLY_FILE = "devices.movement={file: FILE}"
METRES = "x: {column: x, unit: m}, y: {column: y, unit: m}"
TIMED = f"devices.movement={{file: FILE, device: id, time: {{column: t, unit: s}}, {METRES}}}"
WALK = """# Made up.
$node_(0) set X_ 10.0
$node_(0) set Y_ 20.0
$node_(0) set Z_ 0.0
$node_(1) set X_ 5.0
$node_(1) set Y_ 5.0
$god_ set-dist 0 1 1
$ns_ at 2.0 "$node_(0) setdest 40.0 60.0 5.0"
$ns_ at 3.0 "$god_ set-dist 0 1 2"
"""


def positions_m(scenario):
    return draw_world(scenario, 0).positions_m


@pytest.mark.parametrize(
    ("name", "content", "keys"),
    [
        ("walk.tcl", WALK, []),
        ("walk.ns_movements.gz", gzip.compress(WALK.replace("\n", "\r\n").encode("utf-8-sig")), []),
        ("scen-2", "\n".join(reversed(WALK.splitlines())), ["devices.movement.format=ns2"]),
    ],
)
def test_ns2_nodes_move_as_ordered_and_never_leave(name, content, keys, load_with, tmp_path):
    scenario = load_with(content, ONLY_FILE, *keys, builtin="mobile", name=name)
    assert scenario.duration == 13
    longer = load_scenario(save_scenario(scenario, tmp_path), ["duration=20 s"])
    assert positions_m(longer)[[0, 2, 7, 12, 19], 0].tolist() == [[10, 20], [10, 20], [25, 40], [40, 60], [40, 60]]
    assert (positions_m(longer)[:, 1] == 5).all()
    assert (longer.expected_tasks, unused_keys(longer, "twin")) == (40, [])


@pytest.mark.parametrize(
    ("orders", "at_6_7_and_9_s"),
    [
        (["setdest 25 0 10"], [[22, 36], [25, 40], [25, 20]]),
        (["setdest 40 60 0"], [[22, 36], [25, 40], [25, 40]]),
        (["set X_ 1", "set Y_ 2"], [[22, 36], [1, 2], [1, 2]]),
        (["set X_ 1", "set Y_ 2", "setdest 1 9 1"], [[22, 36], [1, 2], [1, 4]]),
    ],
)
def test_a_new_ns2_order_ends_the_move_under_way(orders, at_6_7_and_9_s, load_with):
    content = WALK + "".join(f'$ns_ at 7 "$node_(0) {order}"\n' for order in orders)
    scenario = load_with(content, ONLY_FILE, "duration=10 s", builtin="mobile", name="a.tcl")
    np.testing.assert_allclose(positions_m(scenario)[[6, 7, 9], 0], at_6_7_and_9_s)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('$ns_ at 4 "$node_(0) setdest 1 2"', "row 10: it is not like"),
        ('$ns_ at 4 "$node_(0) setdest 1 2 -3"', "row 10: it is not like"),
        ('$ns_ at 4 "$node_(0) setdest 1 2 3', "row 10: it is not like"),
        ('$ns_ at 4 "$node_(7) setdest 1 2 3"', "row 10: node 7 has no place to start from"),
    ],
)
def test_a_bad_ns2_line_is_refused_or_skipped(line, message, load_with):
    with pytest.raises(BadInput, match=message):
        load_with(WALK + line, ONLY_FILE, builtin="mobile", name="a.tcl")
    scenario = load_with(WALK + line, ONLY_FILE, "devices.movement.bad_rows=skip", builtin="mobile", name="a.tcl")
    assert (skipped_rows(scenario), scenario.devices.count) == (1, 2)


GPS = "latitude: 1, longitude: 2, time: {column: 4, unit: s}, start: 1800000000 s"


@pytest.mark.parametrize(("names", "ids"), [(("c2.txt", "c10.txt"), ("c2", "c10")), (("a/gps", "b/gps"),) * 2])
def test_each_file_is_a_device_where_no_column_names_one(names, ids, tmp_path):
    rows = ("45.000 7.000 0 1800000000\n45.001 7.000 1 1800000060\n", "45.012 7 0 1800000060\n45.010 7 0 1800000000\n")
    for name, text in zip(names, rows, strict=True):
        (tmp_path / "cabs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "cabs" / name).write_text(text)
    scenario = load_scenario("mobile", [f"devices.movement={{file: {tmp_path}/cabs/**, {GPS}}}"])
    for each in scenario, load_scenario(save_scenario(scenario, tmp_path)):
        assert each.devices.movement.table.ids == ids
        np.testing.assert_allclose(positions_m(each)[60] - positions_m(each)[0], [[0, 111.2], [0, 222.4]], atol=0.05)


def test_two_files_for_one_device_are_refused(tmp_path):
    for name in "7.txt", "07.csv":
        (tmp_path / name).write_text("45 7 0 1800000000\n")
    with pytest.raises(BadInput, match="names the same device as"):
        load_scenario("mobile", [f"devices.movement={{file: {tmp_path}/*, {GPS}}}"])


@pytest.mark.parametrize(
    ("keys", "x_m"),
    [
        ("", [[0], [50], [10], [70]]),
        (", device: id", [[0, 50], [10, 70]]),
        (", device: id, interval: 2 s", [[0, 50], [5, 60], [10, 70]]),
    ],
)
def test_a_path_with_no_times_has_a_row_each_interval(keys, x_m, load_with):
    rows = "id,x,y\na,0,0\nb,50,0\na,10,0\nb,70,0\n"
    scenario = load_with(rows, f"devices.movement={{file: FILE, {METRES}{keys}}}", builtin="mobile")
    assert positions_m(scenario)[..., 0].tolist() == x_m


def test_an_interval_beside_times_is_refused(load_with):
    with pytest.raises(BadInput, match="interval is for a file with no times"):
        load_with("", TIMED, "devices.movement.interval=2 s", builtin="mobile")


@pytest.mark.parametrize("fixes", [(110, 112), (112, 110)])
def test_one_of_two_fixes_at_one_time_is_kept_and_the_other_reported(fixes, load_with):
    rows = "id,t,x,y\ncar,0,100,0\ncar,1,{},0\ncar,1,{},0\ncar,2,120,0\n".format(*fixes)
    scenario = load_with(rows, TIMED, builtin="mobile")
    assert positions_m(scenario)[:, 0, 0].tolist() == [100, 112, 120]
    assert unused_keys(scenario, "twin") == ["1 rows of devices.movement that repeat a device's time"]


@pytest.mark.parametrize(("key", "skipped"), [("duration=3 s", 0), ("devices.movement.bad_rows=skip", 2)])
def test_a_bad_fix_is_passed_over(key, skipped, load_with):
    scenario = load_with("id,t,x,y\nb,0,0,0\nb,4,,0\nb,5,50,0\na,9,?,0\n", TIMED, key, builtin="mobile")
    assert (positions_m(scenario)[:3, :, 0].tolist(), skipped_rows(scenario)) == ([[0], [10], [20]], skipped)


@pytest.mark.parametrize(("key", "x_m"), [("count=1", [1]), ("sites.bad_rows=skip", [1, 3])])
def test_a_bad_site_is_passed_over(key, x_m, load_with):
    sites = f"devices.sites={{file: FILE, {METRES}}}"
    scenario = load_with("x,y\n1,1\n?,2\n3,3\n", sites, f"devices.{key}", builtin="mobile")
    assert (positions_m(scenario)[0, :, 0].tolist(), skipped_rows(scenario)) == (x_m, len(x_m) - 1)


def test_bad_rows_of_servers_are_skipped_and_counted(load_with):
    servers = f"servers=[{{name: s, speed: 1 GHz, sites: {{file: FILE, name: id, {METRES}, bad_rows: skip}}}}]"
    scenario = load_with("id,x,y\nz,?,1\nb,2,2\nb,3,3\n,4,4\na,5,5\n", servers, "ledger.validators=1")
    assert [(server.name, server.position) for server in scenario.servers] == [("s-b", (2, 2)), ("s-a", (5, 5))]
    assert skipped_rows(scenario) == skipped_rows(load_scenario(scenario, ["duration=9 s"])) == 3
    assert "3 bad rows of servers.sites that were skipped" in unused_keys(scenario, "twin")
