"""Work in seconds, Unix times, counts for each interval, and bad rows."""

import json

import numpy as np
import pytest

from edgeledger.experiment import run
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.loading.unused import skipped_rows, unused_keys
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import draw_world

JOBS = "t,end,ms,cores,MHz,Mcycle\n0,1.5,1500,2,1000,7\n1,1.25,250,4,3000,8\n2,2,0,1,1000,9\n"
TIME, END, RUNTIME = "time: {column: t, unit: s}", "end: {column: end, unit: s}", "cycles: {column: ms, unit: ms}"
SPEED, CYCLES = "reference_speed: 2 GHz", "cycles: {column: Mcycle, unit: Mcycle}"
SIZED = "workload.trace={file: FILE, time: {column: t, unit: s}, size: {column: kB, unit: kB}}"
SKIP = "workload.trace.bad_rows=skip"


def trace(*keys):
    return f"workload.trace={{file: FILE, {', '.join(keys)}}}"


def copies(scenario, folder):
    """As loaded, as a node gets it, and as a run's folder keeps it."""
    sent = Scenario.model_validate_json(scenario.model_dump_json())
    return scenario, sent, load_scenario(save_scenario(scenario, folder)), load_scenario(scenario)


@pytest.mark.parametrize(
    ("keys", "cycles"),
    [
        *(((*pair, SPEED), [3e9, 5e8, 1]) for pair in ((TIME, RUNTIME), (TIME, END), (END, RUNTIME))),
        ((TIME, END, SPEED, "multiply_by: cores"), [6e9, 2e9, 1]),
        ((TIME, RUNTIME, "multiply_by: {column: MHz, unit: MHz}"), [1.5e9, 7.5e8, 1]),
        ((TIME, CYCLES, "multiply_by: 4"), [14e6, 32e6, 9e6]),
    ],
)
def test_work_comes_from_seconds_or_from_two_columns(keys, cycles, load_with, tmp_path):
    for scenario in copies(load_with(JOBS, trace(*keys)), tmp_path):
        world = draw_world(scenario, 0)
        assert (world.created_s.tolist(), world.cycles.tolist()) == ([0, 1, 2], cycles)
        assert scenario.workload.mean_cycles == pytest.approx(np.mean(cycles))


def test_a_start_and_an_end_may_be_timestamps(load_with):
    rows = "a,b\n2031-05-06 09:00:00.1,2031-05-06 09:00:00.4\n2031-05-06 09:00:02.1,2031-05-06 09:01:02.1\n"
    world = draw_world(load_with(rows, trace("time: a", "end: b", SPEED)), 0)
    assert (world.created_s.tolist(), world.cycles.tolist()) == ([0, 2], [6e8, 1.2e11])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ((TIME, RUNTIME), "its work is in seconds; set the speed"),
        ((TIME, CYCLES, SPEED), "are for work in seconds"),
        ((END, CYCLES), "are for work in seconds"),
        ((TIME, SPEED), "apply to a `cycles` or `end` column"),
        ((TIME, END, RUNTIME, SPEED), "time and end already give the work"),
        ((END, SPEED), "name the `time` column"),
        ((TIME, "end: end", SPEED), "must both be numbers"),
        ((TIME, RUNTIME, SPEED, "multiply_by: {column: MHz, unit: MHz}"), "not both"),
        (("time: {column: end, unit: s}", "end: {column: t, unit: s}", SPEED), "row 2, column t: '0' is before"),
        ((TIME, RUNTIME, "reference_speed: 1e15 Hz"), "row 2, column ms: '1500' gives more work than the limit"),
        ((TIME, "start: 06/05/2031 09:00"), "trace.start: must be a timestamp like 2024-01-31"),
        ((TIME, "start: 2031-05-06"), "from `start`, are all outside the run"),
    ],
)
def test_keys_that_do_not_fit_together_are_refused(keys, message, load_with):
    with pytest.raises(BadInput, match=message):
        load_with(JOBS, trace(*keys))


@pytest.mark.parametrize("start", ["1800000000 s", "2027-01-15 08:00:00", "2027-01-15T09:00:00+01:00"])
@pytest.mark.parametrize(
    ("unit", "value"), [("s", "1800000000.2"), ("ms", "1800000000200"), ("ns", 18000000002 * 10**8)]
)
def test_a_unix_time_in_any_unit_lands_on_its_slot(unit, value, start, load_with):
    scenario = load_with(f"t\n{value}\n", trace(f"time: {{column: t, unit: {unit}}}, start: {start}"), "slot=100 ms")
    world = draw_world(scenario, 0)
    assert (world.created_s.tolist(), world.slot.tolist()) == ([0.2], [2])


def test_start_may_be_a_timestamp(load_with, tmp_path):
    rows = "t\n2031-05-06 09:00:00\n2031-05-06 09:00:09\n"
    for scenario in copies(load_with(rows, trace("time: t", "start: 2031-05-06 09:00:05")), tmp_path):
        assert draw_world(scenario, 0).created_s.tolist() == [4]


WIDE = "Function,Trigger,300,301,302\nalpha,http,2,0,6\nbeta,timer,1,0,1\n"
LONG = "minute,n,Function\n2,6,alpha\n0,2,alpha\n0,1,beta\n2,1,beta\n"
MINUTES = "count: n, time: {column: minute, unit: min}"


def counts(keys):
    return f"workload.counts={{file: FILE, interval: 1 min, {keys}}}"


@pytest.mark.parametrize(("rows", "keys"), [(WIDE, "first: 300"), (LONG, MINUTES), ("3\n0\n7\n", "count: 1")])
def test_counts_become_evenly_spaced_tasks(rows, keys, load_with, tmp_path):
    for scenario in copies(load_with(rows, counts(keys)), tmp_path):
        assert draw_world(scenario, 0).created_s.tolist() == [0, 20, 40, 120, 128, 137, 145, 154, 162, 171]
        assert (scenario.duration, scenario.expected_tasks) == (180, 10)


@pytest.mark.parametrize(("rows", "keys"), [(WIDE, "first: 300"), (LONG, MINUTES)])
def test_counted_tasks_come_from_their_rows_sources(rows, keys, load_with):
    cells = load_with(rows, counts(f"{keys}, cell: Function"), "workload.arrivals=continuous")
    devices = load_with(rows, counts(f"{keys}, device: Function"), builtin="mobile")
    for scenario in cells, devices:
        assert draw_world(scenario, 0).source.tolist() == [0, 1, 0, 0, 0, 0, 1, 0, 0, 0]
    assert draw_world(cells, 0).created_s[4] == pytest.approx(120 + 60 / 7)
    assert devices.devices.count == 2


def test_counts_outside_the_run_are_reported_and_refuse_nothing(load_with):
    scenario = load_with(WIDE.replace(",6", ",x"), counts("first: 300, start: 10 s"), "duration=1 min")
    assert draw_world(scenario, 0).created_s.tolist() == [10, 30]
    assert unused_keys(scenario, "twin") == ["2 tasks of workload.counts that the run does not reach"]


@pytest.mark.parametrize(
    ("rows", "overrides", "message"),
    [
        (WIDE.replace(",6", ",1.5"), [counts("first: 300")], "row 2, column 302: '1.5' is not a whole number"),
        (WIDE.replace(",6", ",1e12"), [counts("first: 300")], "the limit is 4,000,000"),
        (WIDE.replace("302", "Total"), [counts("first: 300")], "column Total looks like totals"),
        (WIDE + "Total,,3,0,7\n", [counts("first: 300")], "row 4: it looks like a row of totals"),
        (WIDE, [counts("first: 301, last: 301")], "it counts 0 tasks"),
        (WIDE, [counts("first: 302, last: 300")], "swap `first` and `last`"),
        (WIDE, [counts("first: 300, start: 1 h")], "all outside the run"),
        (WIDE, [counts("first: 300, start: 2031-05-06")], "with no `time` column"),
        (WIDE, [counts("first: 300, count: 3")], "give `count` if each row"),
        (LONG, [counts("count: n, cell: Function")], "need a `time` column"),
        (WIDE, [counts("first: 300"), "workload.classes=[{name: a}]"], "remove the classes or the counts"),
        (WIDE, ["workload={counts: {file: FILE, count: 3, interval: 1 s}, trace: {file: FILE, time: t}}"], "not both"),
    ],
)
def test_bad_counts_are_refused(rows, overrides, message, load_with):
    with pytest.raises(BadInput, match=message):
        load_with(rows, *overrides)


BAD_ROWS = ["{},0,a", "{},,a", "{},n/a,a", "{},1,", "{}", "{},1,a,b", '{},"1,5",a', "{},1,unlisted"]
ORDERED = "workload.trace={cell: c, cell_order: [a, b]}"


@pytest.mark.parametrize("bad", BAD_ROWS)
def test_a_bad_row_matters_only_within_the_run(bad, load_with):
    def load(time_s, *overrides):
        rows = f"t,kB,c\n10,0.5,a\n{bad.format(time_s)}\n11,2.5,b\n"
        return load_with(rows, SIZED, ORDERED, "workload.trace.start=10 s", "duration=5 s", *overrides)

    with pytest.raises(BadInput, match="row 3"):
        load(14)
    outside, skipped = (
        "1 rows of workload.trace that the run does not reach",
        "1 bad rows of workload.trace that were skipped",
    )
    for scenario, told in (load(9), outside), (load(15, SKIP), outside), (load(14, SKIP), skipped):
        assert draw_world(scenario, 0).bits.tolist() == [4000, 20_000]
        assert unused_keys(scenario, "twin") == [told]


def test_skipping_a_row_is_like_removing_it(load_with):
    clean = "t,kB,c\n2031-05-06 09:00:00,1,x\n2031-05-06 09:00:01,2,y\n"
    dirty = clean.replace("c\n", "c\nunits,kB,-\n2031-05-06 09:10:00,-1,a\n")
    keys = (SIZED, "workload.trace={time: {unit: null}, cell: c}", SKIP)
    expected, scenario = load_with(clean, *keys), load_with(dirty, *keys)
    np.testing.assert_equal(vars(draw_world(scenario, 0)), vars(draw_world(expected, 0)))
    assert (scenario.duration, skipped_rows(scenario)) == (2, 2)


@pytest.mark.parametrize(
    ("rows", "message"), [("t,kB\n0,x\n1,y\n", "row 2, column kB: 'x' is not"), ("t;kB\n0;1\n1;1.200\n", "two ways")]
)
def test_skipping_hides_neither_a_wrong_column_nor_grouped_digits(rows, message, load_with):
    with pytest.raises(BadInput, match=message):
        load_with(rows, SIZED, SKIP)


def test_a_run_counts_skipped_rows_in_its_summary(load_with, tmp_path):
    scenario = load_with("t,kB\n0,1\n1,\n?,1\n2,1\n", SIZED, SKIP)
    run(scenario, policy="nearest", on="paper", out=tmp_path / "run", report=False)
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert (summary["skipped_rows"], summary["tasks"]["offered"]) == (2, 2)
