"""A testbed as Kubernetes objects, translated from the services that Compose is given. Nothing here calls a cluster."""

import base64
import hashlib
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from edgeledger.deploy import compose
from edgeledger.deploy.compose import (
    COMPILED_VOLUME,
    GRPC_PORT,
    LEDGER_LABEL,
    METRICS_PORT,
    MONITOR_PORTS,
    PLUGINS_LABEL,
    SERVICE_LABEL,
    TESTBED_LABEL,
    ContainerPlan,
    Document,
)
from edgeledger.deploy.keys import FILES, write_keys
from edgeledger.deploy.settings import setting
from edgeledger.runtime.identity import OPERATOR
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.names import CONTROLLER

SHARED_LABEL = "edgeledger.shared"
"""On the volume of compiled code, which belongs to no one testbed."""
_USER = int(compose.USER)
_IDLE_MILLICORES = 10
_LONGEST_NAME = 52
"""Of a StatefulSet: Kubernetes adds eleven characters to it in a label, which holds 63."""
_MOST_FILE_BYTES = 1_000_000
"""A ConfigMap holds one MiB."""


def object_name(testbed: str, service: str) -> str:
    """Several testbeds can share a namespace, so each name starts with its testbed's."""
    name = f"{testbed}-{service}"
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 8]}{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def pod_name(testbed: str, service: str) -> str:
    return f"{object_name(testbed, service)}-0"


def objects(plan: ContainerPlan) -> list[Document]:
    """All of them, with new keys, in the order in which they are to be created."""
    services, files = compose.services(plan), _files(plan)
    hosts = {node.name: node.host for node in plan.topology.nodes}
    return [
        _network_policy(plan),
        *_secrets(plan),
        _object(plan, "v1", "ConfigMap", "files", binaryData={_key(path): _base64(files[path]) for path in files}),
        *_claims(plan),
        *(_service(plan, name) for name in services),
        *(_stateful_set(plan, name, service, hosts.get(name)) for name, service in services.items()),
    ]


def _object(plan: ContainerPlan, api: str, kind: str, service: str, **body: object) -> Document:
    metadata = {"name": object_name(plan.name, service), **plan.labelled({SERVICE_LABEL: service})}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}


def _network_policy(plan: ContainerPlan) -> Document:
    """Metrics, Prometheus and Grafana have no password, so only the testbed's own pods may call them."""
    ours = {"podSelector": {"matchLabels": {TESTBED_LABEL: plan.name}}}
    spec = {**ours, "policyTypes": ["Ingress"], "ingress": [{"from": [ours]}]}
    return _object(plan, "networking.k8s.io/v1", "NetworkPolicy", "closed", spec=spec)


def _secrets(plan: ContainerPlan) -> list[Document]:
    """One for each member. No pod mounts the operator's, which also says what the testbed was started with."""
    seats = [(node.name, node.role, f"{object_name(plan.name, node.name)}:{GRPC_PORT}") for node in plan.topology.nodes]
    secrets = []
    with TemporaryDirectory() as folder:
        for member in [*write_keys(Path(folder), seats).members, OPERATOR]:
            data = {file: _base64(Path(folder, member, file).read_bytes()) for file in FILES}
            secrets.append(_object(plan, "v1", "Secret", member, data=data, immutable=True))
    secrets[-1]["metadata"]["annotations"] = {PLUGINS_LABEL: json.dumps(plan.topology.digests)}
    return secrets


def _files(plan: ContainerPlan) -> dict[str, bytes]:
    files = compose.mounted_files(plan.topology, lambda service: object_name(plan.name, service))
    if sum(map(len, files.values())) > _MOST_FILE_BYTES:
        raise BadInput(f"{', '.join(plan.topology.plugins)}: Kubernetes takes at most 1 MB of a scenario's own code")
    return files


def _key(path: str) -> str:
    """A ConfigMap's keys allow few characters, and a user's file may be called anything."""
    return f"file-{hashlib.sha256(path.encode()).hexdigest()[:16]}"


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _claims(plan: ContainerPlan) -> list[Document]:
    def claim(volume: str) -> Document:
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": setting("VOLUME_SIZE")}}}
        return _object(plan, "v1", "PersistentVolumeClaim", volume, spec=spec)

    ledgers = {node.name: claim(f"ledger-{node.name}") for node in plan.topology.nodes}
    for node, ledger in ledgers.items():
        ledger["metadata"]["labels"] = {TESTBED_LABEL: plan.name, LEDGER_LABEL: node}
    compiled = claim("compiled") | {"metadata": {"name": COMPILED_VOLUME, "labels": {SHARED_LABEL: "compiled"}}}
    return [*ledgers.values(), claim("prometheus"), compiled]


def ports_of(service: str) -> dict[str, int]:
    """By name. The last one answers the health check."""
    return {"web": MONITOR_PORTS[service]} if service in MONITOR_PORTS else {"grpc": GRPC_PORT, "metrics": METRICS_PORT}


def _selector(plan: ContainerPlan, service: str) -> dict[str, str]:
    return {TESTBED_LABEL: plan.name, SERVICE_LABEL: service}


def _service(plan: ContainerPlan, name: str) -> Document:
    """An address inside the cluster that outlasts the pod."""
    spec = {
        "type": "ClusterIP",
        "selector": _selector(plan, name),
        "ports": [{"name": kind, "port": port} for kind, port in ports_of(name).items()],
        # Nodes notice a silent peer themselves, and a pause that the scenario asked for must not cut their routes.
        "publishNotReadyAddresses": True,
    }
    return _object(plan, "v1", "Service", name, spec=spec)


def _stateful_set(plan: ContainerPlan, name: str, service: Document, host: str | None) -> Document:
    """It brings a deleted pod back, and never runs two on one ledger."""
    volumes, mounts = _volumes(plan, name, service)
    pod = {
        "containers": [_container(plan, name, service) | {"volumeMounts": mounts}],
        "volumes": volumes,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "fsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        # As Compose's `init`: the pod's first process collects the children of a node that was killed.
        "shareProcessNamespace": True,
        # A node's store is durable at every moment, so nothing is gained by waiting longer.
        "terminationGracePeriodSeconds": 1,
    }
    if host:
        pod["nodeSelector"] = {"kubernetes.io/hostname": host}
    if name == CONTROLLER:
        # The volume of compiled code can be on one host at a time, so all testbeds' controllers stay together.
        together = {"labelSelector": {"matchLabels": {SERVICE_LABEL: name}}, "topologyKey": "kubernetes.io/hostname"}
        pod["affinity"] = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [together]}}
    spec = {
        "serviceName": object_name(plan.name, name),
        "selector": {"matchLabels": _selector(plan, name)},
        "template": {"metadata": {"labels": _selector(plan, name)}, "spec": pod},
    }
    return _object(plan, "apps/v1", "StatefulSet", name, spec=spec)


def _container(plan: ContainerPlan, name: str, service: Document) -> Document:
    is_monitor = name in MONITOR_PORTS
    return {
        "name": "main",
        "image": service["image"],
        # Without a registry our images have bare names, which must never be looked for on a public one.
        "imagePullPolicy": "IfNotPresent" if is_monitor or setting("REGISTRY") else "Never",
        "args": service.get("command", []),
        "env": [{"name": key, "value": value} for key, value in service.get("environment", {}).items()],
        "ports": [{"name": kind, "containerPort": port} for kind, port in ports_of(name).items()],
        "readinessProbe": {"tcpSocket": {"port": [*ports_of(name)][-1]}, "periodSeconds": 2},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": service["cap_drop"]},
            "readOnlyRootFilesystem": service["read_only"],
        },
        "resources": _resources(plan, name),
    }


def _resources(plan: ContainerPlan, name: str) -> Document:
    """A pod that asks for nothing is the first to be starved or evicted. These are about what an idle node takes."""
    requests: Document = {"cpu": f"{_IDLE_MILLICORES}m", "memory": "100Mi"}
    limits: Document = {"nvidia.com/gpu": 1} if name == CONTROLLER and plan.gpu else {}
    for node in plan.topology.nodes:
        if node.name == name and node.cpu_limit:
            limits["cpu"] = f"{max(round(1000 * node.cpu_limit), _IDLE_MILLICORES)}m"
    return {"requests": requests, "limits": limits}


def _volumes(plan: ContainerPlan, name: str, service: Document) -> tuple[list[Document], list[Document]]:
    """A pod's volumes, and where its container mounts them."""
    sources: dict[str, Document] = {}
    for volume in service["volumes"]:
        if isinstance(volume, dict):
            sources[volume["target"]] = {"emptyDir": {"medium": "Memory"}}
        else:
            source, target = volume.split(":")
            claim = COMPILED_VOLUME if source == "compiled" else object_name(plan.name, source)
            sources[target] = {"persistentVolumeClaim": {"claimName": claim}}
    if name not in MONITOR_PORTS:
        sources["/keys"] = {"secret": {"secretName": object_name(plan.name, name), "defaultMode": 0o440}}
    volumes = [{"name": target.strip("/"), **source} for target, source in sources.items()]
    mounts: list[Document] = [{"name": target.strip("/"), "mountPath": target} for target in sources]
    volumes.append({"name": "files", "configMap": {"name": object_name(plan.name, "files")}})
    for file in service["configs"]:
        mounts.append({"name": "files", "subPath": _key(file["source"]), "mountPath": file["target"], "readOnly": True})
    return volumes, mounts
