"""Four validator processes and one client, over gRPC with mutual TLS, with durable commits and no emulated delay.

The client is a cell's replica. It signs while it is timed, and counts a record once it has checked the block's
certificate and written the block to its own disk. Run as a module, this file is one validator.
"""

import asyncio
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvloop

from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.replica import Replica
from edgeledger.ledger.state import Committed
from edgeledger.ledger.statements import batch_transaction
from edgeledger.ledger.store import SqliteStore
from edgeledger.ledger.wire import FORMAT
from edgeledger.proto import ledger_pb2 as pb
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.clock import Clock
from edgeledger.runtime.identity import Identity, Role
from edgeledger.runtime.mesh import Mesh, MeshService
from edgeledger.runtime.transport import serve

RECORD = os.urandom(200)
WARMUP_S = 1.0
VALIDATORS = [f"edge-{number}" for number in range(1, 5)]
CLIENT = "cell-1"
_BLOCK_RECORDS = 8000
_STALL_S = 30


@asynccontextmanager
async def _replica(
    folder: Path, node: str, on_block: Callable[[Committed], None]
) -> AsyncIterator[tuple[Replica, Signer]]:
    identity = Identity.load(folder / "keys" / node)
    signer = Signer(Genesis((folder / "genesis").read_bytes()), node, identity.signing_seed)

    def send(to: Sequence[str], data: bytes, charge_bits: float) -> None:
        envelope = Envelope(body=data)
        for peer in to:
            mesh.send(peer, envelope)

    clock = Clock()
    clock.start(0.0)
    store = SqliteStore(folder / "ledger" / f"{node}.sqlite", signer.genesis)
    with closing(Replica(signer, store, clock, send=send, on_block=on_block)) as replica:
        service = MeshService(identity)
        peers = identity.members.keys() - {node}
        service.mesh = mesh = Mesh(
            identity, "bench", peers, lambda peer, envelope: replica.receive(peer, envelope.body)
        )
        server = await serve(identity, identity.members[node].address, {service.NAME: service.add_to})
        try:
            mesh.dial()
            await asyncio.wait_for(mesh.complete, _STALL_S)
            replica.start()
            yield replica, signer
        finally:
            mesh.close()
            await server.stop(grace=1)


@dataclass(frozen=True)
class Ledger:
    folder: Path
    validator_pids: list[int]

    def load(self, batch: int, window: int, finished: Callable[[int], bool]) -> None:
        """Keep `window` signed batches open. `finished` is told the count of final records after each block."""
        uvloop.run(self._load(batch, window, finished))

    async def _load(self, batch: int, window: int, finished: Callable[[int], bool]) -> None:
        sequence, records = itertools.count(), [RECORD] * batch
        blocks: asyncio.Queue[Committed] = asyncio.Queue()
        async with _replica(self.folder, CLIENT, blocks.put_nowait) as (replica, signer):
            final, free = 0, window
            while not finished(final):
                if not replica.submit(*(batch_transaction(signer, next(sequence), records) for _ in range(free))):
                    raise RuntimeError("the window is larger than the client's outbox")
                async with asyncio.timeout(_STALL_S):
                    gained = (await blocks.get()).facts.records
                final, free = final + gained, gained // batch

    def records_per_s(self, batch: int, window: int, seconds: float) -> float:
        marks: list[tuple[float, int]] = []

        def finished(final: int) -> bool:
            marks.append((time.perf_counter(), final))
            return marks[-1][0] - marks[0][0] > WARMUP_S + seconds

        self.load(batch, window, finished)
        start, before = next(mark for mark in marks if mark[0] - marks[0][0] > WARMUP_S)
        return (marks[-1][1] - before) / (marks[-1][0] - start)


@contextmanager
def ledger_cluster() -> Iterator[Ledger]:
    from edgeledger.deploy.engines.ports import LOOPBACK, Ports
    from edgeledger.deploy.keys import write_keys

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edgeledger-bench-")))
        (folder / "ledger").mkdir()
        ports = stack.enter_context(closing(Ports()))
        roles: dict[str, Role] = {node: "cell" if node == CLIENT else "edge" for node in [*VALIDATORS, CLIENT]}
        operator = write_keys(folder / "keys", [(node, roles[node], f"{LOOPBACK}:{ports.take()}") for node in roles])
        genesis = pb.Genesis(
            format=FORMAT,
            members=[
                pb.Member(node=node, role=member.role.upper(), public_key=bytes.fromhex(member.public_key))
                for node, member in operator.members.items()
            ],
            settings=pb.Settings(validators=VALIDATORS, block_bits=_BLOCK_RECORDS * len(RECORD) * 8),
            rule="pbft",
            record_bits=len(RECORD) * 8,
            slack_s=5.0,
        )
        (folder / "genesis").write_bytes(genesis.SerializeToString())
        commands = ([sys.executable, "-m", __name__, str(folder), node] for node in VALIDATORS)
        validators = [stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE)) for command in commands]
        yield Ledger(folder, [process.pid for process in validators])


async def _validate(folder: Path, node: str) -> None:
    async with _replica(folder, node, lambda committed: None):
        await asyncio.to_thread(sys.stdin.read)  # It ends when the benchmark does, however that ends.


if __name__ == "__main__":
    uvloop.run(_validate(Path(sys.argv[1]), sys.argv[2]))
