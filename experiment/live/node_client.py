"""The operator's connection to one node."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import grpc

from edgeledger.deploy.engines.handle import Testbed
from edgeledger.deploy.errors import DeployError, with_last_lines
from edgeledger.experiment.results.folder import replacing
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.proto import testbed_pb2_grpc as rpc
from edgeledger.runtime.transport import open_channel
from edgeledger.scenario.errors import BadInput

CALL_S = 20.0
_PINGS = 3
_FETCH_S, _FETCH_ATTEMPTS = 600.0, 3
_RETRY_S = 0.1
# A node lets go of a run a moment after its stream ends, so "busy" is believed only when it lasts.
_BUSY_S = 1.0
# gRPC calls a broken stream INTERNAL when a write notices it first.
_BROKEN = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.INTERNAL)


def explain(node: str, error: grpc.aio.AioRpcError) -> Exception:
    if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
        return BadInput(error.details())
    if error.code() == grpc.StatusCode.ALREADY_EXISTS:
        return DeployError(error.details())
    return DeployError(f"{node} failed: {error.details()}")


class NodeClient:
    def __init__(self, testbed: Testbed, node: str) -> None:
        self.node = node
        self.channel = open_channel(testbed.identity, node, testbed.address(node))
        self.stub = rpc.NodeStub(self.channel)
        self.reached: dict[pb.Event.Step.ValueType, asyncio.Event] = defaultdict(asyncio.Event)
        self.up = False
        self.restarts = 0
        self.ended: str | None = None
        """How the node ended, while nothing is bringing it back."""
        self._testbed = testbed
        self._script: list[pb.Command] = []
        self._outbox: asyncio.Queue[pb.Command] = asyncio.Queue()
        self._offset_s = 0.0

    async def status(self, timeout_s: float = CALL_S) -> pb.NodeStatus:
        status: pb.NodeStatus = await self.stub.Status(pb.StatusRequest(), timeout=timeout_s, wait_for_ready=True)
        return status

    async def synchronize(self, timeout_s: float = CALL_S) -> None:
        """Bound the node's clock against ours. If the bounds allow that they are the same clock, they are."""
        low, high = -math.inf, math.inf
        for _ in range(_PINGS):
            before = time.monotonic()
            theirs = (await self.status(timeout_s)).monotonic_s
            low, high = max(low, theirs - time.monotonic()), min(high, theirs - before)
        if not low <= self._offset_s <= high:
            self._offset_s = 0.0 if low <= 0 <= high else (low + high) / 2

    def start(self, origin: float) -> None:
        self.tell(pb.Command(start=origin))

    def tell(self, command: pb.Command) -> None:
        """Send a command that a restarted node must hear again."""
        self._script.append(command)
        self._outbox.put_nowait(command)

    def mention(self, command: pb.Command) -> None:
        """Send a command that matters only now."""
        if self.up:
            self._outbox.put_nowait(command)

    async def hold(self, on_event: Callable[[str, pb.Event], None], on_break: Callable[[str], None]) -> None:
        """Keep the run's stream open until cancelled, through the node's restarts. Raises if the node fails."""
        began = time.monotonic()
        while True:
            try:
                await self._converse(on_event)
            except grpc.aio.AioRpcError as error:
                busy = error.code() == grpc.StatusCode.ALREADY_EXISTS
                patient = self.restarts or time.monotonic() < began + _BUSY_S
                if not (busy and patient) and error.code() not in _BROKEN:
                    raise explain(self.node, error) from None
            if self.up:
                on_break(self.node)
            self.restarts += self.up
            self.up = False
            while not await self._is_back():
                await self._check_ending()
            self.ended = None

    async def _check_ending(self) -> None:
        ending = (await asyncio.to_thread(self._testbed.ended)).get(self.node)
        if ending and ending.own_fault:
            self.ended = ending.how
            log = await asyncio.to_thread(self._testbed.logs, self.node)
            raise with_last_lines(f"{self.node} stopped: {ending.how}. Its last log lines:", log)
        if ending and ending.restart:
            await asyncio.to_thread(ending.restart)
        elif ending and not ending.returns:
            self.ended = ending.how

    async def answers(self, timeout_s: float) -> bool:
        try:
            await self.status(timeout_s)
        except grpc.aio.AioRpcError:
            return False
        return True

    async def _is_back(self) -> bool:
        await asyncio.sleep(_RETRY_S)
        try:
            await self.synchronize(timeout_s=2.0)  # It may be back on another host.
        except grpc.aio.AioRpcError:
            return False
        return True

    async def _converse(self, on_event: Callable[[str, pb.Event], None]) -> None:
        call = self.stub.Run()
        # Nothing is written until the node admits us: a write that meets a refusal would hide its reason.
        await call.read()
        self._outbox = outbox = asyncio.Queue[pb.Command]()
        for command in self._script:
            outbox.put_nowait(command)

        async def write() -> None:
            while True:
                command = await outbox.get()
                await call.write(
                    pb.Command(start=command.start + self._offset_s) if command.HasField("start") else command
                )

        writer = asyncio.create_task(write())
        try:
            while isinstance(event := await call.read(), pb.Event):
                self.up = True
                if event.step:
                    self.reached[event.step].set()
                else:
                    on_event(self.node, event)
        finally:
            writer.cancel()
            call.cancel()
            await asyncio.gather(writer, return_exceptions=True)

    async def fetch_ledger(self, run: str, file: Path) -> str | None:
        """Returns why the node was out of reach, if it was. The file appears only once it is whole."""
        for _ in range(_FETCH_ATTEMPTS):
            if self.ended or not await self.answers(CALL_S):
                break
            try:
                with replacing(file) as partial, partial.open("wb") as stream:
                    async for chunk in self.stub.FetchLedger(pb.FetchLedgerRequest(run=run), timeout=_FETCH_S):
                        stream.write(chunk.data)
                return None
            except grpc.aio.AioRpcError as error:
                if error.code() not in _BROKEN:
                    raise explain(self.node, error) from None
        return self.ended or "it did not answer"
