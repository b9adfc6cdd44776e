from dataclasses import replace

import numpy as np
import pytest

from edgeledger.controller.cells import problem
from edgeledger.controller.cells.spaces import Observation, Stage
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.scenario.loading.load import load_scenario
from tests.cells.playing import OFFLOADING_RULES, Fixed, factory, mean_reward, play

LARGE = (
    "servers=[{name: edge, count: 20, speed: 60 GHz}]",
    "cells.count=80",
    "ledger.validators=7",
    "ledger.record_size=1 kB",
)


def test_the_rules_rank_as_their_foresight_does():
    scenario = factory("duration=40 s")
    rewards = [mean_reward(scenario, rule, range(12)) for rule in ("random", "static", "earliest-finish", "greedy")]
    assert (np.diff(rewards) > [5, 5, 1]).all()


def test_local_keeps_every_task_in_its_cell():
    scenario = factory("cells.speed=40 GHz", "duration=5 s")
    tasks = play(scenario, "local")[0][0].tasks
    assert tasks["local"].all()
    np.testing.assert_allclose(tasks["execute_s"], tasks["cycles"] / 40e9)


@pytest.mark.parametrize("rule", ["earliest-finish", "greedy"])
def test_placing_each_task_and_using_the_cells_cpus_both_pay(rule):
    cases = (["cells.server_choice=per_cell"], [], ["cells.speed=10 GHz"])
    rewards = [mean_reward(factory(*case), rule, range(8)) for case in cases]
    assert (np.diff(rewards) > 0).all(), rewards


@pytest.mark.parametrize("choice", ["per_cell", "batch"])
@pytest.mark.parametrize("rule", OFFLOADING_RULES)
def test_dead_servers_are_never_chosen(rule, choice):
    faults = "faults=[{at: 1.5 s, kill: edge-3}, {at: 1.5 s, kill: cloud}]"

    def watch(seen, decision):
        assert np.take_along_axis(seen.alive, decision.server, axis=1).all()
        assert seen.alive[decision.validators].all()

    play(factory("duration=5 s", f"cells.server_choice={choice}", faults), rule, [0, 1], watch=watch)


@pytest.mark.full
@pytest.mark.parametrize("rule", OFFLOADING_RULES)
def test_decisions_stay_valid_with_every_server_dead(rule):
    faults = ", ".join(f"{{at: 0.5 s, kill: {server.name}, for: 2 s}}" for server in factory().servers)
    (episode,), _ = play(factory("duration=5 s", f"faults=[{faults}]"), rule)
    assert np.isfinite(episode.tasks["latency_s"][episode.tasks["created_s"] >= 3]).any()


@pytest.mark.full
def test_twenty_servers_and_eighty_cells_need_no_list_of_validator_sets():
    scenario = factory(*LARGE, "duration=10 s")
    rewards = {rule: mean_reward(scenario, rule, [0]) for rule in OFFLOADING_RULES}
    assert max(rewards, key=rewards.get) == "greedy"
    assert rewards["earliest-finish"] > rewards["random"]


def observation_with(scenario, **changes):
    """The first slot's, rebuilt from plain facts as the live controller does."""
    facts = {
        name: value[0]
        for name, value in vars(CellsTwin(scenario, [0]).observe()).items()
        if not name.startswith("new_")
    }
    return Observation.from_facts(**facts | changes)


def servers_of(rule, scenario, seen):
    return problem.rule(rule, scenario, "twin", [0]).decide(seen).server[0].tolist()


def test_round_robin_moves_on_each_slot():
    assert servers_of("round-robin", factory(), observation_with(factory(), slot=3)) == [3, 4, 5, 0, 1]


def test_shortest_queue_counts_the_cells_before():
    seen = observation_with(factory(), queue_tasks=[0, 900, 900, 0, 900, 900])
    chosen = servers_of("shortest-queue", factory(), seen)
    assert chosen[:2] == [3, 0] and set(chosen) == {0, 3}


def test_earliest_finish_leaves_the_nearest_server_only_when_it_is_busy():
    tasks = {
        "id": 0,
        "class": 0,
        "step": 0,
        "stage": Stage.NEW,
        "cell": 2,
        "server": -1,
        "bits": 5e5,
        "cycles": 4e8,
        "age_s": 0.0,
        "deadline_s": 3.0,
    }
    table = {f"task_{name}": [value] for name, value in tasks.items()}
    assert servers_of("earliest-finish", factory(), observation_with(factory(), **table))[2] == 2
    busy = observation_with(factory(), **table, queue_cycles=[0, 0, 5e10, 0, 0, 0])
    assert servers_of("earliest-finish", factory(), busy)[2] == 3


@pytest.mark.parametrize("rule", ["earliest-finish", "greedy"])
@pytest.mark.parametrize("edges", [5, 12])
def test_a_badly_linked_server_is_not_seated(rule, edges):
    scenario = factory(f"servers=[{{name: edge, count: {edges}, speed: 25 GHz}}]")
    link_bps = np.full((edges, edges), 50e6)
    link_bps[1] = link_bps[:, 1] = 1e6
    assert (
        not problem.rule(rule, scenario, "twin", [0])
        .decide(observation_with(scenario, link_bps=link_bps))
        .validators[0, 1]
    )


@pytest.mark.full
def test_static_beats_the_obvious_fixed_decisions():
    scenario = factory()
    obvious = [Fixed(scenario, interval=interval, block_size=interval + 1) for interval in range(4)]
    assert mean_reward(scenario, "static", range(60)) > max(mean_reward(scenario, each, range(60)) for each in obvious)


@pytest.mark.full
def test_static_is_no_worse_than_the_nearest_servers_where_its_search_is_cut_short():
    light = ["duration=60 s", "workload.cycles=1.2 Gcycle"]  # No fixed choice carries city's own load.
    scenario, seeds = load_scenario("city", light), range(10)
    static = problem.rule("static", scenario, "twin", seeds)
    nearest = Fixed(scenario)
    nearest.decision = replace(static.decision, server=nearest.decision.server)
    assert mean_reward(scenario, static, seeds) >= 0.995 * mean_reward(scenario, nearest, seeds)
    assert mean_reward(scenario, static, seeds) > mean_reward(scenario, "random", seeds)
