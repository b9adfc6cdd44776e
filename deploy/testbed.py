"""Start a testbed for a scenario."""

from contextlib import AbstractContextManager

from edgeledger.deploy import local
from edgeledger.deploy.handle import Engine, Testbed
from edgeledger.deploy.topology import Topology
from edgeledger.scenario.schema import Scenario

__all__ = ["Engine", "Testbed", "start"]


def start(scenario: Scenario, engine: Engine = "local") -> AbstractContextManager[Testbed]:
    """A testbed of its own for one `with` block, healthy on entry and removed on exit."""
    return local.transient(Topology.of(scenario))
