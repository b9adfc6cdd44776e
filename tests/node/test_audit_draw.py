"""Which results a cell has checked is its own secret."""

from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import pytest

from edgeledger.ledger.state import State
from edgeledger.ledger.statements import Assignment, sign_order, sign_results, task_transaction
from edgeledger.ledger.transactions import read_transaction
from edgeledger.node.auditor import Auditor
from edgeledger.node.task import Duplex, Part, Route, Task
from tests.live.runs import light
from tests.node.bench import Bench

SCENARIO = light("cells.count=1", "ledger.audit_share=0.25")
TASKS = 400


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(SCENARIO, "cell-1", tmp_path_factory.mktemp("keys"))


def checked(bench, identity):
    """The tasks that a new auditor picks, when the same records are put before it."""
    signer = bench.signers["cell-1"]
    run = SimpleNamespace(identity=identity, plan=bench.run.plan)
    cell = mock.MagicMock(run=run, signer=signer, scenario=SCENARIO, servers=bench.genesis.servers, halted=False)
    cell.compares = False
    courier = mock.Mock(usable=lambda part: [], payloads=mock.Mock(input_of=lambda *_: b""))
    auditor = Auditor(cell, State(signer), courier, None, None, None, None, None)
    picked = set()
    for task_id in range(TASKS):
        order = sign_order(signer, "edge-1", [Assignment(task_id, 0, 0, 8, 1, 1, b"payload")])
        data = task_transaction(order, sign_results(bench.signers["edge-1"], order, [b"result"]))
        part = Part(Task(task_id, 8, 1, 0, 1, 0, 0, 0), 0, 8, 1, Route(0, Duplex(), 1, 1))
        transaction = read_transaction(signer, data, trusted=True)
        auditor.consider(part, *transaction.work.records(transaction.claims), transaction)
        if auditor.unfinished() > len(picked):
            picked.add(task_id)
    return picked


def test_the_draw_needs_the_cells_key_and_is_the_same_after_a_restart(bench):
    identity = bench.run.identity
    picked = checked(bench, identity)
    assert len(picked) == pytest.approx(TASKS / 4, abs=50)
    assert checked(bench, identity) == picked
    # Whoever knows everything but the key guesses no better than chance.
    guessed = checked(bench, replace(identity, signing_seed=bytes(32)))
    assert len(guessed & picked) < 0.6 * len(picked)
