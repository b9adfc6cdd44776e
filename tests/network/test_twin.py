"""Times worked out by hand. A task is 1 Mbit, so its cell's radio takes 0.1 s and then 1 ms."""

import heapq
from collections import defaultdict

import networkx as nx
import numpy as np
import pytest

from edgeledger.controller.cells.rollouts import Rollouts
from edgeledger.model.network import network_of, observed_routes
from edgeledger.model.timeouts import slowest_link_bps, view_slack_s
from tests.cells.playing import Fixed, episode_of, has, play
from tests.network.building import build, link

CHAIN = [link("a", "r", "5 Mbit/s", "2 ms"), link("r", "b", "2 Mbit/s", "20 ms")]
RING = [link("a", "b", "1 Mbit/s", "1 ms"), link("a", "r", "5 Mbit/s", "10 ms"), link("r", "b", "5 Mbit/s", "10 ms")]
FILE_OF_RATES = {"file": "link.csv", "time": {"column": "t", "unit": "s"}, "rate": {"column": "mbps", "unit": "Mbit/s"}}


def to_b(scenario, **options):
    """Tasks that arise from the second slot on all go to server `b`."""
    return episode_of(scenario, Fixed(scenario, [1] * scenario.cells.count), **options)


def load_of(scenario, episode, one, other):
    links, vertex = network_of(scenario).links, scenario.target_index
    (row,) = np.flatnonzero((links["tail"] == vertex[one]) & (links["head"] == vertex[other]))
    return {name: column[row] for name, column in episode.links.items()}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "link.csv").write_text("t,mbps\n0,4\n1,0\n2,3\n10,3\n")
    (tmp_path / "link.up").write_text("100\n100\n400\n900\n2200\n2999\n")
    return tmp_path


def test_a_task_is_stored_and_forwarded_at_each_hop(folder):
    tasks = to_b(build(folder, CHAIN, routers="r", tasks=[(1, 1)])).tasks
    assert tasks["upload_s"] == pytest.approx([0.101 + 0.202 + 0.52])
    assert tasks["latency_s"] == pytest.approx([0.823 + 0.01 + 0.023])


def test_tasks_of_two_cells_share_a_bottleneck_in_order_of_arrival(folder):
    scenario = build(folder, CHAIN, routers="r", tasks=[(1, 1), (1, 1), (1.05, 2)])
    episode = to_b(scenario)
    assert episode.tasks["upload_s"] == pytest.approx([0.823, 1.823, 1.323 - 0.05])
    expected = {"messages": 3, "bits": 3e6, "busy_s": 1.5, "waited_s": 0.3 + 0.6}
    assert load_of(scenario, episode, "r", "b") == pytest.approx(expected)
    assert load_of(scenario, episode, "b", "r")["bits"] == 0


def test_each_direction_has_its_own_rate_delay_and_route(folder):
    links = [
        {"from": "a", "to": "b", "rate": "2 Mbit/s", "delay": "5 ms"},
        {"from": "b", "to": "r", "rate": "1 Mbit/s", "delay": "30 ms"},
        {"from": "r", "to": "a", "rate": "4 Mbit/s", "delay": "7 ms"},
    ]
    tasks = to_b(build(folder, links, routers="r", tasks=[(1, 1)], workload={"result_size": "200 kbit"})).tasks
    assert tasks["upload_s"] == pytest.approx([0.101 + 0.505])
    assert tasks["finality_s"] == pytest.approx([0.23 + 0.057 + 0.021])


def test_a_task_waits_behind_a_block(folder):
    ledger = {"consensus": "pbft", "validators": 2, "block_sizes": ["2 Mbit"], "intervals": ["0 s"], "padding": True}
    ledger |= {"signature_cycles": "0 cycle", "mac_cycles": "0 cycle"}
    scenario = build(folder, [link("a", "b", "2 Mbit/s", "5 ms")], tasks=[(1, 1), (2, 1), (3, 1)], ledger=ledger)
    episode = to_b(scenario)
    # The first record is at `b` at 1.628 s. That block is at `a` 1.005 s later, and its vote is back after 5 ms more.
    assert episode.blocks["proposer"][:2].tolist() == [1, 0]
    assert episode.blocks["proposed_s"][0] == pytest.approx(1.606 + 0.01 + 0.006 + 0.006)
    assert episode.blocks["committed_s"][0] == pytest.approx(1.628 + 1.01)
    # The second block holds the link from `a` for a second, and the third task is at `a` at 3.101 s.
    free_s = episode.blocks["proposed_s"][1] + 1
    assert 3.6 < free_s < 3.7
    assert episode.tasks["upload_s"] == pytest.approx([0.606, 0.606, free_s + 0.505 - 3])


def test_copies_of_a_block_share_the_proposers_link(folder):
    ledger = {"consensus": "pbft", "validators": 4, "block_sizes": ["1 Mbit"], "padding": True}
    ledger |= {"signature_cycles": "0 cycle", "mac_cycles": "0 cycle"}
    star = [link(name, "hub", "10 Mbit/s", "1 ms") for name in "abcd"]
    blocks = to_b(build(folder, star, "abcd", ["hub"], tasks=[(1, 1)], ledger=ledger)).blocks
    # A quorum needs the second copy, which is through its second link after 0.3 s.
    assert blocks["committed_s"] - blocks["proposed_s"] == pytest.approx([0.302 + 2 * 0.002])


@pytest.mark.parametrize("where", ["link", "radio", "radio on the mesh"])
def test_an_outage_holds_an_upload(folder, where):
    rate = FILE_OF_RATES
    links = {"link": [link("a", "b", rate)], "radio": [link("a", "b", "1000 Gbit/s")]}.get(where)
    radio = {"rate": "1000 Gbit/s" if where == "link" else rate}
    scenario = build(folder, links, tasks=[(0.25, 1)], radio=radio, workload={"size": "9 Mbit"})
    delay_s = 0.001 * (4 / 3 if where == "link" else 1)  # Reaching the link 1 ms later leaves 4 kbit more for the end.
    assert to_b(scenario).tasks["upload_s"] == pytest.approx([4 - 0.25 + delay_s], abs=1e-4)


def test_a_mahimahi_trace_gives_its_packets_and_repeats(folder):
    radio = {"rate": {"file": "link.up", "format": "mahimahi"}}
    scenario = build(folder, None, tasks=[(0, 1)] * 8, radio=radio, workload={"size": "12 kbit"})
    ends_s = to_b(scenario).tasks["upload_s"]
    assert ends_s == pytest.approx([0.1, 0.1, 0.4, 0.9, 2.2, 2.999, 3.099, 3.099], abs=0.005)


def test_traffic_goes_round_a_cut_and_comes_back(folder):
    faults = [{"at": "3.5 s", "for": "2.5 s", "cut": ["b", "a"]}]
    tasks = to_b(build(folder, RING, routers="r", tasks=[(1, 1), (3, 1), (5, 1), (7, 1)], faults=faults)).tasks
    # The second is on the link as it is cut, and starts again from `a`.
    assert tasks["upload_s"] == pytest.approx([1.102, 0.5 + 0.42, 0.101 + 0.42, 1.102])
    assert tasks["finality_s"] == pytest.approx([0.002, 0.021, 0.021, 0.002])


def test_a_task_with_no_route_is_sent_to_another_server(folder):
    episode = to_b(build(folder, CHAIN, routers="r", tasks=[(1, 1)], faults=[{"at": "1.2 s", "cut": ["r", "b"]}]))
    assert (has(episode, "on_time").tolist(), episode.tasks["server"].tolist()) == ([True], [0])


def test_slow_link_and_lose_strike_a_link_between_routers(folder):
    links = [link("a", "x", "10 Mbit/s"), link("x", "y", "10 Mbit/s"), link("y", "b", "10 Mbit/s")]
    slow = [{"at": "0 s", "slow_link": ["x", "y"], "factor": 0.25}]
    assert to_b(build(folder, links, routers="xy", tasks=[(1, 1)], faults=slow)).tasks["upload_s"] == pytest.approx(
        [0.101 + 0.1 + 0.4 + 0.1]
    )
    lossy = [{"at": "0.5 s", "lose": ["x", "y"], "share": 1}]
    assert to_b(build(folder, links, routers="xy", tasks=[(1, 1)], faults=lossy)).tasks["server"].tolist() == [0]


def test_an_observation_gives_the_time_that_a_task_then_takes(folder):
    scenario = build(folder, CHAIN, routers="r", tasks=[(1, 1)] * 4 + [(2, 2)])
    seen = []
    tasks = to_b(scenario, watch=lambda observation, _: seen.append(observation[0])).tasks
    now = seen[2]
    assert now.route_backlog_s[1] == pytest.approx([0, 1.303 - 0.003])
    assert now.route_bps[1] == pytest.approx([10e6, 1.25e6])
    assert now.route_delay_s[1] == pytest.approx([0.001, 0.023])
    assert tasks["upload_s"][-1] == pytest.approx(1.303 + 0.52)
    for name, value in observed_routes(scenario, network_of(scenario), 2.0, now.hop_backlog_s).items():
        assert getattr(now, name) == pytest.approx(value)


@pytest.mark.parametrize("policy", ["earliest-finish", "greedy"])
@pytest.mark.parametrize("choice", ["per_task", "per_cell"])
def test_rules_leave_a_route_that_has_become_slow(folder, policy, choice):
    servers = [{"name": "a", "speed": "10 MHz"}, {"name": "b", "speed": "2 GHz"}, {"name": "c", "speed": "100 MHz"}]
    links = [link("a", "b", "50 Mbit/s"), link("a", "c", "50 Mbit/s")]
    faults = [{"at": "3 s", "for": "3 s", "slow_link": ["a", "b"], "factor": 0.01}]
    cells, workload = {"count": 1, "server_choice": choice}, {"arrivals": "slot"}
    scenario = build(
        folder, links, servers, (), [(1, 1), (4, 1), (8, 1)], cells=cells, workload=workload, faults=faults
    )
    assert episode_of(scenario, policy).tasks["server"].tolist() == [1, 2, 1]


def test_earliest_finish_counts_the_tasks_that_it_has_put_on_a_link(folder):
    servers = [{"name": "a", "speed": "1 MHz"}, {"name": "b", "speed": "1 GHz"}, {"name": "c", "speed": "1 GHz"}]
    links = [link("a", "b", "2 Mbit/s"), link("a", "c", "1.9 Mbit/s")]
    scenario = build(folder, links, servers, (), [(1, cell + 1) for cell in range(4)], workload={"arrivals": "slot"})
    assert episode_of(scenario, "earliest-finish").tasks["server"].tolist() == [1, 2, 1, 2]


def test_the_ledger_rule_unseats_a_validator_behind_a_long_route(folder):
    star = [link(name, "hub", "100 Mbit/s", "300 ms" if name == "b" else "1 ms") for name in "abcde"]
    scenario = build(folder, star, "abcde", ["hub"], ledger={"consensus": "pbft", "validators": 4})
    assert episode_of(scenario, "nearest").slots["validators"][-1].tolist() == [True, False, True, True, True]


def random_network(folder, seed, faulty):
    draw = np.random.default_rng(seed)
    names = [*"abcd", "r0", "r1", "r2"]
    ring = draw.permutation(names).tolist()
    pairs = [*zip(ring, [*ring[1:], ring[0]], strict=True), (ring[0], ring[3])]
    rates = ["4 Mbit/s", "20 Mbit/s", FILE_OF_RATES]
    links = [link(*pair, rates[draw.integers(3)], f"{draw.integers(20)} ms") for pair in pairs]
    kinds = [{"cut": None}, {"cut": None}, {"lose": None, "share": 0.3}, {"slow_link": None, "factor": 0.2}]
    faults = [{"at": f"{draw.uniform(0, 8):.2f} s", "for": "2 s", "kill": names[draw.integers(4)]}]
    for _ in range(5):
        kind, pair = kinds[draw.integers(4)], [*pairs, ("cell-1", "a")][draw.integers(len(pairs) + 1)]
        named = {key: value or list(pair) for key, value in kind.items()}
        faults.append({"at": f"{draw.uniform(0, 8):.2f} s", "for": f"{draw.integers(1, 4)} s", **named})
    if not faulty:  # It changes nothing, but the twin lets views time out only once some fault has struck.
        faults = [{"at": "0 s", "slow": "a", "factor": 1}]
    return build(
        folder,
        links,
        "abcd",
        names[4:],
        [(round(at_s, 3), 1 + number % 3) for number, at_s in enumerate(np.sort(draw.uniform(0, 9, 30)))],
        workload={"result_size": "100 kbit", "arrivals": ["slot", "continuous"][seed % 2]},
        ledger={"consensus": ["pbft", "hotstuff"][seed // 2 % 2], "validators": 4, "block_sizes": ["1 Mbit"]},
        faults=faults,
        drain="200 s",
    )


@pytest.mark.parametrize("seed", range(8))
def test_every_task_has_one_outcome_whatever_strikes_the_network(folder, seed):
    scenario = random_network(folder, seed, faulty=True)
    (episode, again), _ = play(scenario, ["random", "round-robin", "earliest-finish", "greedy"][seed % 4], [0, 0])
    final = has(episode, "on_time") | has(episode, "late")
    assert (final | has(episode, "failed") | has(episode, "rejected")).sum() == 30
    assert final.sum() == episode.blocks["records"].sum() >= 20
    assert (episode.tasks["upload_s"][final] >= 0.101 - 1e-9).all()
    np.testing.assert_equal(episode.tasks, again.tasks)


@pytest.mark.parametrize("seed", range(8))
def test_payloads_and_outages_cause_no_view_change(folder, seed):
    scenario = random_network(folder, seed, faulty=False)
    episode = episode_of(scenario, "round-robin")
    assert len(episode.blocks["view"]) > 2
    assert not episode.blocks["view"].any()
    assert view_slack_s(scenario) + 1e6 / slowest_link_bps(scenario) < 60


@pytest.mark.parametrize("seed", range(4))
def test_uploads_agree_with_a_plain_simulation_over_shortest_paths(folder, seed):
    draw, names = np.random.default_rng(seed), [*"abcd", "r0", "r1", "r2", "r3"]
    graph = nx.relabel_nodes(nx.connected_watts_strogatz_graph(8, 2, 0.3, seed=seed), dict(enumerate(names)))
    for _, _, terms in graph.edges(data=True):
        terms.update(mbps=int(draw.integers(3, 12)), us=int(draw.integers(100, 20_000)))
    links = [link(u, v, f"{terms['mbps']} Mbit/s", f"{terms['us']} us") for u, v, terms in graph.edges(data=True)]
    offered = [(round(at_s, 4), 1 + number % 3) for number, at_s in enumerate(np.sort(draw.uniform(1, 4, 30)))]
    scenario = build(folder, links, "abcd", names[4:], offered, drain="60 s")

    # Each entry is a task at the start of the rest of its way. The earliest books its next link first.
    waiting, free_s, expected_s = [], defaultdict(float), np.zeros(len(offered))
    for task, (at_s, cell) in enumerate(offered):
        graph.add_edge(cell, "a", mbps=10, us=1000)
        heapq.heappush(waiting, (at_s, task, nx.shortest_path(graph, cell, names[cell], "us")))
    while waiting:
        at_s, task, (here, *onward) = heapq.heappop(waiting)
        expected_s[task] = at_s - offered[task][0]
        if onward:
            hop = here, onward[0]
            free_s[hop] = max(free_s[hop], at_s) + 1 / graph.edges[hop]["mbps"]
            heapq.heappush(waiting, (free_s[hop] + graph.edges[hop]["us"] / 1e6, task, onward))
    assert episode_of(scenario, Fixed(scenario, [1, 2, 3])).tasks["upload_s"] == pytest.approx(expected_s)


def test_a_rollout_waits_for_the_observed_backlog_and_goes_round_a_cut(folder):
    def foreseen_and_real_s(faults):
        tasks, workload = [(1, 1)] * 3 + [(2, 2)], {"arrivals": "slot"}
        scenario, seen = build(folder, RING, routers="r", tasks=tasks, workload=workload, faults=faults), []
        episode = to_b(scenario, watch=lambda observation, decision: seen.append((observation, decision)))
        rollouts, (observation, decision) = Rollouts(scenario), seen[2]
        rollouts.restore(observation)
        return rollouts.play(decision[:, None]).settled_s[0, 0], episode.tasks["latency_s"][-1]

    foreseen_s, real_s = foreseen_and_real_s([])
    assert foreseen_s == pytest.approx(real_s)
    assert real_s > 3
    foreseen_s, real_s = foreseen_and_real_s([{"at": "0.5 s", "cut": ["a", "b"]}])
    assert foreseen_s == pytest.approx(real_s, abs=0.03)
    assert real_s < 0.7
