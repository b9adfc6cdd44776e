"""A node's process: its servers, and the operator's service that starts and ends runs."""

import argparse
import asyncio
import gc
import logging
import os
import re
import sys
import time
from collections.abc import AsyncIterable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
import uvloop
from prometheus_client import Gauge, disable_created_metrics, start_http_server

from edgeledger.proto import testbed_pb2 as pb
from edgeledger.proto import testbed_pb2_grpc as rpc
from edgeledger.runtime.identity import OPERATOR, Identity
from edgeledger.runtime.mesh import MeshService
from edgeledger.runtime.run import NodeRun, Role
from edgeledger.runtime.transport import admit, serve

Context = grpc.aio.ServicerContext[Any, Any]
RUN_ACTIVE = Gauge("edgeledger_run_active", "1 during a run")
log = logging.getLogger("edgeledger")


async def admit_run(context: Context, run: str) -> None:
    """A run's id names a file, so it may be nothing but a plain word."""
    if not re.fullmatch(r"[0-9a-z-]{1,64}", run):
        await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "a run's id is lower-case letters, digits and hyphens")


class NodeService(rpc.NodeServicer):  # Subclasses add the methods that only some nodes have.
    bad_plan: tuple[type[Exception], ...] = (ValueError,)
    """What a role raises for a plan that the user must put right."""
    imports_late = False
    """Whether preparing a run imports large libraries, which collections must then leave alone as they do the rest."""

    def __init__(self, identity: Identity, data: Path, role_for: Callable[[NodeRun], Role]) -> None:
        self.role_for = role_for
        self.identity = identity
        self.data = data
        self.mesh_service = MeshService(identity)
        self.busy = asyncio.Lock()
        self._role: Role | None = None

    def services(self) -> dict[str, Callable[[grpc.aio.Server], None]]:
        return {
            "edgeledger.Node": lambda server: rpc.add_NodeServicer_to_server(self, server),
            MeshService.NAME: self.mesh_service.add_to,
        }

    async def claim(self, context: Context) -> asyncio.Lock:
        """Admit the operator, unless the node is taken. Hold what is returned for as long as it is."""
        await admit(context, [OPERATOR])
        if self.busy.locked():
            await context.abort(grpc.StatusCode.ALREADY_EXISTS, "another run is using this testbed; wait for its end")
        return self.busy

    async def Status(self, request: pb.StatusRequest, context: Context) -> pb.NodeStatus:
        await admit(context, [OPERATOR])
        name = self.identity.name
        status = pb.NodeStatus(name=name, role=self.identity.members[name].role, monotonic_s=time.monotonic())
        if self._role:
            status.run = self._role.run.plan.run
            self._role.describe(status)
        return status

    async def Run(self, commands: AsyncIterable[pb.Command], context: Context) -> None:  # type: ignore[override]
        async with await self.claim(context):
            events: asyncio.Queue[pb.Event] = asyncio.Queue()

            async def write() -> None:
                with suppress(grpc.aio.BaseError):  # The stream's end is noticed by its reader.
                    while True:
                        await context.write(await events.get())

            await context.write(pb.Event(step=pb.Event.ADMITTED))
            stream = aiter(commands)
            plan = (await anext(stream)).plan
            await admit_run(context, plan.run)
            run = NodeRun(self.identity, plan, self.data, events.put_nowait)
            writer = asyncio.create_task(write())
            try:
                try:
                    self._role = role = self.role_for(run)
                    await role.prepare()
                except self.bad_plan as error:
                    await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
                log.info("run %s is planned", plan.run)
                self.mesh_service.mesh = run.links.mesh
                RUN_ACTIVE.set(1)
                run.emit(pb.Event(step=pb.Event.PLANNED))
                async for command in stream:
                    if command.connect:
                        gc.collect()
                        if self.imports_late:
                            gc.freeze()
                    _obey(role, command)
            finally:
                writer.cancel()
                run.clock.stop()
                if self._role:
                    self._role.close()
                self._role = self.mesh_service.mesh = None
                RUN_ACTIVE.set(0)
                if self.imports_late:
                    gc.unfreeze()
                run.links.mesh.close()
                log.info("run %s is over", plan.run)


def _obey(role: Role, command: pb.Command) -> None:
    run = role.run
    match command.WhichOneof("kind"):
        case "connect":
            run.links.mesh.dial()
            run.links.mesh.complete.add_done_callback(lambda _: run.emit(pb.Event(step=pb.Event.CONNECTED)))
        case "start":
            role.start(command.start)
        case "halt":
            role.halt()
            role.update_metrics()
            run.close_tick(max(role.slot, 0))
            run.send_ticks()
            run.emit(pb.Event(step=pb.Event.HALTED))
        case _:
            role.obey(command)


def stop(reason: str, error: BaseException | None = None) -> None:
    """End the process at once. A node that went on after a failure could report wrong figures."""
    log.critical(reason, exc_info=error)
    os._exit(1)


def main(service_for: Callable[[Identity, Path], NodeService]) -> None:
    parser = argparse.ArgumentParser(description="One node of a testbed. Start it through the supervisor.")
    parser.add_argument("--keys", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--listen", required=True, metavar="HOST:PORT")
    parser.add_argument("--metrics", required=True, metavar="HOST:PORT")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # Code is taken from this folder alone, which is filled when the testbed starts.
    os.environ.setdefault("EDGELEDGER_PLUGINS", str(options.keys / "plugins"))
    options.data.mkdir(parents=True, exist_ok=True)

    async def live() -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(_on_error)
        loop.add_reader(sys.stdin.fileno(), os._exit, 0)  # The supervisor never writes, so this is its end.
        service = service_for(Identity.load(options.keys), options.data)
        server = await serve(service.identity, options.listen, service.services())
        # Containers take an open metrics port for health, so it opens last.
        disable_created_metrics()  # type: ignore[no-untyped-call]
        host, _, port = options.metrics.rpartition(":")
        start_http_server(int(port), host)
        log.info("%s listens on %s", service.identity.name, options.listen)
        await server.wait_for_termination()

    # A full collection over the imported modules would stall the node in the middle of a run.
    gc.freeze()
    uvloop.run(live())


def _on_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A failed callback is ours and fatal. A forgotten task is gRPC's, left over from a broken stream."""
    if "future" in context or "task" in context:
        log.debug(context["message"], exc_info=context.get("exception"))
    else:
        stop(context["message"], context.get("exception"))
