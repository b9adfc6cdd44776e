"""What every live engine offers. A new one implements this and is added to `table.ENGINES`."""

from contextlib import AbstractContextManager
from typing import Protocol

from edgeledger.deploy.engines.handle import Testbed
from edgeledger.deploy.topology import Topology


class Engine(Protocol):
    """Starts, finds and removes testbeds. It holds no state, since another process may come to remove one.

    A fault of the host is a `DeployError`, and a scenario or setting that the engine cannot honour is `BadInput`.
    """

    name: str
    """As `--on` takes it."""

    def check(self, topology: Topology) -> None:
        """Refuse what this host cannot start. It starts no node, and is called before `transient` and `launch`."""

    def transient(self, topology: Topology) -> AbstractContextManager[Testbed]:
        """A testbed that is healthy on entry, and is removed on exit or when this process is killed.

        Any number can exist at once. Ledgers that were not fetched are kept.
        """

    def launch(self, testbed: str, topology: Topology) -> Testbed:
        """Start the standing testbed of that name, and wait until it is healthy. After a failure, call `remove`."""

    def find(self, testbed: str) -> Testbed | None:
        """The standing testbed of that name, healthy or not. None also if the engine is not installed."""

    def remove(self, testbed: str, keep_ledgers: bool) -> bool:
        """Remove what exists of that testbed, and what killed runs left. Returns whether there was anything."""
