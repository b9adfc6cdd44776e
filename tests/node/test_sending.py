"""What a cell sends, to whom and when."""

from collections import Counter
from contextlib import ExitStack

import numpy as np
import pytest
from prometheus_client import CollectorRegistry

from edgeledger.ledger.statements import check_order, sign_results
from edgeledger.node import metrics
from edgeledger.node.cell import CellNode
from edgeledger.node.work import digest
from edgeledger.proto import ledger_pb2
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.scenario.world import FAILED, REJECTED, draw_world, uplink_bps
from tests.devices.plays import standing
from tests.live.runs import light
from tests.node.bench import Bench

SMALL = "workload.rate=10/s", "workload.size=10 kbit"
TINY = "workload.rate=100/s", "workload.size=100 bit", "workload.cycles=1000 cycle"


def one_cell(*overrides, server=""):
    servers = f"servers=[{{name: edge, count: 2, speed: 10 GHz, {server}}}]"
    return light(servers, "cells.count=1", "ledger.validators=2", "ledger.consensus=none", *overrides)


class SendingCell(Bench):
    """A real cell at the start of its first slot."""

    def __init__(self, scenario, keys):
        super().__init__(scenario, "cell-1", keys)
        self.world = draw_world(scenario, 0)
        self.first_tasks = np.flatnonzero(self.world.slot == 0).tolist()
        self.cell = CellNode(self.run, metrics.CellMetrics(CollectorRegistry()))
        self.begin_slot()

    def begin_slot(self):
        self.cell.slot += 1
        self.cell.begin_slot()
        return wire.Report.FromString(self.bodies(Envelope.REPORT)[-1]).cell

    def decide(self, **fields):
        self.run.links.deliver("controller", Envelope.DECISION, wire.Decision(**fields).SerializeToString())

    def works(self):
        return [wire.Work.FromString(body) for body in self.bodies(Envelope.WORK)]

    def orders(self):
        return [check_order(self.cell.signer, work.order) for work in self.works()]

    def servers(self):
        return {each.task_id: order.server for order in self.orders() for each in order.assignments}


@pytest.fixture
def started(tmp_path):
    with ExitStack() as stack:

        def start(scenario):
            bench = SendingCell(scenario, tmp_path)
            stack.callback(bench.cell.close)
            return bench

        yield start


def test_a_task_goes_to_its_own_server_and_the_rest_to_their_cells(started):
    bench = started(one_cell(*SMALL, "cells.speed=1 GHz", "cells.server_choice=per_task"))
    local, placed, *rest = bench.first_tasks
    bench.decide(server=1, task_servers={local: -1, placed: 0})
    report = bench.begin_slot()
    assert (report.servers[0], report.stages[0]) == (-1, wire.AT_SERVER)
    assert report.backlogs_s[0] == pytest.approx(0.3)
    bench.run.clock.run(0.45)
    assert bench.servers() == {placed: "edge-1"} | dict.fromkeys(rest, "edge-2")
    (row,) = bench.run.tick.tasks
    assert (row.task_id, row.local, row.server, sum(row.stages_s)) == (local, True, -1, pytest.approx(0.3))


def test_tiny_tasks_share_orders_even_when_they_alternate_between_servers(started):
    bench = started(one_cell(*TINY, "cells.server_choice=per_task"))
    bench.decide(task_servers={task: task % 2 for task in bench.first_tasks})
    bench.run.clock.run(0.1)
    assert bench.servers() == {task: f"edge-{1 + task % 2}" for task in bench.first_tasks}
    assert len(bench.orders()) < len(bench.first_tasks) / 10


@pytest.mark.parametrize("server", ["cores: 2", "discipline: edf", "discipline: priority", "discipline: shared"])
def test_tiny_tasks_share_no_order_where_they_would_not_run_in_turn(started, server):
    bench = started(one_cell(*TINY, "workload.classes=[{name: urgent, priority: 3}]", server=server))
    bench.decide()
    bench.run.clock.run(0.1)
    assert [(work.due_s, work.priority) for work in bench.works()] == [(8, 3)] * len(bench.first_tasks)


def test_a_continuous_task_leaves_as_it_arises_unless_the_cell_is_full(started):
    bench = started(one_cell("workload.arrivals=continuous", "workload.rate=10/s", "cells.buffer=2"))
    first, second, *rest = bench.first_tasks
    bench.run.clock.run(bench.world.created_s[first] + 1e-6)
    bench.decide(server=1)
    bench.run.clock.run(1 - bench.run.clock.now())
    assert bench.servers() == {first: "edge-1", second: "edge-2"}
    assert [(row.task_id, row.outcome) for row in bench.run.tick.tasks] == [(task, REJECTED) for task in rest]
    report = bench.begin_slot()
    assert wire.NEW not in report.stages and report.sent_at_once == {0: 1, 1: 1}


def test_results_come_back_one_after_another_at_the_rate_of_their_uploads(started):
    bench = started(scenario := one_cell("workload.rate=10/s", "workload.result_size=1 Mbit"))
    bench.decide()
    bench.run.clock.run(0.4)
    for order in bench.orders()[:2]:
        results = sign_results(bench.signers["edge-1"], order, [b"result"])
        done = wire.Done(order_digest=order.digest, results=results, finished_s=0.4)
        bench.run.links.deliver("edge-1", Envelope.DONE, done.SerializeToString())
    bench.run.clock.run(1)
    each_s = 1e6 / uplink_bps(scenario)[0, 0]
    assert [row.stages_s[-1] for row in bench.run.tick.tasks] == pytest.approx([each_s, 2 * each_s])


def two_ranges(second_range):
    near = "{name: near, speed: 4 GHz, position: [0 m, 100 m], range: 150 m}"
    far = f"{{name: far, speed: 4 GHz, position: [0 m, 200 m], range: {second_range}}}"
    return standing([(0, 0)], f"servers=[{near}, {far}]", "ledger.validators=2", "devices.verifiers=1")


def test_a_task_with_a_part_for_a_server_out_of_range_fails_at_once(started):
    bench = started(two_ranges("150 m"))
    bench.decide(shares=[0.2, 0.4, 0.4], powers_w=[0.5, 0.5])
    bench.run.clock.run(0.5)
    assert [row.outcome for row in bench.run.tick.tasks] == [FAILED] and not bench.orders()


@pytest.mark.parametrize(("second_range", "servers"), [("150 m", ["near"]), ("250 m", ["near", "far"])])
def test_a_part_is_sent_again_only_to_a_server_in_range(started, second_range, servers):
    bench = started(two_ranges(second_range))
    bench.decide(shares=[0, 1, 0], powers_w=[1, 0])
    bench.run.clock.run(0.9)
    bench.run.links.mesh.connected = lambda peer: peer != "near"
    bench.run.links.on_change("near", False)
    bench.run.clock.run(0.5)
    assert [order.server for order in bench.orders()] == servers


@pytest.mark.parametrize(("size", "orders_a_signature"), [("10 kbit", 32), ("300 kbit", 2), ("900 kbit", 1)])
def test_a_slots_orders_share_signatures_as_far_as_their_payloads_are_quick_to_make(started, size, orders_a_signature):
    bench = started(one_cell("workload.rate=50/s", f"workload.size={size}", "cells.buffer=1000"))
    bench.decide(server=0)
    bench.run.clock.run(0.5)
    sharing = Counter(ledger_pb2.Signed.FromString(work.order).signature for work in bench.works())
    assert len(sharing) > 1 and max(sharing.values()) == orders_a_signature
    for work, order in zip(bench.works(), bench.orders(), strict=True):
        assert [digest(payload) for payload in work.payloads] == [each.payload_digest for each in order.assignments]
