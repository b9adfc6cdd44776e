"""What a testbed takes from a scenario: its nodes, and the users' code that they load. The rest travels with a run."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

from edgeledger.deploy.engines.handle import Testbed
from edgeledger.runtime.identity import Role
from edgeledger.scenario.names import CONTROLLER
from edgeledger.scenario.schema.scenario import Scenario


@dataclass(frozen=True)
class Node:
    name: str
    role: Role
    host: str | None = None
    """The swarm host that the scenario places it on."""

    def arguments(self, keys: str, data: str, listen: str, metrics: str) -> list[str]:
        """What the supervisor is given to run this node, on every engine."""
        module = "edgeledger.controller.service" if self.role == "controller" else "edgeledger.node"
        return [module, "--keys", keys, "--data", data, "--listen", listen, "--metrics", metrics]


@dataclass(frozen=True)
class Topology:
    nodes: tuple[Node, ...]
    plugins: Mapping[str, bytes] = field(default_factory=dict)
    """The text of each plugin, by file name."""

    @classmethod
    def of(cls, scenario: Scenario) -> "Topology":
        servers = [Node(server.node, server.tier, server.host) for server in scenario.servers]
        cells = [Node(name, "cell") for name in scenario.cell_nodes]
        plugins = {file.name: file.read_bytes() for file in scenario.plugin_files}
        return cls((*servers, *cells, Node(CONTROLLER, "controller")), plugins)

    @property
    def digests(self) -> dict[str, str]:
        return {name: hashlib.sha256(text).hexdigest() for name, text in self.plugins.items()}

    def misfit(self, testbed: Testbed) -> str | None:
        """Why that testbed cannot run a scenario of this topology, if it cannot."""
        ours = [f"{node.name} ({node.role})" for node in self.nodes]
        theirs = [f"{member.name} ({member.role})" for member in testbed.identity.members.values()]
        for needed, present in zip_longest(ours, theirs, fillvalue="nothing"):
            if needed != present:
                return f"its topology is not the testbed's, which has {present} where it has {needed}"
        for name, digest in self.digests.items():
            if testbed.plugins.get(name) != digest:
                return f"the testbed was started without {name}, or with another version of it"
        return None
