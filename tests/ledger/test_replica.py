"""What a node sees of its replica when nothing much goes wrong."""

from functools import partial

import pytest

from edgeledger.ledger.errors import Rejected
from edgeledger.ledger.genesis import ChainSettings
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.store import SqliteStore
from tests.ledger.cluster import DELAY_S, Cluster, bits_for, edges, make_genesis
from tests.ledger.forgery import padded


@pytest.mark.parametrize("validators", [1, 2, 3, 4, 7])
def test_every_replica_applies_the_same_blocks(validators):
    cluster = Cluster(make_genesis(servers=7, validators=validators, cloud=True)).start()
    cluster.commit(5)
    assert set(cluster.heights()) == {5}
    assert [block.proposer for block in cluster.chain] == [f"edge-{h % validators}" for h in range(1, 6)]
    assert not any(cluster[node].status().dropped or cluster[node].status().view_changes for node in cluster.hosts)


def test_a_task_is_final_at_its_cell_after_five_delays():
    cluster = Cluster(make_genesis()).start()
    cluster.submit()
    assert cluster.run(1, lambda: cluster["cell-0"].state.height == 1)
    assert cluster.clock.now() == pytest.approx(5 * DELAY_S)


def test_blocks_take_the_oldest_records_up_to_capacity_an_interval_apart():
    cluster = Cluster(make_genesis(interval_s=0.4, capacity=3)).start()
    cluster.commit()
    cluster.submit(7)
    cluster.run(10)
    ids = [[record.assignment.task_id for record in block.records()] for block in cluster.chain]
    assert ids == [[0], [1, 2, 3], [4, 5, 6], [7]]
    assert [block.proposed_s for block in cluster.chain] == pytest.approx([DELAY_S + 0.4 * n for n in range(4)])


def test_a_change_is_in_force_from_the_next_height_and_the_highest_number_wins():
    cluster = Cluster(make_genesis(servers=5, validators=4, interval_s=1)).start()
    cluster.commit()
    cluster.change(edges(0, 1, 2), 0.2, 5)
    cluster.change(edges(1, 2, 3, 4), 0.3, 7)
    wanted = ChainSettings(edges(1, 2, 3, 4), 0.3, bits_for(7))
    assert cluster["edge-0"].status().pending == wanted
    cluster.run(1.5)
    block = cluster.chain[-1]
    assert (block.height, block.settings, block.next_settings) == (2, cluster.genesis.settings, wanted)
    assert cluster["edge-0"].status().pending is None
    assert cluster["cell-0"].state.change_number == 2


@pytest.mark.parametrize("servers", [5, 10])
def test_a_joiners_first_block_holds_the_open_records(servers):
    cluster = Cluster(make_genesis(servers, validators=4, capacity=1, delay_s=DELAY_S)).start()
    cluster.commit()
    cluster.submit(3)
    cluster.change(edges(4), interval_s=0)
    assert cluster.run(0.5, lambda: len(cluster.chain) == 2)
    cluster.change(edges(4))
    cluster.run(0.1)
    assert [(block.proposer, block.facts.records) for block in cluster.chain[2:]] == [("edge-4", 2)]


def test_a_set_with_a_dead_joiner_waits_while_size_and_interval_apply():
    cluster = Cluster(make_genesis(servers=5, validators=4)).start()
    cluster.stop("edge-4")
    cluster.commit(9)
    cluster.change(edges(1, 2, 3, 4), 0.3, 7)
    cluster.run(1)
    assert cluster["cell-0"].state.settings == ChainSettings(edges(0, 1, 2, 3), 0.3, bits_for(7))
    cluster.restart("edge-4")
    cluster.commit(3)
    assert cluster["cell-0"].state.settings.validators == edges(1, 2, 3, 4)


def test_the_first_committed_attempt_wins_and_only_it_is_paid():
    cluster = Cluster(make_genesis()).start()
    cluster.submit(task_ids=[1, 2], server="edge-0")
    cluster.submit(task_ids=[2, 3], server="edge-1", attempt=1)
    cluster.submit(task_ids=[3], server="edge-2", attempt=2)
    cluster.submit(task_ids=[3], server="cell-0", part=1)
    cluster.run(5)
    servers = {key[1:]: record.server for key, record in cluster.recorded.items()}
    assert servers == {(1, 0): "edge-0", (2, 0): "edge-0", (3, 0): "edge-1", (3, 1): "cell-0"}
    assert list(cluster["cell-0"].state.balances.values()) == [12_000, 11_000, 10_000, 10_000]
    assert cluster["cell-0"].status().outbox_records == cluster["edge-0"].status().mempool_records == 0
    with pytest.raises(Rejected, match="already recorded"):
        cluster.submit(task_ids=[1], attempt=3)


def test_verification_delays_the_proposal_and_the_prepares():
    seen = []

    def verify(facts, as_proposer, done):
        seen.append((as_proposer, facts.records, facts.charged_bits))
        cluster.clock.call_at(cluster.clock.now() + 0.1, done)

    cluster = Cluster(make_genesis(padding=True), verify=verify).start()
    cluster.submit()
    assert cluster.run(1, lambda: cluster["cell-0"].state.height == 1)
    assert cluster.clock.now() == pytest.approx(0.2 + 5 * DELAY_S)
    assert seen == [(True, 1, bits_for(10))] + [(False, 1, bits_for(10))] * 3


def test_a_validator_waits_for_a_proposal_on_a_slow_link():
    cluster = Cluster(make_genesis(padding=True, slowest_link_bps=bits_for(10) / 3)).start()
    cluster.route = lambda source, target, message, bits: [3 if bits and target.node == "edge-0" else DELAY_S]
    cluster.run(7)
    cluster.commit(2)
    assert cluster.run(10, lambda: cluster["edge-0"].state.height > 0)
    assert cluster.clock.now() == pytest.approx(10 + DELAY_S)


def test_a_follower_finds_a_missed_last_block():
    cluster = Cluster(make_genesis(cloud=True)).start()
    cluster.partition("cloud")
    cluster.commit(70)
    cluster.lose()
    assert cluster.run(10, lambda: cluster["cloud"].state.height == 70)


def test_idle_replicas_make_no_blocks_and_say_little():
    cluster = Cluster(make_genesis()).start()
    cluster.commit()
    sent = []
    cluster.lose(lambda source, target, message: sent.append(message.WhichOneof("kind")))
    cluster.run(1000)
    assert set(cluster.heights()) == {1}
    assert set(sent) == {"fetch"}
    assert len(sent) / len(cluster.hosts) < 1000 / 3


def test_a_full_outbox_pushes_back_until_a_block_frees_it():
    cluster = Cluster(make_genesis()).start()
    tasks = (padded(cluster.task(), 400_000) for _ in range(100))
    refused = next(task for task in tasks if not cluster["cell-0"].submit(task))
    cluster.run(1)
    assert cluster["cell-0"].submit(refused)
    assert "mempool full" not in cluster["edge-0"].status().dropped


def test_replicas_recover_from_their_files(tmp_path):
    genesis = make_genesis(servers=5, validators=4)
    cluster = Cluster(genesis, Signer, disk=lambda node: partial(SqliteStore, tmp_path / node, genesis)).start()
    cluster.change(edges(1, 2, 3, 4))
    cluster.commit(3)
    before = cluster["edge-1"].state
    cluster.stop()
    after = cluster.start()["edge-1"].state
    assert (after.head, after.settings, after.balances) == (before.head, before.settings, before.balances)
    cluster.commit()
    assert set(cluster.heights()) == {before.height + 1}
    cluster.stop()


def test_a_final_block_survives_a_power_cut_at_every_validator_and_the_loss_of_its_cell():
    cluster = Cluster(make_genesis()).start()
    cluster.commit(2)
    cluster.stop()
    for node in cluster.genesis.edges:
        cluster.host(node).disk.lose_unsynced()
    for node in edges(0, 1, 3):
        cluster.restart(node)
    assert cluster.heights() == [1, 1, 1]
    assert cluster.run(5, lambda: cluster.heights() == [2, 2, 2])
    assert cluster["edge-0"].state.head == cluster.chain[1].hash
