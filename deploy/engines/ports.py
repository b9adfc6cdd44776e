"""Loopback ports that stay ours while a node restarts, and that no other testbed on this host is given."""

import random
import socket
from collections.abc import Iterator
from contextlib import suppress

from edgeledger.deploy.errors import DeployError

LOOPBACK = "127.0.0.1"

# Below the range from which Linux and macOS number outgoing connections, which could take a restarting node's port.
_BLOCKS = range(20_000, 32_000, 32)


class Ports:
    """Hands out free TCP ports, a block at a time.

    A block is claimed by holding the UDP port of its first number: a lock that every user of the host sees, and that
    the kernel releases when its last holder ends.
    """

    def __init__(self) -> None:
        self.claims: list[socket.socket] = []
        self._free = self._search()

    def take(self) -> int:
        return next(self._free)

    def close(self) -> None:
        for claim in self.claims:
            claim.close()

    def _search(self) -> Iterator[int]:
        for first in random.SystemRandom().sample(_BLOCKS, len(_BLOCKS)):
            claim = socket.socket(type=socket.SOCK_DGRAM)
            try:
                claim.bind((LOOPBACK, first))
            except OSError:
                claim.close()
                continue
            self.claims.append(claim)
            yield from filter(is_free, range(first, first + _BLOCKS.step))
        raise DeployError(f"No port is free between {_BLOCKS.start} and {_BLOCKS.stop} on {LOOPBACK}.")


def is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server((LOOPBACK, port)):
        return True
    return False
