"""What a cell does about a disputed result or an unanswered check, and what evidence it draws from that."""

import pytest

from edgeledger.ledger.reputation import NO_CHECKER, PASSED, UNANSWERED
from edgeledger.ledger.statements import REPLACEMENT, Record, sign_mismatch
from edgeledger.ledger.transactions import read_transaction
from edgeledger.model.timeouts import MAX_ATTEMPTS
from edgeledger.proto import ledger_pb2 as pb
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.scenario.world import FAILED
from tests.node.test_audited_records import SCENARIO, CellBench


class DisputeBench(CellBench):
    """The first order's result, `first`, is on the chain, and a check of it has gone out."""

    def __init__(self, keys):
        super().__init__(keys)
        self.checkers = []
        keep = self.run.links.mesh.send

        def send(peer, envelope):
            if envelope.kind == Envelope.CHECK:
                self.checkers.append(peer)
            elif envelope.kind == Envelope.PROBE:  # Every server is up, and holds what it was sent.
                self.run.clock.call_at(0, lambda: self.run.links.deliver(peer, Envelope.MISSING, b""))
            return keep(peer, envelope)

        self.run.links.mesh.send = send
        self.order = self.orders()[0]
        self.task_id = self.order.assignments[0].task_id
        self.record(self.order, b"first")
        self.run.clock.run(2)

    def judge(self, checker, computed):
        verdict = wire.Verdict(task_id=self.task_id)
        if computed != b"first":
            record = Record("cell-1", self.order.server, self.order.assignments[0], b"first")
            verdict.mismatch = sign_mismatch(self.signers[checker], record, computed)
        self.run.links.deliver(checker, Envelope.VERDICT, verdict.SerializeToString())
        self.run.clock.run(2)

    def hear(self, *computed):
        """Each server that is asked next gives the next of these."""
        for each in computed:
            self.judge(self.checkers[-1], each)

    def leave_only(self, *nodes):
        self.run.links.mesh.connected = lambda peer: peer in (*nodes, self.order.server, "controller")

    def submitted(self):
        messages = map(pb.Message.FromString, self.bodies(Envelope.LEDGER))
        sent = dict.fromkeys(data for message in messages for data in message.transactions.transactions)
        return [read_transaction(self.cell.signer, data, trusted=False) for data in sent]

    def charges(self):
        return [each.charge for each in self.submitted() if each.charge]

    def next_slot(self):
        """Returns what the controller is told of the order's server: passed, mismatched and unanswered."""
        self.cell.slot += 1
        self.cell.begin_slot()
        self.run.clock.run(SCENARIO.slot)
        seen = wire.Report.FromString(self.bodies(Envelope.REPORT)[-1]).cell.seen[self.index(self.order.server)]
        return seen.passed, seen.mismatched, seen.unanswered

    def index(self, server):
        return self.genesis.servers.index(server)

    def trials(self):
        return [order for order in self.orders() if order.assignments[0].part == REPLACEMENT]

    def answer_trial(self, digest):
        self.answer(self.trials()[-1], digest)
        self.run.clock.run(2)

    def rows(self):
        return [row for row in self.run.tick.tasks if row.task_id == self.task_id]

    def unfinished(self):
        """As the cell would report it in the drain."""
        self.cell.slot = SCENARIO.slots
        self.cell.begin_slot()
        return self.run.tick.unfinished


@pytest.fixture
def bench(tmp_path):
    built = DisputeBench(tmp_path)
    yield built
    built.cell.close()


def test_two_matching_mismatches_convict_and_no_third_server_is_asked(bench):
    bench.hear(b"true", b"true")
    (charge,) = bench.charges()
    assert (charge.offender, charge.accusers) == (bench.order.server, set(bench.checkers))
    assert len(bench.checkers) == 2 and not bench.trials() and bench.next_slot() == (0, 1, 0)
    bench.commit(next(each.data for each in bench.submitted() if each.charge))
    assert bench.cell.replica.state.convicted == {bench.order.server: "cheating"}


def test_a_false_accusation_costs_one_more_check_and_counts_as_a_pass(bench):
    bench.hear(b"nonsense", b"first")
    assert len(bench.checkers) == 2 and not bench.trials() and not bench.charges()
    assert bench.next_slot() == (1, 0, 0) and bench.run.counts["disputed"] == 1


def test_a_false_accuser_does_not_shield_a_cheat(bench):
    bench.hear(b"nonsense", b"true", b"true")
    assert [charge.accusers for charge in bench.charges()] == [set(bench.checkers[1:])]


def test_a_mismatch_about_another_record_does_not_count(bench):
    record = Record("cell-1", bench.checkers[0], bench.order.assignments[0], b"first")
    verdict = wire.Verdict(
        task_id=bench.task_id, mismatch=sign_mismatch(bench.signers[bench.checkers[0]], record, b"x")
    )
    bench.run.links.deliver(bench.checkers[0], Envelope.VERDICT, verdict.SerializeToString())
    assert not bench.run.counts["disputed"]


def test_with_no_one_else_to_ask_the_accusers_own_result_replaces_a_disputed_one(bench):
    bench.leave_only(bench.checkers[0])
    bench.hear(b"true")
    (trial,) = bench.trials()
    assert trial.server == bench.checkers[0]
    assert trial.assignments[0].payload_digest == bench.order.assignments[0].payload_digest
    bench.answer_trial(b"true")
    bench.record(trial, b"true")
    assert [(row.results, row.block) for row in bench.rows()] == [([b"first"], 1), ([b"true"], 2)]
    assert SCENARIO.nodes[bench.rows()[-1].server] == trial.server
    assert [each.result for each in bench.run.tick.discarded] == [b"first"] and bench.next_slot() == (0, 1, 0)


def test_two_trials_that_agree_replace_it_even_if_every_checker_lied(bench):
    bench.hear(b"1", b"2", b"3", b"4", b"5")
    bench.answer_trial(b"true")
    assert not bench.run.tick.discarded
    bench.answer_trial(b"true")
    assert len({trial.server for trial in bench.trials()}) == 2 and len(bench.run.tick.discarded) == 1


@pytest.mark.parametrize(
    ("answers", "trials"),
    [([b"first"], 1), ([b""] * 6, MAX_ATTEMPTS), ([b"a", b"b", b"c", b"d", b"e"], MAX_ATTEMPTS)],
    ids=["confirmed", "always rejected", "never alike"],
)
def test_false_accusations_from_all_cost_a_few_trials_and_leave_the_task_final(bench, answers, trials):
    bench.hear(b"1", b"2", b"3", b"4", b"5")
    for digest in answers:
        bench.answer_trial(digest)
    bench.cell.halt()
    (row,) = bench.rows()
    assert len(bench.trials()) == trials and row.outcome != FAILED and row.results == [b"first"]


def test_evidence_is_signed_onto_the_chain_one_report_at_a_time(bench):
    def reports():
        return [each for each in bench.submitted() if each.report]

    server = bench.index(bench.order.server)
    bench.hear(b"first")
    bench.next_slot()
    bench.deny(bench.orders()[1])
    assert bench.next_slot() == bench.next_slot() == (1, 0, 1)
    (first,) = reports()
    assert first.report.tallies == [(server, bench.index(bench.checkers[0]), PASSED, 1)]
    bench.commit(first.data)
    bench.next_slot()
    assert reports()[-1].report[1:] == (2, [(server, NO_CHECKER, UNANSWERED, 1)])


def test_a_conviction_during_a_dispute_has_the_part_redone_only_once(bench):
    bench.leave_only(bench.checkers[0])
    bench.hear(b"true")
    bench.convict(bench.order)
    bench.answer_trial(b"true")
    assert [each.task_id for each in bench.run.tick.discarded].count(bench.task_id) == 1


def test_a_cheats_result_is_redone_even_if_a_checker_vouched_for_it(bench):
    bench.judge(bench.checkers[0], b"first")
    bench.convict(bench.order)
    assert [(each.task_id, each.result) for each in bench.run.tick.discarded] == [(bench.task_id, b"first")]


def test_the_drain_waits_for_a_check_until_it_is_answered(bench):
    waiting = bench.unfinished()
    bench.judge(bench.checkers[0], b"first")
    assert bench.unfinished() == waiting - 1


def test_an_unanswered_check_goes_to_two_more_servers_and_is_then_given_up(bench):
    waiting = bench.unfinished()
    bench.run.clock.run(60)
    assert len(bench.checkers) == len(set(bench.checkers)) == 3
    assert bench.unfinished() == waiting - 1
