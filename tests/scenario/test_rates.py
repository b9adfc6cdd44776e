"""Rates of links and radios from files."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.loading.unused import skipped_rows, unused_keys
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.radio import radio_bps, radio_traces
from edgeledger.scenario.world.topology import topology_of
from tests.scenario.networks import COLUMNS, PUBLIC, SAMPLES, needs_public_files, with_rate, written

MAHIMAHI = "format: mahimahi"
NAMED = "time: {column: t, unit: s}, rate: {column: mbps, unit: Mbit/s}"


def trace_of(file, keys=COLUMNS):
    return with_rate(file, keys).radio.rate.trace


def bits_until(trace, times_s):
    bounds_s = np.append(trace.times_s, trace.period_s)
    carried = np.append(0, np.cumsum(np.diff(bounds_s) * trace.bps))
    periods, rest_s = np.divmod(times_s, trace.period_s)
    return periods * carried[-1] + np.interp(rest_s, bounds_s, carried)


def test_a_mahimahi_line_is_12000_bits_and_the_file_repeats():
    trace = trace_of(SAMPLES / "link.up", MAHIMAHI)
    np.testing.assert_allclose(np.diff(bits_until(trace, np.arange(7))), [48e3, 0, 24e3] * 2, atol=1e-3)


def test_the_shortest_mahimahi_file_is_12_mbit_a_second(tmp_path):
    assert trace_of(written(tmp_path, "a", "1\n"), MAHIMAHI).bps.tolist() == [12e6]


def test_a_table_holds_each_rate_until_the_next_row():
    trace = trace_of(SAMPLES / "link.csv", NAMED)
    assert bits_until(trace, np.arange(5)).tolist() == [0, 4e6, 4e6, 7e6, 10e6]
    assert trace.period_s == 18


def test_timestamps_count_from_the_first_row_and_the_last_of_equal_times_counts(tmp_path):
    rows = "t;mbps\n2024-01-31 10:00:00;1,5\n2024-01-31 10:00:02;9\n2024-01-31 10:00:02;2\n"
    trace = trace_of(written(tmp_path, "a.csv", rows), NAMED.replace(", unit: s", ""))
    assert (trace.times_s.tolist(), trace.bps.tolist(), trace.period_s) == ([0, 2], [1.5e6, 2e6], 4)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(start_ms=st.sampled_from([100, 101, 2998, 2999]) | st.integers(0, 7000))
def test_start_turns_the_trace_round_and_scale_multiplies_it(start_ms):
    whole, times_s = trace_of(SAMPLES / "link.up", MAHIMAHI), np.linspace(0, 7, 50)
    turned = trace_of(SAMPLES / "link.up", f"{MAHIMAHI}, start: {start_ms} ms, scale: 2")
    expected = bits_until(whole, times_s + start_ms / 1000) - bits_until(whole, start_ms / 1000)
    np.testing.assert_allclose(bits_until(turned, times_s), 2 * expected, atol=1e-3)
    assert turned.times_s[0] == 0
    assert (np.diff(turned.times_s, append=turned.period_s) > 0).all()


@needs_public_files
def test_published_traces_load_unmodified():
    lte = trace_of(PUBLIC / "ATT-LTE-driving-2016.up", MAHIMAHI)
    np.testing.assert_allclose(np.diff(bits_until(lte, np.arange(4))), [4.776e6, 6.156e6, 12.768e6])
    assert (lte.period_s, bits_until(lte, lte.period_s)) == (120.002, pytest.approx(19_101 * 12_000))
    bus, rows = trace_of(PUBLIC / "norway_bus_1"), np.loadtxt(PUBLIC / "norway_bus_1")
    assert len(rows) == 266
    np.testing.assert_allclose(bus.bps[bus.times_s.searchsorted(rows[:, 0] + 1e-5) - 1], rows[:, 1] * 1e6)


def test_files_of_one_name_stay_apart_on_nodes_and_in_a_run_folder(tmp_path):
    rates = []
    for number in range(1, 5):
        (tmp_path / str(number)).mkdir()
        rates.append(f"{{file: {written(tmp_path / str(number), 'a.csv', f'0,{number}')}, {COLUMNS}}}")
    overrides = [f"radio.rate=[{rates[0]}, {rates[1]}{', 7 Mbit/s' * 4}]", f"network.links.0.rate={rates[2]}"]
    scenario = load_scenario(
        "continuum", [*overrides, f"links.pairs=[{{between: [edge-3, cell-3], rate: {rates[3]}}}]"]
    )
    saved = load_scenario(save_scenario(scenario, tmp_path / "run"))
    for each in (scenario, saved, Scenario.model_validate_json(scenario.model_dump_json())):
        chosen, traces = radio_traces(each)
        assert [traces[chosen[cell, cell]].bps[0] for cell in range(3)] == [1e6, 2e6, 4e6]
        assert (chosen[3, 3], radio_bps(each)[3, 3]) == (-1, 7e6)
        assert topology_of(each).traces[0].bps.tolist() == [3e6]


def test_skipped_rows_are_counted(tmp_path):
    scenario = with_rate(written(tmp_path, "a.csv", "0,1\n1,n/a\n2,-3\n3,4\n"), f"{COLUMNS}, bad_rows: skip")
    assert (scenario.radio.rate.trace.times_s.tolist(), skipped_rows(scenario)) == ([0, 3], 2)


@pytest.mark.parametrize(
    ("content", "keys", "cause"),
    [
        ("0,0\n1,0\n", COLUMNS, "its mean rate is 0 bit/s"),
        ("0,1\n1,-1\n", COLUMNS, "row 2, column 2: '-1' is below zero"),
        ("0,1\n2,1\n1,1\n", COLUMNS, "row 3, column 1: '1' is earlier than a row above it"),
        ("0,1\n1,nan\n", COLUMNS, "not a finite number"),
        ("0,1\n", "", "give `format: mahimahi`, or name the columns"),
        ("0,1\n", COLUMNS.replace("Mbit/s", "Mbit"), "is not a unit for it"),
        ("", MAHIMAHI, "no rows"),
        ("0\n0\n", MAHIMAHI, "must last at least 1 ms"),
        ("5\n3\n", MAHIMAHI, "row 2, column 1: '3' is earlier"),
        ("-5\n3\n", MAHIMAHI, "not a whole number of milliseconds"),
        ("0.5\n3\n", MAHIMAHI, "not a whole number of milliseconds"),
        ("0,4\n1,3\n", MAHIMAHI, "row 1, column 1: '0,4'"),
        ("0 4\n1 3\n", MAHIMAHI, "row 1, column 1: '0 4'"),
    ],
)
def test_a_wrong_trace_is_refused_with_the_cause(content, keys, cause, tmp_path):
    with pytest.raises(BadInput, match=re.escape(cause)):
        with_rate(written(tmp_path, "a.txt", content), keys)


def test_a_rate_file_is_refused_where_it_could_not_be_followed():
    rate = f"{{file: {SAMPLES / 'link.up'}, {MAHIMAHI}}}"
    with pytest.raises(BadInput, match="only the radio between a cell and a server takes a file"):
        load_scenario("factory", [f"links.pairs=[{{between: [edge-1, edge-2], rate: {rate}}}]"])
    with pytest.raises(BadInput, match="is for the cells problem"):
        load_scenario("mobile", [f"radio.rate={rate}"])
    with pytest.raises(BadInput, match="the paper engine takes no rates from files"):
        unused_keys(load_scenario("factory", [f"radio.rate={rate}"]), "paper")
    with pytest.raises(BadInput, match=r"it lists 2, and cells\.count is 5"):
        load_scenario("factory", ["radio.rate=[1 Mbit/s, 2 Mbit/s]"])
