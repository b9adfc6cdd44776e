"""Bulk messages take their turn on the links of a mesh, whoever sends them."""

import pytest
from prometheus_client import CollectorRegistry

from edgeledger.node import metrics
from edgeledger.node.cell import CellNode
from edgeledger.node.server import ServerNode
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.scenario.world import uplink_bps
from tests.live.runs import light
from tests.node.bench import Bench

SCENARIO = light("ledger.consensus=none", "links.rates=[10 Mbit/s]", "links.delay=5 ms")


def test_a_servers_bulk_messages_wait_behind_its_proposals(tmp_path):
    bench = Bench(SCENARIO, "edge-1", tmp_path)
    server = ServerNode(bench.run, metrics.ServerMetrics(CollectorRegistry()))
    server.send_ledger(["edge-2"], b"proposal", 2e6)
    for peer in ("edge-2", "edge-3", "cell-1"):
        server.links.send_bulk(peer, Envelope.CHECK, peer.encode(), 1e6)
    bench.run.clock.run(1)
    server.close()
    due_s = {envelope.body: envelope.due_s for envelope in bench._sent}
    assert due_s == pytest.approx({b"proposal": 0.205, b"edge-2": 0.305, b"edge-3": 0.105, b"cell-1": 0.005})
    assert [envelope.body for envelope in bench._sent if envelope.bits] == [b"cell-1"]


def test_a_cell_books_both_directions_of_its_radio(tmp_path):
    bench, arrivals_s = Bench(SCENARIO, "cell-1", tmp_path), []
    cell = CellNode(bench.run, metrics.CellMetrics(CollectorRegistry()))
    cell.links.handlers[Envelope.CHECK] = lambda peer, body: arrivals_s.append(bench.run.clock.now())
    for _ in range(2):
        cell.links.send_bulk("edge-1", Envelope.CHECK, b"", 1e6)
        cell.links._hold("edge-1", Envelope(kind=Envelope.CHECK, body=bytes(125_000), due_s=0.005, bits=1e6))
    bench.run.clock.run(5)
    cell.close()
    each_s = 1e6 / uplink_bps(SCENARIO)[0, 0]
    assert arrivals_s == pytest.approx([0.005 + each_s, 0.005 + 2 * each_s])
    assert [envelope.due_s for envelope in bench._sent] == pytest.approx(arrivals_s)
