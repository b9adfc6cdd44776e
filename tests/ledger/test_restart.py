"""A restart loads a snapshot and replays only the blocks after it."""

import sqlite3
from contextlib import closing

import pytest

from edgeledger.ledger.audit import audit_run
from edgeledger.ledger.errors import Rejected, StoreError
from edgeledger.ledger.keys import Verifier
from edgeledger.ledger.restart import Snapshots, replay
from edgeledger.ledger.snapshot import FIXED, decode_state, encode_state
from edgeledger.ledger.state import State
from edgeledger.ledger.statements import conviction_transaction, sign_mismatch
from edgeledger.ledger.store import SqliteStore
from edgeledger.ledger.transactions import PAGE_IDS
from tests.ledger.cluster import Cluster, edges, make_genesis, on_disk

GENESIS = make_genesis(6, 4)
SNAPSHOT_HEIGHT = 9


class CountingStore(SqliteStore):
    rows_read = 0

    def rows(self, first_height=1):
        for row in super().rows(first_height):
            self.rows_read += 1
            yield row


def new_state(genesis=GENESIS):
    return State(Verifier(genesis))


def changing(state):
    """By `repr`, which also tells a tuple from a list, and one order of a dict from another."""
    return {name: repr(value) for name, value in vars(state).items() if name not in FIXED}


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    """A replica's file, whose chain has records, a change of validators and a conviction."""
    folder = tmp_path_factory.mktemp("run")
    cluster = on_disk(folder, GENESIS)
    cluster.faulty.add("edge-5")
    cluster.commit(2, server="edge-5")
    cluster.change(edges(1, 2, 3, 4), capacity=20)
    cluster.commit(3)
    record = next(cluster.chain[0].records())
    accusations = [sign_mismatch(cluster.signers[node], record, b"true") for node in edges(0, 1, 2, 3, 4)]
    cluster["cell-0"].submit(conviction_transaction(accusations))
    cluster.commit(8)
    cluster.stop()
    return SqliteStore.copy_of(folder / "ledger" / "cell-0.sqlite")[:]


@pytest.fixture
def store(chain, tmp_path):
    """That chain, with a snapshot from after the conviction."""
    (tmp_path / "cell-0.sqlite").write_bytes(chain)
    with closing(CountingStore(tmp_path / "cell-0.sqlite", GENESIS)) as opened:
        opened.save_snapshot(encode_state(replayed(opened, SNAPSHOT_HEIGHT)))
        yield opened


def replayed(store, height=None):
    state = new_state()
    for block in replay(store, state):
        if block.height == height:
            break
    return state


def restart(store, **options):
    """The state, the last block, and how many blocks were read."""
    state, store.rows_read = new_state(), 0
    return state, Snapshots(store, state, **options).restore(), store.rows_read


def edit(store, statement, *values):
    with closing(sqlite3.connect(store.path)) as database, database:
        database.execute(statement, values)


def test_a_restart_reads_only_the_tail_and_reaches_the_state_of_a_full_replay(store):
    state, last, rows_read = restart(store)
    assert state.convicted and state.epoch and state.height > SNAPSHOT_HEIGHT
    assert changing(state) == changing(replayed(store))
    assert last.block.hash == state.head and rows_read == 1 + state.height - SNAPSHOT_HEIGHT


def test_a_new_attribute_of_the_state_is_saved_or_refused_but_never_missed():
    state = new_state()
    state.added = {("edge-0", 1): [b"\0", 0.1, None, frozenset({2**100})]}
    assert repr(decode_state(state, encode_state(state))["added"]) == repr(state.added)
    with pytest.raises(Rejected, match="another version"):
        decode_state(new_state(), encode_state(state))
    state.added = object()
    with pytest.raises(TypeError, match="cannot hold"):
        encode_state(state)


def test_no_block_changes_what_a_snapshot_leaves_out(store):
    state = new_state()

    def left_out():
        """But for the verifier's memory of good signatures, which only saves time."""
        fixed = {name: getattr(state, name) for name in FIXED}
        return {name: (each, repr(vars(each) | {"_known_good": None})) for name, each in fixed.items()}

    before = left_out()
    assert list(replay(store, state)) and left_out() == before


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda good: good.replace(b"edge-1", b"edge-2"), id="changed"),
        pytest.param(lambda good: good[:-9], id="cut short"),
        pytest.param(lambda good: b"", id="empty"),
        pytest.param(lambda good: 7, id="not bytes"),
        pytest.param(lambda good: encode_state(new_state(make_genesis(6, 3))), id="of another chain"),
    ],
)
def test_a_damaged_snapshot_is_rebuilt_from_the_chain(store, damage, caplog):
    edit(store, "UPDATE snapshot SET snapshot = ?", damage(store.snapshot()))
    state, _, rows_read = restart(store)
    assert changing(state) == changing(replayed(store)) and rows_read == state.height
    assert "rebuilt from the chain" in caplog.text
    again, last, rows_read = restart(store)
    assert changing(again) == changing(state) and last.block.hash == state.head and rows_read == 1


def test_a_snapshot_that_is_ahead_of_the_chain_is_not_used(store):
    edit(store, "DELETE FROM certificates WHERE height >= ?", SNAPSHOT_HEIGHT)
    state, _, _ = restart(store)
    assert state.height == SNAPSHOT_HEIGHT - 1 and changing(state) == changing(replayed(store))


def test_verify_starts_at_the_genesis_whatever_the_snapshot_covers(store):
    edit(store, "UPDATE blocks SET block = x'00' WHERE height = 2")
    assert restart(store)[0].height > SNAPSHOT_HEIGHT
    assert [problem.height for problem in audit_run(store.path).problems] == [2]


def test_a_snapshot_that_cannot_be_saved_stops_nothing_and_a_large_one_is_saved_rarely(caplog):
    cluster, sizes = Cluster(make_genesis(1)), []

    def refuse(snapshot):
        sizes.append(len(snapshot))
        raise StoreError("string or blob too big")

    cluster.tail_bytes, cluster.host("cell-0").disk.save_snapshot = 1, refuse
    cluster.start()
    for block in range(30):
        cluster.commit(task_ids=[PAGE_IDS * (10 * block + each + 1) - 1 for each in range(10)])
    assert cluster.heights() == [30, 30] and "snapshot is not saved" in caplog.text
    assert sum(sizes[:-1]) <= 30 * 2000
