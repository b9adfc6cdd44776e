"""Whatever a peer sends is dropped and counted or does no harm, and nothing that it can fill is unbounded."""

import random
import tracemalloc
from functools import cache

import pytest
from google.protobuf.message import Message
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeledger.ledger import wire
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.pool import share_bytes
from edgeledger.ledger.statements import conviction_transaction, sign_mismatch
from edgeledger.proto import ledger_pb2 as pb
from tests.ledger.cluster import Cluster, edges, kind_of, make_genesis
from tests.ledger.forgery import next_block, padded, proposal, tell, view_change, vote, votes_cast, with_transactions

HANDLERS = [field.name for field in pb.Message.DESCRIPTOR.fields]
GENESIS = make_genesis(5, 4)
LINEAR_GENESIS = make_genesis(5, 4, protocol="hotstuff")


def genesis_for(handler):
    return LINEAR_GENESIS if handler == "certificate" else GENESIS


@cache
def history(genesis):
    """Real messages of every kind, from a chain with a lock carried over, a change and evidence of both kinds."""
    cluster = Cluster(genesis).start()
    messages = {handler: [] for handler in HANDLERS}

    def record(source, target, message):
        messages[message.WhichOneof("kind")].append((source, message.SerializeToString()))
        return kind_of(message) == "commit" and cluster.clock.now() < 0.9

    cluster.lose(record)
    cluster.change(edges(0, 1, 2, 3))
    cluster.commit(server="edge-4")
    cluster.faulty.add("edge-4")
    mismatches = [sign_mismatch(cluster.signers[node], *cluster.recorded.values(), b"x") for node in edges(0, 1, 2)]
    cluster["cell-0"].submit(conviction_transaction(mismatches))
    cluster.misbehave("edge-0", "equivocate")
    cluster.commit(5)
    assert len(cluster["cell-0"].state.convicted) == 2
    return {handler: list(dict.fromkeys(seen)) for handler, seen in messages.items()}, cluster.chain


def traffic(handler):
    return history(genesis_for(handler))[0][handler]


_BODIES = {
    "order": (pb.ORDER, pb.Order),
    "results": (pb.RESULTS, pb.Results),
    "change": (pb.CHANGE, pb.Change),
    "ready": (pb.READY, pb.Ready),
    "view_change": (pb.VIEW_CHANGE, pb.ViewChange),
    "view_changes": (pb.VIEW_CHANGE, pb.ViewChange),
    "vote": (pb.VOTE, pb.Vote),
    "votes": (pb.VOTE, pb.Vote),
    "prepare": (pb.VOTE, pb.Vote),
    "leaders_prepare": (pb.VOTE, pb.Vote),
}


def mangle(message, rng, signers):
    """Change one field somewhere inside, and sign again so that the change gets past the signature check."""
    if not (fields := message.ListFields()):
        return
    field, value = rng.choice(fields)
    if rng.random() < 0.1:
        message.ClearField(field.name)
    elif not field.is_repeated:
        if isinstance(value, Message):
            mangle_child(field.name, value, rng, signers)
        else:
            setattr(message, field.name, odd_value(field, value, rng, signers))
    elif rng.random() < 0.2:
        value.append(value[0])
    elif isinstance(item := value[index := rng.randrange(len(value))], Message):
        mangle_child(field.name, item, rng, signers)
    else:
        value[index] = odd_value(field, item, rng, signers)


def mangle_child(name, child, rng, signers):
    if name not in _BODIES or rng.random() < 0.3:
        return mangle(child, rng, signers)
    kind, form = _BODIES[name]
    body = form.FromString(child.body)
    mangle(body, rng, signers)
    return child.CopyFrom(signers[child.signer].sign(kind, body))


def odd_value(field, value, rng, signers):
    if form := {"transactions": pb.Transaction, "header": pb.Header}.get(field.name):
        inner = form.FromString(value)
        mangle(inner, rng, signers)
        return inner.SerializeToString()
    if isinstance(value, int):
        largest = {field.TYPE_UINT64: 2**64 - 1, field.TYPE_UINT32: 2**32 - 1}.get(field.type, 99)
        return rng.choice([0, 1, 2, value + 1, largest // 2, largest])
    if isinstance(value, float):
        return rng.choice([-1.0, 1e308, float("inf"), float("nan")])
    if isinstance(value, str):
        return rng.choice(["", "nobody", *GENESIS.members])
    return rng.choice([b"", value[:-1], value * 40, rng.randbytes(len(value))])


def survive(handler, messages):
    """Two replicas, cut off from the others, take all this and their timers run."""
    cluster = Cluster(genesis_for(handler)).start()
    cluster.faulty.update(GENESIS.members)
    cluster.lose(lambda source, target, message: True)
    for sender, data in messages:
        for node in "edge-2", "cell-0":
            cluster[node].receive(sender, data)
    cluster.run(3)
    return cluster


@pytest.mark.parametrize("handler", HANDLERS)
def test_well_signed_nonsense_crashes_no_handler(handler):
    rng, signers = random.Random(handler), Cluster(genesis_for(handler)).signers
    dropped = 0
    for _ in range(40):
        messages = []
        for sender, data in rng.choices(traffic(handler), k=20):
            message = pb.Message.FromString(data)
            mangle(message, rng, signers)
            messages.append((sender, message.SerializeToString()))
        dropped += sum(survive(handler, messages)["edge-2"].status().dropped.values())
    assert dropped > 40


@pytest.mark.parametrize("handler", HANDLERS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(choice=st.data(), splice=st.binary(max_size=8))
def test_damaged_bytes_crash_no_handler_and_fork_nothing(handler, choice, splice):
    sender, data = choice.draw(st.sampled_from(traffic(handler)))
    start = choice.draw(st.integers(0, len(data)))
    end = choice.draw(st.sampled_from([start + len(splice), len(data)]))
    cluster = survive(handler, [(sender, data[:start] + splice + data[end:])])
    assert {block.hash for block in cluster.chain} <= {block.hash for block in history(genesis_for(handler))[1]}


@pytest.mark.parametrize("handler", HANDLERS)
def test_an_oversized_or_cut_message_is_dropped_and_counted(handler):
    sender, data = traffic(handler)[0]
    messages = [(sender, data + bytes(wire.MAX_MESSAGE_BYTES)), (sender, data[:-1]), ("stranger", data)]
    replica = survive(handler, messages)["edge-2"]
    assert replica.status().dropped == {"oversized": 1, "malformed": 1, "unknown sender": 1}


def test_a_padded_vote_cannot_bloat_a_certificate():
    cluster = Cluster(GENESIS).start()
    signed = vote(cluster, "edge-1", pb.COMMIT, next_block(cluster["edge-0"].state, [cluster.task()]))
    signed.MergeFromString(b"\x7a\x80\x08" + bytes(1024))  # An unknown field, outside what is signed.
    tell(cluster, "edge-0", "edge-1", pb.Message(vote=signed))
    assert cluster["edge-0"].status().dropped == {"oversized": 1}


def bad_blocks(cluster):
    state, task = cluster["edge-0"].state, cluster.task()

    def carrying(*transactions):
        return with_transactions(next_block(state, [task]).header, transactions)

    forged = pb.Transaction.FromString(task)
    forged.task.results.signature = bytes(64)
    swapped = pb.Transaction.FromString(task)
    swapped.task.results.CopyFrom(pb.Transaction.FromString(cluster.task()).task.results)
    big = [padded(cluster.task(), 500_000) for _ in range(5)]
    return {
        "does not extend the chain": next_block(state, [task], parent_hash=bytes(32)),
        "wrong proposer": next_block(state, [task], proposer="edge-2"),
        "wrong settings": next_block(state, [task], next=state.settings._replace(validators=edges(1)).to_wire()),
        "wrong balances": next_block(state, [task], accounts_digest=bytes(32)),
        "malformed": next_block(state, [task], proposed_s=float("nan")),
        "over capacity": next_block(state, [cluster.task() for _ in range(11)]),
        "oversized": carrying(*big),
        "empty block": carrying(),
        "bad signature": carrying(forged.SerializeToString()),
        "results of another order": carrying(swapped.SerializeToString()),
        "duplicate record": carrying(cluster.task([7, 7])),
        "no record": carrying(cluster.task(result=b"")),
        "order over the caps": carrying(cluster.task(range(11))),
        "order not from a cell": carrying(cluster.task(cell="edge-1")),
    }


def test_no_invalid_block_is_prepared():
    for reason, block in bad_blocks(Cluster(GENESIS, Signer).start()).items():
        cluster = Cluster(GENESIS, Signer).start()
        tell(cluster, "edge-0", "edge-1", proposal(cluster, "edge-1", block))
        assert cluster["edge-0"].status().dropped == {reason: 1}
        assert not votes_cast(cluster, "edge-0")


@pytest.mark.parametrize(
    "reason", ["no quorum", "vote for something else", "ignores a lock", "no quorum behind the lock", None]
)
def test_a_proposal_after_a_view_change_must_be_justified(reason):
    cluster = Cluster(GENESIS).start()
    locked = next_block(cluster["edge-0"].state, [cluster.task()])
    fresh = next_block(cluster["edge-0"].state, [cluster.task()], view=1)
    view_changes = [
        view_change(cluster, "edge-1", 1, locked_hash=locked.hash),
        view_change(cluster, "edge-2", 1),
        view_change(cluster, "edge-3", 2 if reason == "vote for something else" else 1),
    ][: 2 if reason == "no quorum" else 3]
    lockers = edges(1, 2) if reason == "no quorum behind the lock" else edges(1, 2, 3)
    lock = pb.Certificate(votes=[vote(cluster, node, pb.PREPARE, locked) for node in lockers])
    block = fresh if reason == "ignores a lock" else locked
    tell(cluster, "edge-0", "edge-2", proposal(cluster, "edge-2", block, 1, view_changes=view_changes, lock=lock))
    status = cluster["edge-0"].status()
    if reason:
        assert (status.view, status.dropped) == (0, {reason.removesuffix(" behind the lock"): 1})
    else:
        assert votes_cast(cluster, "edge-0") == {(1, 1, pb.PREPARE)}


def test_one_validator_cannot_force_a_view_change_or_put_off_the_next_block():
    cluster = Cluster(GENESIS).start()
    block = next_block(cluster["edge-0"].state, [cluster.task()], proposed_s=1e12)
    for node in edges(0, 2, 3):
        tell(cluster, node, "edge-1", pb.Message(timeout={"view_change": view_change(cluster, "edge-1", 1000)}))
        tell(cluster, node, "edge-1", proposal(cluster, "edge-1", block))
    cluster.stop("edge-1")
    cluster.commit(within_s=0.5)
    assert [each.view for each in cluster.chain] == [0, 0]


def test_one_author_cannot_crowd_another_out_of_the_mempool():
    cluster = Cluster(make_genesis(cells=2)).start()
    for _ in range(10):
        cluster.push("cell-1", [padded(cluster.task(cell="cell-1"), 200_000) for _ in range(10)], ["edge-0"])
    held = cluster["edge-0"].status().mempool_records
    assert held == pytest.approx(share_bytes(cluster.genesis) / 200_000, abs=1)
    tell(cluster, "edge-0", "cell-0", pb.Message(transactions={"transactions": [cluster.task()]}))
    assert cluster["edge-0"].status().mempool_records == held + 1
    assert cluster["edge-0"].status().dropped == {"mempool full": 100 - held}


def test_a_flood_of_votes_takes_bounded_memory():
    cluster = Cluster(GENESIS).start()
    cluster.lose(lambda source, target, message: True)

    def flood(numbers):
        for n in numbers:
            for height, view in (1, n), (n, 0), (2, n):
                ballot = pb.Vote(phase=pb.COMMIT, height=height, view=view, block_hash=b"block")
                tell(cluster, "edge-0", "edge-1", pb.Message(vote=cluster.signers["edge-1"].sign(pb.VOTE, ballot)))

    flood(range(100))
    tracemalloc.start()
    flood(range(100, 1100))
    grown_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown_bytes < 20_000


def test_a_view_that_a_proposal_led_into_is_remembered_through_a_crash(protocol):
    """While it verifies that proposal it may send a view change, after which it must never vote in an earlier view."""
    cluster = Cluster(make_genesis(protocol=protocol), verify=lambda *job: None).start()
    cluster.faulty.update(edges(1, 2, 3))
    sent = []
    cluster.lose(lambda source, target, message: not sent.append((source, kind_of(message))))
    block = next_block(cluster["edge-0"].state, [cluster.task()], view=1)
    view_changes = [view_change(cluster, node, 1) for node in edges(1, 2, 3)]
    tell(cluster, "edge-0", "edge-2", proposal(cluster, "edge-2", block, 1, view_changes=view_changes))
    assert cluster.run(1, lambda: ("edge-0", "timeout") in sent)
    cluster.host("edge-0").disk.lose_unsynced()
    cluster.restart("edge-0")
    assert cluster["edge-0"].status().view == 1
