"""What the benchmarks judge a learner with: the suite, its statistics and the rules that avoid rented servers."""

from functools import cache, partial

import numpy as np
import pytest

from benchmarks import own_reward
from benchmarks._paired import Pair, geometric_ratio, pooled
from benchmarks._suite import MISSED, SEEN, SUITE, play
from benchmarks.generalist_suite import judge
from benchmarks.twin_fidelity import CellsReplay
from edgeledger.controller.cells import problem
from edgeledger.experiment.results.bootstrap import estimate
from edgeledger.experiment.running.simulate import simulate
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.loading.unused import unused_keys


@pytest.mark.parametrize("suite", [SUITE, SEEN], ids=["held out", "seen"])
def test_a_suite_has_eight_scenarios_that_give_every_policy_the_same_task(suite):
    scenarios = {name: case.load() for name, case in suite.items()}
    assert len(scenarios) == 8
    for name, each in scenarios.items():
        assert (each.duration, each.reward.objective, each.cells.server_choice) == (180, "deadline", "per_task")
        assert name == "city" or not unused_keys(each, "twin")


def test_the_held_out_scenarios_are_new_and_two_are_large():
    assert not SUITE.keys() & SEEN.keys()
    scenarios = [case.load() for case in SUITE.values()]
    assert sum(len(each.servers) > 16 and each.cells.count > 24 for each in scenarios) == 2


def test_a_ratio_is_paired_by_seed_and_weighs_scenarios_alike():
    hard, easy = np.random.default_rng(0).exponential([[[100]], [[1]]], (2, 1, 40))
    pairs = [Pair(hard / 4, hard), Pair(easy, easy)]
    assert geometric_ratio(pairs) == pytest.approx((0.5, 0.5, 0.5))
    assert pooled(pairs).ratio().high < 0.3


def test_an_interval_covers_the_training_seeds_as_that_of_a_comparison_does():
    other = np.random.default_rng(0).exponential(size=(1, 40))
    pair = Pair(other + np.array([[-1], [0], [1]]), other)
    assert pair.difference().low < -0.5 < 0.5 < pair.difference().high
    assert pair.difference() == pytest.approx(estimate(*pair), abs=0.35)


@pytest.mark.full
def test_a_rule_is_judged_against_the_best_rule_for_each_figure():
    case, short = (
        SEEN["wind-farm"].changed("duration=30 s", "workload.rate=10/s"),
        cache(partial(play, seeds=range(6))),
    )
    table = judge(["nearest"], short, {"farm": case})
    assert table["ours"] == pytest.approx(short(case, "nearest")[MISSED].mean())
    assert table["baseline"] <= min(short(case, rule)[MISSED].mean() for rule in ("earliest-finish", "greedy"))
    assert table["ratio"] < 1
    assert len(table["significantly_lower_reward"]) == len(table["significantly_higher_p95"]) == 1


@pytest.mark.parametrize("rule", own_reward.AVOIDING.values(), ids=list(own_reward.AVOIDING))
def test_a_rule_that_avoids_the_rented_servers_earns_the_built_in_reward_and_still_seats_one(rule):
    priced, plain = (load_scenario("factory", ["duration=10 s", *more]) for more in ([own_reward.REWARD], []))
    (ours,), (same,) = (simulate(each, "twin", rule(each), [0]) for each in (priced, plain))
    assert not np.isin(ours.tasks["server"], own_reward.RENTED).any()
    assert ours.slots["reward"].sum() == pytest.approx(same.slots["reward"].sum())
    assert any(ours.blocks["validators"][:, own_reward.RENTED[0]])


@pytest.mark.parametrize("choice", ["per_task", "per_cell"])
def test_the_replay_of_twin_fidelity_repeats_a_run_task_for_task(choice):
    scenario, seeds = load_scenario("factory", ["duration=10 s", f"cells.server_choice={choice}"]), (0, 1)
    played = simulate(scenario, "twin", problem.rule("greedy", scenario, "twin", seeds), seeds)
    replayed = simulate(scenario, "twin", CellsReplay(scenario, played), seeds)
    for first, again in zip(played, replayed, strict=True):
        np.testing.assert_array_equal(again.tasks["latency_s"], first.tasks["latency_s"])
