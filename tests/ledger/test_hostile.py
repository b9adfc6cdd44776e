"""No one member can halt the chain, starve the others, or seat the dead."""

import pytest

from edgeledger.ledger.agenda import REFUSALS_AT_ONCE
from edgeledger.ledger.core import ANSWERS_AT_ONCE, ANSWERS_PER_S
from edgeledger.ledger.errors import Rejected
from edgeledger.ledger.keys import Signer, Verifier
from edgeledger.ledger.seats import READY_HEIGHTS
from edgeledger.ledger.statements import (
    ORDERS_A_SIGNATURE,
    Assignment,
    check_order,
    check_results,
    conviction_transaction,
    sign_mismatch,
    sign_orders,
    sign_results,
    task_transaction,
)
from edgeledger.ledger.terms import finality_blocks, longest_height_s, streak_heights
from edgeledger.proto import ledger_pb2 as pb
from tests.ledger.cluster import CYCLES, TASK_BITS, Cluster, bits_for, edges, kind_of, make_genesis
from tests.ledger.forgery import padded, tell


def cells_of(block):
    return [int(record.cell[-1]) for record in block.records()]


@pytest.mark.parametrize(
    "excess",
    [{"task_ids": range(11), "bits": 0, "cycles": 0}, {"bits": 10 * TASK_BITS + 1}, {"cycles": 10 * CYCLES + 1}],
)
def test_an_order_over_a_cap_is_refused_and_one_at_the_caps_is_not(excess):
    cluster = Cluster(make_genesis(capacity=10)).start()
    cluster.push("cell-0", [cluster.task(**excess)])
    assert cluster["edge-1"].status().dropped == {"order over the caps": 1}
    cluster.commit(task_ids=range(10))


def test_a_timeout_allows_for_the_largest_transaction_that_the_caps_do(protocol):
    genesis = make_genesis(capacity=1, max_order_records=100, slowest_link_bps=bits_for(1), protocol=protocol)
    cluster = Cluster(genesis).start()
    cluster.emulate_links()
    cluster.commit(task_ids=range(100), within_s=100)
    assert cluster.chain[0].view == 0


def test_senders_take_turns_that_carry_on_from_block_to_block():
    cluster = Cluster(make_genesis(cells=3, capacity=4)).start()
    cluster.commit()
    for cell, count in ("cell-0", 8), ("cell-1", 3), ("cell-2", 3):
        cluster.submit(count, cell)
    cluster.run(1)
    assert list(map(cells_of, cluster.chain[1:])) == [[0, 1, 2, 0], [1, 2, 0, 1], [2, 0, 0, 0], [0, 0]]


def test_a_flood_delays_an_honest_task_by_one_block(protocol):
    cluster = Cluster(make_genesis(cells=2, capacity=2, protocol=protocol)).start()
    cluster.push("cell-1", [cluster.task([2 * n, 2 * n + 1], "cell-1") for n in range(300)])
    cluster.run(1)
    before = len(cluster.chain)
    cluster.commit()
    assert len(cluster.chain) <= before + 2


def test_a_server_cannot_bury_a_cells_transaction_in_its_own_flood():
    cluster = Cluster(make_genesis(cells=2, capacity=1)).start()
    honest = cluster.task()
    cluster.push("edge-3", [*(cluster.task(cell="cell-1") for _ in range(100)), honest])
    cluster["cell-0"].submit(honest)
    assert cluster.run(0.25, lambda: ("cell-0", 0, 0) in cluster.recorded)


@pytest.mark.parametrize(("servers", "censors"), [(4, edges(0)), (7, edges(0, 1))])
def test_censors_that_hold_nearly_all_the_stake_must_let_another_lead(protocol, servers, censors):
    genesis = make_genesis(servers, cells=2, capacity=1, rule="pos", stakes=[10**15] * len(censors), protocol=protocol)
    cluster = Cluster(genesis).start()
    cluster.lose(lambda source, target, message: kind_of(message) == "transactions" and target in censors)
    cluster.push("cell-1", [cluster.task(cell="cell-1") for _ in range(100)], censors)
    cluster.commit()
    *censored, last = cluster.chain[: streak_heights(servers) + 1]
    assert {block.proposer for block in censored} == set(censors)
    assert (cells_of(last), last.view) == ([0], 0)


@pytest.mark.parametrize("dead_for_s", [0, 3600])
def test_servers_that_were_ready_for_another_change_and_have_died_are_not_seated(protocol, dead_for_s):
    cluster = Cluster(make_genesis(6, 4, protocol=protocol)).start()
    cluster.change(edges(0, 1, 2))
    cluster.run(1)
    cluster.stop(*edges(4, 5))
    cluster.run(dead_for_s)
    cluster.change(edges(0, 4, 5))
    cluster.commit(3)
    assert len(cluster.chain) < READY_HEIGHTS and cluster["cell-0"].state.settings.validators == edges(0, 1, 2)


def test_a_joiner_that_dies_while_it_waits_for_another_is_not_seated():
    cluster = Cluster(make_genesis(6, 4)).start()
    cluster.stop("edge-5")
    cluster.change(edges(0, 4, 5))
    cluster.run(1)
    cluster.stop("edge-4")
    cluster.run(10)
    cluster.restart("edge-5")
    cluster.commit(3)
    assert cluster["cell-0"].state.settings.validators == edges(0, 1, 2, 3)


@pytest.mark.parametrize(("servers", "needed"), [(3, 2), (6, 2), (7, 3), (10, 4)])
def test_a_conviction_takes_one_accuser_more_than_can_be_faulty(servers, needed):
    cluster = Cluster(make_genesis(servers, 1)).start()
    cluster.faulty.add("edge-0")
    cluster.commit(server="edge-0")
    record = cluster.recorded["cell-0", 0, 0]
    mismatches = [sign_mismatch(cluster.signers[node], record, b"right") for node in edges(*range(1, needed + 1))]
    with pytest.raises(Rejected, match="too few accusers"):
        cluster["cell-0"].submit(conviction_transaction(mismatches[1:]))
    cluster["cell-0"].submit(conviction_transaction(mismatches))
    assert cluster.run(1, lambda: cluster["cell-0"].state.convicted == {"edge-0": "cheating"})


def test_a_peer_gets_only_so_many_answers_and_the_others_still_get_theirs():
    cluster, answered = Cluster(make_genesis(cells=2)).start(), []
    cluster.commit()
    cluster.lose(lambda source, target, message: message.HasField("blocks") and answered.append(target))
    for _ in range(1000):
        tell(cluster, "edge-0", "cell-1", pb.Message(fetch=1))
        cluster.run(0.001)
    tell(cluster, "edge-0", "cell-0", pb.Message(fetch=1))
    assert answered.count("cell-1") == pytest.approx(ANSWERS_AT_ONCE + ANSWERS_PER_S, abs=1)
    assert answered.count("cell-0") == 1


def test_the_bound_is_the_one_that_the_manual_states():
    assert [finality_blocks(voters, senders=11) for voters in (4, 7)] == [1 + 41 * 9, 1 + 71 * 13]
    assert [longest_height_s(voters, 0.5, 1) for voters in (4, 7)] == [0.5 + 2 + 7, 0.5 + 2 + 15]


def test_a_sender_of_many_bad_transactions_has_its_messages_cut_short():
    cluster = Cluster(make_genesis(cells=2)).start()
    forged = cluster.task(cell="cell-1")[:-1] + b"?"
    for _ in range(3):
        cluster.push("cell-1", [forged] * 2 * REFUSALS_AT_ONCE)
    assert cluster["edge-0"].status().dropped == {"bad signature": pytest.approx(REFUSALS_AT_ONCE + 3, abs=1)}
    cluster.push("cell-0", [forged, cluster.task()])
    assert cluster["edge-0"].status().mempool_records == 1


def test_padded_results_are_refused_by_the_cell_and_by_the_chain():
    cluster = Cluster(make_genesis()).start()
    (order,) = orders_signed_together(cluster, 1)
    results = padded(sign_results(cluster.signers["edge-0"], order, [b"result"]), 1000)
    with pytest.raises(Rejected, match="oversized"):
        check_results(cluster.signers["cell-0"], order, results)
    cluster.push("edge-0", [task_transaction(order, results)])
    assert cluster["edge-1"].status().dropped == {"oversized": 1}


def test_a_cell_that_tells_all_but_the_leader_does_not_cost_it_its_turn(protocol):
    cluster = Cluster(make_genesis(padding=True, slowest_link_bps=bits_for(10) / 3, protocol=protocol)).start()
    cluster.emulate_links()
    cluster.push("cell-0", [cluster.task()], edges(0, 2, 3))
    assert cluster.run(20, lambda: cluster.chain)
    assert cluster.chain[0].view == 0


def orders_signed_together(cluster, count):
    wanted = [("edge-0", [Assignment(n, 0, 0, TASK_BITS, CYCLES, 1, b"")]) for n in range(count)]
    return sign_orders(cluster.signers["cell-0"], wanted)


@pytest.mark.parametrize("count", [1, 2, 7, ORDERS_A_SIGNATURE + 1])
def test_orders_that_share_a_signature_each_stand_alone(count):
    cluster = Cluster(make_genesis(capacity=50), Signer).start()
    orders = orders_signed_together(cluster, count)
    assert len({pb.Signed.FromString(order.data).signature for order in orders}) == -(-count // ORDERS_A_SIGNATURE)
    assert [check_order(Verifier(cluster.genesis), order.data) for order in orders] == orders
    server = cluster.signers["edge-0"]
    cluster["cell-0"].submit(*(task_transaction(order, sign_results(server, order, [b"result"])) for order in orders))
    assert cluster.run(1, lambda: len(cluster.recorded) == count)


@pytest.mark.parametrize("flaw", ["body", "sibling", "side", "shorter", "no path", "cut", "kind"])
def test_a_shared_signature_that_is_known_to_be_good_covers_nothing_else(flaw):
    cluster = Cluster(make_genesis(), Signer)
    verifier, signed = cluster.signers["edge-0"], pb.Signed.FromString(orders_signed_together(cluster, 4)[0].data)
    verifier.check(pb.ORDER, signed)
    path = signed.path
    signed.body += b"\x78\x01" * (flaw == "body")
    signed.path = {
        "sibling": path[:-32] + bytes(32),
        "side": b"\1" + path[1:],
        "shorter": path[:33],
        "no path": b"",
        "cut": path[:-1],
    }.get(flaw, path)
    with pytest.raises(Rejected):
        verifier.check(pb.RESULTS if flaw == "kind" else pb.ORDER, signed)
