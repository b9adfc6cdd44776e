"""The `swarm` engine: the same containers across hosts, by `docker stack`, reached through a gateway on this one."""

import json
import time
from dataclasses import replace
from typing import Any

import docker

from edgeledger.deploy import compose
from edgeledger.deploy.compose import GRPC_PORT, SERVICE_LABEL, ContainerPlan
from edgeledger.deploy.engines import containers, images, labelled
from edgeledger.deploy.engines.daemon import command, session
from edgeledger.deploy.engines.handle import Ending, Testbed, is_own_fault
from edgeledger.deploy.errors import DeployError, failed_to_start
from edgeledger.deploy.keys import write_keys
from edgeledger.deploy.settings import PATIENCE_S, folder_of, setting
from edgeledger.deploy.topology import Topology
from edgeledger.runtime.identity import OPERATOR, Identity
from edgeledger.scenario.errors import BadInput

_MANIFEST = "swarm.json"


class SwarmEngine(containers.ContainerEngine):
    name = "swarm"

    def check(self, topology: Topology) -> None:
        with session() as client:
            _check_swarm(client, topology)
        super().check(topology)

    def _start(self, client: docker.DockerClient, plan: ContainerPlan) -> Testbed:
        folder = folder_of(plan.name)
        stack = compose.stack(replace(plan, images=_references(client, plan)), client.info()["Swarm"]["NodeID"])
        compose.write_project(folder, plan.topology, {"stack.yaml": stack, "gateway.yaml": compose.gateway(plan)})
        write_keys(
            folder / "keys", [(node.name, node.role, f"{node.name}:{GRPC_PORT}") for node in plan.topology.nodes]
        )
        endpoints, urls = containers.endpoints_and_urls(plan.ports)
        manifest = {"format": 1, "endpoints": endpoints, "urls": urls, "plugins": plan.topology.digests}
        (folder / _MANIFEST).write_text(json.dumps(manifest, indent=1))
        options = ["--resolve-image=never", "--with-registry-auth", f"--compose-file={folder / 'stack.yaml'}"]
        command(["stack", "deploy", *options, plan.name], "The stack could not be deployed.")
        containers.compose_up(plan.name, "gateway.yaml")
        _wait_for_tasks(client, plan.name)
        return _testbed(plan.name)

    def _find(self, client: docker.DockerClient, name: str) -> Testbed | None:
        if not labelled.is_manager(client) or not _services(client, name):
            return None
        if not (folder_of(name) / _MANIFEST).exists():
            raise DeployError(f"A stack is up, but its keys are not in {folder_of(name)}. Run `edgeledger down`.")
        return _testbed(name)


def _check_swarm(client: docker.DockerClient, topology: Topology) -> None:
    if setting("GPU") == "on":
        raise BadInput("EDGELEDGER_GPU: a stack cannot reserve a GPU; unset it, or use `--on docker`")
    if not labelled.is_manager(client):
        raise DeployError("This Docker engine manages no swarm. Run `docker swarm init` here, or use a manager.")
    ready = [entry for entry in client.api.nodes() if entry["Status"]["State"] == "ready"]
    hosts = sorted(entry["Description"]["Hostname"] for entry in ready if entry["Spec"]["Availability"] == "active")
    for node in topology.nodes:
        if node.host and node.host.lower() not in map(str.lower, hosts):
            raise BadInput(f"servers: {node.name} has host {node.host!r}; give one of the swarm's: {', '.join(hosts)}")


def _references(client: docker.DockerClient, plan: ContainerPlan) -> dict[str, str]:
    """Images by id, which a host never looks for in a registry. Only the node image is needed on other hosts."""
    references = {kind: str(client.images.get(image).id) for kind, image in plan.images.items()}
    if setting("REGISTRY"):
        references["node"] = images.push(plan.images["node"])
    return references


def _wait_for_tasks(client: docker.DockerClient, name: str) -> None:
    """A task counts as running, and gets its DNS name, only once its container is healthy."""
    deadline = time.monotonic() + PATIENCE_S
    while waiting := {key: task for key, task in _tasks(client, name).items() if task["State"] != "running"}:
        for service, task in waiting.items():
            if task["State"] in ("failed", "rejected", "complete") or time.monotonic() > deadline:
                raise failed_to_start(service, _ending(task).how, _logs(name, service))
        time.sleep(0.25)


def _tasks(client: docker.DockerClient, name: str) -> dict[str, dict[str, Any]]:
    """The status of each service's running task or, if it has none, of its first."""
    services = _services(client, name)
    statuses: dict[str, dict[str, Any]] = {service: {"State": "new"} for service in services.values()}
    tasks = client.api.tasks(filters={"service": list(services)}) if services else []  # type: ignore[no-untyped-call]
    for task in sorted(tasks, key=lambda t: (t["Status"]["State"] != "running", t["CreatedAt"]), reverse=True):
        statuses[services[task["ServiceID"]]] = task["Status"]
    return statuses


def _ending(task: dict[str, Any]) -> Ending:
    cause = f"its task is {task['State']}" + (f" ({task['Err']})" if "Err" in task else "")
    if "No such image" in cause:
        cause += ". Set EDGELEDGER_REGISTRY, or load the edgeledger-node image on every host"
    return Ending(cause, is_own_fault(task.get("ContainerStatus", {}).get("ExitCode", 0)), returns=True)


def _testbed(name: str) -> Testbed:
    manifest = json.loads((folder_of(name) / _MANIFEST).read_bytes())
    return Testbed(
        engine=SwarmEngine.name,
        identity=Identity.load(folder_of(name) / "keys" / OPERATOR),
        endpoints=manifest["endpoints"],
        plugins=manifest["plugins"],
        logs=lambda node: _logs(name, node),
        ended=lambda: _ended(name),
        storage=f"the Docker volumes {name}_ledger-NODE, each on its node's host",
        **manifest["urls"],
    )


def _services(client: docker.DockerClient, name: str) -> dict[str, str]:
    """Our name for each of the stack's services, by its id."""
    entries = client.api.services(filters=labelled.label_filter(name))  # type: ignore[no-untyped-call]
    return {entry["ID"]: entry["Spec"]["Labels"][SERVICE_LABEL] for entry in entries}


def _logs(name: str, service: str) -> str:
    with session() as client:
        return b"".join(client.api.service_logs(f"{name}_{service}", stdout=True, stderr=True)).decode(errors="replace")


def _ended(name: str) -> dict[str, Ending]:
    with session() as client:
        return {key: _ending(task) for key, task in _tasks(client, name).items() if task["State"] != "running"}
