"""The process of an edge server, a cloud server, a cell or the relay."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import grpc
from prometheus_client import REGISTRY

from edgeledger.ledger.errors import RuleError, StoreError
from edgeledger.ledger.store import SqliteStore
from edgeledger.node import metrics, warming, work
from edgeledger.node.cell import CellNode
from edgeledger.node.dishonest import server_for
from edgeledger.node.ledger_node import ledger_file
from edgeledger.node.memory import give_back_freed_memory
from edgeledger.node.relay import Relay
from edgeledger.node.relay_metrics import RelayMetrics
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.runtime.identity import OPERATOR, Identity
from edgeledger.runtime.process import Context, NodeService, admit_run, main
from edgeledger.runtime.transport import admit
from edgeledger.scenario.schema.code import TaskFunction

_CHUNK_BYTES = 1 << 20
_LETTING_GO_S = 1.0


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
            function = TaskFunction.model_validate_json(request.function_json) if request.function_json else None
            async with await self._claim_soon(context) if function else nullcontext():
                rounds_per_s = await warming.rounds_per_s(function, request.payload_bytes)
        except ValueError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        return pb.Calibration(rounds_per_s=rounds_per_s, cores=work.usable_cores())

    async def _claim_soon(self, context: Context) -> asyncio.Lock:
        """Timing a function takes the workers, so it needs the node free. A run that is over lets go in a moment."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LETTING_GO_S), self.busy:
                pass
        return await self.claim(context)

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
        give_back_freed_memory()


def _service_for(identity: Identity, data: Path) -> NodeService:
    if identity.members[identity.name].role == "relay":
        # It runs no task and keeps no ledger, so gRPC answers those two methods as unimplemented.
        return NodeService(identity, data, partial(Relay, figures=RelayMetrics(REGISTRY)))  # type: ignore[abstract]
    return ServerOrCellService(identity, data)


if __name__ == "__main__":
    main(_service_for)
