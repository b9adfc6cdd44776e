"""A running testbed as its operator sees it, whichever engine started it."""

import asyncio
import signal
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from edgeledger.deploy.engines import leftovers
from edgeledger.deploy.errors import failed_to_start
from edgeledger.deploy.settings import PATIENCE_S
from edgeledger.deploy.topology import Topology
from edgeledger.runtime.background import background_loop
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.transport import is_serving

Endpoints = Mapping[str, tuple[str, str]]
"""Each node's gRPC and metrics addresses, as the operator reaches them."""


class Ending(NamedTuple):
    how: str
    own_fault: bool = True
    """False if it was stopped from outside, which a run survives like any other fault."""
    restart: Callable[[], None] | None = None
    """Starts it again, if it was killed and its engine will not."""
    returns: bool = False
    """Whether its engine replaces it by itself."""


def is_own_fault(exit_status: int) -> bool:
    return exit_status not in (0, 128 + signal.SIGKILL, 128 + signal.SIGTERM)


@dataclass(frozen=True)
class Testbed:
    engine: str
    identity: Identity
    """The operator's."""
    endpoints: Endpoints
    plugins: Mapping[str, str]
    """The digest of each plugin that the nodes were given, by file name."""
    logs: Callable[[str], str]
    """What a node has logged."""
    ended: Callable[[], Mapping[str, Ending]]
    """The nodes, and monitors, that are no longer running."""
    prometheus_url: str | None = None
    grafana_url: str | None = None
    storage: str = "the Docker volumes *_ledger-NODE"
    """Where the nodes store their ledgers, in words for the user."""
    own_folder: Path | None = None
    """Only a testbed that is removed with its command, ledgers and all, has one."""

    def misfit(self, topology: Topology) -> str | None:
        """Why this testbed cannot run a scenario of that topology, if it cannot."""
        ours = [f"{node.name} ({node.role})" for node in topology.nodes]
        theirs = [f"{member.name} ({member.role})" for member in self.identity.members.values()]
        for needed, present in zip_longest(ours, theirs, fillvalue="nothing"):
            if needed != present:
                return f"its topology is not the testbed's, which has {present} where it has {needed}"
        for name, digest in topology.digests.items():
            if self.plugins.get(name) != digest:
                return f"the testbed was started without {name}, or with another version of it"
        return None

    def ledgers_of(self, run: str) -> str:
        return f"{self.storage}, as {run}.sqlite"

    def keep_ledgers(self, run: str, run_folder: Path) -> None:
        """Until `release_ledgers`, the ledgers outlive the testbed, however it ends."""
        if self.own_folder:
            note = f"The run in {run_folder.absolute()} left ledgers in {self.ledgers_of(run)}."
            leftovers.add_note(self.own_folder, run, note)

    def release_ledgers(self, run: str) -> None:
        if self.own_folder:
            leftovers.remove_note(self.own_folder, run)

    def address(self, node: str) -> str:
        return self.endpoints[node][0]

    def metrics_url(self, node: str) -> str:
        return f"http://{self.endpoints[node][1]}/metrics"

    def silent(self, nodes: Iterable[str], timeout_s: float) -> list[str]:
        """Those of `nodes` that do not pass gRPC's health check in time."""

        async def ask(names: list[str]) -> list[str]:
            checks = (is_serving(self.identity, name, self.address(name), timeout_s) for name in names)
            return [name for name, serving in zip(names, await asyncio.gather(*checks), strict=True) if not serving]

        return asyncio.run_coroutine_threadsafe(ask(list(nodes)), background_loop()).result()

    def wait_until_healthy(self, patience_s: float = PATIENCE_S) -> None:
        deadline = time.monotonic() + patience_s
        waiting = list(self.endpoints)
        while waiting := self.silent(waiting, timeout_s=1.0):
            for node, ending in self.ended().items():
                raise failed_to_start(node, ending.how, self.logs(node))
            if time.monotonic() > deadline:
                raise failed_to_start(waiting[0], f"no answer within {patience_s:.0f} s", self.logs(waiting[0]))
