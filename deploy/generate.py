"""The generated files that are committed. `python -m edgeledger.deploy.generate` brings them up to date."""

import json
from collections.abc import Iterator
from itertools import count

from edgeledger.deploy import compose
from edgeledger.deploy.compose import GRPC_PORT, HERE, METRICS_PORT, MONITOR_PORTS, ContainerPlan, Document
from edgeledger.deploy.engines.images import Kind, build_arguments
from edgeledger.deploy.monitoring.dashboards import dashboards
from edgeledger.deploy.settings import deferred
from edgeledger.deploy.topology import Topology
from edgeledger.runtime.identity import OPERATOR
from edgeledger.scenario.loading.load import load_scenario

_NOTICE = "# Written by `python -m edgeledger.deploy.generate`: change that, not this. See docs/deployment.md.\n"
_FIRST_PORTS = {GRPC_PORT: 17001, METRICS_PORT: 17101}


def committed_files() -> Iterator[tuple[str, str]]:
    """Each file's path in this folder, and its text. The dashboards come first, since compose.yaml lists them."""
    for name, model in dashboards().items():
        yield f"grafana/dashboards/{name}.json", json.dumps(model, indent=1) + "\n"
    # An installed package builds the images too, and it holds nothing from the checkout's root.
    pins = [line for line in (HERE.parent / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    yield "constraints.txt", _NOTICE + "\n".join(pins) + "\n"
    topology = Topology.of(load_scenario("factory"))
    yield "prometheus/prometheus.yaml", _NOTICE + compose.as_yaml(compose.scrape_config(topology))
    yield "compose.yaml", _NOTICE + compose.as_yaml(_standalone(topology))
    gpu = {"image": "edgeledger-controller:gpu", "build": _build("controller", gpu=True), "deploy": compose.GPU}
    yield (
        "compose.gpu.yaml",
        _NOTICE + compose.as_yaml({"services": {"controller": gpu, "cli": {"image": gpu["image"]}}}),
    )


def _standalone(topology: Topology) -> Document:
    """The testbed for a host with nothing but Docker: it builds its own images and carries its own command line."""
    images = {"node": "edgeledger-node", "controller": "edgeledger-controller"}
    images |= {monitor: deferred(f"{monitor.upper()}_IMAGE") for monitor in MONITOR_PORTS}
    ports: dict[tuple[str, int], int | str] = {
        (node.name, inside): outside
        for inside, first in _FIRST_PORTS.items()
        for node, outside in zip(topology.nodes, count(first))
    }
    ports |= {(monitor, port): deferred(f"{monitor.upper()}_PORT") for monitor, port in MONITOR_PORTS.items()}
    plan = ContainerPlan("${COMPOSE_PROJECT_NAME}", topology, images, ports)
    document: Document = compose.compose(plan, check_nodes=True) | {"name": deferred("TESTBED")}
    services = document["services"]
    services["cli"] = _cli(plan)
    # Compose makes no external volume, so here the compiled code stays with the project.
    document["volumes"] |= {"compiled": plan.labelled(), "cli-cache": plan.labelled()}
    # One service builds each image. The others must not look for it in a registry meanwhile.
    for name in [*(node.name for node in topology.nodes), "keys", "cli"]:
        services[name]["pull_policy"] = "never"
    services["keys"]["build"] = _build("node", gpu=False)
    services["keys"]["build"]["args"]["NODES"] = " ".join(node.name for node in topology.nodes)
    services["controller"]["build"] = _build("controller", gpu=False)
    services["grafana"]["extends"] = {"file": "grafana/switch.yaml", "service": deferred("GRAFANA")}
    return document


def _cli(plan: ContainerPlan) -> Document:
    service: Document = compose.container(plan, "cli", "controller") | {
        "profiles": ["cli"],
        "entrypoint": ["python", "-m", "edgeledger.deploy.as_owner"],
        "user": "0:0",
        "cap_add": ["SETUID", "SETGID"],
        "command": ["run", "factory", "--attach"],
        "working_dir": "/work",
        "group_add": [compose.USER],
        "environment": {
            "EDGELEDGER_KEYS": "/keys",
            "EDGELEDGER_PLUGINS": "",
            "NUMBA_CACHE_DIR": "/cache/numba",
            "MPLCONFIGDIR": "/cache/matplotlib",
        },
    }
    service["volumes"] += [f"keys-{OPERATOR}:/keys:ro", "cli-cache:/cache"]
    service["volumes"].append({"type": "bind", "source": "${PWD:-..}", "target": "/work"})
    return service


def _build(kind: Kind, gpu: bool) -> Document:
    arguments = build_arguments(kind, gpu, deferred)
    return {"context": "..", "dockerfile": "deploy/Dockerfile", "network": deferred("BUILD_NETWORK"), "args": arguments}


if __name__ == "__main__":
    for path, text in committed_files():
        (HERE / path).write_text(text)
