"""What a convicted cheat did is done again, however long ago it was, and whatever the cell has forgotten."""

import pytest

from edgeledger.ledger.statements import Assignment, sign_order, task_transaction
from edgeledger.model.checking import REDO_WINDOW
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.scenario.world import LATE, ON_TIME, draw_world
from tests.live.runs import light
from tests.node.test_audited_records import CellBench


@pytest.fixture
def bench(tmp_path):
    built = CellBench(tmp_path, light("cells.count=1", "workload.deadline=2 s"))
    yield built
    built.cell.close()


def redo_of(bench, order):
    bench.run.clock.run(0.4)
    first = order.assignments[0]
    return next(each for each in bench.orders() if each.assignments[0] == first._replace(attempt=first.attempt + 1))


def rows_of(bench, order):
    return [(row.outcome, *row.results) for row in bench.run.tick.tasks if row.task_id == order.assignments[0].task_id]


@pytest.mark.parametrize("restart", ["before the conviction", "after the conviction"])
def test_a_restarted_cell_redoes_what_its_replica_holds(bench, restart):
    order = bench.orders()[0]
    bench.record(order, b"forged")
    if restart == "before the conviction":
        bench.restart()
        bench.convict(order)
    else:
        bench.cell.halt()
        bench.convict(order)
        bench.restart()
    redo = redo_of(bench, order)
    bench.run.clock.run(2)
    bench.record(redo, b"true")
    assert redo.server != order.server and rows_of(bench, order) == [(LATE, b"true")]

    sent = len(bench.orders())
    bench.restart()
    bench.run.clock.run(0.4)
    assert len(bench.orders()) == sent, "what is superseded is not redone a second time"


def test_a_true_result_that_was_on_time_stays_so_and_the_controller_never_sees_its_redoing(bench):
    order = bench.orders()[0]
    bench.record(order, b"forged")
    bench.convict(order)
    redo = redo_of(bench, order)
    bench.cell.slot += 1
    bench.cell.begin_slot()
    report = wire.Report.FromString(bench.bodies(Envelope.REPORT)[-1]).cell
    assert order.assignments[0].task_id not in report.task_ids
    assert bench.run.tick.unfinished == len(report.task_ids) + 1, "the drain waits for it"
    bench.run.clock.run(2)
    bench.record(redo, b"forged")
    assert rows_of(bench, order) == [(ON_TIME, b"forged")]


def test_a_result_stands_if_it_cannot_be_redone(bench):
    order = bench.orders()[0]
    bench.record(order, b"forged")
    bench.convict(order)
    bench.run.clock.run(60)
    assert bench.run.counts["redone"] == 1 and rows_of(bench, order) == [(ON_TIME, b"forged")]


def after_a_conviction(tmp_path, tasks):
    """A cell whose tasks, twenty to a block, were all done by a server that has just been convicted."""
    tiny = "workload.size=80 bit", "workload.cycles=1 kcycle", "ledger.record_size=500 bit"
    scenario = light("cells.count=1", "workload.rate=60/s", "duration=30 s", *tiny)
    bench, world = CellBench(tmp_path, scenario), draw_world(scenario, 0)
    bench.restart()
    for first in tasks[::20]:
        work = [Assignment(task, 0, 0, 80, round(world.cycles[task]), 1, b"x") for task in range(first, first + 20)]
        orders = [sign_order(bench.signers["cell-1"], "edge-2", [each]) for each in work]
        bench.commit(*(task_transaction(order, bench.results(order, b"forged")) for order in orders))
    bench.convict(orders[0])
    bench.run.clock.run(0.1)
    return bench


def redos(bench, tasks):
    return [(each.task_id, order) for order in bench.orders() for each in order.assignments if each.task_id in tasks]


def test_a_few_results_are_redone_at_a_time_and_the_newest_first(tmp_path):
    tasks = range(500, 540)
    bench = after_a_conviction(tmp_path, tasks)
    first = redos(bench, tasks)
    assert len(first) == REDO_WINDOW and all(task >= 520 for task, _ in first)
    bench.record(first[0][1], b"true")
    bench.run.clock.run(0.1)
    bench.cell.close()
    assert len(redos(bench, tasks)) == REDO_WINDOW + 1


def test_the_drain_redoes_every_one_of_over_a_thousand_results_at_several_servers(tmp_path):
    tasks = range(500, 1600)
    bench = after_a_conviction(tmp_path, tasks)
    bench.cell.slot = bench.cell.scenario.slots
    bench.cell.begin_slot()
    bench.run.clock.run(0.3)
    bench.cell.close()
    assert bench.run.tick.unfinished == len(tasks)
    assert sorted(task for task, _ in redos(bench, tasks)) == list(tasks)
    servers = {order.server for _, order in redos(bench, tasks)}
    assert len(servers) > 2 and "edge-2" not in servers
