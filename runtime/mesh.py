"""Long-lived streams between nodes. Like a network, the mesh loses what it cannot deliver, and never blocks."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, Awaitable, Callable, Container, Iterable
from typing import Any

import grpc

from edgeledger.proto import mesh_pb2_grpc
from edgeledger.proto.mesh_pb2 import Envelope, Frame
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.transport import admit, open_channel

FRAME_BYTES = 1 << 20
OUTBOX_BYTES = 128 << 20
REDIAL_S = 0.05
_BULK = (Envelope.WORK, Envelope.CHECK, Envelope.OUTPUT, Envelope.TRAILER)


class _Outbox:
    """What waits for one stream. Payloads go last, so that a vote waits behind one frame at most."""

    def __init__(self, bulk_kinds: Container[int], now: Callable[[], float] | None) -> None:
        self._bulk_kinds, self._now = bulk_kinds, now
        self._small: deque[Envelope] = deque()
        self._bulk: deque[Envelope] = deque()
        self._bytes = 0
        self._waiting = asyncio.Event()

    def put(self, envelope: Envelope) -> bool:
        if self._bytes > OUTBOX_BYTES:
            return False
        (self._bulk if envelope.kind in self._bulk_kinds else self._small).append(envelope)
        self._bytes += envelope.ByteSize()
        self._waiting.set()
        return True

    async def drain(self, write: Callable[[Frame], Awaitable[None]]) -> None:
        while True:
            await self._waiting.wait()
            envelopes, size = [], 0
            while size < FRAME_BYTES and (queue := self._small or self._bulk):
                envelopes.append(queue.popleft())
                size += envelopes[-1].ByteSize()
            self._bytes -= size
            if not (self._small or self._bulk):
                self._waiting.clear()
            frame = Frame(envelopes=envelopes)
            if self._now:
                frame.sent_s, frame.size_bytes = self._now(), size
            await write(frame)


class Mesh:
    """One run's streams to a node's peers. Of each pair, the one listed later among the members dials."""

    def __init__(
        self,
        identity: Identity,
        run: str,
        peers: Iterable[str],
        receive: Callable[[str, Envelope], None],
        changed: Callable[[str, bool], None] = lambda peer, up: None,
    ) -> None:
        self.run = run
        self.peers = frozenset(peers)
        self.complete: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Done once every peer has been connected."""
        self._identity = identity
        self.receive = receive
        self._changed = changed
        self.bulk_kinds = set(_BULK)
        """Those that wait behind all others, in order."""
        self._now: Callable[[], float] | None = None
        self._on_frame: Callable[[str, Frame], None] | None = None
        self._outboxes: dict[str, _Outbox] = {}
        self._closed = asyncio.get_running_loop().create_future()
        self._dialers: list[asyncio.Task[None]] = []

    def time_frames(self, now: Callable[[], float], on_frame: Callable[[str, Frame], None]) -> None:
        """Stamp each frame that leaves, and report each one that arrives. Call it before any stream opens."""
        self._now, self._on_frame = now, on_frame

    def dial(self) -> None:
        """Open this node's share of the streams, and open them again whenever they break."""
        names = list(self._identity.members)
        earlier = self.peers.intersection(names[: names.index(self._identity.name)])
        self._dialers = [asyncio.create_task(self._dial(peer)) for peer in earlier]

    def connected(self, peer: str) -> bool:
        return peer in self._outboxes

    def send(self, peer: str, envelope: Envelope) -> bool:
        """Queue a message. False if it was dropped, because the peer is away or too far behind."""
        outbox = self._outboxes.get(peer)
        return outbox is not None and outbox.put(envelope)

    def close(self) -> None:
        self._closed.set_result(None)
        for dialer in self._dialers:
            dialer.cancel()

    async def _dial(self, peer: str) -> None:
        async with open_channel(self._identity, peer) as channel:
            stub = mesh_pb2_grpc.MeshStub(channel)
            while True:
                call = stub.Link(metadata=(("run", self.run),), wait_for_ready=True)
                try:
                    # The peer's first frame is empty, and says that it has joined this run.
                    if isinstance(await call.read(), Frame):
                        await self.pump(peer, _frames(call), call.write)
                except grpc.aio.AioRpcError:
                    pass
                finally:
                    call.cancel()
                await asyncio.sleep(REDIAL_S)

    async def pump(self, peer: str, frames: AsyncIterable[Frame], write: Callable[[Frame], Awaitable[None]]) -> None:
        """Move messages both ways until the stream or the mesh ends."""

        async def read() -> None:
            loop = asyncio.get_running_loop()
            async for frame in frames:
                if self._on_frame:
                    self._on_frame(peer, frame)
                for envelope in frame.envelopes:
                    # Handlers run outside this task, so that their failures are not taken for a broken stream.
                    loop.call_soon(self._deliver, peer, envelope)

        outbox = self._outboxes[peer] = _Outbox(self.bulk_kinds, self._now)
        halves = [asyncio.create_task(read()), asyncio.create_task(outbox.drain(write))]
        if len(self._outboxes) == len(self.peers) and not self.complete.done():
            self.complete.set_result(None)
        self._changed(peer, True)
        try:
            await asyncio.wait([*halves, self._closed], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for half in halves:
                half.cancel()
            if self._outboxes.get(peer) is outbox:
                del self._outboxes[peer]
                if not self._closed.done():
                    self._changed(peer, False)
            await asyncio.gather(*halves, return_exceptions=True)

    def _deliver(self, peer: str, envelope: Envelope) -> None:
        if not self._closed.done():
            self.receive(peer, envelope)


async def _frames(call: grpc.aio.StreamStreamCall[Frame, Frame]) -> AsyncIterable[Frame]:
    while isinstance(frame := await call.read(), Frame):
        yield frame


class MeshService(mesh_pb2_grpc.MeshServicer):
    """Hands incoming streams to the current run's mesh."""

    NAME = "edgeledger.Mesh"

    def __init__(self, identity: Identity) -> None:
        self.mesh: Mesh | None = None
        self._members = identity.members

    def add_to(self, server: grpc.aio.Server) -> None:
        mesh_pb2_grpc.add_MeshServicer_to_server(self, server)

    async def Link(  # type: ignore[override]
        self, frames: AsyncIterable[Frame], context: grpc.aio.ServicerContext[Any, Frame]
    ) -> None:
        peer = await admit(context, self._members)
        mesh = self.mesh
        if mesh is None or peer not in mesh.peers or ("run", mesh.run) not in (context.invocation_metadata() or ()):
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, "this node has no link to you in that run")
        await context.write(Frame())
        await mesh.pump(peer, frames, context.write)
