"""The `docker` engine: one container per node on this host, by Compose."""

import io
import json
import signal
import sys
import tarfile
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from math import comb
from pathlib import Path
from tempfile import TemporaryDirectory

import docker

from edgeledger.deploy import compose
from edgeledger.deploy.compose import GRPC_PORT, METRICS_PORT, MONITOR_PORTS, Plan
from edgeledger.deploy.engines import images, labelled
from edgeledger.deploy.engines.daemon import command, session
from edgeledger.deploy.engines.handle import PATIENCE_S, Ending, Endpoints, Testbed, is_own_fault
from edgeledger.deploy.engines.ports import LOOPBACK, Ports, is_free
from edgeledger.deploy.errors import DeployError, failed_to_start
from edgeledger.deploy.keys import FILES
from edgeledger.deploy.settings import folder_of, setting
from edgeledger.deploy.topology import Topology
from edgeledger.runtime.identity import OPERATOR, Identity

_COMPOSE = ("compose", "--progress=quiet")
_DOWN = ("exited", "dead", "restarting")
_NEIGHBOUR_LIMIT = Path("/proc/sys/net/ipv4/neigh/default/gc_thresh3")


def check(client: docker.DockerClient) -> None:
    command([*_COMPOSE, "version"], "The Compose plugin, `docker compose`, is missing or older than 2.19. Install it.")
    for monitor in _monitors():
        images.fetch(client, f"{monitor.upper()}_IMAGE")


def plan(client: docker.DockerClient, name: str, topology: Topology, ports: Ports, transient: bool) -> Plan:
    """Choose the ports, then build the images. Only the standing testbed's monitors take their usual ports."""
    published = {(node.name, port): ports.take() for node in topology.nodes for port in (GRPC_PORT, METRICS_PORT)}
    for monitor in _monitors():
        published[monitor, MONITOR_PORTS[monitor]] = ports.take() if transient else _usual_port(monitor)
    chosen = {monitor: setting(f"{monitor.upper()}_IMAGE") for monitor in _monitors()}
    chosen |= {"node": images.built(client, "node"), "controller": images.built(client, "controller")}
    return Plan(name, topology, chosen, published, labelled.owned_by_us() if transient else {}, setting("GPU") == "on")


def launch(client: docker.DockerClient, plan: Plan) -> Testbed:
    project = compose.compose(plan, check_nodes=False)
    compose.write_project(folder_of(plan.name), plan.topology, {"compose.yaml": project})
    client.volumes.create(compose.COMPILED_VOLUME)
    with suppress(OSError):  # Only Linux has it.
        if advice := crowding(plan.topology, int(_NEIGHBOUR_LIMIT.read_text())):
            print(advice, file=sys.stderr)
    try:
        compose_up(plan.name, "compose.yaml")
    except DeployError:
        for service, ending in _ended(plan.name).items():
            raise failed_to_start(service, ending.how, _logs(plan.name, service)) from None
        raise
    return _testbed(client, plan.name)


def crowding(topology: Topology, limit: int) -> str | None:
    """Advice, if the kernel's ARP table is too small. All containers of a host share it."""
    nodes, cells = len(topology.nodes), sum(node.role == "cell" for node in topology.nodes)
    # An entry at each end of a link. Cells have none to each other, and the host and Prometheus reach every node.
    needed = 2 * (comb(nodes, 2) - comb(cells, 2) + 2 * nodes)
    if needed <= limit:
        return None
    return (
        f"These nodes need {needed} ARP entries and the host allows {limit}, so they may fail to connect. "
        f"As root: sysctl -w net.ipv4.neigh.default.gc_thresh3={2 * needed}"
    )


def compose_up(name: str, file: str) -> None:
    project = [*_COMPOSE, f"--project-name={name}", f"--file={folder_of(name) / file}"]
    command([*project, "up", "--wait", f"--wait-timeout={PATIENCE_S:.0f}"], "The containers did not start.")


def find(client: docker.DockerClient, name: str) -> Testbed | None:
    """The testbed of that name, whether we or `docker compose` started it."""
    services = labelled.containers(client, name)
    if not any(entry["State"] in ("running", "paused") for entry in services.values()):
        return None
    if "keys" not in services:
        raise DeployError("Containers of a testbed are up, but not all of them. Run `edgeledger down`.")
    return _testbed(client, name)


def endpoints_and_urls(ports: Mapping[tuple[str, int], int | str]) -> tuple[Endpoints, dict[str, str]]:
    """What a `Testbed` says about published ports."""
    at = {key: f"{LOOPBACK}:{port}" for key, port in ports.items()}
    endpoints = {name: (at[name, port], at[name, METRICS_PORT]) for name, port in at if port == GRPC_PORT}
    return endpoints, {f"{name}_url": f"http://{at[name, port]}" for name, port in at if name in MONITOR_PORTS}


def _testbed(client: docker.DockerClient, name: str) -> Testbed:
    services = labelled.containers(client, name)
    ports: dict[tuple[str, int], str] = {}
    for service, entry in services.items():
        bindings = client.api.inspect_container(entry["Id"])["HostConfig"]["PortBindings"] or {}
        ports |= {(service, int(port.removesuffix("/tcp"))): hosts[0]["HostPort"] for port, hosts in bindings.items()}
    endpoints, urls = endpoints_and_urls(ports)
    identity = _operator(client, services["keys"]["Id"])
    if missing := identity.members.keys() - endpoints.keys():
        raise DeployError(f"The testbed has lost the container of {', '.join(sorted(missing))}. Run `edgeledger down`.")
    return Testbed(
        engine="docker",
        identity=identity,
        endpoints={node: endpoints[node] for node in identity.members},
        plugins=json.loads(services["keys"]["Labels"][compose.PLUGINS_LABEL]),
        logs=lambda node: _logs(name, node),
        ended=lambda: _ended(name),
        storage=f"the Docker volumes {name}_ledger-NODE",
        prometheus_url=urls.get("prometheus_url"),
        grafana_url=urls.get("grafana_url"),
    )


def _operator(client: docker.DockerClient, keys_container: str) -> Identity:
    chunks, _ = client.api.get_archive(keys_container, f"/testbed/{OPERATOR}")
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive, TemporaryDirectory() as folder:
        # `extractall` is safe only with a filter, which Debian 12's Python 3.11.2 lacks.
        for file in FILES:
            if content := archive.extractfile(f"{OPERATOR}/{file}"):
                Path(folder, file).write_bytes(content.read())
        return Identity.load(Path(folder))


def _logs(name: str, service: str) -> str:
    with session() as client:
        entry = labelled.containers(client, name).get(service)
        return str(client.api.logs(entry["Id"]).decode(errors="replace")) if entry else "Its container was removed.\n"


def _ended(name: str) -> dict[str, Ending]:
    with session() as client:
        states = {
            service: client.api.inspect_container(entry["Id"])["State"]
            for service, entry in labelled.containers(client, name).items()
            if entry["State"] in _DOWN and service != "cli"
        }
    # One that was listed as restarting may be running again, and then has no exit status.
    statuses = {service: state["ExitCode"] for service, state in states.items() if state["Status"] in _DOWN}
    return {
        service: Ending(
            f"its container exited with status {status}",
            is_own_fault(status),
            # No restart policy applies to `docker kill`. A container that was stopped gently is left so.
            partial(_restart, name, service) if status == 128 + signal.SIGKILL else None,
        )
        for service, status in statuses.items()
        if (service, status) != ("keys", 0)
    }


def _restart(name: str, service: str) -> None:
    with session() as client:
        if entry := labelled.containers(client, name).get(service):
            client.api.start(entry["Id"])


def _monitors() -> list[str]:
    return [monitor for monitor in MONITOR_PORTS if monitor != "grafana" or setting("GRAFANA") == "on"]


def _usual_port(monitor: str) -> int:
    variable = f"{monitor.upper()}_PORT"
    port = int(setting(variable))
    if not is_free(port):
        raise DeployError(f"Port {port}, for {monitor.title()}, is taken. Free it, or set EDGELEDGER_{variable}.")
    return port
