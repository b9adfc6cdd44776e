"""Which geneses are valid, and what still opens of format 1. tests/released verifies whole runs of that format."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from edgeledger.experiment.commands.ledger import app
from edgeledger.ledger.errors import Rejected, StoreError
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.proof import check_proof, prove
from edgeledger.ledger.protocols import protocol_of
from edgeledger.ledger.store import SqliteStore
from edgeledger.ledger.transactions import read_transaction
from edgeledger.proto import ledger_pb2 as pb
from tests.ledger.cluster import Cluster, make_genesis

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda terms: terms.settings.validators.reverse(), "not in index order"),
        (lambda terms: terms.ClearField("max_order_cycles"), "cap on orders is zero"),
        (lambda terms: terms.members[-1].ClearField("role"), "no role"),
        (lambda terms: terms.ClearField("protocol"), "unknown protocol"),
    ],
)
def test_format_2_refuses_a_genesis_that_format_1_took(edit, reason):
    terms = pb.Genesis.FromString(make_genesis().data)
    edit(terms)
    with pytest.raises(Rejected, match=reason):
        protocol_of(Genesis(terms.SerializeToString()))
    terms.format = 1
    assert protocol_of(Genesis(terms.SerializeToString()))


def test_a_batch_is_a_transaction_in_format_1_alone_and_never_when_empty():
    def read(format, records):
        author = Cluster(make_genesis(format=format)).signers["cell-0"]
        data = pb.Transaction(batch=author.sign(pb.BATCH, pb.Batch(records=records))).SerializeToString()
        return read_transaction(author, data, trusted=False)

    assert read(1, [b"one", b"two"]).records == 2
    for format, records in (1, []), (2, [b"one"]):
        with pytest.raises(Rejected):
            read(format, records)


@pytest.mark.parametrize("name", ["pbft-run", "pos-run", "conviction-run"])
def test_a_ledger_of_format_1_shows_and_proves_but_is_not_continued(tmp_path, name):
    run = shutil.copytree(RELEASED / name, tmp_path / name)
    shown = json.loads(CliRunner().invoke(app, ["show", str(run), "--records", "--json"]).stdout)
    task_id = shown["records"][-1]["task_id"]
    assert any(row["convicted"] for row in shown["balances"]) == (name == "conviction-run")

    with closing(SqliteStore(run / "ledger" / "cell-1.sqlite")) as store:
        proof = prove(store, task_id)
    assert json.loads(proof)["format"] == 1
    assert {each.record.assignment.task_id for each in check_proof(store.genesis, proof)} == {task_id}
    with pytest.raises(StoreError, match="not continued"):
        SqliteStore(store.path, store.genesis)
