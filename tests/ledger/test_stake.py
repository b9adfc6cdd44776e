"""Proof of stake, tokens, convictions, and a user's own rule."""

import runpy
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from edgeledger.ledger.errors import Rejected, RuleError
from edgeledger.ledger.genesis import MICROTOKENS
from edgeledger.ledger.keys import Verifier
from edgeledger.ledger.rules import Pbft, Pos, make_rule
from edgeledger.ledger.state import State
from edgeledger.ledger.statements import (
    Assignment,
    conviction_transaction,
    sign_mismatch,
    sign_order,
    sign_results,
    task_transaction,
)
from edgeledger.ledger.transactions import equivocation_transaction
from edgeledger.proto import ledger_pb2 as pb
from tests.ledger.cluster import Cluster, edges, make_genesis
from tests.ledger.forgery import next_block, vote

EXAMPLE = Path(__file__).parents[2] / "examples" / "committee_rule.py"


def standing_of(genesis):
    state = State(Verifier(genesis))
    return state.standing(1, state.asked)


def test_proposers_are_drawn_in_proportion_to_stake_without_replacement():
    standing = standing_of(make_genesis(rule="pos", stakes=[10, 20, 30, 40]))
    orders = [Pos().proposers(replace(standing, height=height)) for height in range(10_000)]
    assert all(sorted(order) == list(standing.validators) for order in orders)
    first = Counter(order[0] for order in orders)
    assert [first[node] / 10_000 for node in standing.validators] == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.015)
    second = Counter(order[1] for order in orders if order[0] == "edge-3")
    assert second["edge-2"] / first["edge-3"] == pytest.approx(0.5, abs=0.025)


def test_nudging_a_balance_seldom_changes_the_proposer():
    standing = standing_of(make_genesis(rule="pos", stakes=[10**6] * 4))
    nudged = replace(standing, balances={**standing.balances, "edge-0": 10**6 + 100})
    draws = [[Pos().proposers(replace(each, height=h))[0] for each in (standing, nudged)] for h in range(1000)]
    assert sum(one != other for one, other in draws) <= 1


def test_the_committee_is_ranked_by_eq_2_with_ties_by_stake_then_index():
    genesis = make_genesis(6, 3, rule="pos", seats_by_stake=True, stakes=[10, 39, 30, 40, 30, 20])
    assert Pos().committee(standing_of(genesis)) == ["edge-3", "edge-1", "edge-2"]


def test_earnings_win_a_seat():
    cluster = Cluster(make_genesis(5, 4, rule="pos", seats_by_stake=True, stakes=[9000, 8000, 2500, 7000, 0])).start()
    cluster.commit(4, server="edge-4")
    seated = [block.next_settings.validators for block in cluster.chain]
    assert seated == [edges(0, 1, 2, 3)] * 3 + [edges(0, 1, 3, 4)]  # The third block earns it, and the fourth seats it.


def test_under_pos_the_controller_may_name_the_committee_and_stake_picks_the_proposer():
    cluster = Cluster(make_genesis(5, 4, rule="pos", stakes=[10**12, 1, 1, 10**9, 1])).start()
    cluster.run(0.1)
    cluster.change(edges(1, 2, 3, 4))
    cluster.commit(6)
    assert [block.proposer for block in cluster.chain] == ["edge-0"] + ["edge-3"] * (len(cluster.chain) - 1)


def test_tokens_match_paper_a_eq_23():
    """The first worked example: 800 kbit offloaded to server 0, with servers 1 and 2 verifying server 3's block."""
    stakes = [stake * MICROTOKENS for stake in (10, 20, 30, 40)]
    terms = {"header_bits": 16_000, "record_ratio_ppm": 100_000, "verify_cycles_per_bit": 500}
    genesis = make_genesis(stakes=stakes, capacity=100, microtokens_per_gcycle=1_600_000, **terms)
    cluster = Cluster(genesis).start()
    cluster.run(0.1)
    cluster.change(edges(1, 2, 3), capacity=100)
    cluster.run(1)
    before = cluster["cell-0"].state.balances
    assert cluster["cell-0"].state.proposers[0] == "edge-3"

    order = sign_order(cluster.signers["cell-0"], "edge-0", [Assignment(0, 1, 0, 800_000, 400_000_000, 1, b"")])
    cluster["cell-0"].submit(task_transaction(order, sign_results(cluster.signers["edge-0"], order, [b"result"])))
    cluster.run(1)
    assert cluster.chain[-1].facts.charged_bits == 96_000
    paid = [balance - before[node] for node, balance in cluster["cell-0"].state.balances.items()]
    assert paid == [640_000, 76_800, 76_800, 0]


def test_unanimous_blocks_are_counted_and_a_crash_does_not_halt_the_chain():
    cluster = Cluster(make_genesis()).start()
    cluster.commit(10)
    cluster.stop("edge-3")
    cluster.commit(10)
    assert (cluster["edge-0"].state.height, cluster["edge-0"].status().unanimous_blocks) == (20, 10)


@pytest.mark.parametrize("rule", ["pbft", "pos"])
@pytest.mark.parametrize(("servers", "left"), [(5, edges(0, 2, 3, 4)), (4, edges(0, 2, 3))])
def test_an_equivocator_loses_its_stake_and_its_seat_for_good(rule, servers, left):
    cluster = Cluster(make_genesis(servers, 4, rule=rule, stakes=[1, 10**6, 1, 1, 1])).start()
    cluster.misbehave("edge-1", "equivocate")
    cluster.commit(3, server="edge-1")
    cluster.change(edges(0, 1, 2, 3))
    cluster.commit(3, server="edge-1")
    state = cluster["cell-0"].state
    assert (state.convicted, state.balances["edge-1"]) == ({"edge-1": "equivocation"}, 0)
    assert state.settings.validators == left


def test_a_dead_replacement_does_not_keep_an_equivocator_seated():
    cluster = Cluster(make_genesis(5, 4)).start()
    cluster.stop("edge-4")
    cluster.commit(8)
    cluster.misbehave("edge-1", "equivocate")
    cluster.commit(3)
    assert cluster["cell-0"].state.settings.validators == edges(0, 2, 3)


def test_the_only_validator_keeps_its_seat_and_honest_votes_are_no_evidence():
    cluster = Cluster(make_genesis(1)).start()
    one, other = (next_block(cluster["cell-0"].state, [cluster.task()]) for _ in range(2))
    first = vote(cluster, "edge-0", pb.PREPARE, one)
    for second in first, vote(cluster, "edge-0", pb.PREPARE, other, view=1), vote(cluster, "edge-0", pb.COMMIT, other):
        with pytest.raises(Rejected, match="not an equivocation"):
            cluster["cell-0"].submit(equivocation_transaction(first, second))
    cluster.faulty.add("edge-0")
    cluster["cell-0"].submit(equivocation_transaction(first, vote(cluster, "edge-0", pb.PREPARE, other)))
    cluster.commit(2)
    state = cluster["cell-0"].state
    assert (state.balances, state.settings.validators) == ({"edge-0": 0}, edges(0))


@pytest.mark.parametrize("behaviour", ["silent", "invalid"])
def test_a_bad_proposer_costs_one_timeout(behaviour):
    cluster = Cluster(make_genesis()).start()
    cluster.misbehave("edge-1", behaviour)
    cluster.commit(within_s=1.05)
    assert (cluster.chain[0].proposer, cluster.chain[0].view) == ("edge-2", 1)
    cluster.misbehave("edge-1", None)
    cluster.commit(4, within_s=0.2)
    assert cluster.chain[4].proposer == "edge-1"


def accusation(cluster, record, accusers, recomputed=b"right"):
    return [sign_mismatch(cluster.signers[node], record, recomputed) for node in accusers]


def test_a_convicted_cheats_records_can_be_superseded_and_no_others():
    cluster = Cluster(make_genesis(5, 4, cloud=True)).start()
    cluster.commit(task_ids=[1, 2], server="edge-3", result=b"wrong")
    cluster.commit(task_ids=[3], server="edge-0")
    cluster.faulty.add("edge-3")
    mismatches = accusation(cluster, cluster.recorded["cell-0", 1, 0], [*edges(0, 1, 2), "cloud"])
    cluster["cell-0"].submit(conviction_transaction(mismatches))
    cluster.run(1)
    state = cluster["cell-0"].state
    assert (state.convicted, state.balances["edge-3"]) == ({"edge-3": "cheating"}, 0)
    assert state.proposers[-1] == "edge-3"
    assert [state.is_recorded("cell-0", task_id, 0) for task_id in (1, 2, 3)] == [False, False, True]

    with pytest.raises(Rejected, match="executed by a cheat"):
        cluster.submit(task_ids=[2], server="edge-3", attempt=1)
    cluster.commit(task_ids=[1, 2, 3], server="edge-1", attempt=1)
    assert [record.assignment.task_id for record in cluster.chain[-1].records()] == [1, 2]
    assert state.settings.validators == edges(0, 1, 2, 4)


@pytest.mark.parametrize("servers", [2, 3, 6])
def test_one_false_accuser_cannot_convict(servers):
    cluster = Cluster(make_genesis(servers, cells=3)).start()
    cluster.commit(server="edge-0")
    record = cluster.recorded["cell-0", 0, 0]
    for accusers in edges(1), edges(1, 1, 1, 1), edges(1, 0), ("edge-1", "cell-0", "cell-1", "cell-2"):
        with pytest.raises(Rejected, match="too few accusers"):
            cluster["cell-0"].submit(conviction_transaction(accusation(cluster, record, accusers)))


def test_a_conviction_needs_matching_mismatches_about_a_committed_record():
    cluster = Cluster(make_genesis()).start()
    cluster.commit(server="edge-0")
    record = cluster.recorded["cell-0", 0, 0]
    flawed = {
        "accusations differ": accusation(cluster, record, edges(1)) + accusation(cluster, record, edges(2), b"other"),
        "not a mismatch": accusation(cluster, record, edges(1, 2), record.result_digest),
        "no such record": accusation(cluster, record._replace(server="edge-3"), edges(1, 2)),
    }
    for reason, mismatches in flawed.items():
        with pytest.raises(Rejected, match=reason):
            cluster["cell-0"].submit(conviction_transaction(mismatches))


def test_the_example_rule_runs_a_chain():
    rule = make_rule(runpy.run_path(EXAMPLE)["PoorestFirst"])
    cluster = Cluster(make_genesis(5, 4, rule="PoorestFirst", stakes=[500, 400, 300, 200, 100]), rule=rule).start()
    cluster.commit(3, server="edge-3")
    assert [block.proposer for block in cluster.chain] == ["edge-3", "edge-4", "edge-4"]
    assert cluster["cell-0"].state.settings.validators == edges(0, 1, 2, 4)


@pytest.mark.parametrize("method", ["committee", "proposers"])
@pytest.mark.parametrize("answer", [[], ["edge-0", "edge-0"], ["cell-0"], None, [["edge-0"]], KeyError("oops")])
def test_a_rule_with_a_bad_answer_is_named(method, answer):
    def respond(self, standing):
        if isinstance(answer, Exception):
            raise answer
        return answer

    with pytest.raises(RuleError, match=f"Odd.{method}"):
        Cluster(make_genesis(), rule=type("Odd", (Pbft,), {method: respond})()).start().commit()


def test_a_rule_is_never_loaded_from_a_ledger():
    with pytest.raises(RuleError, match="--rule"):
        State(Verifier(make_genesis(rule=f"{EXAMPLE}:PoorestFirst")))
