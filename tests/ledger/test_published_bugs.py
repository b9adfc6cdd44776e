"""Twelve bugs that other BFT systems shipped, numbered as in docs/ledger.md."""

import pytest

from edgeledger.ledger.genesis import ChainSettings
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.statements import change_message
from edgeledger.ledger.terms import MAX_BACKOFF
from edgeledger.proto import ledger_pb2 as pb
from tests.ledger.cluster import DELAY_S, Cluster, bits_for, edges, kind_of, make_genesis
from tests.ledger.forgery import certified, next_block, proposal, tell, vote, votes_cast, with_transactions


def test_01_six_validators_split_three_and_three_commit_nothing(protocol):
    cluster = Cluster(make_genesis(servers=6, cells=2, protocol=protocol)).start()
    cluster.partition(*edges(0, 1, 2), "cell-0")
    cluster.submit(cell="cell-0")
    cluster.submit(cell="cell-1")
    cluster.run(100)
    assert set(cluster.heights()) == {0}
    cluster.lose()
    assert cluster.run(5, lambda: len(cluster.recorded) == 2)


def test_02_locks_on_different_blocks_and_a_crash_do_not_stop_the_chain(protocol):
    cluster = Cluster(make_genesis(protocol=protocol)).start()

    def only_a_lock_at(locker, mute=None):
        def lost(source, target, message):
            kind = kind_of(message)
            return kind == "commit" or (kind in ("prepare", "waiting") and target != locker) or source == mute

        cluster.lose(lost)

    def lock_of(node):
        saved = cluster.host(node).disk.saved
        return saved and saved.block

    # Each locker leads its view, since only the leader is sent the prepares under every protocol.
    only_a_lock_at("edge-1")
    cluster.submit()
    assert cluster.run(0.5, lambda: lock_of("edge-1"))
    only_a_lock_at("edge-1", mute="edge-1")
    assert cluster.run(2, lambda: cluster["edge-2"].status().view == 1)
    only_a_lock_at("edge-2", mute="edge-1")
    assert cluster.run(2, lambda: lock_of("edge-2"))
    older, newer = lock_of("edge-1"), lock_of("edge-2")
    assert (older.header.view, newer.header.view) == (0, 1) and not lock_of("edge-0") and not lock_of("edge-3")

    cluster.stop("edge-3")
    cluster.lose()
    assert cluster.run(10, lambda: set(cluster.heights()) == {1})
    assert cluster.chain[0].hash == newer.hash


def test_03_a_proposal_and_a_prepare_from_the_leader_are_one_vote(protocol):
    cluster = Cluster(make_genesis(protocol=protocol)).start()
    block = next_block(cluster["edge-0"].state, [cluster.task()])
    tell(cluster, "edge-0", "edge-1", proposal(cluster, "edge-1", block))
    tell(cluster, "edge-0", "edge-1", pb.Message(vote=vote(cluster, "edge-1", pb.PREPARE, block)))
    assert votes_cast(cluster, "edge-0") == {(1, 0, pb.PREPARE)}
    tell(cluster, "edge-0", "edge-2", pb.Message(vote=vote(cluster, "edge-2", pb.PREPARE, block)))
    assert (1, 0, pb.COMMIT) in votes_cast(cluster, "edge-0")


@pytest.mark.parametrize("flaw", ["block", "view", "phase", "kind", "chain", "signer", "outsider", "twice", "missing"])
def test_04_valid_signatures_for_something_else_are_refused(protocol, flaw):
    # Verification never ends, so edge-3 casts no vote of its own.
    cluster = Cluster(
        make_genesis(servers=6, validators=4, protocol=protocol), Signer, verify=lambda *job: None
    ).start()
    block, other = (next_block(cluster["cell-0"].state, [cluster.task()]) for _ in range(2))
    good = [vote(cluster, node, pb.COMMIT, block) for node in edges(0, 1, 2)]
    elsewhere = Cluster(make_genesis(servers=6, validators=4, nonce=b"another", protocol=protocol), Signer)
    third = {
        "block": [vote(cluster, "edge-2", pb.COMMIT, other)],
        "view": [vote(cluster, "edge-2", pb.COMMIT, block, view=1)],
        "phase": [vote(cluster, "edge-2", pb.PREPARE, block)],
        "kind": [vote(cluster, "edge-2", pb.COMMIT, block, kind=pb.READY)],
        "chain": [vote(elsewhere, "edge-2", pb.COMMIT, block)],
        "signer": [pb.Signed(signer="edge-3", body=good[2].body, signature=good[2].signature)],
        "outsider": [vote(cluster, "edge-4", pb.COMMIT, block)],
        "twice": [good[1]],
        "missing": [],
    }[flaw]

    tell(cluster, "cell-0", "edge-1", certified(block, good[:2] + third))
    tell(cluster, "edge-3", "edge-1", proposal(cluster, "edge-1", block))
    for signed in good[:2] + third:
        tell(cluster, "edge-3", signed.signer, pb.Message(vote=signed))
    assert cluster.heights("cell-0", "edge-3") == [0, 0]
    assert sum(cluster["cell-0"].status().dropped.values()) == 1

    tell(cluster, "cell-0", "edge-1", certified(block, good))
    tell(cluster, "edge-3", "edge-3", pb.Message(vote=vote(cluster, "edge-3", pb.COMMIT, block)))
    assert cluster.heights("cell-0", "edge-3") == [1, 1]


def test_05_a_block_that_changes_the_validators_answers_to_the_old_set(protocol):
    cluster = Cluster(make_genesis(servers=8, validators=4, protocol=protocol)).start()
    cluster.partition("cell-0")
    cluster.run(0.1)
    cluster.change(edges(4, 5, 6, 7))
    cluster.run(0.5)
    block = cluster.host("edge-0").disk.blocks[0].read().block
    assert tuple(block.header.next.validators) == edges(4, 5, 6, 7)
    for signers, height in (edges(4, 5, 6), 0), (edges(0, 1, 2), 1):
        tell(cluster, "cell-0", "edge-4", certified(block, [vote(cluster, node, pb.COMMIT, block) for node in signers]))
        assert cluster.heights("cell-0") == [height]


@pytest.mark.parametrize("write", [1, 2, 3])
@pytest.mark.parametrize("fate", ["before", "after"])
def test_06_a_crash_while_saving_never_changes_a_vote(protocol, write, fate):
    cluster = Cluster(make_genesis(protocol=protocol)).start()
    cluster.stop("edge-3")  # The chain now needs edge-0 back.
    cluster.faulty.add("edge-1")
    fates = iter([None] * (write - 1) + [fate])
    cluster.host("edge-0").disk.fate = lambda final, promises: next(fates, None)
    rival = next_block(cluster["edge-0"].state, [cluster.task()])
    cluster.submit()
    assert cluster.run(0.5, lambda: not cluster["edge-0"])

    cluster.restart("edge-0")
    tell(cluster, "edge-0", "edge-1", proposal(cluster, "edge-1", rival))
    nothing_was_saved = (write, fate) == (1, "before")
    assert (cluster.votes["edge-0"].get((1, 0, pb.PREPARE)) == rival.hash) == nothing_was_saved
    cluster.commit(2)
    assert cluster.run(5, lambda: len(set(cluster.heights())) == 1 and len(cluster.recorded) == 3)


def test_07_commits_that_arrive_before_the_proposal_are_kept(protocol):
    cluster = Cluster(make_genesis(protocol=protocol)).start()
    block = next_block(cluster["edge-0"].state, [cluster.task()])
    for node in edges(1, 2, 3):
        tell(cluster, "edge-0", node, pb.Message(vote=vote(cluster, node, pb.COMMIT, block)))
    assert cluster.heights("edge-0") == [0]
    tell(cluster, "edge-0", "edge-1", proposal(cluster, "edge-1", block))
    assert cluster.heights("edge-0") == [1]


def test_08_a_block_that_comes_twice_and_a_replayed_record_each_apply_once(protocol):
    cluster = Cluster(make_genesis(protocol=protocol)).start()
    task = cluster.task()
    block = next_block(cluster["edge-0"].state, [task])
    commits = [vote(cluster, node, pb.COMMIT, block) for node in edges(1, 2, 3)]
    tell(cluster, "edge-0", "edge-1", proposal(cluster, "edge-1", block))
    for signed in commits:
        tell(cluster, "edge-0", signed.signer, certified(block, commits))
        tell(cluster, "edge-0", signed.signer, pb.Message(vote=signed))
    assert len(cluster.host("edge-0").committed) == len(cluster.host("edge-0").disk.blocks) == 1

    fresh = cluster.task()
    for transactions in [fresh, task], [fresh, fresh]:
        replay = with_transactions(next_block(cluster["edge-0"].state, [fresh]).header, transactions)
        cluster.faulty.add("edge-2")
        tell(cluster, "edge-0", "edge-2", proposal(cluster, "edge-2", replay))
    assert cluster["edge-0"].status().dropped["already recorded"] == 2
    assert (2, 0, pb.PREPARE) not in votes_cast(cluster, "edge-0")


def churn_views(cluster, views):
    """Lose proposals until every validator is that deep in view changes."""
    cluster.lose(lambda source, target, message: kind_of(message) == "proposal")
    cluster.submit()
    assert cluster.run(1000, lambda: min(cluster[node].status().view for node in cluster.genesis.edges) >= views)


def test_09_an_isolated_node_deep_in_view_changes_catches_up_and_votes_again(protocol):
    cluster = Cluster(make_genesis(protocol=protocol)).start()
    churn_views(cluster, 12)
    cluster.partition("edge-0")
    cluster.commit(12, within_s=100)
    assert cluster["edge-0"].status().view >= 12 and cluster.heights("edge-0") == [0]
    cluster.lose()
    cluster.stop("edge-1")
    cluster.commit(4)
    assert (len(cluster.chain), cluster.chain[-1].view, pb.COMMIT) in votes_cast(cluster, "edge-0")


def test_10_an_interval_longer_than_the_timeout_causes_no_view_change(protocol):
    cluster = Cluster(make_genesis(interval_s=30, capacity=1, slack_s=0.1, protocol=protocol)).start()
    cluster.submit(4)
    cluster.run(200)
    assert set(cluster.heights()) == {4}
    assert not any(cluster[node].status().view_changes for node in cluster.genesis.edges)


def test_10_progress_is_prompt_when_the_quorum_returns_after_forty_timeouts(protocol):
    cluster = Cluster(make_genesis(protocol=protocol)).start()
    cluster.stop("edge-1", "edge-2")
    cluster.submit()
    cluster.run(41)
    cluster.restart("edge-2")
    assert cluster.run(1 + 10 * DELAY_S, lambda: cluster.chain)


def test_10_progress_is_prompt_after_forty_failed_views(protocol):
    cluster = Cluster(make_genesis(protocol=protocol)).start()
    churn_views(cluster, 40)
    cluster.lose()
    assert cluster.run(MAX_BACKOFF + 10 * DELAY_S, lambda: cluster.chain)


def test_11_full_blocks_commit_while_the_limit_shrinks_and_validators_are_added(protocol):
    cluster = Cluster(make_genesis(servers=10, validators=4, capacity=6, protocol=protocol)).start()
    cluster.commit()
    cluster.submit(6)
    cluster.submit(task_ids=range(100, 106))
    cluster.submit(4)
    cluster.change(edges(*range(10)), capacity=2)
    cluster.run(1)
    assert [block.facts.records for block in cluster.chain] == [1, 6, 6, 2, 2]
    assert len(cluster.chain[1].next_settings.validators) == 10
    assert not any(block.view for block in cluster.chain)


def test_12_malformed_changes_are_ignored_and_a_removed_node_rejoins(protocol):
    cluster = Cluster(make_genesis(servers=5, validators=4, protocol=protocol)).start()
    good = ChainSettings(edges(0, 1), 0.1, bits_for(10))
    malformed = [
        ("controller", good._replace(validators=("edge-0", "nobody"))),
        ("controller", good._replace(validators=("edge-0", "edge-0"))),
        ("controller", good._replace(validators=("cell-0",))),
        ("controller", good._replace(interval_s=float("nan"))),
        ("controller", good._replace(block_bits=0)),
        ("edge-1", good),
    ]
    for author, settings in malformed:
        cluster["edge-1"].receive("controller", change_message(cluster.signers[author], 99, settings))
    assert sum(cluster["edge-1"].status().dropped.values()) == len(malformed)
    cluster.commit()
    assert cluster["edge-1"].state.settings == cluster.genesis.settings

    for validators in edges(1, 2, 3, 4), edges(0, 1, 2, 3):
        cluster.change(validators)
        cluster.commit(10)
        assert cluster["edge-0"].state.settings.validators == validators
    cluster.stop("edge-3")
    cluster.commit(4)
    assert "edge-0" in {block.proposer for block in cluster.chain[-4:]}
