"""Validator processes and one client, over gRPC with mutual TLS, with durable commits and no emulated delay.

The client is a cell's replica. Its transactions are those that nodes send: an order for one task, and a server's
separately signed result. It signs both while it is timed, and counts a task once it has checked the block's certificate
and written the block to its own disk.
"""

import asyncio
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import uvloop

from benchmarks import _ledger_replica
from benchmarks._ledger_replica import connected_replica, signer_of
from edgeledger.deploy.engines.ports import LOOPBACK, Ports
from edgeledger.deploy.keys import write_keys
from edgeledger.experiment.live.plan import genesis_of
from edgeledger.ledger.state import Committed
from edgeledger.ledger.statements import Assignment, sign_orders, sign_results, task_transaction
from edgeledger.node.work import digest
from edgeledger.proto import ledger_pb2 as pb
from edgeledger.scenario.loading.load import load_scenario

PROTOCOLS = ("pbft", "hotstuff")
WARMUP_S = 1.0
CLIENT = "cell-1"
_STALL_S = 60
# Validators check these while the client signs the next.
_SUBMITTED_AT_ONCE = 64
# Dozens of validators share the host's few cores, and none may take that for a dead proposer.
_SLACK_S = 30.0
_TERMS = [
    "cells.count=1",
    "links.rates=[1000 Gbit/s]",
    "links.delay=0 s",
    "ledger.intervals=[0 s]",
    "ledger.record_size=500 B",
    "ledger.block_sizes=[16 Mbit]",
    "ledger.padding=false",
]


class Tasks:
    """Makes task transactions, each for the next server in turn."""

    def __init__(self, folder: Path) -> None:
        self._cell = signer_of(folder, CLIENT)
        self._servers = {node: signer_of(folder, node) for node in self._cell.genesis.servers}
        self._turns = itertools.cycle(self._servers)

    def transactions(self, task_ids: range) -> list[bytes]:
        """The orders share signatures, as those of one slot do."""
        wanted = [
            (next(self._turns), [Assignment(task_id, 0, 0, 1000, 10**6, 100, digest(task_id.to_bytes(8)))])
            for task_id in task_ids
        ]
        return [
            task_transaction(order, sign_results(self._servers[order.server], order, [digest(order.digest)]))
            for order in sign_orders(self._cell, wanted)
        ]


class Ledger:
    """A running cluster, which takes one load."""

    def __init__(self, folder: Path, validators: list[subprocess.Popen[bytes]]) -> None:
        self.folder, self.validators = folder, validators

    def load(self, window: int, finished: Callable[[int], bool]) -> None:
        """Keep `window` tasks open. `finished` is told the count of final tasks, at first and after each block."""
        uvloop.run(self._load(window, finished))

    async def _load(self, window: int, finished: Callable[[int], bool]) -> None:
        tasks, blocks = Tasks(self.folder), asyncio.Queue[Committed]()
        async with (
            asyncio.timeout(_STALL_S) as stall,
            connected_replica(self.folder, CLIENT, blocks.put_nowait) as replica,
        ):
            await asyncio.to_thread(_hear_from, self.validators, b"connected")
            final = sent = 0
            while not finished(final):
                while task_ids := range(sent, min(sent + _SUBMITTED_AT_ONCE, final + window)):
                    if not replica.submit(*tasks.transactions(task_ids)):
                        raise RuntimeError("the window is larger than the client's outbox")
                    sent = task_ids.stop
                    await asyncio.sleep(0)
                final += (await blocks.get()).facts.records
                stall.reschedule(asyncio.get_running_loop().time() + _STALL_S)

    def _blocks(self, window: int, seconds: float) -> list[tuple[float, int]]:
        """When each block after the warm-up was final, and how many tasks were by then."""
        marks: list[tuple[float, int]] = []

        def finished(final: int) -> bool:
            if final:
                marks.append((time.perf_counter(), final))
            return bool(marks) and marks[-1][0] - marks[0][0] > WARMUP_S + seconds

        self.load(window, finished)
        return [mark for mark in marks if mark[0] - marks[0][0] > WARMUP_S]

    def tasks_per_s(self, window: int, seconds: float) -> float:
        (start_s, before), *_, (end_s, after) = self._blocks(window, seconds)
        return (after - before) / (end_s - start_s)

    def latencies_ms(self, seconds: float) -> list[float]:
        """With one task open at a time, from signing its order to holding it as final. Each has a block of its own."""
        return [(end_s - start_s) * 1e3 for (start_s, _), (end_s, _) in itertools.pairwise(self._blocks(1, seconds))]


def median_latency_ms(consensus: str, validators: int, seconds: float) -> float:
    with ledger_cluster(consensus, validators) as ledger:
        return statistics.median(ledger.latencies_ms(seconds))


@contextmanager
def new_chain(consensus: str, validators: int) -> Iterator[Path]:
    """A folder with everyone's keys, and the genesis that a live run would have."""
    servers = f"servers=[{{name: edge, speed: 20 GHz, count: {validators}}}]"
    chosen = [servers, f"ledger.validators={validators}", f"ledger.consensus={consensus}"]
    scenario = load_scenario("factory", [*chosen, *_TERMS])
    with tempfile.TemporaryDirectory(prefix="edgeledger-bench-") as name, closing(Ports()) as ports:
        folder = Path(name)
        (folder / "ledger").mkdir()
        roles = [*["edge"] * validators, "cell", "controller"]
        seats = [(node, role, f"{LOOPBACK}:{ports.take()}") for node, role in zip(scenario.nodes, roles, strict=True)]
        genesis = pb.Genesis.FromString(genesis_of(scenario, write_keys(folder / "keys", seats), seed=0))
        genesis.slack_s = _SLACK_S
        (folder / "genesis").write_bytes(genesis.SerializeToString())
        yield folder


@contextmanager
def running_validators(folder: Path) -> Iterator[list[subprocess.Popen[bytes]]]:
    """Entered once each has its state and listens."""
    with ExitStack() as stack:
        processes = []
        for node in signer_of(folder, CLIENT).genesis.edges:
            command = [sys.executable, "-m", _ledger_replica.__name__, str(folder), node]
            processes.append(
                stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            )
        stack.callback(lambda: [process.stdin.close() for process in processes])  # All end together.
        _hear_from(processes, b"ready")
        yield processes


def _hear_from(validators: list[subprocess.Popen[bytes]], word: bytes) -> None:
    if any(process.stdout.readline().strip() != word for process in validators):
        raise RuntimeError(f"a validator ended before it was {word.decode()}")


@contextmanager
def ledger_cluster(consensus: str, validators: int = 4) -> Iterator[Ledger]:
    with new_chain(consensus, validators) as folder, running_validators(folder) as processes:
        yield Ledger(folder, processes)
