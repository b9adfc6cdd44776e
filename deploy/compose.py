"""The one description of a testbed's containers, as Compose and stack files. Nothing here talks to Docker."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from edgeledger.deploy.keys import FILES
from edgeledger.deploy.settings import PATIENCE_S
from edgeledger.deploy.topology import NodeSpec, Topology
from edgeledger.runtime.identity import OPERATOR

Document = dict[str, Any]

HERE = Path(__file__).resolve().parent
GRPC_PORT, METRICS_PORT = 7000, 9100
MONITOR_PORTS = {"prometheus": 9090, "grafana": 3000}
USER = "10001"
COMPILED_VOLUME = "edgeledger-compiled"
"""Numba's cache. It belongs to no testbed, so that only an image's first run compiles."""
RESTART = "on-failure:3"
"""A container that crashes comes back. One that keeps crashing stays down, so that its error is reported."""
GPU = {"resources": {"reservations": {"devices": [{"driver": "nvidia", "count": 1, "capabilities": ["gpu"]}]}}}
_CPU_PERIOD_US, _LEAST_QUOTA_US = 5000, 1000  # The second is the kernel's limit.

TESTBED_LABEL = "edgeledger.testbed"
SERVICE_LABEL = "edgeledger.service"
OWNER_LABEL = "edgeledger.owner"
PLUGINS_LABEL = "edgeledger.plugins"
LEDGER_LABEL = "edgeledger.ledger"


@dataclass(frozen=True)
class ContainerPlan:
    name: str
    topology: Topology
    images: Mapping[str, str]
    """Of `node`, `controller`, and each monitor that is wanted."""
    ports: Mapping[tuple[str, int], int | str]
    """The loopback port on the host for a service's port."""
    labels: Mapping[str, str] = field(default_factory=dict)
    gpu: bool = False

    @property
    def monitors(self) -> list[str]:
        return [name for name in MONITOR_PORTS if name in self.images]

    def labelled(self, more: Mapping[str, str] | None = None) -> Document:
        return {"labels": {TESTBED_LABEL: self.name, **self.labels, **(more or {})}}


def compose(plan: ContainerPlan, *, check_nodes: bool) -> Document:
    """For one host. A `keys` service fills a volume for each member before any node starts.

    Whoever asks the nodes over gRPC leaves out Docker's own checks, each of which starts a process in a container.
    """
    document = _common(plan)
    services, names = document["services"], [node.name for node in plan.topology.nodes]
    for name in names:
        services[name]["volumes"].append(f"keys-{name}:/keys:ro")
        services[name]["depends_on"] = {"keys": {"condition": "service_completed_successfully"}}
        if not check_nodes:
            del services[name]["healthcheck"]
    for node in plan.topology.nodes:
        if node.cpu_limit:
            services[node.name] |= _cpu_quota(node.cpu_limit)
    for (name, inside), outside in plan.ports.items():
        services[name].setdefault("ports", []).append(f"127.0.0.1:{outside}:{inside}")
    members = [f"{node.name}={node.role}" for node in plan.topology.nodes]
    services["keys"] = container(plan, "keys", "node") | {
        "command": ["python", "-m", "edgeledger.deploy.first_start", "/testbed", str(GRPC_PORT), *members],
        "network_mode": "none",
    }
    services["keys"]["volumes"] += [f"keys-{name}:/testbed/{name}" for name in [*names, OPERATOR]]
    services["keys"]["labels"][PLUGINS_LABEL] = _literal(json.dumps(plan.topology.digests))
    document["volumes"] |= {f"keys-{name}": plan.labelled() for name in [*names, OPERATOR]}
    if plan.gpu:
        services["controller"]["deploy"] = GPU
    return {"name": plan.name, **document}


def _cpu_quota(cores: float) -> Document:
    """In microseconds. The default period of 100 ms lets a short task run at full speed, and then stalls the node."""
    period = max(_CPU_PERIOD_US, math.ceil(_LEAST_QUOTA_US / cores))
    return {"cpu_period": period, "cpu_quota": round(cores * period)}


def stack(plan: ContainerPlan, manager: str) -> Document:
    """For a swarm. Keys are secrets, and no port is published, because a swarm publishes on every interface."""
    document = _common(plan)
    services, document["secrets"] = document["services"], {}
    document["networks"]["default"] |= {"driver": "overlay", "attachable": True}
    for name, service in services.items():
        # A stack does not support these, and says so.
        del service["security_opt"], service["restart"]
        # A swarm replaces an unhealthy task, which would cut short a fault that the scenario asked for.
        service["healthcheck"]["retries"] = 1_000_000
        # Round-robin DNS needs no IPVS in the kernel, and a service of one task has no load to balance.
        service["deploy"] = {"endpoint_mode": "dnsrr", "restart_policy": {"condition": "on-failure"}}
        service["deploy"] |= plan.labelled({SERVICE_LABEL: name})
    for name in ["controller", *plan.monitors]:
        services[name]["deploy"]["placement"] = {"constraints": [f"node.id=={manager}"]}
    for node in plan.topology.nodes:
        if node.host:
            services[node.name]["deploy"]["placement"] = {"constraints": [_literal(f"node.hostname=={node.host}")]}
        if node.cpu_limit:
            services[node.name]["deploy"]["resources"] = {"limits": {"cpus": f"{node.cpu_limit:.3f}"}}
        services[node.name]["secrets"] = []
        for number, file in enumerate(FILES):
            secret = f"{node.name}.{number}"
            document["secrets"][secret] = {"file": f"./keys/{node.name}/{file}", **plan.labelled()}
            mount = {"source": secret, "target": f"/keys/{file}", "uid": USER, "gid": USER, "mode": 0o400}
            services[node.name]["secrets"].append(mount)
    return {"version": "3.9", **document}


def gateway(plan: ContainerPlan) -> Document:
    """The operator's way into a swarm: a plain container on the stack's network, with ports on loopback."""
    service: Document = container(plan, "gateway", "node") | {
        "command": ["python", "-m", "edgeledger.deploy.gateway"],
        "ports": [f"127.0.0.1:{outside}:{outside}" for outside in plan.ports.values()],
        "restart": RESTART,
    }
    service["command"] += [f"{outside}:{name}:{inside}" for (name, inside), outside in plan.ports.items()]
    network = {"external": True, "name": f"{plan.name}_default"}
    return {"name": plan.name, "services": {"gateway": service}, "networks": {"default": network}}


def container(plan: ContainerPlan, name: str, image: str) -> Document:
    """What all services have in common: no privileges, a read-only root and bounded logs."""
    service = {
        "image": plan.images[image],
        "init": True,
        "read_only": True,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges:true"],
        "logging": {"driver": "json-file", "options": {"max-size": "10m", "max-file": "2"}},
        "volumes": [{"type": "tmpfs", "target": "/tmp"}],
    }
    return service | plan.labelled({SERVICE_LABEL: name})


def scrape_config(topology: Topology, host_of: Callable[[str], str] = str) -> Document:
    targets = [
        {"targets": [f"{host_of(node.name)}:{METRICS_PORT}"], "labels": {"node": node.name, "role": node.role}}
        for node in topology.nodes
    ]
    return {
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": ["alerts.yaml"],
        "scrape_configs": [{"job_name": "edgeledger", "static_configs": targets}],
    }


def mounted_files(topology: Topology, host_of: Callable[[str], str] = str) -> dict[str, bytes]:
    """Every file that the services mount, by its path. `host_of` gives the name by which a service is reached."""
    shipped = [HERE / "healthy.sh", HERE / "prometheus/alerts.yaml", *sorted(HERE.glob("grafana/**/*.*"))]
    contents = {str(file.relative_to(HERE)): file.read_bytes() for file in shipped}
    contents |= {f"plugins/{name}": text for name, text in topology.plugins.items()}
    contents["prometheus/prometheus.yaml"] = as_yaml(scrape_config(topology, host_of)).encode()
    sources = yaml.safe_load(contents["grafana/datasource.yaml"])
    sources["datasources"][0]["url"] = f"http://{host_of('prometheus')}:{MONITOR_PORTS['prometheus']}"
    return contents | {"grafana/datasource.yaml": as_yaml(sources).encode()}


def write_project(folder: Path, topology: Topology, documents: Mapping[str, Document]) -> None:
    """Write the documents, and beside them every file that they mount."""
    contents = mounted_files(topology) | {name: as_yaml(document).encode() for name, document in documents.items()}
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        # Whatever the umask is, the containers' users must be able to read it.
        (folder / name).chmod(0o644)


def as_yaml(document: Document) -> str:
    plain = json.loads(json.dumps(document))  # PyYAML would write parts that are shared as aliases.
    return yaml.safe_dump(plain, sort_keys=False, default_flow_style=None, width=120)


def services(plan: ContainerPlan) -> dict[str, Document]:
    """Each node's and monitor's container in Compose's words, with what every engine shares."""
    nodes = {node.name: _node(plan, node) for node in plan.topology.nodes}
    return nodes | {name: {"prometheus": _prometheus, "grafana": _grafana}[name](plan) for name in plan.monitors}


def _common(plan: ContainerPlan) -> Document:
    containers = services(plan)
    configs: Document = {}
    for service in containers.values():
        service["restart"] = RESTART
        for mount in service["configs"]:
            source = f"./{_literal(mount['source'])}"
            mount["source"] = configs.setdefault(source, f"file-{len(configs) + 1}")
            mount["target"] = _literal(mount["target"])
    volumes = {f"ledger-{node.name}": plan.labelled({LEDGER_LABEL: node.name}) for node in plan.topology.nodes}
    return {
        "services": containers,
        "configs": {name: {"file": source, **plan.labelled()} for source, name in configs.items()},
        "volumes": volumes | {"prometheus": plan.labelled(), "compiled": {"external": True, "name": COMPILED_VOLUME}},
        "networks": {"default": plan.labelled()},
    }


def _node(plan: ContainerPlan, node: NodeSpec) -> Document:
    arguments = node.arguments("/keys", "/data", f"0.0.0.0:{GRPC_PORT}", f"0.0.0.0:{METRICS_PORT}")
    plugins = {f"plugins/{name}": f"/plugins/{name}" for name in plan.topology.plugins}
    service = container(plan, node.name, "controller" if node.role == "controller" else "node")
    service["command"] = ["python", "-m", "edgeledger.node.supervisor", *arguments]
    service["volumes"].append(f"ledger-{node.name}:/data")
    if node.role == "controller":
        # A folder for each image, since Numba would not notice every difference in another image's source.
        service["environment"] = {"NUMBA_CACHE_DIR": f"/cache/numba/{plan.images['controller']}"}
        service["volumes"].append("compiled:/cache")
    else:
        service["environment"] = {"OPENBLAS_NUM_THREADS": "1"}
    return service | _checked(METRICS_PORT, "/metrics", plugins.items())


def _prometheus(plan: ContainerPlan) -> Document:
    mounts = [(f"prometheus/{name}", f"/etc/prometheus/{name}") for name in ("prometheus.yaml", "alerts.yaml")]
    service = container(plan, "prometheus", "prometheus")
    service["command"] = ["--config.file=/etc/prometheus/prometheus.yaml", "--storage.tsdb.path=/prometheus"]
    service["volumes"].append("prometheus:/prometheus")
    return service | _checked(MONITOR_PORTS["prometheus"], "/-/ready", mounts)


def _grafana(plan: ContainerPlan) -> Document:
    dashboards = sorted(file.name for file in HERE.glob("grafana/dashboards/*.json"))
    mounts = [
        ("grafana/datasource.yaml", "/etc/grafana/provisioning/datasources/edgeledger.yaml"),
        ("grafana/provider.yaml", "/etc/grafana/provisioning/dashboards/edgeledger.yaml"),
        *((f"grafana/dashboards/{name}", f"/etc/grafana/dashboards/{name}") for name in dashboards),
    ]
    service = container(plan, "grafana", "grafana")
    # It keeps its own database in its root; nothing in there needs to outlive it.
    service["read_only"] = False
    service["environment"] = {
        "GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION": "true",
        "GF_AUTH_BASIC_ENABLED": "false",
        "GF_AUTH_DISABLE_LOGIN_FORM": "true",
        "GF_AUTH_ANONYMOUS_ENABLED": "true",
        "GF_AUTH_ANONYMOUS_ORG_ROLE": "Viewer",
        "GF_ANALYTICS_REPORTING_ENABLED": "false",
        "GF_ANALYTICS_CHECK_FOR_UPDATES": "false",
        "GF_PLUGINS_PREINSTALL_DISABLED": "true",
        "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": "/etc/grafana/dashboards/overview.json",
        # Compose hands a proxy from the user's Docker configuration to every container.
        "NO_PROXY": "prometheus",
    }
    return service | _checked(MONITOR_PORTS["grafana"], "/api/health", mounts)


def _checked(port: int, path: str, mounts: Iterable[tuple[str, str]]) -> Document:
    """A service's health check, and its mounted files with the check's script among them."""
    # A copy of the source that has passed through Windows may end its lines in CRLF, which no shell reads.
    test = ["CMD-SHELL", f"tr -d '\\r' </healthy.sh | sh -s {port} {path}"]
    return {
        # Retries cover the start. In a `start_period`, engines from 25 on ignore `interval`, and older ones refuse the
        # key that replaces it.
        "healthcheck": {"test": test, "interval": "1s", "timeout": "45s", "retries": round(PATIENCE_S)},
        "configs": [
            {"source": source, "target": target} for source, target in [("healthy.sh", "/healthy.sh"), *mounts]
        ],
    }


def _literal(text: str) -> str:
    """A user's text, safe from Compose's interpolation."""
    return text.replace("$", "$$")
