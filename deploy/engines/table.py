"""The live engines by name."""

from edgeledger.deploy.engines.docker import DockerEngine
from edgeledger.deploy.engines.kubernetes.engine import KubernetesEngine
from edgeledger.deploy.engines.local import LocalEngine
from edgeledger.deploy.engines.protocol import Engine
from edgeledger.deploy.engines.swarm import SwarmEngine
from edgeledger.scenario.errors import BadInput

# A standing testbed is looked for in this order: `docker` would take a stack's containers for a broken one of its own.
_IN_ORDER: tuple[Engine, ...] = (LocalEngine(), SwarmEngine(), DockerEngine(), KubernetesEngine(is_asked_for=True))
ENGINES = {engine.name: engine for engine in _IN_ORDER}


def engine_called(name: str) -> Engine:
    if name not in ENGINES:
        raise BadInput(f"--on: there is no live engine called {name}; choose from {', '.join(ENGINES)}")
    return ENGINES[name]


def engines_to_search(asked_for: str | None) -> list[Engine]:
    """Where a standing testbed may be. A kubeconfig's cluster is not touched unless the user points to it."""
    if asked_for:
        engine_called(asked_for)
    return list((ENGINES | {"kubernetes": KubernetesEngine(is_asked_for=asked_for == "kubernetes")}).values())
