"""Forwards each `PORT:HOST:PORT` given, byte for byte, so TLS stays between the operator and the node."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial

import uvloop

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while chunk := await source.read(1 << 16):
            sink.write(chunk)
            await sink.drain()


async def forward(
    connect: Callable[[], Awaitable[Streams]], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    # A node that is down shows as a closed connection, just as it would without us.
    with closing(writer), suppress(OSError):
        far_reader, far_writer = await connect()
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _main(routes: list[str]) -> None:
    for route in routes:
        ours, host, port = route.split(":")
        await asyncio.start_server(partial(forward, partial(asyncio.open_connection, host, port)), "0.0.0.0", int(ours))
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(_main(sys.argv[1:]))
