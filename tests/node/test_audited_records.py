"""A cell goes by what the chain holds, even when a server put it there behind the cell's back."""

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
from edgeledger.node import auditor, metrics
from edgeledger.node.cell import CellNode
from edgeledger.proto import ledger_pb2 as pb
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from tests.ledger.forgery import certified, next_block, vote
from tests.live.runs import light
from tests.node.bench import Bench

SCENARIO = light("cells.count=1", "ledger.audit_share=1")


class CellBench(Bench):
    """A real cell that has sent its first two orders."""

    def __init__(self, keys):
        super().__init__(SCENARIO, "cell-1", keys)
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

    def commit(self, transaction):
        state = self.cell.replica.state
        block, seated = next_block(state, [transaction]), state.settings.validators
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


@pytest.mark.parametrize("remembered", [1, 2])
def test_a_conviction_redoes_as_many_of_the_latest_records_as_the_cell_remembers(bench, monkeypatch, remembered):
    monkeypatch.setattr(auditor, "MAX_REMEMBERED", remembered)
    orders = bench.orders()[:2]
    for order in orders:
        bench.record(order, b"forged")
    cheat = order.server
    bench.convict(order)
    bench.run.clock.run(10)

    forged = [order.assignments[0].task_id for order in orders]
    elsewhere = {order.assignments[0].task_id for order in bench.orders() if order.server != cheat}
    assert elsewhere.intersection(forged) == set(forged[-remembered:])
