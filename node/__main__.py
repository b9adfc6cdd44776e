"""The process of an edge server, a cloud server, a cell or the relay."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

import grpc
from prometheus_client import REGISTRY

from edgeledger.ledger.errors import RuleError, StoreError
from edgeledger.ledger.store import SqliteStore
from edgeledger.node import metrics, work
from edgeledger.node.cell import CellNode
from edgeledger.node.dishonest import server_for
from edgeledger.node.ledger_node import ledger_file
from edgeledger.node.relay import Relay
from edgeledger.node.relay_metrics import RelayMetrics
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.runtime.identity import OPERATOR, Identity
from edgeledger.runtime.process import Context, NodeService, admit_run, main
from edgeledger.runtime.transport import admit

_CHUNK_BYTES = 1 << 20


class ServerOrCellService(NodeService):
    bad_plan = (ValueError, RuleError)

    def __init__(self, identity: Identity, data: Path) -> None:
        if identity.members[identity.name].role == "cell":
            super().__init__(identity, data, partial(CellNode, figures=metrics.CellMetrics(REGISTRY)))
        else:
            super().__init__(identity, data, partial(server_for, figures=metrics.ServerMetrics(REGISTRY)))

    async def Calibrate(self, request: pb.CalibrateRequest, context: Context) -> pb.Calibration:
        await admit(context, [OPERATOR])
        try:
            function = work.task_function(request.function)
            rounds_per_s = await asyncio.to_thread(work.rounds_per_s, function, request.payload_bytes)
        except Exception as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"workload.function: {request.function}: {error}")
        return pb.Calibration(rounds_per_s=rounds_per_s, cores=work.usable_cores())

    async def FetchLedger(self, request: pb.FetchLedgerRequest, context: Context) -> AsyncIterator[pb.Chunk]:
        await admit(context, [OPERATOR])
        await admit_run(context, request.run)
        file = ledger_file(self.data, request.run)
        if not file.exists():
            await context.abort(grpc.StatusCode.NOT_FOUND, f"this node has no ledger of run {request.run}")
        try:
            copy = await asyncio.to_thread(SqliteStore.copy_of, file)
        except (StoreError, OSError) as error:
            await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, str(error))
        for start in range(0, len(copy), _CHUNK_BYTES):
            yield pb.Chunk(data=copy[start : start + _CHUNK_BYTES])


def _service_for(identity: Identity, data: Path) -> NodeService:
    if identity.members[identity.name].role == "relay":
        # It runs no task and keeps no ledger, so gRPC answers those two methods as unimplemented.
        return NodeService(identity, data, partial(Relay, figures=RelayMetrics(REGISTRY)))  # type: ignore[abstract]
    return ServerOrCellService(identity, data)


if __name__ == "__main__":
    main(_service_for)
