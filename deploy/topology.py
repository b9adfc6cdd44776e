"""What a testbed takes from a scenario: its nodes, and the users' code that they load. The rest travels with a run."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from edgeledger.deploy.bundle import Bundle
from edgeledger.runtime.identity import Role
from edgeledger.scenario.names import CONTROLLER, RELAY
from edgeledger.scenario.schema.scenario import Scenario

_BUNDLE = "what the task function brings (its files, inputs, model and requirements)"


@dataclass(frozen=True)
class NodeSpec:
    name: str
    role: Role
    host: str | None = None
    """The host that the scenario places it on, in a swarm or on Kubernetes."""
    cpu_limit: float | None = None
    """In cores, for its container."""

    def arguments(self, keys: str, data: str, listen: str, metrics: str) -> list[str]:
        """What the supervisor is given to run this node, on every engine."""
        module = "edgeledger.controller.service" if self.role == "controller" else "edgeledger.node"
        return [module, "--keys", keys, "--data", data, "--listen", listen, "--metrics", metrics]


@dataclass(frozen=True)
class Topology:
    nodes: tuple[NodeSpec, ...]
    plugins: Mapping[str, bytes] = field(default_factory=dict)
    """The text of each plugin, by file name."""
    bundle: Bundle = field(default_factory=Bundle)

    @classmethod
    def of(cls, scenario: Scenario) -> "Topology":
        servers = [NodeSpec(server.node, server.tier, server.host, server.cpu_limit) for server in scenario.servers]
        cells = [NodeSpec(name, "cell") for name in scenario.cell_nodes]
        plugins = {file.name: file.read_bytes() for file in scenario.plugin_files}
        relays = [NodeSpec(RELAY, "relay")] if scenario.network else []
        bundle = Bundle.of(scenario.workload.function)
        return cls((*servers, *cells, NodeSpec(CONTROLLER, "controller"), *relays), plugins, bundle)

    @property
    def digests(self) -> dict[str, str]:
        """A testbed keeps these, so that a scenario with other code or files is refused there."""
        digests = {name: hashlib.sha256(text).hexdigest() for name, text in self.plugins.items()}
        return digests | ({_BUNDLE: self.bundle.digest} if self.bundle else {})
