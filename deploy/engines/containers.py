"""What the container engines share: names, monitors and ports, and on Docker also Compose and removal by label."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import docker

from edgeledger.deploy.compose import GRPC_PORT, METRICS_PORT, MONITOR_PORTS, ContainerPlan
from edgeledger.deploy.engines import images, labelled, leftovers
from edgeledger.deploy.engines.daemon import NoDocker, command, session
from edgeledger.deploy.engines.handle import Endpoints, Testbed
from edgeledger.deploy.engines.ports import LOOPBACK, Ports, is_free
from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.settings import PATIENCE_S, folder_of, setting
from edgeledger.deploy.topology import Topology

_COMPOSE = ("compose", "--progress=quiet")


class ContainerEngine(ABC):
    """A `protocol.Engine` on this host's Docker. A subclass says how the containers are started and found."""

    def check(self, topology: Topology) -> None:
        with session() as client:
            advice = "The Compose plugin, `docker compose`, is missing or older than 2.19. Install it."
            command([*_COMPOSE, "version"], advice)
            for monitor in monitor_images():
                images.fetch(client, f"{monitor.upper()}_IMAGE")

    @contextmanager
    def transient(self, topology: Topology) -> Iterator[Testbed]:
        name = new_transient()
        folder = folder_of(name)
        with leftovers.owned(folder, labelled.__name__, name), session() as client:
            try:
                yield replace(self._launch(name, topology, transient=True), own_folder=folder)
            finally:
                labelled.discard(client, name)

    def launch(self, testbed: str, topology: Topology) -> Testbed:
        return self._launch(testbed, topology, transient=False)

    def find(self, testbed: str) -> Testbed | None:
        with suppress(NoDocker), session() as client:
            return self._find(client, testbed)
        return None

    def remove(self, testbed: str, keep_ledgers: bool) -> bool:
        try:
            with session() as client:
                removed = labelled.remove(client, testbed, keep_ledgers)
                return bool(removed + labelled.discard_orphans(client, keep_ledgers))
        except NoDocker:
            # A host without Docker is fine, unless there are Compose files to show that containers were started.
            if any(folder_of(testbed).glob("*.yaml")):
                raise
            return False

    def _launch(self, name: str, topology: Topology, transient: bool) -> Testbed:
        with session() as client, closing(Ports()) as ports:
            testbed = self._start(client, _plan(client, name, topology, ports, transient))
        testbed.wait_until_healthy()
        return testbed

    @abstractmethod
    def _start(self, client: docker.DockerClient, plan: ContainerPlan) -> Testbed:
        """Start the containers. Their nodes may not answer yet."""

    @abstractmethod
    def _find(self, client: docker.DockerClient, name: str) -> Testbed | None: ...


def new_transient() -> str:
    """The name of a new testbed for one command. Its folder is made."""
    name = f"{setting('TESTBED')}-{secrets.token_hex(3)}"
    folder_of(name).mkdir(mode=0o700, parents=True)
    return name


def compose_up(name: str, file: str) -> None:
    project = [*_COMPOSE, f"--project-name={name}", f"--file={folder_of(name) / file}"]
    command([*project, "up", "--wait", f"--wait-timeout={PATIENCE_S:.0f}"], "The containers did not start.")


def endpoints_and_urls(ports: Mapping[tuple[str, int], int | str]) -> tuple[Endpoints, dict[str, str]]:
    """What a `Testbed` says about published ports."""
    at = {key: f"{LOOPBACK}:{port}" for key, port in ports.items()}
    endpoints = {name: (at[name, port], at[name, METRICS_PORT]) for name, port in at if port == GRPC_PORT}
    return endpoints, {f"{name}_url": f"http://{at[name, port]}" for name, port in at if name in MONITOR_PORTS}


def _plan(client: docker.DockerClient, name: str, topology: Topology, ports: Ports, transient: bool) -> ContainerPlan:
    """Choose the ports, then build the images. Only the standing testbed's monitors take their usual ports."""
    published = {(node.name, port): ports.take() for node in topology.nodes for port in (GRPC_PORT, METRICS_PORT)}
    for monitor in monitor_images():
        published[monitor, MONITOR_PORTS[monitor]] = ports.take() if transient else usual_port(monitor)
    chosen = monitor_images() | {kind: images.built(client, kind, bundle=topology.bundle) for kind in images.KINDS}
    return ContainerPlan(
        name, topology, chosen, published, labelled.owned_by_us() if transient else {}, setting("GPU") == "on"
    )


def monitor_images() -> dict[str, str]:
    """Of the monitors that are wanted."""
    wanted = [monitor for monitor in MONITOR_PORTS if monitor != "grafana" or setting("GRAFANA") == "on"]
    return {monitor: setting(f"{monitor.upper()}_IMAGE") for monitor in wanted}


def usual_port(monitor: str) -> int:
    variable = f"{monitor.upper()}_PORT"
    port = int(setting(variable))
    if not is_free(port):
        raise DeployError(f"Port {port}, for {monitor.title()}, is taken. Free it, or set EDGELEDGER_{variable}.")
    return port
