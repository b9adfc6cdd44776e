"""What the generator writes, checked without starting anything."""

import json
import os
import re
import tomllib
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest
from packaging.requirements import Requirement
from prometheus_client import start_http_server

from edgeledger.deploy import compose
from edgeledger.deploy.compose import HERE, ContainerPlan
from edgeledger.deploy.engines.docker import arp_table_advice
from edgeledger.deploy.engines.images import FOLDERS, GPU_EXTRA, built
from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.first_start import ensure_keys
from edgeledger.deploy.generate import committed_files
from edgeledger.deploy.topology import NodeSpec, Topology
from edgeledger.runtime.identity import Identity
from edgeledger.scenario.loading.load import load_scenario
from tests.deploy.support import ROOT, free_port, needs, needs_docker, pinned_versions, shell

DASHBOARDS = sorted(HERE.glob("grafana/dashboards/*.json"))
NODES = (NodeSpec("edge-1", "edge", host="rack-$2"), NodeSpec("cell-1", "cell"), NodeSpec("controller", "controller"))
PLAN = ContainerPlan(
    name="trial",
    topology=Topology(NODES, {"my $work: 1.py": b"pass"}),
    images={"node": "n", "controller": "c", "prometheus": "p", "grafana": "g"},
    ports={("edge-1", 7000): 20000, ("grafana", 3000): 3000},
    gpu=True,
)


def test_the_committed_files_are_current():
    stale = [path for path, text in committed_files() if (HERE / path).read_text() != text]
    assert not stale, "run `python -m edgeledger.deploy.generate`"


def test_the_images_hold_the_whole_package_and_ask_for_its_own_requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    torch = {line for line in project["project"]["dependencies"] if line.startswith("torch")}
    node, controller = (set((HERE / f"requirements-{kind}.txt").read_text().split()) for kind in ("node", "controller"))

    assert node < controller == set(project["project"]["dependencies"]) - torch
    assert f'"{torch.pop()}"' in (HERE / "Dockerfile").read_text()
    assert GPU_EXTRA in project["project"]["optional-dependencies"]["gpu"]
    sent_by_compose = re.findall("(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    assert set(FOLDERS) == set(sent_by_compose) == set(project["tool"]["setuptools"]["package-dir"].values())


def test_all_that_users_install_is_pinned_within_its_bounds_and_the_gpu_extra_refuses_numpy_2_5():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    gpu, pins = [Requirement(line) for line in project["optional-dependencies"]["gpu"]], pinned_versions()

    for needed in [*map(Requirement, project["dependencies"]), *gpu]:
        assert pins[needed.name] in needed.specifier, needed
    assert any(needed.name == "numpy" and "2.5.0" not in needed.specifier for needed in gpu)


def test_a_stack_publishes_nothing_and_gives_each_node_its_own_secrets():
    stack = compose.stack(PLAN, manager="abc")

    assert not any("ports" in service for service in stack["services"].values())
    assert all(port.startswith("127.0.0.1:") for port in compose.gateway(PLAN)["services"]["gateway"]["ports"])
    for node in NODES:
        files = [stack["secrets"][mount["source"]]["file"] for mount in stack["services"][node.name]["secrets"]]
        assert {Path(file).parent.name for file in files} == {node.name}


@needs_docker
def test_docker_reads_every_kind_of_file_and_users_text_stays_text(tmp_path):
    documents = {"compose.yaml": compose.compose(PLAN, check_nodes=True), "stack.yaml": compose.stack(PLAN, "abc")}
    compose.write_project(tmp_path, PLAN.topology, documents)

    assert "node.hostname==rack-$2" in shell("docker", "stack", "config", "-c", tmp_path / "stack.yaml").stdout
    assert "/plugins/my $$work: 1.py" in shell("docker", "compose", "config", cwd=tmp_path).stdout


@needs_docker
def test_the_committed_files_give_grafana_by_default_and_the_gpu_on_request(monkeypatch):
    def services(*files):
        options = [f"--file={HERE / file}" for file in files]
        return json.loads(shell("docker", "compose", *options, "config", "--format=json").stdout)["services"]

    monkeypatch.setenv("EDGELEDGER_GRAFANA", "off")
    assert "grafana" not in services("compose.yaml")
    monkeypatch.delenv("EDGELEDGER_GRAFANA")
    with_gpu = services("compose.yaml", "compose.gpu.yaml")
    assert with_gpu["grafana"]["environment"]["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"
    assert with_gpu["controller"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert with_gpu["controller"]["build"]["args"]["TORCH_INDEX"] == with_gpu["keys"]["build"]["args"]["PIP_INDEX_URL"]


@needs("wget")
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_health_check_ignores_a_proxy_and_line_ends_and_fails_once_the_page_is_gone(tmp_path, line_end):
    server, _ = start_http_server(0, "127.0.0.1")
    (tmp_path / "healthy.sh").write_text((HERE / "healthy.sh").read_text(), newline=line_end)
    _, test = compose.compose(PLAN, check_nodes=True)["services"]["edge-1"]["healthcheck"]["test"]
    check = ("sh", "-c", test.replace("/healthy.sh", "healthy.sh").replace("9100", str(server.server_port)))
    environment = {"PATH": os.environ["PATH"], "TMPDIR": str(tmp_path), "http_proxy": f"127.0.0.1:{free_port()}"}
    with server:
        shell(*check, env=environment, cwd=tmp_path)
        server.shutdown()
    (tmp_path / "healthy").unlink()
    shell(*check, env=environment, cwd=tmp_path, status=4)
    assert not (tmp_path / "healthy").exists()


def test_a_checkout_has_unix_line_ends_even_where_git_prefers_crlf(tmp_path):
    shell("git", "-c", "core.autocrlf=true", "checkout-index", "--all", f"--prefix={tmp_path}/", cwd=ROOT)
    for file in ("deploy/healthy.sh", "deploy/constraints.txt", ".ci/run", "Makefile"):
        assert b"\r" not in (tmp_path / file).read_bytes(), file


def test_all_that_should_stay_up_is_restarted_after_a_crash_only():
    services = compose.compose(PLAN, check_nodes=True)["services"] | compose.gateway(PLAN)["services"]

    assert "restart" not in services.pop("keys")
    assert {service["restart"] for service in services.values()} == {"on-failure:3"}
    for service in compose.stack(PLAN, "abc")["services"].values():
        assert "restart" not in service and service["deploy"]["restart_policy"] == {"condition": "on-failure"}


def test_a_snap_that_refuses_the_containers_is_named_before_anything_is_built(tmp_path, monkeypatch):
    (tmp_path / "docker").write_text("#!/bin/sh\necho 'exec /sbin/docker-init: operation not permitted'; exit 255")
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    engine = SimpleNamespace(
        info=lambda: {"DockerRootDir": "/var/snap/docker/common/var-lib-docker"}, images=SimpleNamespace(get=str)
    )
    with pytest.raises(DeployError, match=r"(?s)snap package.*no-new-privileges.*--on local.*not permitted"):
        built(engine, "node")


def test_a_city_outgrows_the_kernels_default_arp_table_and_a_factory_does_not():
    assert arp_table_advice(Topology.of(load_scenario("factory")), 1024) is None
    assert "sysctl -w net.ipv4.neigh.default.gc_thresh3=" in arp_table_advice(Topology.of(load_scenario("city")), 1024)


def test_keys_outlive_a_restart_but_not_a_change_of_topology_or_a_lost_volume(tmp_path):
    def authority_after_start(*names):
        ensure_keys(tmp_path, [(name, "edge", f"{name}:7000") for name in names])
        (authority,) = {Identity.load(tmp_path / name).authority for name in (*names, "operator")}
        return authority

    first = authority_after_start("a", "b")
    assert authority_after_start("a", "b") == first
    assert (second := authority_after_start("a", "c")) != first
    (tmp_path / "c/key.pem").unlink()
    assert authority_after_start("a", "c") != second


@pytest.mark.skipif("EDGELEDGER_DATA" not in os.environ, reason="EDGELEDGER_DATA names no folder with Grafana's schema")
@pytest.mark.parametrize("file", DASHBOARDS, ids=lambda file: file.stem)
def test_a_dashboard_follows_grafanas_schema_and_uses_the_provisioned_source(file):
    model = json.loads(file.read_text())

    jsonschema.validate(
        model, json.loads(Path(os.environ["EDGELEDGER_DATA"], "grafana-dashboard.schema.json").read_text())
    )
    (source,) = {panel["datasource"]["uid"] for panel in model["panels"]}
    assert f"uid: {source}\n" in (HERE / "grafana/datasource.yaml").read_text()


@needs("promtool")
def test_prometheus_accepts_its_config_and_each_alert_fires_when_it_should():
    shell("promtool", "check", "config", HERE / "prometheus/prometheus.yaml")
    shell("promtool", "test", "rules", Path(__file__).with_name("alerts.yaml"))
