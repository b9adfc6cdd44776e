from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest
import saga
from saga.schedulers.heft import HeftScheduler

from edgeledger.controller.cells.heft import Heft, plan
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.scenario.loading.load import load_scenario
from tests.cells.playing import episode_of
from tests.twin.graphs import ONE_TASK, idle_system

SPEEDS_GHZ, LINK_BPS = (1.0, 1.3, 2.1), 10e6


def random_system(seed, steps):
    graph = {"random": {"steps": steps, "width": 4, "data_per_gcycle": "1 Mbit", "seed": seed}}
    return idle_system("radio.rate=1 Gbit/s", graph=graph, speeds=SPEEDS_GHZ, size="1 bit")


def saga_schedule(scenario):
    """Each step's server, start and end."""
    [graph], servers = scenario.workload.graphs, [str(server) for server in range(len(SPEEDS_GHZ))]
    network = saga.Network.create(
        [(name, 1e9 * speed) for name, speed in zip(servers, SPEEDS_GHZ, strict=True)],
        [(one, other, LINK_BPS) for one, other in combinations(servers, 2)],
    )
    edges = zip(map(str, graph.parent), map(str, graph.child), graph.bits, strict=True)
    tasks = saga.TaskGraph.create([(str(step), cycles) for step, cycles in enumerate(graph.cycles)], list(edges))
    schedule = HeftScheduler().schedule(network, tasks)
    steps = [schedule.get_scheduled_task(str(step)) for step in range(len(graph.names))]
    return np.array([(int(step.node), step.start, step.end) for step in steps]).T


def needs_no_queue(scenario, server, start_s, end_s):
    """Whether no two outputs are on a link at once, and each server runs its steps in the order that they are ready."""
    [graph] = scenario.workload.graphs
    sender, receiver, sent_s = server[graph.parent], server[graph.child], end_s[graph.parent]
    arrived_s, ready_s = sent_s + (sender != receiver) * graph.bits / LINK_BPS, np.zeros(len(server))
    np.maximum.at(ready_s, graph.child, arrived_s)
    links_free = all(
        (sender[a], receiver[a]) != (sender[b], receiver[b]) or min(arrived_s[[a, b]]) <= max(sent_s[[a, b]])
        for a, b in combinations(range(len(sender)), 2)
    )
    pairs = [(a, b) for a, b in combinations(range(len(server)), 2) if server[a] == server[b]]
    return links_free and all((start_s[a] < start_s[b]) == (ready_s[a] <= ready_s[b] + 1e-9) for a, b in pairs)


@pytest.mark.parametrize("seed", range(8))
def test_the_plan_is_that_of_an_independent_implementation(seed):
    scenario = random_system(seed, 30)
    server, _, end_s = saga_schedule(scenario)
    placed, done_s = Heft(scenario).schedule(CellsTwin(scenario, [ONE_TASK]).observe())
    assert placed[0].tolist() == server.tolist()
    np.testing.assert_allclose(done_s[0], end_s, atol=1e-6)


def test_the_twins_makespan_is_that_of_an_independent_implementation_where_nothing_queues():
    compared = 0
    for seed in range(30):
        scenario = random_system(seed, 7)
        server, start_s, end_s = saga_schedule(scenario)
        if needs_no_queue(scenario, server, start_s, end_s):
            compared += 1
            assert episode_of(scenario, "heft", ONE_TASK).tasks["latency_s"] == pytest.approx([end_s.max()], abs=1e-6)
    assert compared >= 5


@pytest.mark.parametrize("rule", ["earliest-finish", "heft", "greedy"])
@pytest.mark.parametrize(("link", "servers", "most_s"), [("10 Mbit/s", 2, 6.6), ("100 kbit/s", 1, 8.0)])
def test_a_diamonds_branches_part_only_if_the_link_is_fast_enough(rule, link, servers, most_s):
    episode = episode_of(idle_system(f"links.rates=[{link}]"), rule, ONE_TASK)
    assert len(set(episode.steps["server"])) == servers
    assert episode.tasks["latency_s"][0] <= most_s + 1e-6


def test_heft_plans_around_the_work_that_is_queued():
    scenario = idle_system()
    seen = CellsTwin(scenario, [ONE_TASK]).observe()
    seen.queue_tasks[0, 0], seen.queue_cycles[0, 0] = 1, 50e9
    placed, done_s = Heft(scenario).schedule(seen)
    assert placed.tolist() == [[1] * 4]
    assert done_s.max() == pytest.approx(8)


def test_a_first_decision_with_no_task_already_runs_the_compiled_planner():
    scenario = load_scenario("continuum", ["duration=1 s"])
    seen = CellsTwin(scenario, [0]).observe()
    with patch("edgeledger.controller.cells.heft.plan", wraps=plan) as planner:
        decision = Heft(scenario).decide(seen)
    assert (seen.new_tasks.sum(), decision.task_server.size, planner.call_count) == (0, 0, 1)
