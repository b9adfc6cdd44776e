"""The stored files, and `edgeledger ledger` on a run folder."""

import csv
import json
import random
import resource
import runpy
import shutil
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from edgeledger.experiment.commands.ledger import app
from edgeledger.ledger import merkle
from edgeledger.ledger.audit import audit_run, compare_replicas
from edgeledger.ledger.blocks import Certified
from edgeledger.ledger.errors import Rejected, StoreError
from edgeledger.ledger.keys import Signer, Verifier
from edgeledger.ledger.output import Promises
from edgeledger.ledger.proof import check_proof, prove
from edgeledger.ledger.replica import Replica
from edgeledger.ledger.state import State
from edgeledger.ledger.store import SqliteStore
from edgeledger.proto import ledger_pb2 as pb
from edgeledger.scenario.errors import BadInput
from tests.ledger.cluster import CYCLES, Cluster, edges, make_genesis, on_disk
from tests.ledger.forgery import next_block, padded, vote
from tests.ledger.test_stake import EXAMPLE

GENESIS = make_genesis(5, 4, rule="pos")


def write_tasks(folder, rows):
    with (folder / "tasks.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    """Five blocks. The second changes the validators; the third holds tasks 1 to 3, and the others one each."""
    folder = tmp_path_factory.mktemp("run")
    cluster = on_disk(folder, GENESIS)
    cluster.commit()
    cluster.change(edges(1, 2, 3, 4))
    assert cluster.run(1, lambda: set(cluster.heights()) == {2})
    cluster.submit(2)
    cluster.commit()
    cluster.commit(2)
    cluster.stop()
    task = {"cell": "cell-0", "server": "edge-0", "bits": 8000.4, "cycles": CYCLES, "outcome": "on_time"}
    rows = [{"task_id": n, **task, "block": block} for n, block in enumerate([1, 3, 3, 3, 4, 5])]
    write_tasks(folder, [*rows, {"task_id": 6, "outcome": "rejected"}, {"task_id": 7, "outcome": "failed"}])
    return folder


@pytest.fixture
def run(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "run")


def ledger(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def execute(file, statement, *values):
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        return db.execute(statement, values).fetchone()


def test_a_clean_run_verifies(pristine):
    result = ledger("verify", pristine)
    assert result.exit_code == 0
    assert "ok: 6 replicas, 5 blocks, 6 records" in result.stdout and "all 8 tasks" in result.stdout
    assert compare_replicas(pristine) == (5, 6, True)


@pytest.mark.parametrize("stride", [13, pytest.param(1, marks=pytest.mark.full)])
@pytest.mark.parametrize("height", [2, 3])
@pytest.mark.parametrize("column", ["block", "certificate"])
def test_any_changed_byte_fails_at_its_height(run, column, height, stride):
    file, rng = run / "ledger" / "cell-0.sqlite", random.Random(0)
    (stored,) = execute(file, f"SELECT {column} FROM {column}s WHERE height = ?", height)
    for index in range(0, len(stored), stride):
        changed = bytearray(stored)
        changed[index] ^= rng.randrange(1, 256)
        execute(file, f"UPDATE {column}s SET {column} = ? WHERE height = ?", changed, height)
        assert [problem[:2] for problem in audit_run(file).problems] == [("cell-0", height)], index


@pytest.mark.parametrize(
    ("damage", "height"),
    [
        ("DELETE FROM blocks WHERE height = 4", 4),
        ("DELETE FROM certificates WHERE height = 2", 2),
        ("UPDATE blocks SET block = block || x'7801' WHERE height = 5", 5),
        ("UPDATE blocks SET block = 'text' WHERE height = 1", 1),
        ("UPDATE blocks SET block = (SELECT block FROM blocks WHERE height = 5) WHERE height = 4", 4),
        ("UPDATE genesis SET genesis = genesis || x'1201ff'", 1),
        ("DROP TABLE certificates", 1),
        ("PRAGMA user_version = 3", 1),
    ],
)
def test_verify_names_the_replica_and_the_first_bad_height(run, damage, height):
    execute(run / "ledger" / "edge-0.sqlite", damage)
    result = ledger("verify", run)
    assert result.exit_code == 1
    assert result.stdout.startswith(f"FAILED: the first bad height is {height}\nedge-0, height {height}: ")
    assert len(json.loads(ledger("verify", run, "--json").stdout)["problems"]) == 1


@pytest.mark.parametrize(
    ("header", "reason"),
    [({"accounts_digest": bytes(32)}, "wrong balances"), ({}, "differs from another replica's certified block")],
)
def test_a_quorums_signatures_do_not_excuse_a_bad_block_or_a_fork(run, header, reason):
    cluster, file = Cluster(GENESIS, Signer), run / "ledger" / "edge-4.sqlite"
    block = next_block(State(Verifier(GENESIS)), [cluster.task([50])], **header)
    file.unlink()
    with closing(SqliteStore(file, GENESIS)) as store:
        store.save([Certified(block, 0, [vote(cluster, node, pb.COMMIT, block) for node in edges(0, 1, 2)])], None)
    assert audit_run(run).problems == [("edge-4", 1, reason)]
    assert not compare_replicas(run).agree


def test_a_replica_that_is_behind_is_reported_and_a_chain_cut_short_fails(run):
    files = sorted(run.glob("ledger/*.sqlite"))
    execute(files[0], "DELETE FROM certificates WHERE height = 5")
    result = ledger("verify", run)
    assert result.exit_code == 0 and "cell-0 is behind, at height 4" in result.stdout
    for file in files:
        execute(file, "DELETE FROM certificates WHERE height = 5")
    assert "task 5 is on_time, yet not on the chain" in ledger("verify", run).stdout


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"block": 4}, "task 1 is not in block 4"),
        ({"server": "edge-1"}, "task 1 was executed by edge-0"),
        ({"cell": "cell-9"}, "task 1 was ordered by cell-0"),
        ({"cycles": 5}, f"task 1 has {CYCLES} cycles on the chain"),
        ({"outcome": "rejected"}, "task 1 is rejected, yet on the chain"),
        ({"task_id": 0}, "task 0 is listed twice"),
        ({"task_id": 70, "outcome": "failed"}, "task 1 is on the chain only"),
        ({"task_id": "x"}, "line 3 is unreadable"),
        ({"outcome": "failed"}, None),
    ],
)
def test_verify_compares_the_task_table(run, edit, reason):
    rows = list(csv.DictReader((run / "tasks.csv").read_text().splitlines()))
    rows[1] |= edit
    write_tasks(run, rows)
    result = ledger("verify", run)
    assert result.exit_code == bool(reason) and (reason or "ok") in result.stdout


def write_summary(folder, on_time=6, interrupted=False, warmup_s=0, **ledger):
    tasks = {"on_time": on_time, "late": 0, "rejected": 1, "failed": 1}
    summary = {"tasks": tasks, "warmup_s": warmup_s, "interrupted": interrupted, "ledger": ledger}
    (folder / "summary.json").write_text(json.dumps(summary))


def rows_of(folder):
    return list(csv.DictReader((folder / "tasks.csv").read_text().splitlines()))


def test_a_missing_replica_fails_unless_the_summary_says_why(run):
    (run / "ledger/edge-3.sqlite").unlink()
    write_summary(run, replicas=5)
    for place in (run, run / "ledger"):
        assert audit_run(place).problems == [("edge-3", None, "its replica is missing")]
    assert audit_run(run / "ledger/edge-0.sqlite").ok
    write_summary(run, missing={"edge-3": "it did not answer"})
    result = ledger("verify", run)
    assert result.exit_code == 0 and "edge-3 is missing, as the summary records: it did not answer" in result.stdout


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"deadline_s": 1}, "task 1 is on_time, yet took 2 s with a deadline of 1 s"),
        ({"outcome": "late"}, "task 1 is late, yet took 2 s"),
        ({"latency_s": 1}, "its stages add up to 2 s"),
        ({"latency_s": ""}, "has no latency"),
        ({"latency_s": "nan"}, "task 1 is on_time, yet took nan"),
        ({"outcome": "fine"}, "unknown outcome"),
        ({"forged": "true"}, "task 1 is forged, yet on_time"),
        ({"forged": "true", "outcome": "failed", "latency_s": ""}, None),
        ({"outcome": "late", "deadline_s": 1}, None),
    ],
)
def test_an_outcome_must_follow_from_its_row(run, edit, reason):
    times = {"upload_s": 0.5, "finality_s": 1.5, "latency_s": 2, "deadline_s": 4, "forged": "false"}
    rows = [row | times for row in rows_of(run)]
    rows[1] |= edit
    write_tasks(run, rows)
    result = ledger("verify", run)
    assert result.exit_code == bool(reason) and (reason or "ok") in result.stdout


def test_the_summary_must_count_what_the_table_holds(run):
    write_summary(run, on_time=4)
    assert audit_run(run).problems == [("summary.json", None, "counts 4 tasks as on_time, and tasks.csv has 6")]
    write_summary(run, on_time=4, warmup_s=1)
    assert audit_run(run).ok
    (run / "tasks.csv").unlink()
    assert audit_run(run).problems == [("tasks.csv", None, "is missing")]
    (run / "summary.json").write_text("[]")
    assert "summary.json: is unreadable" in ledger("verify", run).stdout


def test_only_an_interrupted_run_may_leave_out_tasks_and_only_its_last(run):
    rows = rows_of(run)
    write_tasks(run, [*rows[:2], rows[3]])
    for interrupted, unlisted in ((False, [2, 4, 5]), (True, [2])):
        write_summary(run, interrupted=interrupted)
        reasons = [reason for source, _, reason in audit_run(run).problems if source == "tasks.csv"]
        assert reasons == [f"task {task} is on the chain only" for task in unlisted]


def test_verify_takes_a_users_rule_and_a_trusted_genesis(tmp_path, pristine):
    cluster = on_disk(tmp_path, make_genesis(5, 4, rule="PoorestFirst"), rule=runpy.run_path(EXAMPLE)["PoorestFirst"]())
    cluster.commit(3)
    cluster.stop()
    assert ledger("verify", tmp_path, "--rule", f"{EXAMPLE}:PoorestFirst").exit_code == 0
    with pytest.raises(BadInput, match="--rule"):
        ledger("verify", tmp_path)
    ledger("genesis", pristine, "--out", tmp_path / "genesis")
    assert "holds another genesis" in ledger("verify", tmp_path, "--genesis", tmp_path / "genesis").stdout


def test_show_lists_blocks_records_and_balances(pristine):
    shown = json.loads(ledger("show", pristine, "--json").stdout)
    assert [block["records"] for block in shown["blocks"]] == [1, 0, 3, 1, 1]
    assert shown["balances"][0] == {"server": "edge-0", "tokens": 0.016, "convicted": ""}
    shown = json.loads(ledger("show", pristine, "--height", 3, "--json").stdout)
    assert [record["task_id"] for record in shown["records"]] == [1, 2, 3]
    assert shown["balances"][0]["tokens"] == 0.014
    assert ledger("show", pristine, "--records").stdout.count("cell-0") == 6


def test_a_proof_verifies_with_only_the_genesis(run, tmp_path):
    proof, genesis = tmp_path / "proof.json", tmp_path / "genesis"
    assert ledger("genesis", run, "--out", genesis).stdout.strip() == sha256(genesis.read_bytes()).hexdigest()
    ledger("prove", run, 2, "--out", proof)
    shutil.rmtree(run)
    (proved,) = json.loads(ledger("check", proof, "--genesis", genesis, "--json").stdout)["proved"]
    assert (proved["height"], proved["task_id"], proved["result_digest"]) == (3, 2, b"result".hex())
    proof.write_text(proof.read_text().replace('"task_id": 2', '"task_id": 3'))
    assert ledger("check", proof, "--genesis", genesis).exit_code == 1


def test_a_proof_fails_if_anything_in_it_is_changed(pristine):
    with closing(SqliteStore(pristine / "ledger" / "edge-0.sqlite")) as store:
        text = prove(store, 2)
    without_handover = json.loads(text)
    del without_handover["blocks"][0]
    digits = [index for index, character in enumerate(text) if character.isdigit()][::7]
    forgeries = [text[:index] + "01"[text[index] == "0"] + text[index + 1 :] for index in digits]
    for forgery in [*forgeries, json.dumps(without_handover), text.replace("true", "false"), "", "[]", "[" * 10**5]:
        with pytest.raises(Rejected):
            check_proof(GENESIS, forgery)
    with pytest.raises(Rejected, match="another chain"):
        check_proof(make_genesis(5, 4), text)


def test_bad_arguments_are_explained(pristine, tmp_path):
    tasks = pristine / "tasks.csv"
    for arguments, message in [
        (["verify", tmp_path], "holds no ledger"),
        (["prove", pristine, 6], "task 6 is not on the chain"),
        (["prove", pristine, 1, "--out", tasks], "name a new file"),
        (["show", pristine, "--height", 6], "ends at height 5"),
        (["show", pristine, "--rule", f"{EXAMPLE}:Standing"], "not a class with the methods"),
        (["check", tasks, "--genesis", tasks], "is not a genesis"),
        (["check", tasks, "--genesis", tmp_path / "absent"], "there is no file"),
    ]:
        with pytest.raises(BadInput, match=message):
            ledger(*arguments)


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(st.binary(max_size=4), min_size=1, max_size=20))
def test_merkle_trees_follow_rfc_6962(items):
    def reference(items):
        if len(items) == 1:
            return sha256(b"\0" + items[0]).digest()
        split = 1 << (len(items) - 1).bit_length() - 1
        return sha256(b"\1" + reference(items[:split]) + reference(items[split:])).digest()

    leaves = [merkle.leaf_hash(item) for item in items]
    roots = {merkle.climb(leaf, merkle.paths(leaves, [index])[0]) for index, leaf in enumerate(leaves)}
    assert roots == {merkle.root(leaves)} == {reference(items)}


def test_promises_and_their_lock_survive_in_the_file(tmp_path):
    cluster = Cluster(GENESIS, Signer)
    block = next_block(State(Verifier(GENESIS)), [cluster.task()])
    with closing(SqliteStore(tmp_path / "file", GENESIS)) as store:
        store.save([], Promises(1, b"the protocol's own", block))
    with closing(SqliteStore(tmp_path / "file", GENESIS)) as store:
        saved = store.promises(1)
        assert (saved.height, saved.data, saved.block.hash) == (1, b"the protocol's own", block.hash)
        assert store.promises(2) is None and not list(store.rows())


def test_a_replica_refuses_another_chains_file_and_a_damaged_one(run):
    file, cluster = run / "ledger" / "edge-1.sqlite", Cluster(GENESIS, Signer)
    with pytest.raises(StoreError, match="another chain"):
        SqliteStore(file, make_genesis())
    for damage, message in [("certificates WHERE height > 3", "lost blocks"), ("blocks WHERE height = 2", "block 2")]:
        execute(file, f"DELETE FROM {damage}")
        with closing(SqliteStore(file, GENESIS)) as store, pytest.raises(StoreError, match=message):
            Replica(cluster.signers["edge-1"], store, cluster.clock, send=print, on_block=print)


def test_a_copy_of_a_file_in_use_stands_alone(tmp_path):
    cluster = on_disk(tmp_path / "run", GENESIS)
    cluster.commit(2)
    (tmp_path / "copy.sqlite").write_bytes(SqliteStore.copy_of(tmp_path / "run" / "ledger" / "edge-0.sqlite"))
    cluster.stop()
    assert audit_run(tmp_path / "copy.sqlite").heights == {"copy": 2}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy.sqlite", "run"]
    assert {path.suffix for path in (tmp_path / "run" / "ledger").iterdir()} == {".sqlite"}


def test_a_full_disk_stops_the_replica_with_a_clear_error_and_an_intact_store(tmp_path):
    """The kernel really refuses the writes, by a limit on the size of this process's files."""
    cluster = on_disk(tmp_path, make_genesis(1, interval_s=0))
    cluster.stop("cell-0")
    replica = cluster["edge-0"]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
    try:
        while replica.submit(padded(cluster.task(), 20_000)):
            pass
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert str(cluster.host("edge-0").failure).startswith(f"cannot write the ledger {tmp_path}")
    audit = audit_run(tmp_path)
    assert audit.ok and audit.blocks == len(cluster.chain) > 0
    cluster.restart("edge-0")
    cluster["edge-0"].submit(cluster.task())
    assert cluster.run(5, lambda: len(cluster.chain) > audit.blocks)
    cluster.stop()


def test_the_warm_up_is_the_earliest_tasks_whatever_their_ids(run):
    rows = rows_of(run)
    write_tasks(run, [row | {"created_s": 0.2 if row["outcome"] == "rejected" else 0.7} for row in rows])
    tasks = {"on_time": 6, "late": 0, "rejected": 0, "failed": 1}
    (run / "summary.json").write_text(json.dumps({"tasks": tasks, "warmup_s": 0.5, "interrupted": False, "ledger": {}}))
    assert audit_run(run).ok
