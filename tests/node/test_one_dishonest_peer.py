"""One peer's word neither stops a node nor condemns an honest server."""

from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry

from edgeledger.ledger.statements import Assignment, sign_order, sign_results
from edgeledger.node import metrics
from edgeledger.node.server import ServerNode
from edgeledger.node.work import digest
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime import links
from tests.live.runs import light
from tests.node.bench import Bench

EXAMPLE = Path(__file__).parents[2] / "examples" / "matrix_task.py"
SCENARIO = light("cells.count=1", "ledger.audit_share=1")


def test_messages_that_never_fall_due_do_not_make_a_node_deaf_to_others(tmp_path, monkeypatch):
    monkeypatch.setattr(links, "MAX_HELD", 100)
    bench, heard = Bench(SCENARIO, "edge-1", tmp_path), []
    bench.run.links.handlers[Envelope.LEDGER] = lambda peer, body: heard.append(peer)
    for _ in range(100):
        bench.run.links._hold("edge-2", Envelope(kind=Envelope.LEDGER, due_s=1e9))
    bench.run.links._hold("edge-3", Envelope(kind=Envelope.LEDGER))
    bench.run.clock.run(1)
    assert heard == ["edge-3"]


@pytest.mark.parametrize("rounds", [0, 1 << 31])
def test_an_order_for_impossible_rounds_does_not_stop_a_server(tmp_path, rounds):
    bench = Bench(SCENARIO, "edge-1", tmp_path)
    server = ServerNode(bench.run, metrics.ServerMetrics(CollectorRegistry()))
    order = sign_order(bench.signers["cell-1"], "edge-1", [Assignment(0, 0, 0, 8, 1, rounds, digest(b"x"))])
    bench.run.links.deliver("cell-1", Envelope.WORK, wire.Work(order=order.data, payloads=[b"x"]).SerializeToString())
    bench.run.clock.run(1)
    server.close()
    assert not bench.bodies(Envelope.DONE)


@pytest.mark.parametrize(("bits", "executed"), [(8, False), (9, True), (16, True), (17, False), (1000, False)])
def test_a_server_signs_only_for_the_bits_that_it_was_sent(tmp_path, bits, executed):
    bench = Bench(SCENARIO, "edge-1", tmp_path)
    server = ServerNode(bench.run, metrics.ServerMetrics(CollectorRegistry()))
    order = sign_order(bench.signers["cell-1"], "edge-1", [Assignment(0, 0, 0, bits, 1, 1, digest(b"xy"))])
    bench.run.links.deliver("cell-1", Envelope.WORK, wire.Work(order=order.data, payloads=[b"xy"]).SerializeToString())
    bench.run.clock.run(1)
    server.close()
    assert bool(bench.bodies(Envelope.DONE)) == executed


def test_a_server_accuses_no_one_over_a_function_that_is_not_exact(tmp_path):
    function = f"workload.function={{file: {EXAMPLE}, name: multiply, exact: false}}"
    scenario = light("cells.count=1", "ledger.audit_share=1", function)
    bench = Bench(scenario, "edge-1", tmp_path)
    server = ServerNode(bench.run, metrics.ServerMetrics(CollectorRegistry()))
    order = sign_order(bench.signers["cell-1"], "edge-2", [Assignment(0, 0, 0, 8, 1, 1, digest(b"x"))])
    check = wire.Check(order=order.data, results=sign_results(bench.signers["edge-2"], order, [b"r"]), payload=b"x")
    with pytest.raises(links.Invalid):
        bench.run.links.handlers[Envelope.CHECK]("cell-1", check.SerializeToString())
    server.close()
