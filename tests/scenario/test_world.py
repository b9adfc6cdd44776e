"""A world offers the load that the scenario sets, and depends on nothing but its seed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeledger.scenario import limits
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import delays_s, draw_world, score_unit, uplink_bps


def world_of(builtin, *overrides, seed=0):
    return draw_world(load_scenario(builtin, overrides), seed)


def arrivals(world, slots, cells):
    return np.bincount(world.slot * cells + world.cell, minlength=slots * cells).reshape(slots, cells)


@pytest.mark.parametrize("builtin", ["factory", "mobile"])
def test_a_seed_gives_one_world(builtin):
    np.testing.assert_equal(vars(world_of(builtin)), vars(world_of(builtin)))
    assert not np.array_equal(world_of(builtin).bits[:50], world_of(builtin, seed=1).bits[:50])


def test_a_longer_run_starts_with_the_same_tasks_and_links():
    short, long = world_of("factory", "duration=10 s"), world_of("factory")
    for name in ("slot", "cell", "bits", "cycles", "deadline_s", "link_bps"):
        np.testing.assert_array_equal(getattr(short, name), getattr(long, name)[: len(getattr(short, name))])


@pytest.mark.parametrize("slot", ["100 ms", "1 s", "5 s"])
@pytest.mark.parametrize(("builtin", "rate"), [("iiot", 10), ("factory", 12)])
def test_the_offered_rate_is_the_one_set(builtin, rate, slot):
    world = world_of(builtin, "duration=5000 s", f"slot={slot}")
    assert len(world.slot) / 5000 / 5 == pytest.approx(rate, rel=0.02)


def test_the_first_slot_already_has_the_mean_rate():
    scenario = load_scenario("factory", ["duration=1 s", "cells.count=1000"])
    assert np.mean([len(draw_world(scenario, seed).slot) for seed in range(5)]) == pytest.approx(12_000, rel=0.02)


@pytest.mark.parametrize(("start", "end"), [(0.1, 0.2), (0.9, 0.7), (0.5, 0.5), (1, 1)])
def test_bursts_start_and_end_as_often_as_set(start, end):
    burst = f"workload.burst={{rate: 30/s, start: {start}, end: {end}}}"
    bursting = arrivals(world_of("factory", "duration=2000 s", "workload.rate=0/s", burst), 2000, 5) > 0
    before, after = bursting[:-1], bursting[1:]
    assert (after[~before].mean(), (~after[before]).mean()) == pytest.approx((start, end), abs=0.02)


def test_links_are_symmetric_and_keep_their_rate_as_often_as_set():
    rates = world_of("factory", "duration=2000 s").link_bps
    np.testing.assert_array_equal(rates, rates.transpose(0, 2, 1))
    between = rates[:, ~np.eye(6, dtype=bool)]
    assert (between[1:] == between[:-1]).mean() == pytest.approx(0.9, abs=0.01)
    assert [(between == rate).mean() for rate in (10e6, 20e6, 50e6)] == pytest.approx([1 / 3] * 3, abs=0.03)


@pytest.mark.parametrize(
    "size",
    [
        "3 kB",
        "{uniform: [1 kB, 5 kB]}",
        "{choice: [1 kB, 1 kB, 7 kB]}",
        "{exponential: 3 kB}",
        "{normal: {mean: 2 kB, std: 3 kB, min: 1 kB, max: 9 kB}}",
    ],
)
def test_sizes_have_their_distributions_mean_and_bounds(size):
    scenario = load_scenario("iiot", ["duration=1000 s", f"workload.size={size}"])
    bits, (least, most) = draw_world(scenario, 0).bits, scenario.workload.size.bounds
    assert bits.mean() == pytest.approx(scenario.workload.size.mean, rel=0.015)
    assert bits.mean() == pytest.approx(24_000, rel=0.1)
    assert least <= bits.min() <= bits.max() <= most


def test_iiot_has_one_deadline_a_slot_and_factory_one_a_task():
    iiot, factory = world_of("iiot"), world_of("factory")
    assert len(set(iiot.deadline_s[iiot.slot == 0])) == 1
    assert set(iiot.deadline_s) == set(factory.deadline_s[factory.slot == 0]) == {3, 4, 6, 8}


def test_paper_b_radio_and_score():
    scenario = load_scenario("iiot")
    near, far, cloud = 1e6 * np.log2([101, 11, 2])
    np.testing.assert_allclose(uplink_bps(scenario)[[1, 4]], [[far, near, far, far, cloud], [near, *[far] * 3, cloud]])
    assert score_unit(scenario) == 1.8e14


def test_other_counts_of_cells_and_servers_need_no_other_change():
    scenario = load_scenario("factory", ["cells.count=11", "servers=[{name: box, speed: 9 GHz, count: 4}]"])
    assert uplink_bps(scenario).argmax(axis=1).tolist() == [0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2]
    assert set(draw_world(scenario, 0).cell) == set(range(11))


def test_a_pair_fixes_its_link_both_ways_and_no_other():
    pairs = "[{between: [cloud, edge-1], rate: 1 Gbit/s, delay: 40 ms}, {between: [cloud, cell-2], rate: 7 Mbit/s}]"
    plain, paired = load_scenario("factory"), load_scenario("factory", [f"links.pairs={pairs}"])
    rates, uplinks, delays = draw_world(plain, 0).link_bps, uplink_bps(plain), delays_s(plain)
    rates[:, 0, 5] = rates[:, 5, 0] = 1e9
    uplinks[1, 5] = 7e6
    delays[0, 5] = delays[5, 0] = 0.04
    np.testing.assert_equal(
        (draw_world(paired, 0).link_bps, uplink_bps(paired), delays_s(paired)), (rates, uplinks, delays)
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.one_of(
        st.floats(0.05, 2).map(lambda sigma: f"lognormal: {{median: 1 kB, sigma: {sigma}"),
        (st.floats(0.5, 5) | st.just(1)).map(lambda shape: f"pareto: {{min: 1 kB, shape: {shape}"),
    ),
    st.integers(2, 100),
)
def test_a_heavy_tail_has_its_stated_mean_and_bounds(tail, most_kb):
    size = load_scenario("iiot", [f"workload.size={{{tail}, max: {most_kb} kB}}}}"]).workload.size
    bits = size.draw(np.random.default_rng(0), 100_000)
    assert bits.mean() == pytest.approx(size.mean, abs=5 * bits.std() / len(bits) ** 0.5)
    assert size.bounds[0] <= bits.min() <= bits.max() <= 8000 * most_kb


@pytest.mark.parametrize(
    ("size", "mean"),
    [
        ("{lognormal: {median: 2 Mbit, sigma: 1.5}}", 2e6 * np.exp(1.5**2 / 2)),
        ("{pareto: {min: 1 Mbit, shape: 2}}", 2e6),
    ],
)
def test_an_uncut_tail_ends_at_the_payload_limit_and_keeps_its_mean(size, mean):
    size = load_scenario("iiot", [f"workload.size={size}"]).workload.size
    assert (size.bounds[1], size.mean) == (limits.PAYLOAD_BITS, pytest.approx(mean, rel=0.01))


def test_each_cell_offers_its_own_rate():
    world = world_of("factory", "cells.count=2", "workload={rate: [2/s, 4/s], burst: null}", "duration=5000 s")
    assert np.bincount(world.cell) / 5000 == pytest.approx([2, 4], rel=0.03)


@pytest.mark.parametrize("slot", ["50 ms", "1 s", "10 s"])
def test_continuous_arrivals_are_a_poisson_process_whatever_the_slot(slot):
    keys = ("cells={count: 1, server_choice: per_cell}", "workload.arrivals=continuous", "duration=3000 s")
    gaps_s = np.diff(world_of("iiot", *keys, f"slot={slot}").created_s)
    assert gaps_s.min() >= 0
    assert (gaps_s.mean(), gaps_s.std(), np.median(gaps_s)) == pytest.approx((0.1, 0.1, 0.1 * np.log(2)), rel=0.03)


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(
    st.sampled_from(["slot", "continuous"]),
    st.sampled_from(["per_task", "per_cell"]),
    st.lists(st.integers(0, 30), min_size=1, max_size=3),
    st.integers(0, 2**31),
)
def test_each_class_has_its_own_tasks_in_the_stated_order(arrivals, choice, rates, seed):
    classes = ", ".join(f"{{name: c{n}, rate: {rate}/s, size: {n + 1} kbit}}" for n, rate in enumerate(rates))
    keys = (f"workload={{arrivals: {arrivals}, classes: [{classes}]}}", f"cells.server_choice={choice}")
    world = world_of("iiot", *keys, "duration=50 s", "slot=0.25 s", seed=seed)
    expected = 5 * 50 * np.array(rates)
    assert (abs(np.bincount(world.task_class, minlength=len(rates)) - expected) <= 5 * expected**0.5).all()
    assert (world.bits == 1000 * (world.task_class + 1)).all()
    waits = world.slot - world.created_s / 0.25
    at_once = (arrivals, choice) == ("continuous", "per_cell")
    low, high = (-1, 0) if at_once else (0, int(arrivals == "continuous"))
    assert ((low <= waits) & (waits <= high)).all()
    assert (np.diff(world.created_s if at_once else world.slot * 5 + world.source) >= 0).all()


def test_another_class_leaves_the_first_ones_tasks_as_they_were():
    one, two = (world_of("factory", f"workload.classes=[{{name: a}}{more}]") for more in ("", ", {name: b}"))
    np.testing.assert_array_equal(one.bits, two.bits[two.task_class == 0])
    assert not np.array_equal(one.bits[:50], two.bits[two.task_class == 1][:50])


def test_devices_offer_their_own_rates():
    world = world_of("mobile", "devices.count=3", "workload.rate=[0/s, 1/s, 3/s]", "duration=5000 s")
    assert np.bincount(world.source) / 5000 == pytest.approx([0, 1, 3], rel=0.04)
    assert (world.cell == world.source % 2).all()
