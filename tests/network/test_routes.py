from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from edgeledger.model import capacity, routes
from edgeledger.model.network import network_of, observed_routes, route_delays_s
from edgeledger.model.overview import overview
from edgeledger.model.rates import bits_by, longest_s, steps_of, trace_through_s
from edgeledger.model.timeouts import longest_delay_s, slowest_link_bps
from edgeledger.scenario.world import delays_s, uplink_bps
from tests.network.building import build, link


def route(scenario, one, other, at_s=0.0):
    net, names = network_of(scenario), list(scenario.target_index)
    way = [names.index(one)]
    while names[way[-1]] != other:
        taken = routes.next_link(net, routes.table_at(net, at_s), way[-1], names.index(other))
        if taken == routes.NO_LINK:
            return None
        assert net.links[taken]["tail"] == way[-1]
        way.append(net.links[taken]["head"])
    return [names[vertex] for vertex in way]


@pytest.mark.parametrize("seed", range(4))
def test_routes_have_the_least_delay_before_during_and_after_cuts(tmp_path, seed):
    draw, servers = np.random.default_rng(seed), ("a", "b", "c", "d")
    names = [*servers, *(f"r{number}" for number in range(16))]
    shape = nx.relabel_nodes(nx.connected_watts_strogatz_graph(20, 4, 0.5, seed=seed), dict(enumerate(names)))
    graph = nx.DiGraph((*pair, {"ms": int(draw.integers(0, 6))}) for pair in shape.to_directed().edges)
    links = [{"from": u, "to": v, "rate": "1 Mbit/s", "delay": f"{ms} ms"} for u, v, ms in graph.edges(data="ms")]
    cut = [list(shape.edges)[index] for index in draw.choice(len(shape.edges), 18, replace=False)]
    faults = [{"at": "2 s", "for": "3 s", "cut": list(pair)} for pair in cut]
    scenario = build(tmp_path, links, servers, names[4:], faults=faults)
    without = nx.restricted_view(graph, [], [*cut, *(pair[::-1] for pair in cut)])
    for at_s, table, known in ((0, 0, graph), (2, 1, without), (5, 0, graph)):
        for one, other in np.ndindex(4, 4):
            way = route(scenario, servers[one], servers[other], at_s)
            assert (way is not None) == nx.has_path(known, servers[one], servers[other])
            if way:
                least_ms = nx.shortest_path_length(known, servers[one], servers[other], "ms")
                assert sum(known.edges[pair]["ms"] for pair in pairwise(way)) == least_ms
                assert route_delays_s(scenario)[table, one, other] == pytest.approx(least_ms / 1000)


def test_a_tie_goes_to_fewer_hops_and_then_to_the_faster_link(tmp_path):
    slow = [link("a", "x", "1 Mbit/s", "0.1 s"), link("x", "b", "1 Mbit/s", "0.2 s")]
    fast = [link("a", "y", "2 Mbit/s", "0.2 s"), link("y", "b", "2 Mbit/s", "0.1 s")]
    assert route(build(tmp_path, slow + fast, routers="xy"), "cell-1", "b") == ["cell-1", "a", "y", "b"]
    direct = build(tmp_path, [*slow, *fast, link("a", "b", "1 kbit/s", "0.3 s")], routers="xy")
    assert route(direct, "b", "cell-1") == ["b", "a", "cell-1"]
    assert route(direct, "controller", "b") == ["controller", "a", "b"]
    assert route(direct, "b", "controller") == ["b", "a", "controller"]


def test_a_route_adds_up_its_links(tmp_path):
    scenario = build(tmp_path, [link("a", "r", "5 Mbit/s", "2 ms"), link("r", "b", "2 Mbit/s", "20 ms")], routers="r")
    assert uplink_bps(scenario)[0] == pytest.approx([10e6, 1e6 / (0.1 + 0.2 + 0.5)])
    assert delays_s(scenario)[2] == pytest.approx([0.001, 0.023, 0, 0.001])
    net = network_of(scenario)
    seen = observed_routes(scenario, net, 0.0, np.where(net.links["head"] == 1, 0.3, 0.0))
    assert seen["route_bps"] == pytest.approx(uplink_bps(scenario))
    assert seen["route_delay_s"][0] == pytest.approx([0.001, 0.023])
    assert seen["route_backlog_s"][0] == pytest.approx([0, 0.297])
    assert seen["link_backlog_s"] == pytest.approx(np.array([[0, 0.298], [0, 0]]))


def test_timeouts_allow_for_every_copy_of_a_block_on_a_shared_link(tmp_path):
    star = [link(name, "hub", "10 Mbit/s", "4 ms") for name in "abcd"]
    scenario = build(tmp_path, star, "abcd", ["hub"], ledger={"consensus": "pbft", "validators": 4})
    assert slowest_link_bps(scenario) == pytest.approx(10e6 / (3 + 1))
    assert longest_delay_s(scenario) == pytest.approx(0.008)


def test_capacity_counts_only_the_cycles_that_tasks_can_reach(tmp_path):
    links = [link("a", "r", "5 Mbit/s"), link("r", "b", "1 Gbit/s"), link("r", "c", "1 Gbit/s")]
    scenario = build(tmp_path, links, "abc", "r")
    assert capacity.executed_per_s(scenario) == pytest.approx(100 + 5)
    assert any("about 105 can reach a CPU" in line for line in overview(scenario))


def test_the_overview_warns_when_the_only_fast_server_is_too_far(tmp_path):
    servers = [{"name": "a", "speed": "1 MHz"}, "b"]
    scenario = build(tmp_path, [link("a", "b", "1 Mbit/s", "200 ms")], servers, workload={"deadline": "1 s"})
    assert any("a result takes about 1.51 s at best" in line for line in overview(scenario))


@pytest.mark.parametrize("seed", range(5))
def test_a_trace_carries_exactly_the_bits_and_no_start_is_worse_than_the_longest(seed):
    draw = np.random.default_rng(seed)
    steps = steps_of(np.append(0, np.sort(draw.random(7))), draw.permutation([0, 0, 0, 1, 2, 3, 5, 8]) * 1e6, 1.0)
    bits, taken_s = draw.uniform(1e4, 5e6), []
    for start_s in [*draw.uniform(0, 5, 300), *steps["start_s"]]:
        end_s = trace_through_s(steps, 0, 8, start_s, bits)
        assert bits_by(steps, 0, 8, end_s) - bits_by(steps, 0, 8, start_s) == pytest.approx(bits)
        assert bits_by(steps, 0, 8, end_s - 1e-6) < bits_by(steps, 0, 8, end_s)
        taken_s.append(end_s - start_s)
    assert max(taken_s) - 1e-6 <= longest_s(steps, bits) <= max(taken_s) + 0.05
