"""What a cell does about a disputed result or an unanswered check, when no one is convicted."""

import pytest

from edgeledger.ledger.statements import Record, sign_mismatch
from edgeledger.model.timeouts import MAX_ATTEMPTS
from edgeledger.node.task import REPLACEMENT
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


def test_a_disputed_result_is_replaced_by_a_third_servers_that_agrees_with_the_check(bench):
    bench.judge(bench.checkers[0], b"true")
    (trial,) = bench.trials()
    assert trial.server not in (bench.order.server, bench.checkers[0])
    assert trial.assignments[0].payload_digest == bench.order.assignments[0].payload_digest
    bench.answer_trial(b"true")
    bench.record(trial, b"true")
    assert [(row.results, row.block) for row in bench.rows()] == [([b"first"], 1), ([b"true"], 2)]
    assert SCENARIO.nodes[bench.rows()[-1].server] == trial.server
    assert [each.result for each in bench.run.tick.discarded] == [b"first"]


def test_two_trials_that_agree_replace_it_even_if_the_checker_lied(bench):
    bench.judge(bench.checkers[0], b"nonsense")
    bench.answer_trial(b"true")
    assert not bench.run.tick.discarded
    bench.answer_trial(b"true")
    assert len({trial.server for trial in bench.trials()}) == 2 and len(bench.run.tick.discarded) == 1


@pytest.mark.parametrize(
    ("answers", "trials"),
    [([b"first"], 1), ([b""] * 6, MAX_ATTEMPTS), ([b"a", b"b", b"c", b"d", b"e"], MAX_ATTEMPTS)],
    ids=["confirmed", "always rejected", "never alike"],
)
def test_a_false_accusation_costs_a_few_trials_and_leaves_the_task_final(bench, answers, trials):
    bench.judge(bench.checkers[0], b"nonsense")
    for digest in answers:
        bench.answer_trial(digest)
    bench.cell.halt()
    (row,) = bench.rows()
    assert len(bench.trials()) == trials and row.outcome != FAILED and row.results == [b"first"]


def test_a_conviction_during_a_dispute_has_the_part_redone_only_once(bench):
    bench.judge(bench.checkers[0], b"true")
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
