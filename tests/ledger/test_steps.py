"""The records of a graph's steps: what a block requires of them, and what an audit does."""

import json

import pytest
from typer.testing import CliRunner

from edgeledger.experiment.commands.ledger import app
from edgeledger.ledger.audit import audit_run
from edgeledger.ledger.errors import Rejected
from edgeledger.ledger.statements import REPLACEMENT, Assignment, Parent, sign_order, sign_results, task_transaction
from edgeledger.ledger.transactions import read_transaction
from edgeledger.node.work import digest, hash_chain, input_of, payload_of
from edgeledger.scenario.errors import BadInput
from tests.ledger.cluster import Cluster, make_genesis, on_disk

GENESIS, SEED = make_genesis(4, 4), 7


def step(part, *parents):
    if parents:
        return Assignment(0, part, 0, 800 * len(parents), 1000, 3, b"", tuple(Parent(each, 800) for each in parents))
    return Assignment(0, part, 0, 800, 1000, 3, digest(payload_of(SEED, 0, part % REPLACEMENT, 800)))


def true_result(assignment, *inputs):
    return digest(hash_chain(input_of(SEED, assignment, inputs), assignment.rounds))


def transaction(cluster, assignment, result, *inputs):
    order = sign_order(cluster.signers["cell-0"], "edge-0", [assignment])
    return task_transaction(order, sign_results(cluster.signers["edge-0"], order, [result], inputs))


A = true_result(step(0))
B = true_result(step(1, 0), A)
FIRST, SECOND = (step(0), A), (step(1, 0), B, A)


def write_run(folder, *records, outcome="on_time", blocks=(1, 2)):
    """A block for each record. With an `outcome` there are tables, where the task has a step for each of `blocks`."""
    cluster = on_disk(folder, GENESIS)
    for height, record in enumerate(records, 1):
        cluster["cell-0"].submit(transaction(cluster, *record))
        assert cluster.run(5, lambda height=height: set(cluster.heights()) == {height})
    cluster.stop()
    if outcome:
        (folder / "tasks.csv").write_text(f"task_id,cell,server,outcome,block\n0,cell-0,edge-0,{outcome},1\n")
        (folder / "steps.csv").write_text("task_id,server,block\n" + "".join(f"0,edge-0,{each}\n" for each in blocks))
    return folder


@pytest.mark.parametrize(
    ("assignment", "inputs"),
    [
        (step(1, 0), []),
        (step(1, 0), [A, A]),
        (step(1, 0), [b""]),
        (step(1, 0), [bytes(65)]),
        (step(1, 1), [A]),
        (step(1 + REPLACEMENT, 2), [A]),
        (step(2, 1, 0), [A, A]),
        (step(2, 0, 0), [A, A]),
        (step(1, 0)._replace(bits=1), [A]),
    ],
)
def test_a_step_names_earlier_steps_in_order_and_has_an_input_for_each(assignment, inputs):
    cluster = Cluster(GENESIS)
    with pytest.raises(Rejected, match="malformed"):
        read_transaction(cluster.signers["cell-0"], transaction(cluster, assignment, B, *inputs), trusted=False)


FORGED_INPUT = (step(1, 0), true_result(step(1, 0), b"other"), b"other")
REDONE = (step(1 + REPLACEMENT, 0), B, A)


@pytest.mark.parametrize(
    ("records", "tables", "problem"),
    [
        ([FIRST, SECOND], {}, None),
        ([SECOND, FIRST], {"blocks": (2, 1)}, None),
        ([FIRST, FORGED_INPUT, REDONE], {"blocks": (1, 3)}, None),
        ([FIRST], {"outcome": "rejected"}, None),
        ([SECOND], {"outcome": None}, None),
        ([FIRST, FORGED_INPUT], {}, "has a step 1 whose input is not the committed result of step 0"),
        ([FIRST, FORGED_INPUT], {"outcome": None}, "has a step 1 whose input is not the committed result of step 0"),
        ([SECOND], {}, "has a step 1 whose parent, step 0, is not on the chain"),
        ([FIRST], {}, "has 1 steps on the chain, and 2 in steps.csv"),
        ([FIRST, SECOND], {"blocks": (1, 1)}, "has a step 1 that is not in block 1"),
        ([FIRST, SECOND], {"outcome": "rejected"}, "is rejected, yet on the chain"),
    ],
)
def test_an_audit_holds_each_step_to_its_parents_committed_results(tmp_path, records, tables, problem):
    audit = audit_run(write_run(tmp_path, *records, **tables))
    assert [each.reason for each in audit.problems] == ([f"task 0 {problem}"] if problem else [])


def test_one_step_is_recomputed_from_its_own_record(tmp_path):
    folder = write_run(tmp_path, (step(0), b"other"), FORGED_INPUT)

    def recompute(*options):
        return CliRunner().invoke(app, ["recompute", str(folder), "0", "--json", *map(str, options)])

    whole = recompute("--seed", SEED)
    assert whole.exit_code == 1 and [row["matches"] for row in json.loads(whole.stdout)["recomputed"]] == [False, True]
    assert recompute("--seed", SEED, "--step", 1).exit_code == 0
    for options, cause in (((), "--seed"), (("--seed", 8), "seed 8 does not give"), (("--step", 2), "no record")):
        error = recompute(*options).exception
        assert isinstance(error, BadInput) and cause in str(error)
