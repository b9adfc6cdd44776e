"""Reports of evidence on a chain: which are refused, what they do to reputations and seats, and their audit."""

import json

import pytest

from edgeledger.ledger.audit import audit_run
from edgeledger.ledger.errors import Rejected
from edgeledger.ledger.evidence import evidence_transaction
from edgeledger.ledger.reputation import MAX_COUNT, MISMATCHED, NO_CHECKER, PASSED, UNANSWERED, ReputationTerms
from edgeledger.ledger.state import Draft
from edgeledger.ledger.statements import conviction_transaction, sign_mismatch
from edgeledger.ledger.transactions import read_transaction
from tests.ledger.cluster import CYCLES, TASK_BITS, Cluster, edges, make_genesis, on_disk
from tests.ledger.forgery import next_block, padded
from tests.ledger.test_audit import ledger, write_tasks

CELLS = "cell-0", "cell-1", "cell-2"


def unanswered(server, times):
    return server, NO_CHECKER, UNANSWERED, times


def report(cluster, *tallies, cells=CELLS):
    """Each cell says the same, and it becomes final."""
    for cell in cells:
        cluster[cell].submit(cluster.evidence(cell, tallies))
    assert cluster.run(30, lambda: not pending(cluster, cells))
    cluster.run(0.1)


def pending(cluster, cells):
    return [cell for cell in cells if cluster[cell].state.last_report[cell] < cluster.report_numbers[cell]]


def convict(cluster, record):
    cluster.faulty.add(record.server)
    others = [node for node in cluster.genesis.edges if node != record.server]
    cluster[record.cell].submit(
        conviction_transaction([sign_mismatch(cluster.signers[n], record, b"x") for n in others])
    )
    assert cluster.run(30, lambda: record.server in cluster[record.cell].state.convicted)


@pytest.mark.parametrize(
    ("author", "tallies", "reason"),
    [
        ("edge-1", [unanswered(0, 1)], "not from a cell"),
        ("controller", [unanswered(0, 1)], "not from a cell"),
        ("cell-0", [], "malformed"),
        ("cell-0", [unanswered(0, 1), unanswered(0, 2)], "malformed"),
        ("cell-0", [unanswered(4, 1)], "against no server"),
        ("cell-0", [(0, 4, PASSED, 1)], "against no server"),
        ("cell-0", [(0, 0, PASSED, 1)], "checked by itself"),
        ("cell-0", [(0, NO_CHECKER, MISMATCHED, 1)], "malformed"),
        ("cell-0", [(0, 1, UNANSWERED, 1)], "malformed"),
        ("cell-0", [(0, 1, 3, 1)], "malformed"),
        ("cell-0", [unanswered(0, 0)], "out of range"),
        ("cell-0", [unanswered(0, MAX_COUNT + 1)], "out of range"),
        ("cell-0", [unanswered(0, 1)] * 257, "oversized"),
    ],
)
def test_a_bad_report_is_refused(author, tallies, reason):
    signer = Cluster(make_genesis()).signers[author]
    with pytest.raises(Rejected, match=reason):
        read_transaction(signer, evidence_transaction(signer, 1, tallies), trusted=False)


def test_a_report_counts_only_as_signed_on_its_own_chain_of_format_2():
    signer, data = (
        Cluster(make_genesis()).signers["cell-0"],
        Cluster(make_genesis(nonce=b"other")).evidence("cell-0", [unanswered(0, 1)]),
    )
    with pytest.raises(Rejected, match="bad signature"):
        read_transaction(signer, data, trusted=False)
    old = Cluster(make_genesis(format=1))
    with pytest.raises(Rejected, match="malformed"):
        read_transaction(old.signers["cell-0"], old.evidence("cell-0", [unanswered(0, 1)]), trusted=False)


@pytest.mark.parametrize(
    "change", [{"keep_ppm": 1_000_001}, {"prior_bad": 0}, {"mismatch_weight": 1001}, {"margin_ppm": 0}]
)
def test_a_genesis_with_terms_out_of_range_is_refused(change):
    with pytest.raises(Rejected, match="reputation is out of range"):
        make_genesis(reputation=ReputationTerms()._asdict() | change)


def test_a_report_cannot_be_replayed_and_a_block_takes_one_from_each_cell(protocol):
    cluster = Cluster(make_genesis(cells=3, protocol=protocol, reputation=ReputationTerms(10**6)._asdict())).start()
    reports = [cluster.evidence(cell, [unanswered(0, 1)]) for cell in (*CELLS, "cell-0")]
    draft = Draft(cluster["edge-0"].state, "edge-1")
    first, second = (read_transaction(cluster.signers["edge-0"], reports[each], trusted=False) for each in (0, 3))
    draft.add(first)
    with pytest.raises(Rejected, match="second report"):
        draft.add(second)

    for _ in range(2):
        cluster.push("cell-0", reports)
        cluster.push("edge-3", [padded(data, 5) for data in reports[:3]])
        cluster.run(5)
    assert len(cluster.chain) == 2 and cluster["edge-0"].status().dropped["stale report"] == 7
    assert cluster["cell-1"].state.reputation["edge-0"] == 0.166666


def test_a_flood_of_the_worst_from_one_cell_moves_no_reputation_and_holds_no_task_back(protocol):
    cluster = Cluster(make_genesis(5, 4, cells=3, rule="reputation", protocol=protocol)).start()
    lies = [unanswered(0, MAX_COUNT), *((0, by, MISMATCHED, MAX_COUNT) for by in (1, 2, 3))]
    lies += [(4, by, PASSED, MAX_COUNT) for by in (1, 2, 3)]
    cluster.push("cell-2", [cluster.evidence("cell-2", lies) for _ in range(30)])
    cluster.commit()
    assert len(cluster.chain) <= 2
    cluster.run(10)
    state = cluster["cell-0"].state
    assert (state.last_report["cell-2"], set(state.reputation.values())) == (30, {0.5})
    assert state.settings.validators == edges(0, 1, 2, 3)


def test_a_header_must_hold_the_reputations_that_its_evidence_gives():
    cluster = Cluster(make_genesis(cells=3)).start()
    state = cluster["edge-0"].state
    mild, harsh = ([cluster.evidence(cell, [unanswered(0, times)]) for cell in CELLS] for times in (1, 2))
    block = next_block(state, harsh, accounts_digest=next_block(state, mild).header.accounts_digest)
    with pytest.raises(Rejected, match="wrong balances"):
        state.check(block, trusted=False)


def test_evidence_outlasts_a_restart_from_a_snapshot():
    cluster = Cluster(make_genesis(cells=3))
    cluster.tail_bytes = 1
    report(cluster.start(), unanswered(0, 3), (1, 2, PASSED, 2), (1, 3, PASSED, 2))
    cluster.commit(12)
    assert cluster.host("edge-1").disk.snapshot()
    cluster.restart("edge-1")
    cluster.commit()
    restarted, other = cluster["edge-1"].state, cluster["edge-2"].state
    assert (restarted.evidence, restarted.last_report) == (other.evidence, other.last_report)
    assert restarted.reputation["edge-0"] < 0.2 and restarted.reputation["edge-1"] > 0.8


def test_seats_and_turns_follow_reputation_but_not_within_the_margin(protocol):
    cluster = Cluster(make_genesis(5, 4, cells=3, rule="reputation", protocol=protocol)).start()
    report(cluster, (4, 1, PASSED, 1), cells=CELLS[:1])
    report(cluster, (4, 2, PASSED, 1), cells=CELLS[1:2])
    cluster.change(edges(1, 2, 3, 4))
    cluster.commit(4)
    state = cluster["cell-0"].state
    assert 0.5 < state.reputation["edge-4"] < 0.7 and state.settings.validators == edges(0, 1, 2, 3)
    assert {block.proposer for block in cluster.chain} == set(edges(0, 1, 2, 3))

    cluster.stop("edge-4")
    report(cluster, unanswered(1, 5))
    cluster.commit(6)
    assert state.settings.validators == edges(0, 1, 2, 3), "a joiner that is not ready is not seated"
    assert {block.proposer for block in cluster.chain[-6:]} == set(edges(0, 2, 3))
    cluster.restart("edge-4")
    cluster.run(3)
    cluster.commit(2)
    assert state.settings.validators == edges(0, 2, 3, 4)


def test_show_gives_reputations_and_their_history(tmp_path):
    cluster = on_disk(tmp_path, make_genesis(cells=3, interval_s=1))
    cluster.commit(server="edge-3")
    report(cluster, unanswered(0, 2))
    convict(cluster, cluster.recorded["cell-0", 0, 0])
    cluster.run(1)
    cluster.stop()
    assert audit_run(tmp_path).ok
    shown = json.loads(ledger("show", tmp_path, "--history", "--json").stdout)
    assert [(row["height"], row["server"], row["reputation"], row["unanswered"]) for row in shown["history"]] == [
        (2, "edge-0", 0.1, 4),
        (3, "edge-0", 0.101626, 3.92),
        (3, "edge-3", 0, 0),
    ]
    assert [row["reputation"] for row in shown["reputations"]] == [0.101626, 0.5, 0.5, 0]
    assert "edge-0  0.1 " in ledger("show", tmp_path, "--height", 2).stdout


def test_verify_names_a_cheats_result_that_was_neither_redone_nor_counted_as_forged(tmp_path):
    cluster = on_disk(tmp_path, make_genesis(5, 4))
    cluster.commit(task_ids=[0, 1, 2, 3], server="edge-4")
    cluster.commit(task_ids=[1], part=1 << 16)
    convict(cluster, cluster.recorded["cell-0", 0, 0])
    cluster.commit(task_ids=[0], attempt=1)
    cluster.stop()
    task = {"cell": "cell-0", "server": "edge-4", "bits": TASK_BITS, "cycles": CYCLES, "block": 1, "forged": "false"}
    rows = [{"task_id": number, **task, "outcome": "on_time"} for number in range(4)]
    rows[1] |= {"server": "edge-0", "block": 2}
    rows[2] |= {"outcome": "failed", "forged": "true"}
    write_tasks(tmp_path, rows)
    result = ledger("verify", tmp_path)
    assert (result.exit_code, result.stdout.splitlines()[1:]) == (
        1,
        [
            "tasks.csv, height 1: task 3, part 0: the result of the cheat edge-4 "
            "was neither redone nor counted as forged"
        ],
    )
