"""Real roles in this process, given what a broken or dishonest peer might send."""

import asyncio
import time

import grpc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import REGISTRY, CollectorRegistry

from edgeledger.controller.service.__main__ import ControllerService
from edgeledger.deploy.engines.ports import Ports
from edgeledger.deploy.keys import write_keys
from edgeledger.experiment.live.plan import Scales, plans_for
from edgeledger.ledger.statements import Assignment, sign_order
from edgeledger.node import metrics
from edgeledger.node.cell import CellNode
from edgeledger.node.server import ServerNode
from edgeledger.node.work import digest
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.proto import testbed_pb2_grpc as rpc
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.run import NodeRun
from edgeledger.runtime.transport import open_channel, serve
from tests.live.runs import light

SCENARIO = light("cells.count=2", "ledger.audit_share=1")


def dropped():
    return REGISTRY.get_sample_value("edgeledger_dropped_messages_total", {"reason": "invalid"})


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    root, ports = tmp_path_factory.mktemp("keys"), Ports()
    roles = [*(server.tier for server in SCENARIO.servers), "cell", "cell", "controller"]
    write_keys(root, [(n, role, f"127.0.0.1:{ports.take()}") for n, role in zip(SCENARIO.nodes, roles, strict=True)])
    yield root
    ports.close()


@pytest.fixture(scope="module")
def roles(keys):
    """A server, a cell and the controller, whose clocks stand still."""
    plans = plans_for(SCENARIO, Identity.load(keys / "operator"), 0, Scales(1, 1, 1e-6), None, False)

    async def build():
        runs = {node: NodeRun(Identity.load(keys / node), plan, keys / node, print) for node, plan in plans.items()}
        server = ServerNode(runs["edge-1"], metrics.ServerMetrics(CollectorRegistry()))
        controller = ControllerService(runs["controller"].identity, keys).role_for(runs["controller"])
        return {
            "edge-1": server,
            "cell-1": CellNode(runs["cell-1"], metrics.CellMetrics(CollectorRegistry())),
            "controller": controller,
        }

    with asyncio.Runner() as runner:
        built = runner.run(build())
        yield built
        for role in built.values():
            role.close()


def deliver(role, sender, kind, body):
    before = dropped()
    role.run.links.deliver(sender, kind, body)
    return dropped() - before


@settings(max_examples=300, derandomize=True, deadline=None)
@given(data=st.data(), body=st.binary(max_size=60))
def test_no_bytes_crash_a_handler(roles, data, body):
    role = roles[data.draw(st.sampled_from(sorted(roles)))]
    sender = data.draw(st.sampled_from(sorted(role.run.links.delays_s)))
    kind = data.draw(st.sampled_from(Envelope.Kind.values()))
    assert deliver(role, sender, kind, body) in (0, 1)
    if kind != Envelope.LEDGER:
        assert deliver(role, sender, kind, body + b"\xff" * 11) == 1


def test_only_the_controller_may_decide(roles):
    decision = wire.Decision(slot=0, server=1).SerializeToString()
    assert deliver(roles["cell-1"], "edge-1", Envelope.DECISION, decision) == 1
    assert deliver(roles["cell-1"], "controller", Envelope.DECISION, decision) == 0


@pytest.mark.parametrize("fields", [{"server": -1}, {"server": 6}, {"task_servers": {0: -1}}], ids=str)
def test_a_decision_for_a_cpu_that_does_not_exist_is_dropped(roles, fields):
    assert deliver(roles["cell-1"], "controller", Envelope.DECISION, wire.Decision(**fields).SerializeToString()) == 1


def test_a_server_takes_only_its_own_orders_from_their_author_with_their_payloads(roles):
    def work(server, payload):
        order = sign_order(roles["cell-1"].signer, server, [Assignment(0, 0, 0, 8, 10**6, 1, digest(b"x"))])
        return wire.Work(order=order.data, payloads=[payload]).SerializeToString()

    server = roles["edge-1"]
    assert deliver(server, "cell-2", Envelope.WORK, work("edge-1", b"x")) == 1
    assert deliver(server, "cell-1", Envelope.WORK, work("edge-2", b"x")) == 1
    assert deliver(server, "cell-1", Envelope.WORK, work("edge-1", b"y")) == 1
    assert deliver(server, "cell-1", Envelope.WORK, work("edge-1", b"x")) == 0
    assert deliver(server, "cell-1", Envelope.WORK, work("edge-1", b"x")) == 1


def test_a_report_of_the_wrong_shape_is_dropped(roles):
    short = wire.Report(server=wire.ServerReport(link_bps=[1.0])).SerializeToString()
    ragged = wire.Report(cell=wire.CellReport(task_ids=[1], backlogs_s=[0])).SerializeToString()
    assert deliver(roles["controller"], "edge-1", Envelope.REPORT, short) == 1
    assert deliver(roles["controller"], "cell-1", Envelope.REPORT, ragged) == 1


def test_a_nodes_certificate_opens_none_of_the_operators_methods(keys):
    async def codes():
        identity = Identity.load(keys / "controller")
        server = await serve(
            identity, identity.members["controller"].address, ControllerService(identity, keys).services()
        )
        async with open_channel(Identity.load(keys / "edge-1"), "controller") as channel:
            node = rpc.NodeStub(channel)
            calls = [
                node.Status(pb.StatusRequest()),
                node.Run([pb.Command(start=time.monotonic())]),
                rpc.TrainerStub(channel).Train(pb.TrainRequest()),
            ]
            refused = [await call.code() for call in calls]
        await server.stop(None)
        return refused

    assert asyncio.run(codes()) == [grpc.StatusCode.PERMISSION_DENIED] * 3
