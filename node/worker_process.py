"""A node's end of one worker process."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Self

from edgeledger.node.worker import LENGTH_BYTES, framed
from edgeledger.proto.worker_pb2 import Call, Reply
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.code import TaskFunction

FILES_ADVICE = "\nNodes have only the files and packages that workload.function.files and .requirements name."
_LOADING_S = 120.0
_GRACE_S = 1.0
_CALLS_IN_A_CHECK = 4
"""The function and its comparison may each run twice."""


class WorkerProcess:
    def __init__(
        self, process: subprocess.Popen[bytes], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._process, self._reader, self._writer = process, reader, writer

    @classmethod
    async def loaded(cls, function: TaskFunction | None, folder: Path) -> Self:
        """A new one that has imported the function from `folder`, or the hash chain. Raises `BadInput` if it cannot."""
        comparison = f"{function.file}:{function.compare}" if function and function.compare else ""
        command = [sys.executable, "-P", "-m", "edgeledger.node.worker", str(function or ""), comparison]
        ours, theirs = socket.socketpair()
        with theirs:
            # With these options Python uses posix_spawn. A fork would copy gRPC's locks without its threads.
            environment = os.environ | {"EDGELEDGER_PLUGINS": str(folder)}
            process = subprocess.Popen(command, stdin=theirs.fileno(), close_fds=False, env=environment)
        worker = cls(process, *await asyncio.open_unix_connection(sock=ours, limit=1 << 24))
        if failure := (await worker._reply(_LOADING_S, _LOADING_S)).failure:
            worker.close()
            raise BadInput(f"workload.function: it cannot be loaded: {failure}{FILES_ADVICE}")
        return worker

    @property
    def is_alive(self) -> bool:
        return not self._writer.is_closing() and self._process.poll() is None

    async def ask(self, call: Call) -> Reply:
        began_s = time.monotonic()
        self._writer.writelines(framed(call))
        reply = await self._reply(call.limit_s, call.limit_s * (_CALLS_IN_A_CHECK if call.HasField("claimed") else 1))
        reply.held_s = time.monotonic() - began_s
        return reply

    def close(self) -> None:
        self._writer.close()
        self._process.kill()

    async def _reply(self, limit_s: float, patience_s: float) -> Reply:
        """A worker ends itself at the limit. The wait here is for a function that has taken over the alarm signal."""
        length = None
        try:
            # After a pause of the node, the first wait is over although the reply has long been there.
            for wait_s in (patience_s or None, _GRACE_S):
                try:
                    async with asyncio.timeout(wait_s):
                        length = await self._reader.readexactly(LENGTH_BYTES)
                    break
                except TimeoutError:
                    continue
            if length:
                return Reply.FromString(await self._reader.readexactly(int.from_bytes(length)))
            self._process.kill()
            status = -int(signal.SIGALRM)
        except (asyncio.IncompleteReadError, ConnectionError):
            self._process.kill()  # One that is on its way out keeps its own status.
            status = await asyncio.to_thread(self._process.wait)
        self.close()
        return Reply(failure=_ending(status, limit_s))


def _ending(status: int, limit_s: float) -> str:
    if status == -signal.SIGALRM:
        return f"timed out after {limit_s:.3g} s"
    return f"crashed: {signal.strsignal(-status)}" if status < 0 else f"crashed: exit status {status}"
