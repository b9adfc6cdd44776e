"""The `docker` engine: one container per node on this host, by Compose."""

import io
import json
import signal
import sys
import tarfile
from contextlib import suppress
from functools import partial
from math import comb
from pathlib import Path

import docker

from edgeledger.deploy import compose
from edgeledger.deploy.compose import ContainerPlan
from edgeledger.deploy.engines import labelled
from edgeledger.deploy.engines.containers import ContainerEngine, compose_up, endpoints_and_urls
from edgeledger.deploy.engines.daemon import session
from edgeledger.deploy.engines.handle import Ending, Testbed, is_own_fault
from edgeledger.deploy.errors import DeployError, failed_to_start
from edgeledger.deploy.keys import FILES, identity_from
from edgeledger.deploy.settings import folder_of
from edgeledger.deploy.topology import Topology
from edgeledger.runtime.identity import OPERATOR, Identity

_DOWN = ("exited", "dead", "restarting")
_NEIGHBOUR_LIMIT = Path("/proc/sys/net/ipv4/neigh/default/gc_thresh3")


class DockerEngine(ContainerEngine):
    name = "docker"

    def _start(self, client: docker.DockerClient, plan: ContainerPlan) -> Testbed:
        project = compose.compose(plan, check_nodes=False)
        compose.write_project(folder_of(plan.name), plan.topology, {"compose.yaml": project})
        client.volumes.create(compose.COMPILED_VOLUME)
        with suppress(OSError):  # Only Linux has it.
            if advice := arp_table_advice(plan.topology, int(_NEIGHBOUR_LIMIT.read_text())):
                print(advice, file=sys.stderr)
        try:
            compose_up(plan.name, "compose.yaml")
        except DeployError:
            for service, ending in _ended(plan.name).items():
                raise failed_to_start(service, ending.how, _logs(plan.name, service)) from None
            raise
        return _testbed(client, plan.name)

    def _find(self, client: docker.DockerClient, name: str) -> Testbed | None:
        """The testbed of that name, whether we or `docker compose` started it."""
        services = labelled.containers(client, name)
        if not any(entry["State"] in ("running", "paused") for entry in services.values()):
            return None
        if "keys" not in services:
            raise DeployError("Containers of a testbed are up, but not all of them. Run `edgeledger down`.")
        return _testbed(client, name)


def arp_table_advice(topology: Topology, limit: int) -> str | None:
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
        engine=DockerEngine.name,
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
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
        streams = {file: archive.extractfile(f"{OPERATOR}/{file}") for file in FILES}
        return identity_from({file: stream.read() for file, stream in streams.items() if stream})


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
