"""A user's traces, sites and movement arrive whole and in the right units, or are refused with their row."""

import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.loading.unused import unused_keys
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import draw_world
from edgeledger.scenario.world.radio import gains, nearest_edge

TRACE = "workload.trace={file: FILE, time: {column: t, unit: s}, size: {column: size, unit: kB}}"
STAMPED = "workload.trace={file: FILE, time: t}"
METRES = "x: {column: x, unit: m}, y: {column: y, unit: m}"
MOVEMENT = f"devices.movement={{file: FILE, device: id, time: {{column: t, unit: s}}, {METRES}}}"
SUMO = "devices.movement={file: FILE}"
SERVERS = "servers=[{name: s, speed: 1 GHz, sites: {file: FILE, name: id, latitude: lat, longitude: lon}}]"


def test_a_trace_gives_its_tasks_in_si_units_at_the_next_slot(load_with):
    scenario = load_with(
        "ms,at,kB,cpb,min\n2001,cell-1,3,10,1\n0,cell-4,1,20,2\n1500,cell-2,2.5,30,0.5\n2000,cell-1,4,40,1\n",
        "workload.trace={file: FILE, time: {column: ms, unit: ms}, cell: at, size: {column: kB, unit: kB},"
        " cycles_per_bit: {column: cpb, unit: cycle/bit}, deadline: {column: min, unit: min}}",
    )
    world = draw_world(scenario, 0)
    assert world.created_s.tolist() == [0, 2, 1.5, 2.001]
    assert (world.slot.tolist(), world.cell.tolist()) == ([0, 2, 2, 3], [3, 0, 1, 0])
    assert world.bits.tolist() == [8_000, 32_000, 20_000, 24_000]
    assert world.cycles.tolist() == [160_000, 1_280_000, 600_000, 240_000]
    assert world.deadline_s.tolist() == [120, 60, 30, 60]
    assert (scenario.duration, scenario.expected_tasks, unused_keys(scenario, "twin")) == (4, pytest.approx(4), [])
    assert (scenario.workload.mean_bits, scenario.workload.mean_cycles) == (21_000, 570_000)


def test_what_a_trace_lacks_is_drawn_and_its_rows_are_dealt_to_the_cells(load_with):
    scenario = load_with("t\n" + "2024-01-01\n" * 7, STAMPED)
    assert draw_world(scenario, 0).cell.tolist() == [0, 0, 1, 1, 2, 3, 4]
    assert not np.array_equal(draw_world(scenario, 0).bits, draw_world(scenario, 1).bits)


def cells_given(load_with, labels, *overrides):
    rows = "".join(f'{row},1,"{label}"\n' for row, label in enumerate(labels.split("|")))
    scenario = load_with(f"t,size,c\n{rows}".encode("utf-8-sig"), TRACE, "workload.trace.cell=c", *overrides)
    return (draw_world(scenario, 0).cell + 1).tolist()


@pytest.mark.parametrize(
    ("labels", "cells"),
    [
        *(("3|1", [3, 1]), ("2.0|4.0", [2, 4]), ("2,0|4,00", [2, 4]), ("02|004|2", [2, 4, 2])),
        *(("2.000|4.000000000000000000e+00", [2, 4]), ("0|2|4", [1, 3, 5]), ("cell-0|cell-3", [1, 4])),
        *(("Cell-3|cell 03|CELL_3|cell3|3|cell\u20113", [3] * 6), ("\u200b4|\uff14", [4, 4])),
        *(("b10|a|b9", [3, 1, 2]), ("yard|North|north", [2, 1, 1]), ("a b|a\xa0b|a  b|a \u200eb|c", [1, 1, 1, 1, 2])),
        *(("cell-2|depot|cell-9", [2, 3, 1]), ("1002|1001", [2, 1]), ("1.1|1.10", [1, 2]), ("1|1,000", [1, 2])),
    ],
)
def test_cell_labels_are_cell_numbers_or_else_take_the_free_cells_in_order(labels, cells, load_with):
    assert cells_given(load_with, labels) == cells


def test_cell_order_gives_a_label_the_same_cell_in_every_file(load_with):
    order = "workload.trace.cell_order=[n0, N1, n2, 1]"
    assert cells_given(load_with, "n0|n1|n2", order) == [1, 2, 3]
    assert cells_given(load_with, "n2|1.0", order) == [3, 4]


@pytest.mark.parametrize(
    ("labels", "order", "message"),
    [
        ("a|b", "[a]", "row 3, column c: 'b' is not in cell_order"),
        ("a", "[a, A]", "has 'a' twice"),
        ("a", "[a, b, c, d, e, f]", "set cells.count to 6"),
        ("a|\u200b", "null", "row 3, column c: .* holds only invisible characters"),
    ],
)
def test_cell_labels_that_cannot_be_placed_are_refused(labels, order, message, load_with):
    with pytest.raises(BadInput, match=message):
        cells_given(load_with, labels, f"workload.trace.cell_order={order}")


@pytest.mark.parametrize(
    ("one", "other", "devices"),
    [
        *(("bus one", f"bus{gap}one", 1) for gap in ("\xa0", "\u202f", "  ", "\t", " \u200b", "\u3000")),
        *(("bus", "\ufeffbus\u200e", 1), ("bus", "b\xadus", 1), ("\xe9", "e\u0301", 1), ("7", "007.0", 1)),
        *(("bus", "Bus", 2), ("bus one", "busone", 2), ("f.1", "f.10", 2), ("1e3", "1000", 2)),
        ("12345678901234567890123456789012", "12345678901234567890123456789013", 2),
    ],
)
def test_ids_that_look_the_same_are_one_device(one, other, devices, load_with):
    rows = f'id,t,\u200bx,y\n"{one}",0,100,200\n"{other}",5,150,200\n'
    assert load_with(rows.encode("utf-8-sig"), MOVEMENT, builtin="mobile").devices.count == devices


def test_servers_keep_the_names_that_a_reader_sees(load_with):
    rows = "id,lat,lon\n007,1,1\nold\xa0mill\u200b,1,1\na\u200cb,1,1\n1.0,1,1\n"
    servers = load_with(rows.encode("utf-8-sig"), SERVERS).servers
    assert [server.name for server in servers] == ["s-007", "s-old mill", "s-a\u200cb", "s-1.0"]


@pytest.mark.parametrize(
    ("times", "override"),
    [
        (["2024-03-10 01:59:59", "2024-03-10 02:00:01.5"], "name=naive"),
        (["2024-03-10T01:59:59Z", "2024-03-10T03:00:01.500+01:00"], "name=offsets"),
        (
            ["10/03/2024 01:59:59.0", "10/03/2024 02:00:01.5"],
            "workload.trace.time={column: t, format: '%d/%m/%Y %T.%f'}",
        ),
        (["1710035999", "1710036001.5"], "workload.trace={time: {column: t, unit: s}, start: 1710035999 s}"),
    ],
)
def test_timestamps_count_from_the_earliest(times, override, load_with):
    scenario = load_with("\n".join(["t", *reversed(times)]), STAMPED, override)
    assert draw_world(scenario, 0).created_s.tolist() == [0, 2.5]


def test_rows_and_keys_that_a_run_does_not_use_are_reported(load_with):
    rows = "".join(f"{second},1\n" for second in range(10))
    scenario = load_with(f"t,size\n{rows}", "duration=3 s", TRACE, "workload.trace.start=2 s", "workload.size=1 kB")
    assert draw_world(scenario, 0).created_s.tolist() == [0, 1, 2]
    assert unused_keys(scenario, "twin") == ["workload.size", "7 rows of workload.trace that the run does not reach"]


@settings(derandomize=True, database=None, deadline=None, max_examples=120)
@given(
    rows=st.lists(st.tuples(st.integers(0, 999), st.integers(1, 99_999)), min_size=1, max_size=12),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], ["Line 4, week 12"], ["# Größe; März", ""]]),
    header=st.sampled_from([("t", "size"), ("T", "SIZE "), ('"t"', '"Size"')]),
    note=st.sampled_from([None, "it's", '"a, b; c"', "#1"]),
    blank=st.sampled_from([[], [""], ["  "]]),
)
def test_a_file_as_people_save_it_gives_the_same_tasks(
    load_with, rows, marks, encoding, line_end, title, header, note, blank
):
    separator, decimal = marks
    table = [header, *((f"{t / 10}".replace(".", decimal), f"{size / 100}".replace(".", decimal)) for t, size in rows)]
    lines = [separator.join([note, *row] if note else row) for row in table]
    text = line_end.join([*title, *lines[:2], *blank, *lines[2:], *blank])
    world = draw_world(load_with(text.encode(encoding), TRACE, "cells.count=1"), 0)
    assert world.created_s.tolist() == [t / 10 for t, _ in sorted(rows)]
    assert world.bits.tolist() == [size * 80 for _, size in sorted(rows)]


@pytest.mark.parametrize(
    ("size", "decimal", "kilobytes"),
    [
        *(("1,200", ".", 1200), ("1,200", ",", 1.2), ("1.200", ",", 1200), ("1.200", ".", 1.2)),
        *(("1.200,5", ",", 1200.5), ("1\xa0200,5", ",", 1200.5)),
    ],
)
def test_grouped_digits_need_the_decimal_mark(size, decimal, kilobytes, load_with):
    with pytest.raises(BadInput, match=r"row 2, column size: .* two ways; set `decimal"):
        load_with(f"t;size\n1;{size}\n2;3\n", TRACE)
    scenario = load_with(f"t;size\n1;{size}\n2;3\n", TRACE, f"workload.trace.decimal='{decimal}'")
    assert draw_world(scenario, 0).bits[0] == kilobytes * 8000


@pytest.mark.parametrize("content", ["t,size\n1,1.200\n", "t;size\n0.5;1.200\n", "t;size\n0,5;1,200\n"])
def test_commas_between_values_or_another_number_settle_the_decimal_mark(content, load_with):
    assert draw_world(load_with(content, TRACE), 0).bits.tolist() == [9600]


@pytest.mark.parametrize(
    ("content", "override", "message"),
    [
        ("Title\n\nt,size\n1,2\n\n2,n/a\n", TRACE, "row 6, column size: 'n/a' is not a finite number"),
        ("t,size\n1,2\nNaN,2\n", TRACE, "row 3, column t: 'NaN' is not a finite number"),
        ("t,size\n1,2\n#2,2\n", TRACE, "row 3, column t: '#2' is not"),
        ("t,size\n1,2\n2,\n", TRACE, "row 3, column size: there is no value"),
        ("t,size\n1,2\n2,3\0\n", TRACE, "mine.csv"),
        ("t,size\n1,-2\n2,0\n", TRACE, "row 2, column size: '-2' is too small; the least is 1 bit (2 rows"),
        ("t,size\n1,70000\n", TRACE, "row 2, column size: '70000' is too large; the limit is 512 Mbit"),
        (
            "t;size\n1,5;2\n2;1.200\n",
            TRACE,
            "row 3, column size: '1.200' has grouped digits, or could be read in two ways",
        ),
        ("t,size\n1,2\n2,3,5\n3,4\n", TRACE, "row 3: it has 3 values for 2 columns"),
        ("t,size,note\n1,2,a\n3,4\n", TRACE, "row 3: it has 2 values for 3 columns"),
        ('t,size,note\n1,2,"open\n3,4,b\n', TRACE, "row 2: unexpected end of data; check that its quotes are closed"),
        ("Title\n1,2\nt,size\n3,4\n", TRACE, "row 2: it holds values, and stands above the header"),
        ("t,sise\n1,2\n", TRACE, "no column called size; did you mean sise?"),
        ("t,size,Size\n1,2,3\n", TRACE, "two columns are called size"),
        ("t,size\n", TRACE, "no rows of data"),
        ("", TRACE, "it is empty"),
        (b"PK\x03\x04" + bytes(range(256)), TRACE, "save it as CSV"),
        ("t,size\n1,2\n", TRACE.replace("kB", "ms"), "column size: 'ms' is not a unit for it; write one like kbit"),
        ("t,size\n1,2\n", TRACE.replace("{column: size, unit: kB}", "size"), "size.unit: a column of quantities needs"),
        ("t,size\n1700000000,2\n", TRACE, "set `start: 1.7e+9 s`"),
        ("t,size\n-5,2\n", TRACE, "all outside the run"),
        ("t\n01/02/2024\n", STAMPED, "row 2, column t: '01/02/2024' is not like 2024-01-31"),
        ("t\n2024-01-01\n2024-02-30\n", STAMPED, "row 3, column t: '2024-02-30' is not like"),
        ("t\n1\n2\n3\n4\n5\n6\n", "workload.trace={file: FILE, time: {column: t, unit: s}, cell: t}", "count to 6"),
        ("id,lat,lon\na,144.9,-37.8\n", SERVERS, "row 2, column lat: '144.9' is not within 90 degrees"),
        ("id,lat,lon\na,1,1\nb,2,2\na,3,3\n", SERVERS, "row 4, column id: 'a' is on an earlier row too"),
        ("x,y\n1,1\n", f"cells.sites={{file: FILE, {METRES}}}", "servers.edge-1.position: distances need it"),
        ("x,y\n1,1\n", f"cells={{count: 2, sites: {{file: FILE, {METRES}}}}}", "it has 1 to place, and count is 2"),
        ("x,y\n1,1\n", f"devices.sites={{file: FILE, {METRES}}}", "start from `extends: mobile`"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(content, override, message, load_with):
    with pytest.raises(BadInput) as caught:
        load_with(content, override)
    assert message in str(caught.value)


def test_degrees_become_metres_across_the_date_line_too(load_with):
    sites = "id,lat,lon\nwest,60,179.99\neast,60,-179.99\nnorth,60.01,179.99\nspare,0,0\n"
    scenario = load_with(sites, SERVERS, "servers.0.count=3", "ledger.validators=3", "origin=[60, 179.99]")
    assert [server.name for server in scenario.servers] == ["s-west", "s-east", "s-north"]
    west, east, north = (server.position for server in scenario.servers)
    assert (math.dist(west, east), math.dist(west, north)) == pytest.approx((1111.95, 1111.95), abs=0.01)


SQUARE = "id,lat,lon\na,60,10\nb,60,10.01\nc,60.01,10\nd,60.01,10.01\n"
DEGREES = "file: FILE, latitude: lat, longitude: lon"


def great_circle_m(one, other):
    (south, west), (north, east) = np.radians([one, other])
    haversine = np.sin((north - south) / 2) ** 2 + np.cos(south) * np.cos(north) * np.sin((east - west) / 2) ** 2
    return 2 * 6_371_008.8 * np.arcsin(np.sqrt(haversine))


@pytest.mark.parametrize("origin", ["null", "[0, 0]", "[59.5, 9.5]", "[-89, -170]"])
@pytest.mark.parametrize("count", [4, 5])
def test_neither_the_origin_nor_a_stray_row_changes_a_distance(origin, count, load_with):
    scenario = load_with(f"{SQUARE}stray,0,0\n", SERVERS, f"servers.0.count={count}", f"origin={origin}")
    a, b, c, *_ = (server.position for server in scenario.servers)
    assert (math.dist(a, b), math.dist(a, c)) == pytest.approx((555.98, 1111.95), abs=0.05)


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(south=st.floats(-88, 88), west=st.floats(-180, 180), origin=st.sampled_from(["null", "[0, 0]"]))
def test_distances_across_a_region_are_those_on_the_globe(load_with, south, west, origin):
    corners = [(south + north, (west + east + 180) % 360 - 180) for north in (0, 1) for east in (0, 1)]
    rows = "".join(f"{row},{lat:.9f},{lon:.9f}\n" for row, (lat, lon) in enumerate(corners))
    servers = load_with(f"id,lat,lon\n{rows}", SERVERS, f"origin={origin}").servers
    for one, other in combinations(range(4), 2):
        on_map_m = math.dist(servers[one].position, servers[other].position)
        assert on_map_m == pytest.approx(great_circle_m(corners[one], corners[other]), rel=2e-4)


@pytest.mark.parametrize("unused", ["z,5,0,0", "a,0,0,0", "a,99,0,0"])
def test_movement_that_a_run_does_not_use_moves_nothing(unused, load_with):
    movement = f"devices={{count: 1, movement: {{{DEGREES}, device: id, time: {{column: t, unit: s}}, start: 5 s}}}}"
    rows = "id,t,lat,lon\na,4,60,10\na,6,60,10.01\na,9,60.01,10.01\n"
    clean, other = (
        draw_world(load_with(text, movement, "duration=3 s", builtin="mobile"), 0).positions_m
        for text in (rows, f"{rows}{unused}\n")
    )
    assert other.tolist() == clean.tolist()
    assert clean[:2, 0, 0] == pytest.approx([277.99, 555.98], abs=0.01)


@pytest.mark.parametrize("origin", ["null", "[0, 0]"])
def test_a_saved_scenario_keeps_its_map_when_it_takes_fewer_devices(origin, load_with, tmp_path):
    scenario = load_with(SQUARE, SERVERS, f"devices.sites={{{DEGREES}}}", f"origin={origin}", builtin="mobile")
    again = load_scenario(save_scenario(scenario, tmp_path), ["devices.count=2"])
    assert draw_world(again, 0).positions_m[0].tolist() == [list(server.position) for server in scenario.servers[:2]]


@pytest.mark.parametrize("marks", [";.", ";,", "\t."])
def test_degrees_with_three_decimals_are_not_thousands(marks, load_with):
    rows = "id,lat,lon\n" + "".join(f"{row},60.00{row},10.001\n" for row in range(4))
    scenario = load_with(rows.translate(str.maketrans(",.", marks)), SERVERS)
    assert scenario.servers[1].position == pytest.approx((0, 111.195))


def test_a_centre_far_from_the_places_is_refused(load_with):
    with pytest.raises(BadInput, match=r"centre is 6,7\d\d km from the places"):
        load_with(SQUARE, SERVERS, "servers.0.sites.centre=[0, 0]")


def test_sites_decide_the_nearest_server_and_the_gains(load_with):
    servers = "[{name: c, speed: 1 GHz, tier: cloud}, {name: e, speed: 1 GHz, count: 2, position: [0 m, 0 m]}]"
    scenario = load_with(
        "x,y\n1000,50\n0,200\n",
        *(f"servers={servers}", "servers.e-2.position=[1 km, 0 m]", "ledger.validators=2", "radio.gain.path_loss=2"),
        f"cells.sites={{file: FILE, {METRES}}}",
    )
    assert (scenario.cells.count, nearest_edge(scenario).tolist()) == (2, [2, 1])
    np.testing.assert_allclose(gains(scenario), [[1e-11, 1e-9 / 100.25, 1e-9], [1e-11, 1e-9 / 4, 1e-9 / 104]])


def test_csv_and_sumo_movement_give_the_same_tracks(load_with):
    rows = "id,t,x,y\ncar10,2,0,-8\ncar2,2,40,2\ncar10,1,0,\N{MINUS SIGN}6\ncar2,0,0,2\n"
    xml = """<fcd-export>
        <timestep time="0.00"><vehicle id="car2" x="0" y="2"/></timestep>
        <timestep time="1.00"><person id="car10" x="0" y="-6"/></timestep>
        <timestep time="2.00"><person id="car10" x="0" y="-8"/><vehicle id="car2" x="40" y="2"/></timestep>
    </fcd-export>"""
    for scenario in load_with(rows, MOVEMENT, builtin="mobile"), load_with(xml, SUMO, builtin="mobile", name="f.XML"):
        positions_m = draw_world(scenario, 0).positions_m
        assert positions_m.tolist() == [[[0, 2], [0, -6]], [[20, 2], [0, -6]], [[40, 2], [0, -8]]]
        assert (scenario.devices.corner, scenario.devices.area) == ((0, -8), (666, 674))
        assert scenario.devices.relative(positions_m).min() == 0


@pytest.mark.parametrize(
    ("content", "override", "name", "message"),
    [
        ('<a><timestep time="0">\n<vehicle id="a" x="1"/></timestep></a>', SUMO, "f.xml", "row 2, column y: there is"),
        ("id,t,x,y\na,0,1,1\na,1,2,1\nTotal,1,3,2\n", MOVEMENT, "m.csv", "row 4, column id: 'Total' looks like a row"),
        ("t,c\n1,2\n", "workload.trace={file: FILE, time: t, cell: c}", "m.csv", "name the column with `device`"),
        ('<a><timestep time="0">', SUMO, "f.xml", "not valid XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', SUMO, "f.xml", "declares entities"),
    ],
)
def test_bad_files_for_devices_are_refused(content, override, name, message, load_with):
    with pytest.raises(BadInput, match=message):
        load_with(content, override, builtin="mobile", name=name)


def test_a_scenario_with_data_survives_saving_and_the_wire(load_with, tmp_path):
    scenario = load_with("t,size\n0,1\n1.5,2\n", TRACE, name="tasks.csv")
    sent = Scenario.model_validate_json(scenario.model_dump_json())
    saved = save_scenario(scenario, tmp_path)
    scenario.workload.trace.file.unlink()
    assert not (tmp_path / "tasks.csv").exists()
    for again in sent, load_scenario(saved):
        np.testing.assert_equal(vars(draw_world(again, 3)), vars(draw_world(scenario, 3)))


@pytest.mark.parametrize(("choice", "slots"), [("per_cell", [0, 0, 1]), ("per_task", [1, 1, 2])])
def test_traced_tasks_leave_as_drawn_ones_do_under_continuous_arrivals(choice, slots, load_with):
    keys = (TRACE, "workload.arrivals=continuous", f"cells.server_choice={choice}")
    scenario = load_with("t,size\n0.7,1\n1.5,1\n0.2,1\n", *keys)
    world = draw_world(scenario, 0)
    assert (world.created_s.tolist(), world.slot.tolist(), scenario.slots) == ([0.2, 0.7, 1.5], slots, slots[-1] + 1)


@pytest.mark.parametrize(
    ("ids", "overrides", "devices", "count"),
    [("car10 car2 car10", [], [1, 0, 1], 2), ("0 7 3", ["devices.count=9"], [0, 7, 3], 9), ("a A a", [], [1, 0, 1], 2)],
)
def test_a_trace_gives_devices_their_tasks(ids, overrides, devices, count, load_with, tmp_path):
    rows = "t,size,who\n" + "".join(f"{row},1,{name}\n" for row, name in enumerate(ids.split()))
    scenario = load_with(rows, TRACE, "workload.trace.device=who", *overrides, builtin="mobile")
    for each in scenario, load_scenario(save_scenario(scenario, tmp_path)):
        assert (draw_world(each, 0).source.tolist(), each.devices.count, each.expected_tasks) == (devices, count, 3)
        assert unused_keys(each, "twin") == []


def test_a_trace_names_devices_as_the_movement_does(load_with, tmp_path):
    (tmp_path / "move.csv").write_text("id,t,x,y\n" + "".join(f"{id},{t},1,1\n" for id in (5, 7, 9) for t in (0, 3)))
    keys = (MOVEMENT.replace("FILE", str(tmp_path / "move.csv")), TRACE, "workload.trace.device=who")
    rows = "t,size,who\n0,1,9\n1,1,07\n"
    assert draw_world(load_with(rows, *keys, builtin="mobile"), 0).source.tolist() == [2, 1]
    fewer = load_with(rows, *keys, "devices.count=2", builtin="mobile")
    assert draw_world(fewer, 0).source.tolist() == [1]
    assert "1 rows of workload.trace that the run does not reach" in unused_keys(fewer, "twin")
    with pytest.raises(BadInput, match=r"row 4, column who: '8' is not a device of move\.csv"):
        load_with(f"{rows}2,1,8\n", *keys, builtin="mobile")


def test_a_trace_with_more_devices_than_the_count_is_refused(load_with):
    with pytest.raises(BadInput, match=r"set devices\.count to 2"):
        load_with("t,size,d\n0,1,a\n1,1,b\n", TRACE, "workload.trace.device=d", "devices.count=1", builtin="mobile")


COMING_AND_GOING = "id,t,x,y\na,0,300,333\na,2,320,333\nb,7,670,333\nb,9,690,333\n"


@pytest.mark.parametrize(("slot", "times_s"), [("1 s", [0, 1, 2, 7, 8, 9]), ("1.5 s", [0, 1.5, 7.5, 9])])
def test_an_absent_device_makes_no_tasks(slot, times_s, load_with):
    scenario = load_with(COMING_AND_GOING, MOVEMENT, f"slot={slot}", builtin="mobile")
    world = draw_world(scenario, 0)
    assert (world.created_s.tolist(), scenario.expected_tasks) == (times_s, len(times_s))
    assert (world.source == (world.created_s > 5)).all()


@pytest.mark.parametrize(("arrivals", "seconds"), [("slot", 6), ("continuous", 4)])
def test_a_rate_holds_while_a_device_is_present(arrivals, seconds, load_with):
    scenario = load_with(
        COMING_AND_GOING, MOVEMENT, f"workload={{rate: 2000/s, arrivals: {arrivals}}}", builtin="mobile"
    )
    world = draw_world(scenario, 0)
    assert len(world.slot) == pytest.approx(scenario.expected_tasks, rel=0.03)
    assert scenario.expected_tasks == 2000 * seconds
    assert (abs(world.created_s - 1 - 7 * world.source) <= 1).all()


def test_traced_tasks_of_an_absent_device_are_left_out_and_counted(load_with, tmp_path):
    (tmp_path / "move.csv").write_text(COMING_AND_GOING)
    keys = (MOVEMENT.replace("FILE", str(tmp_path / "move.csv")), TRACE, "workload.trace.device=who")
    scenario = load_with("t,size,who\n1,1,a\n1,1,b\n3,1,a\n8,1,b\n", *keys, builtin="mobile")
    assert draw_world(scenario, 0).created_s.tolist() == [1, 8]
    assert unused_keys(scenario, "twin") == ["2 rows of workload.trace that the run does not reach"]
    with pytest.raises(BadInput, match="present at the time; set `start`"):
        load_with("t,size,who\n1,1,b\n", *keys, builtin="mobile")


def test_a_run_in_which_no_device_is_present_is_refused(load_with):
    with pytest.raises(BadInput, match="leaves none in this run"):
        load_with(COMING_AND_GOING, MOVEMENT, "devices.movement.start=3 s", "duration=3 s", builtin="mobile")
