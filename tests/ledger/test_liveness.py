"""What a dead validator, a slow pair and lost messages cost."""

import random
from itertools import pairwise

import pytest

from edgeledger.ledger.protocols import PROTOCOLS
from edgeledger.ledger.terms import first_timeout_s, resend_wait_s
from edgeledger.model.timeouts import longest_delay_s, slowest_link_bps
from edgeledger.scenario.loading.load import load_scenario
from tests.ledger.cluster import DELAY_S, Cluster, bits_for, edges, kind_of, make_genesis

# As in the `factory` scenario, where a block takes 0.4 s on the slowest link and 0.08 s on the fastest.
INTERVAL_S, SLACK_S, CROSSING_S = 0.4, 0.87, 0.4


def factory(protocol, crossing_s=CROSSING_S, **terms):
    link_bps = bits_for(10) / crossing_s if crossing_s else 0
    timing = {"interval_s": INTERVAL_S, "slack_s": SLACK_S, "delay_s": DELAY_S, "slowest_link_bps": link_bps}
    return Cluster(make_genesis(protocol=protocol, padding=True, **timing | terms)).start()


def run_under_load(cluster, blocks):
    """A task every 0.2 s. Returns when each block was first final anywhere."""
    times_s, next_task_s = [], 0.0

    def has_new_block():
        return len(cluster.chain) > len(times_s)

    while len(times_s) < blocks:
        assert cluster.clock.now() < 30 + (times_s[-1] if times_s else 0), "the chain has halted"
        if cluster.clock.now() >= next_task_s:
            cluster.submit()
            next_task_s = cluster.clock.now() + 0.2
        cluster.run(next_task_s - cluster.clock.now() + 1e-9, has_new_block)
        times_s += [cluster.clock.now()] * (len(cluster.chain) - len(times_s))
    return times_s


@pytest.mark.parametrize("rule", ["pbft", "pos"])
def test_with_one_of_four_dead_blocks_come_at_nine_tenths_of_the_rate(protocol, rule):
    def blocks_per_s(dead):
        cluster = factory(protocol, rule=rule)
        cluster.emulate_links()
        if dead:
            cluster.stop(dead)
        times_s = run_under_load(cluster, 300)
        first = next((index for index, block in enumerate(cluster.chain) if block.view), 0)
        return (len(times_s) - 1 - first) / (times_s[-1] - times_s[first])

    assert blocks_per_s("edge-3") >= 0.9 * blocks_per_s(None)


def test_an_absence_grows_with_each_miss_and_ends_with_a_block(protocol):
    cluster = factory(protocol)
    cluster.stop("edge-3")
    cluster.commit(30)
    assert [block.height for block in cluster.chain if block.view] == [3, 7, 15]
    cluster.restart("edge-3")
    cluster.commit(10)
    assert [block.height for block in cluster.chain if block.proposer == "edge-3"] == [35, 39]
    cluster.stop("edge-3")
    cluster.commit(8)
    assert [block.height for block in cluster.chain[40:] if block.view] == [43, 47]


def test_timeouts_come_from_a_close_quorum(tmp_path):
    def worst(validators, *pairs):
        stated = ", ".join(f"{{between: [e-{one}, e-{other}], delay: 60 s, rate: 1 kbit/s}}" for one, other in pairs)
        (tmp_path / "far.yaml").write_text(
            "servers: [{name: e, speed: 25 GHz, count: 5}]\nworkload: {cycles: 0.2 Gcycle}\n"
            f"links: {{delay: 5 ms, pairs: [{stated}]}}\nledger: {{validators: {validators}}}\n"
        )
        scenario = load_scenario(str(tmp_path / "far.yaml"))
        return longest_delay_s(scenario), slowest_link_bps(scenario)

    near, far = pytest.approx((0.005, 10e6)), pytest.approx((60, 1e3))
    assert worst(4, (1, 2)) == worst(4, (1, 2), (3, 2), (4, 2)) == near
    assert worst(4, (1, 2), (3, 4)) == worst(2, (1, 2)) == far  # No quorum can do without both, or without either.


def test_one_slow_pair_does_not_halt_a_close_quorum(protocol):
    cluster = factory(protocol, crossing_s=0)
    cluster.route = lambda source, target, *_: [60 if {source.node, target.node} == set(edges(0, 1)) else DELAY_S]
    times_s = run_under_load(cluster, 200)
    assert max(later - earlier for earlier, later in pairwise(times_s)) < INTERVAL_S + SLACK_S
    assert not any(block.view for block in cluster.chain)


@pytest.mark.parametrize("crossing_s", [0, CROSSING_S])
def test_under_three_tenths_loss_nearly_all_gaps_are_within_three_timeouts(protocol, crossing_s):
    cluster, chance = factory(protocol, crossing_s), random.Random(0).random
    cluster.route = lambda _, __, ___, bits: [] if chance() < 0.3 else [DELAY_S + cluster.genesis.crossing_s(bits)]
    gaps_s = sorted(later - earlier for earlier, later in pairwise(run_under_load(cluster, 501)))
    assert gaps_s[494] <= 3 * first_timeout_s(SLACK_S, crossing_s, DELAY_S, PROTOCOLS[protocol].hops)


@pytest.mark.parametrize("kind", ["transactions", "proposal", "prepare", "commit"])
def test_lost_messages_of_one_kind_cost_a_quarter_of_the_slack_and_no_view(protocol, kind):
    cluster = factory(protocol, crossing_s=0)

    def lost(source, target, message):
        reaches_another = kind == "transactions" and target != "edge-1"
        return kind_of(message) == kind and cluster.clock.now() < 0.1 and not reaches_another

    cluster.lose(lost)
    cluster.commit(within_s=resend_wait_s(SLACK_S, DELAY_S) + 10 * DELAY_S)
    assert cluster.clock.now() > SLACK_S / 4 and cluster.chain[0].view == 0


@pytest.mark.parametrize("validators", [4, 7, 16])
def test_a_block_takes_only_the_protocols_own_messages(protocol, validators):
    cluster = factory(protocol, servers=validators)
    cluster.emulate_links()
    kinds, route = set(), cluster.route
    cluster.route = lambda *message: kinds.add(kind_of(message[2])) or route(*message)
    run_under_load(cluster, 11)
    expected = {"pbft": 2 * validators * (validators - 1), "hotstuff": 5 * (validators - 1)}[protocol]
    assert [cluster.messages[height] for height in range(1, 11)] == [expected] * 10
    assert not kinds & {"ready", "waiting", "timeout"}


def test_an_idle_cell_with_no_interval_tells_the_leader_alone_until_that_fails(protocol):
    cluster, told = Cluster(make_genesis(protocol=protocol, interval_s=0)).start(), []
    cluster.lose(lambda source, target, message: message.HasField("transactions") and told.append(target))
    cluster.commit(2)
    assert told == ["edge-1", "edge-2"]
    cluster.stop("edge-3")
    cluster.commit(within_s=resend_wait_s(1, 0) + 1.1)


def test_a_locked_block_is_finished_after_a_power_cut_even_if_no_work_is_left(protocol):
    """All three have left view 0, and the one with no lock has nothing of its own to wait for."""
    cluster = factory(protocol)
    cluster.stop("edge-3")

    def lost(source, target, message):
        kind = kind_of(message)
        return kind in ("commit", "timeout", "waiting") or (kind == "prepare" and target == "edge-0")

    cluster.lose(lost)
    cluster.submit()
    cluster.run(5)
    assert not cluster.chain and all(cluster[node].status().view == 1 for node in edges(0, 1, 2))
    cluster.lose()
    for node in ("cell-0", *edges(0, 1, 2)):
        cluster.restart(node)
    assert cluster.run(10, lambda: cluster.recorded)
