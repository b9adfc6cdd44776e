"""The worker processes of one node. They outlast a run, so that a function is loaded and warmed once."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from edgeledger.node.worker_process import FILES_ADVICE, WorkerProcess
from edgeledger.proto.worker_pb2 import Call, Reply
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.code import TaskFunction

_FIRST_CALL_TIMEOUTS = 3
"""The first call may load a model, so it gets this many times the function's `timeout`."""
_WARMING_S = 45.0
"""After this long, no further sample is tried."""


class Workers:
    def __init__(self, function: TaskFunction | None, folder: Path) -> None:
        self.function, self._folder = function, folder
        self.timeout_s = function.timeout if function else 0.0
        self.sample = b""
        """A payload on which the function has worked."""
        self._calls: asyncio.Queue[tuple[Call, Callable[[Reply], None]]] = asyncio.Queue()
        self._serving: list[asyncio.Task[None]] = []

    async def prepare(self, count: int, samples: Sequence[bytes]) -> None:
        """Have at least `count` of them, warm and idle. Raises `BadInput` if the function works on no sample."""
        await self._calls.join()
        if not self._serving:
            self._put_to_work(await self._first(samples))
        for worker in await asyncio.gather(*(self._another() for _ in range(count - len(self._serving)))):
            self._put_to_work(worker)

    def submit(self, call: Call, on_reply: Callable[[Reply], None]) -> None:
        self._calls.put_nowait((call, on_reply))

    async def time(self, rounds: int) -> Reply:
        """One call on the sample."""
        replies: asyncio.Queue[Reply] = asyncio.Queue()
        self.submit(Call(payload=self.sample, rounds=rounds, limit_s=self.timeout_s), replies.put_nowait)
        return await replies.get()

    def drop_waiting(self) -> None:
        while not self._calls.empty():
            self._calls.get_nowait()
            self._calls.task_done()

    def close(self) -> None:
        for task in self._serving:
            task.cancel()

    def _warming(self, sample: bytes) -> Call:
        return Call(payload=sample, rounds=1, limit_s=_FIRST_CALL_TIMEOUTS * self.timeout_s)

    async def _first(self, samples: Sequence[bytes]) -> WorkerProcess:
        """A function may fail on some payloads, so several are tried."""
        worker = await WorkerProcess.loaded(self.function, self._folder)
        until_s = time.monotonic() + _WARMING_S
        for sample in samples:
            if not worker.is_alive:
                worker = await WorkerProcess.loaded(self.function, self._folder)
            if not (reply := await worker.ask(self._warming(sample))).failure:
                self.sample = sample
                await self._try_comparison(worker, reply.output)
                return worker
            if time.monotonic() > until_s:
                break
        worker.close()
        raise BadInput(
            f"workload.function: {self.function} failed on every payload tried. It {reply.failure}{FILES_ADVICE}"
        )

    async def _try_comparison(self, worker: WorkerProcess, output: bytes) -> None:
        if self.function and self.function.compare:
            call = self._warming(self.sample)
            call.claimed = output
            reply = await worker.ask(call)
            if not (reply.failure or reply.verdict):
                worker.close()
                problem = f"{self.function.compare} refuses, or raises on, two honest results for one payload"
                raise BadInput(f"workload.function.compare: {problem}; loosen it")

    async def _another(self) -> WorkerProcess:
        worker = await WorkerProcess.loaded(self.function, self._folder)
        await worker.ask(self._warming(self.sample))
        return worker

    def _put_to_work(self, worker: WorkerProcess) -> None:
        self._serving.append(task := asyncio.create_task(self._serve(worker)))
        task.add_done_callback(lambda _: task.cancelled() or task.result())  # A failure here is the node's own.

    async def _serve(self, worker: WorkerProcess) -> None:
        """A worker that has ended is replaced at once, and otherwise when it is next needed."""
        try:
            while True:
                call, on_reply = await self._calls.get()
                worker, failure = await self._alive(worker)
                on_reply(Reply(failure=failure) if failure else await worker.ask(call))
                self._calls.task_done()
                worker, _ = await self._alive(worker)
        finally:
            worker.close()

    async def _alive(self, worker: WorkerProcess) -> tuple[WorkerProcess, str]:
        """That worker or its replacement, and the reason if there is none."""
        if worker.is_alive:
            return worker, ""
        worker.close()
        try:
            worker = await self._another()
        except BadInput as error:
            return worker, str(error)
        return worker, "" if worker.is_alive else "crashed while it was warmed again"


_current: list[Workers] = []


def plugin_folder() -> Path:
    """Where this node has the user's code and files."""
    return Path(os.environ.get("EDGELEDGER_PLUGINS", ""))


def workers_for(function: TaskFunction | None) -> Workers:
    """This process's workers. Those of another function are ended."""
    if _current and _current[0].function != function:
        _current.pop().close()
    if not _current:
        _current.append(Workers(function, plugin_folder()))
    return _current[0]
