import asyncio

import grpc
import pytest

from edgeledger.deploy.keys import write_keys
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.proto import testbed_pb2_grpc as rpc
from edgeledger.runtime.background import background_loop
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.transport import open_channel, serve
from tests.deploy.support import free_port


def test_a_long_reason_for_a_refusal_arrives_whole(tmp_path):
    """As when a user's task function raises an error that quotes its payload."""
    address, reason = f"127.0.0.1:{free_port()}", repr(KeyError(bytes(50_000)))
    operator = write_keys(tmp_path, [("edge-1", "edge", address)])

    class Refuser(rpc.NodeServicer):
        async def Status(self, request, context):
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, reason)

    async def ask():
        services = {"edgeledger.Node": lambda server: rpc.add_NodeServicer_to_server(Refuser(), server)}
        server = await serve(Identity.load(tmp_path / "edge-1"), address, services)
        try:
            async with open_channel(operator, "edge-1") as channel:
                await rpc.NodeStub(channel).Status(pb.StatusRequest(), timeout=60)
        finally:
            await server.stop(None)

    with pytest.raises(grpc.aio.AioRpcError) as refusal:
        asyncio.run_coroutine_threadsafe(ask(), background_loop()).result()
    assert (refusal.value.code(), refusal.value.details()) == (grpc.StatusCode.INVALID_ARGUMENT, reason)
