"""From starting a validator's process until it has its state and listens, with a million one-task transactions stored.

The baseline is the same start without the snapshot, which replays the chain from the genesis.
"""

import asyncio
import sqlite3
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks._ledger import CLIENT, Tasks, new_chain, running_validators
from benchmarks._ledger_replica import ledger_file, signer_of
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.replica import Replica
from edgeledger.ledger.state import Committed
from edgeledger.ledger.store import SqliteStore
from edgeledger.proto import ledger_pb2 as pb
from edgeledger.runtime.clock import Clock
from edgeledger.runtime.identity import Identity

TASKS = 1_000_000
_BLOCK_TASKS = 1000
_VALIDATOR = "edge-1"


def measure(tasks: int = TASKS) -> dict[str, Any]:
    with new_chain("pbft", validators=1) as folder:
        asyncio.run(_write_chain(folder, tasks))
        ours, file = _start_s(folder), ledger_file(folder, _VALIDATOR)
        with closing(sqlite3.connect(file)) as database, database:
            ((snapshot_bytes,),) = database.execute("DELETE FROM snapshot RETURNING LENGTH(snapshot)").fetchall()
        baseline, chain_bytes = _start_s(folder), file.stat().st_size
    figures = {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "s"}
    return figures | {"snapshot_kb": snapshot_bytes / 1e3, "chain_mb": chain_bytes / 1e6}


def _start_s(folder: Path) -> float:
    began = time.perf_counter()
    with running_validators(folder):
        return time.perf_counter() - began


class _TrustingSigner(Signer):
    """The chain's signatures are real. Checking them as it is written would only make this benchmark take longer."""

    def _is_signature(self, signature: bytes, digest: bytes, public_key: bytes) -> bool:
        return True


async def _write_chain(folder: Path, tasks: int) -> None:
    """A lone validator commits what it is sent, and saves snapshots as it always does. Another process signs."""
    genesis, seed = signer_of(folder, CLIENT).genesis, Identity.load(folder / "keys" / _VALIDATOR).signing_seed
    signer, store = _TrustingSigner(genesis, _VALIDATOR, seed), SqliteStore(ledger_file(folder, _VALIDATOR), genesis)
    clock, records = Clock(), []
    clock.start(0.0)

    def on_block(block: Committed) -> None:
        records.append(block.facts.records)

    with (
        closing(Replica(signer, store, clock, send=lambda *_: None, on_block=on_block)) as replica,
        ProcessPoolExecutor(2, get_context("spawn")) as signers,
    ):
        replica.start()
        for message in signers.map(partial(_message, folder), range(0, tasks, _BLOCK_TASKS)):
            replica.receive(CLIENT, message)
    if sum(records) != tasks:
        raise RuntimeError(f"only {sum(records)} of {tasks} tasks were committed")


def _message(folder: Path, first_id: int) -> bytes:
    transactions = Tasks(folder).transactions(range(first_id, first_id + _BLOCK_TASKS))
    return pb.Message(transactions=pb.Message.Transactions(transactions=transactions)).SerializeToString()
