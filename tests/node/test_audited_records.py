"""A cell goes by what the chain holds, even when a server put it there behind the cell's back."""

import math

import pytest
from prometheus_client import CollectorRegistry

from edgeledger.ledger.statements import (
    Record,
    check_order,
    check_results,
    conviction_transaction,
    sign_mismatch,
    sign_results,
    task_transaction,
)
from edgeledger.ledger.terms import quorum
from edgeledger.node import metrics
from edgeledger.node.cell import CellNode
from edgeledger.proto import ledger_pb2 as pb
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.links import Invalid
from edgeledger.scenario.world import REJECTED
from tests.ledger.forgery import certified, next_block, vote
from tests.live.runs import light
from tests.node.bench import Bench

SCENARIO = light("cells.count=1", "ledger.audit_share=1")


class CellBench(Bench):
    """A real cell that has sent its first two orders."""

    def __init__(self, keys, scenario=SCENARIO):
        super().__init__(scenario, "cell-1", keys)
        self.cell = CellNode(self.run, metrics.CellMetrics(CollectorRegistry()))
        while len(self.orders()) < 2:
            self.cell.slot += 1
            self.cell.begin_slot()
            self.run.clock.run(SCENARIO.slot)

    def orders(self):
        return [check_order(self.cell.signer, wire.Work.FromString(body).order) for body in self.bodies(Envelope.WORK)]

    def results(self, order, digest):
        return sign_results(self.signers[order.server], order, [digest])

    def answer(self, order, digest):
        done = wire.Done(order_digest=order.digest, results=self.results(order, digest), cpu_s=[0])
        self.run.links.deliver(order.server, Envelope.DONE, done.SerializeToString())

    def deny(self, order):
        self.run.links.deliver(order.server, Envelope.MISSING, wire.Orders(digests=[order.digest]).SerializeToString())

    def vanish(self, order):
        self.run.links.mesh.connected = lambda peer: peer != order.server
        self.run.links.on_change(order.server, False)

    def record(self, order, digest):
        self.commit(task_transaction(order, self.results(order, digest)))

    def restart(self):
        """The cell loses all but its ledger file."""
        self.cell.halt()
        self.cell.close()
        self.cell = CellNode(self.run, metrics.CellMetrics(CollectorRegistry()))
        self.run.tick.Clear()

    def commit(self, *transactions):
        state = self.cell.replica.state
        block, seated = next_block(state, list(transactions)), state.settings.validators
        votes = [vote(self, node, pb.COMMIT, block) for node in seated[: quorum(len(seated))]]
        self.run.links.deliver(seated[0], Envelope.LEDGER, certified(block, votes).SerializeToString())
        self.run.clock.run(0)

    def convict(self, order):
        record = Record("cell-1", order.server, order.assignments[0], b"forged")
        accusers = [self.signers[node] for node in self.genesis.servers if node != order.server]
        self.commit(conviction_transaction([sign_mismatch(accuser, record, b"correct") for accuser in accusers]))

    def audited(self, order):
        checks = map(wire.Check.FromString, self.bodies(Envelope.CHECK))
        return [check_results(self.cell.signer, order, check.results)[check.index] for check in checks]


@pytest.fixture
def bench(tmp_path):
    built = CellBench(tmp_path)
    yield built
    built.cell.close()


@pytest.mark.parametrize(
    "to_the_cell",
    [
        pytest.param(lambda bench, order: bench.answer(order, b"on chain"), id="the same result"),
        pytest.param(lambda bench, order: bench.answer(order, b"correct"), id="another result"),
        pytest.param(lambda bench, order: None, id="nothing"),
        pytest.param(CellBench.deny, id="that the order never came"),
        pytest.param(CellBench.vanish, id="that it is gone"),
    ],
)
def test_the_committed_record_is_final_and_audited_whatever_its_server_told_the_cell(bench, to_the_cell):
    order = bench.orders()[0]
    to_the_cell(bench, order)
    bench.record(order, b"on chain")
    (row,) = bench.run.tick.tasks
    assert (row.task_id, SCENARIO.nodes[row.server], row.block) == (order.assignments[0].task_id, order.server, 1)
    bench.run.clock.run(5, until=lambda: bench.audited(order))
    assert bench.audited(order) == [b"on chain"]


def test_a_block_that_comes_early_is_stored_at_once_and_its_tasks_are_final_when_it_is_due(bench):
    clock = bench.run.clock
    due_s = clock.now() + 0.005
    clock.due_s = lambda: max(due_s, clock.now())
    bench.record(bench.orders()[0], b"on chain")
    assert bench.cell.replica.state.height == 1 and not bench.run.tick.tasks
    clock.run(0.01)
    assert len(bench.run.tick.tasks) == 1 and bench.run.tick.blocks[0].committed_s == due_s


def test_a_redone_task_that_meets_a_full_buffer_goes_elsewhere(bench):
    forged = bench.orders()[0]
    task_id = forged.assignments[0].task_id

    def attempts():
        bench.run.clock.run(0.7)
        return [order for order in bench.orders() if order.assignments[0].task_id == task_id]

    bench.record(forged, b"forged")
    bench.convict(forged)
    bench.answer(attempts()[1], b"")
    assert len({order.server for order in attempts()}) == 3
    assert [row.block for row in bench.run.tick.tasks if row.task_id == task_id] == [1]


def test_a_record_from_a_server_that_said_rejected_is_checked_even_where_nothing_else_is(tmp_path):
    bench = CellBench(tmp_path, light("cells.count=1"))
    refused, taken = bench.orders()[:2]
    bench.answer(refused, b"")
    assert [row.outcome for row in bench.run.tick.tasks] == [REJECTED]
    bench.record(refused, b"on chain")
    bench.record(taken, b"another")
    bench.run.clock.run(4)
    bench.cell.close()
    assert bench.audited(refused) == [b"on chain"]


def test_under_a_comparison_a_record_from_a_server_that_said_rejected_counts_as_unanswered(bench):
    refused, taken = bench.orders()[:2]
    bench.answer(refused, b"")
    bench.cell.compares = True
    bench.record(refused, b"on chain")
    bench.record(taken, b"its answer is still on the way")
    bench.cell.slot += 1
    bench.cell.begin_slot()
    seen = wire.Report.FromString(bench.bodies(Envelope.REPORT)[-1]).cell.seen
    assert seen[bench.cell.servers.index(refused.server)].unanswered == 1
    assert sum(each.unanswered for each in seen.values()) == 1 and not bench.bodies(Envelope.CHECK)


def test_a_record_that_comes_after_a_restart_is_checked_like_any_other(bench):
    order = bench.orders()[0]
    bench.restart()
    bench.record(order, b"on chain")
    bench.run.clock.run(4)
    assert bench.audited(order) == [b"on chain"]


@pytest.mark.parametrize(("share", "checks"), [(0.0, 0), (1.0, 1)])
def test_a_decision_sets_the_share_that_is_checked_for_each_server(tmp_path, share, checks):
    bench = CellBench(tmp_path, light("cells.count=1", f"ledger.audit_share={1 - share}"))
    order = bench.orders()[0]
    audit = [share if server == order.server else 1 - share for server in bench.genesis.servers]
    bench.run.links.deliver("controller", Envelope.DECISION, wire.Decision(audit=audit).SerializeToString())
    bench.record(order, b"on chain")
    bench.run.clock.run(4)
    bench.cell.close()
    assert len(bench.audited(order)) == checks


@pytest.mark.parametrize("audit", [[0.5], [2.0] * 6, [math.nan] * 6], ids=str)
def test_a_decision_with_impossible_shares_is_dropped(bench, audit):
    with pytest.raises(Invalid):
        bench.run.links.handlers[Envelope.DECISION]("controller", wire.Decision(audit=audit).SerializeToString())
