"""A bare replica on the nodes' own mesh, store and clock. Run as a module, this file is one validator.

It prints `ready` once it has its state and listens, and `connected` once it has all its peers. It ends when its input
closes.
"""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path

import uvloop

from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.replica import Replica
from edgeledger.ledger.state import Committed
from edgeledger.ledger.store import SqliteStore
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.clock import Clock
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.mesh import Mesh, MeshService
from edgeledger.runtime.transport import serve


def signer_of(folder: Path, node: str) -> Signer:
    genesis = Genesis((folder / "genesis").read_bytes())
    return Signer(genesis, node, Identity.load(folder / "keys" / node).signing_seed)


def ledger_file(folder: Path, node: str) -> Path:
    return folder / "ledger" / f"{node}.sqlite"


@asynccontextmanager
async def connected_replica(
    folder: Path, node: str, on_block: Callable[[Committed], None], on_ready: Callable[[], None] = lambda: None
) -> AsyncIterator[Replica]:
    """Entered once every other replica is connected."""
    identity, signer = Identity.load(folder / "keys" / node), signer_of(folder, node)

    def send(to: Sequence[str], data: bytes, *_: float) -> None:
        envelope = Envelope(body=data)
        for peer in to:
            mesh.send(peer, envelope)

    clock = Clock()
    clock.start(0.0)
    store = SqliteStore(ledger_file(folder, node), signer.genesis)
    with closing(Replica(signer, store, clock, send=send, on_block=on_block)) as replica:
        service, peers = MeshService(identity), set(signer.genesis.replicas) - {node}
        service.mesh = mesh = Mesh(identity, "bench", peers, lambda peer, each: replica.receive(peer, each.body))
        server = await serve(identity, identity.members[node].address, {service.NAME: service.add_to})
        try:
            on_ready()
            gc.freeze()  # As a node does before a run.
            mesh.dial()
            await mesh.complete
            replica.start()
            yield replica
        finally:
            mesh.close()
            await server.stop(grace=1)


async def _validate(folder: Path, node: str) -> None:
    async def take_part() -> None:
        async with connected_replica(folder, node, lambda committed: None, lambda: print("ready", flush=True)):
            print("connected", flush=True)
            await asyncio.Future()

    async with asyncio.TaskGroup() as group:
        taking_part = group.create_task(take_part())
        await asyncio.to_thread(sys.stdin.read)
        taking_part.cancel()


if __name__ == "__main__":
    uvloop.run(_validate(Path(sys.argv[1]), sys.argv[2]))
