"""Tiny tasks a second from creation to final on `factory`'s eleven replicas, against bare unary gRPC echo calls."""

import asyncio
import subprocess
import sys
import time

import grpc
import numpy as np
import uvloop

from benchmarks._tiny_tasks import UNSHAPED, play

_ECHO = """
import asyncio, sys, grpc, uvloop
async def echo(request, context): return request
async def main():
    server = grpc.aio.server()
    server.add_registered_method_handlers("bare", {"Echo": grpc.unary_unary_rpc_method_handler(echo)})
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await server.stop(None)
uvloop.run(main())
"""


def measure() -> dict:
    # More is offered than the host can carry, so the time until the last task is final gives the limit.
    load = ["duration=3 s", "slot=0.5 s", "drain=60 s", "workload.rate=10000/s", "ledger.intervals=[0.05 s]"]
    tasks = play([*UNSHAPED, *load], "round-robin").episode.tasks
    final_s = tasks["created_s"] + tasks["latency_s"]
    ours = float(np.isfinite(final_s).sum() / max(np.nanmax(final_s), 3))
    with subprocess.Popen([sys.executable, "-c", _ECHO], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        baseline = uvloop.run(_echoes_per_s(int(server.stdout.readline())))
    never_final = int(np.isnan(final_s).sum())
    return {"ours": ours, "baseline": baseline, "ratio": ours / baseline, "unit": "1/s", "never_final": never_final}


async def _echoes_per_s(port: int, callers: int = 64, calls: int = 400) -> float:
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        echo = channel.unary_unary("/bare/Echo")
        await echo(b"")

        async def call() -> None:
            for _ in range(calls):
                await echo(bytes(125))

        began = time.perf_counter()
        await asyncio.gather(*(call() for _ in range(callers)))
        return callers * calls / (time.perf_counter() - began)
