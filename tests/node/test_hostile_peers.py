"""What one server can do to the others and to a cell, by way of the relay or with numbers that no one signs."""

import math

import pytest

from edgeledger.node import waiting_room
from edgeledger.node.work import output_of
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.scenario.names import RELAY
from edgeledger.scenario.world import ON_TIME
from tests.node.graphs import CELL, Nodes, one_task
from tests.node.wired import CHAIN, Wired, chain


def test_a_server_cannot_pass_its_own_news_of_a_message_for_the_relays(tmp_path):
    """A cell that is told too early asks an honest server about an order, and takes its answer for a loss."""
    wired, sent = Wired(chain(), tmp_path), []
    relay_takes = wired.runs[RELAY].links.mesh.receive
    wired.runs[RELAY].links.mesh.receive = lambda peer, envelope: sent.append(envelope) or relay_takes(peer, envelope)
    wired.send("a", "c", b"slow", 1e6)
    wired.clock.run(0.01)
    news = wire.Passage(ticket=sent[0].crossing.ticket, arrives_s=0).SerializeToString()
    relay_takes("b", Envelope(kind=Envelope.PASSAGE, body=news, due_s=0.01, crossing={"peer": "a"}))
    wired.clock.run(2)
    assert wired.news == {b"slow": pytest.approx(1.13)}


def test_no_charge_stops_the_relay(tmp_path):
    (tmp_path / "rates.csv").write_text("time,rate\n0,1\n1,2\n")
    rate = f"{{file: {tmp_path / 'rates.csv'}, time: {{column: time, unit: s}}, rate: {{column: rate, unit: bit/s}}}}"
    traced = f"{{between: [r1, r2], rate: {rate}, delay: 20 ms}}"
    wired = Wired(chain(links=(*CHAIN[:2], traced)), tmp_path / "keys")
    for _ in range(4):
        wired.runs[RELAY].links.mesh.receive("c", Envelope(kind=Envelope.CHECK, crossing={"peer": "a", "bits": 1e308}))
    wired.send("c", "a", b"honest", 1)
    wired.clock.run(5)
    assert [body for _, body, _ in wired.arrivals["a"]] == [b"honest"]


def test_a_server_takes_a_cells_radio_only_for_bytes_that_it_sends(tmp_path):
    nodes = Nodes(one_task(task="result_size: 1 kbit"), tmp_path).place(0, 0, 0, 0)
    nodes.runs[CELL].links._receive("edge-4", Envelope(kind=Envelope.OUTPUT, bits=1e9))
    rows = nodes.run_until(5).rows()
    nodes.close()
    assert [row.outcome for row in rows] == [ON_TIME]


@pytest.mark.parametrize("value", [math.nan, math.inf, -1e300, 1e300])
def test_the_times_that_a_server_states_cannot_change_a_tasks_latency(tmp_path, value):
    def misstate(name, peer, envelope):
        if envelope.kind == Envelope.DONE:
            done = wire.Done.FromString(envelope.body)
            done.arrived_s = done.started_s = done.finished_s = done.cpu_s[0] = value
            envelope.body = done.SerializeToString()

    nodes = Nodes(one_task(), tmp_path, lose=misstate).place(0, 0, 0, 0)
    row = nodes.finish()
    nodes.close()
    assert sum(row.stages_s) == pytest.approx(0.73) and 0 <= row.cpu_s < 100


def test_inputs_that_no_step_awaits_do_not_crowd_out_those_that_one_does(tmp_path, monkeypatch):
    """A server's signed result lets it send an input to any part of that task."""

    def send_more(name, peer, envelope):
        for part in range(10, 20) if (name, envelope.kind) == ("edge-1", Envelope.OUTPUT) else ():
            output = wire.Output.FromString(envelope.body)
            output.edge.part, output.data = part, output_of(output.result, part, 32)
            nodes.runs[peer].links.deliver(name, Envelope.OUTPUT, output.SerializeToString())

    monkeypatch.setattr(waiting_room, "MAX_HELD", 10)
    nodes = Nodes(one_task(), tmp_path, lose=send_more).place(0, 1, 2, 3)
    row = nodes.finish()
    nodes.close()
    assert sum(row.stages_s) == pytest.approx(0.65)
