import numpy as np
import pytest

from edgeledger.model.admission import LOAD, cell_limits, note_rejection, open_limit
from edgeledger.scenario.loading.load import load_scenario
from tests.cells.playing import episode_of, has


def taken_by_a_cell(offers, carried, *overrides):
    """What one cell of `factory` takes in each slot, if it gets through `carried` tasks a slot."""
    limits, load = cell_limits(load_scenario("factory", list(overrides)))[0], np.zeros(1, LOAD)[0]
    created_s, final, taken = [], 0, []
    for now_s, offered in enumerate(offers):
        limit = open_limit(limits, load, now_s, len(created_s), sum(now_s - at for at in created_s), final)
        taken.append(min(max(limit - len(created_s), 0), offered))
        if taken[-1] < offered:
            note_rejection(load, now_s)
        created_s += [now_s] * taken[-1]
        final, created_s = len(created_s[:carried]), created_s[carried:]
    return taken


def test_a_burst_that_can_be_carried_in_time_is_taken_whole():
    offers = [8] * 10 + [40] * 2 + [8] * 10
    assert taken_by_a_cell(offers, carried=20) == offers


def test_an_overload_is_shed_to_what_is_carried_and_then_forgotten():
    offers = [18] * 100 + [8] * 60 + [40] * 2
    taken = taken_by_a_cell(offers, carried=15)
    assert np.mean(taken[70:100]) == pytest.approx(15, abs=0.5)
    assert taken[102:] == offers[102:]


def test_a_number_is_a_plain_limit():
    assert taken_by_a_cell([25] * 4, 1, "cells.buffer=30") == [25, 6, 1, 1]


def test_a_light_load_that_a_slow_ledger_makes_late_is_not_shed():
    slow = ["workload.rate=1/s", "workload.burst=null", "workload.deadline=1 s", "ledger.intervals=[4 s]"]
    episode = episode_of(load_scenario("factory", slow), "earliest-finish")
    assert has(episode, "late").mean() > 0.5 and not has(episode, "rejected").any()


@pytest.mark.full
@pytest.mark.parametrize(
    ("overrides", "capacity_per_s", "rule"),
    [
        pytest.param([], 15, "greedy", id="factory"),
        # The rule's constants were chosen without these three.
        pytest.param(["radio.bandwidth=300 kHz", "workload.deadline={choice: [5 s, 12 s]}"], 6, "earliest-finish"),
        pytest.param(["servers.*.speed=4 GHz", "cells.count=12", "workload.deadline=7 s"], 1.5, "earliest-finish"),
        pytest.param(["links.rates=[5 Mbit/s, 10 Mbit/s]", "slot=0.5 s", "workload.deadline=6 s"], 6, "greedy"),
    ],
)
def test_from_capacity_to_ten_times_it_most_of_the_best_on_time_rate_is_kept(overrides, capacity_per_s, rule):
    def on_time(times, buffer):
        load = [f"workload.rate={times * capacity_per_s}/s", "workload.burst=null", f"cells.buffer={buffer}"]
        return has(episode_of(load_scenario("factory", ["duration=300 s", *load, *overrides]), rule), "on_time").sum()

    shed = [on_time(times, "auto") for times in (1, 1.2, 1.4, 2, 10)]
    assert min(shed) >= 0.85 * max(*shed, on_time(0.9, 1000), on_time(1, 1000))
