"""Tiny tasks a second from creation to final on `factory`'s eleven replicas, against bare unary gRPC echo calls.

`ours` is the highest rate at which a run in real time stays faithful when each task has its own order. A slot's tiny
tasks may also share orders, 500 to a message, and `sharing_orders` is the most that the host then carries.
"""

import asyncio
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc
import numpy as np
import uvloop

from benchmarks._tiny_tasks import UNSHAPED, play
from edgeledger.deploy.engines.handle import Testbed
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import ON_TIME

# The search halves this range of tasks a second, on a logarithmic scale, until its ends are 9% apart.
_LOWEST_PER_S, _HIGHEST_PER_S, _HALVINGS = 100, 1600, 5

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
    ours, sharing = faithful_per_s(), _sharing_per_s()
    with subprocess.Popen([sys.executable, "-c", _ECHO], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        baseline = uvloop.run(_echoes_per_s(int(server.stdout.readline())))
    return {"ours": ours, "baseline": baseline, "ratio": ours / baseline, "unit": "1/s", "sharing_orders": sharing}


def faithful_per_s() -> float:
    """The highest rate that was tried and stayed faithful, or 0 if none did."""
    low, high, best = _LOWEST_PER_S, _HIGHEST_PER_S, 0.0
    with start(_own_orders(low)) as testbed:
        for _ in range(_HALVINGS):
            middle = math.sqrt(low * high)
            if _stays_faithful(_own_orders(middle), testbed):
                low = best = middle
            else:
                high = middle
    return best


def _own_orders(tasks_per_s: float) -> Scenario:
    """Tasks leave as they arise, so none shares an order or a signature. A block takes 0.8 s to cross its links."""
    cells = load_scenario("factory").cells.count
    load = ["duration=5 s", "workload.arrivals=continuous", f"workload.rate={tasks_per_s / cells:.1f}/s", "drain=3 s"]
    chain = ["links.delay=5 ms", "links.rates=[20 Mbit/s]", "ledger.padding=true", "ledger.intervals=[1.2 s]"]
    return load_scenario("factory", [*UNSHAPED, *load, *chain])


def _stays_faithful(scenario: Scenario, testbed: Testbed) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        result = run_live(scenario, testbed, 0, "round-robin", Path(folder))
    return result.faithful and bool((result.episode.tasks["outcome"] == ON_TIME).all())


def _sharing_per_s() -> float:
    # More is offered than the host can carry, so the time until the last task is final gives the limit.
    load = ["duration=3 s", "slot=0.5 s", "drain=60 s", "workload.rate=10000/s", "ledger.intervals=[0.05 s]"]
    tasks = play([*UNSHAPED, *load], "round-robin").episode.tasks
    final_s = tasks["created_s"] + tasks["latency_s"]
    return float(np.isfinite(final_s).sum() / max(np.nanmax(final_s), 3))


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
