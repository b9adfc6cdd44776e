"""A process that runs the task function for a node, one call at a time: `python -m edgeledger.node.worker REF COMPARE`.

Whatever the function does here, the node goes on. Standard input is a socket to the node, and its end ends the worker.
"""

import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any, BinaryIO

from edgeledger.node.work import WorkFunction, digest, refuted, task_function
from edgeledger.proto.worker_pb2 import Call, Reply
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.limits import PAYLOAD_BITS
from edgeledger.scenario.plugins import load_object

LENGTH_BYTES = 8
REASON_CHARACTERS = 300
Comparison = Callable[[bytes, bytes], object]


def framed(message: Call | Reply) -> list[bytes]:
    data = message.SerializeToString()
    return [len(data).to_bytes(LENGTH_BYTES), data]


def _within(limit_s: float, function: Callable[..., Any], *arguments: object) -> Any:
    """The kernel ends this process at the limit, even in native code, and even if the node is gone."""
    signal.setitimer(signal.ITIMER_REAL, limit_s)
    try:
        return function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _compute(function: WorkFunction, call: Call) -> bytes:
    output = _within(call.limit_s, function, call.payload, call.rounds)
    try:
        return output if isinstance(output, bytes) else bytes(memoryview(output))
    except TypeError:
        raise TypeError(f"a task function must return bytes, not {type(output).__name__}") from None


def _accepts(compare: Comparison, call: Call, claimed: bytes, recomputed: bytes) -> bool:
    """A forged result may be any bytes, so one that the comparison cannot read does not pass."""
    try:
        return bool(_within(call.limit_s, compare, claimed, recomputed))
    except Exception:
        traceback.print_exc()
        return False


def _verdict(function: WorkFunction, compare: Comparison, call: Call, output: bytes) -> bytes:
    """A comparison that refuses this worker's own second result is too strict to accuse anyone with."""
    if call.claimed == output or _accepts(compare, call, call.claimed, output):
        return digest(call.claimed)
    return refuted(digest(call.claimed)) if _accepts(compare, call, _compute(function, call), output) else b""


def answer(function: WorkFunction, compare: Comparison | None, call: Call) -> Reply:
    start_s = time.process_time()
    try:
        output = _compute(function, call)
        reply = Reply(cpu_s=time.process_time() - start_s, digest=digest(output))
        if compare:
            if 8 * len(output) > PAYLOAD_BITS:
                raise ValueError(f"a result that is compared may have {PAYLOAD_BITS / 8e6:.0f} MB at most")
            reply.output = output
            if call.HasField("claimed"):
                reply.verdict = _verdict(function, compare, call, output)
        return reply
    except BaseException as error:
        traceback.print_exc()
        return Reply(failure=_reason(error), cpu_s=time.process_time() - start_s)


def _reason(error: BaseException) -> str:
    """One printable line."""
    text = " ".join(f"raised {type(error).__name__}: {error}"[:REASON_CHARACTERS].split()).removesuffix(":")
    return text.encode(errors="replace").decode()


def _send(line: BinaryIO, reply: Reply) -> None:
    line.writelines(framed(reply))
    line.flush()


def main(reference: str, comparison: str) -> None:
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(0), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        if reference:
            os.chdir(os.environ["EDGELEDGER_PLUGINS"])
        function, compare = task_function(reference), load_object(comparison) if comparison else None
    except BadInput as error:
        _send(replies, Reply(failure=str(error)))
        return
    _send(replies, Reply())
    while length := calls.read(LENGTH_BYTES):
        _send(replies, answer(function, compare, Call.FromString(calls.read(int.from_bytes(length)))))


if __name__ == "__main__":
    main(*sys.argv[1:])
