"""The committed Compose file, used as the docs say on a fresh clone, with real containers and a real Prometheus."""

import csv
import json
import os
import re
import subprocess
import time
from urllib.request import urlopen

import pytest

from edgeledger.deploy import testbed
from tests.deploy import prometheus
from tests.deploy.support import (
    FINISHED,
    command_line,
    copy_of_the_tree,
    edgeledger,
    eventually,
    left_in_docker,
    needs,
    needs_docker,
    pinned_versions,
    settings,
    shell,
    summary_of,
)

pytestmark = [pytest.mark.full, needs_docker, pytest.mark.timeout(1200)]

COMPOSE = ("docker", "compose", "-f", "deploy/compose.yaml")


@pytest.fixture(scope="module")
def clone(tmp_path_factory, name):
    folder = copy_of_the_tree(tmp_path_factory.mktemp("clone"))
    script = folder / "deploy/healthy.sh"
    script.write_text(script.read_text(), newline="\r\n")  # As in a copy that has passed through Windows.
    # Images of these names may be left from other source.
    shell(*COMPOSE, "build", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def first_node(clone):
    """How the first start went, which is of one node alone."""
    return shell(*COMPOSE, "up", "-d", "--wait", "edge-1", cwd=clone, status=(0, 1))


@pytest.fixture(scope="module")
def standing(clone, first_node):
    shell(*COMPOSE, "up", "-d", "--wait", cwd=clone)
    return testbed.standing()


def metric(standing, node, name):
    page = urlopen(standing.metrics_url(node), timeout=30).read().decode()
    return float(re.search(rf"(?m)^edgeledger_{name} (\S+)", page)[1])


def test_one_node_starts_alone_on_fresh_volumes(first_node):
    assert first_node.returncode == 0, first_node.stderr


def test_the_images_hold_the_pinned_versions(clone):
    pins = pinned_versions()
    del pins["torch"]  # The base image's own stays.
    for image in ("edgeledger-node", "edgeledger-controller"):
        listed = json.loads(shell("docker", "run", "--rm", image, "pip", "list", "--format=json").stdout)
        found = {package["name"].lower().replace("_", "-"): package["version"] for package in listed}
        both = found.keys() & pins.keys()
        assert "numpy" in both
        assert {name: found[name] for name in both} == {name: pins[name] for name in both}


def test_containers_are_healthy_unprivileged_and_see_only_their_own_keys(standing, name):
    nodes = list(standing.endpoints)
    containers = {service: f"{name}-{service}-1" for service in [*nodes, "prometheus"]}
    for service, facts in zip(
        containers, json.loads(shell("docker", "inspect", *containers.values()).stdout), strict=True
    ):
        assert facts["State"]["Health"]["Status"] == "healthy"
        assert {host["HostIp"] for hosts in facts["HostConfig"]["PortBindings"].values() for host in hosts} == {
            "127.0.0.1"
        }
        inside = shell("docker", "exec", containers[service], "cat", "/proc/1/status").stdout
        assert re.search(r"Uid:\s+[1-9]", inside)
        assert re.search(r"CapBnd:\s+0+\n", inside)
        if service in nodes:
            volumes = {mount["Name"] for mount in facts["Mounts"] if mount["Type"] == "volume"}
            cache = {f"{name}_compiled"} if service == "controller" else set()
            assert volumes == {f"{name}_keys-{service}", f"{name}_ledger-{service}", *cache}
    assert (
        "No module named"
        in shell("docker", "exec", containers["edge-1"], "python", "-c", "import torch", status=1).stderr
    )


def test_the_cli_service_trains_runs_and_fills_the_dashboards(standing, clone):
    url, began = standing.prometheus_url, time.time()
    outcomes = "sum by (outcome) (edgeledger_tasks_total)"
    eventually(lambda: prometheus.values(url, "sum(up)", "") == {None: len(standing.endpoints)})
    before = prometheus.values(url, outcomes, "outcome")

    cli = (*COMPOSE, "run", "--rm", "--user", f"{os.getuid()}:{os.getgid()}", "cli")
    brief = ["--policy=dqn", "--no-baselines", *settings("duration=10 s", "drain=30 s", "learner.steps=4000")]
    environment = os.environ | {"PWD": str(clone)}
    done = shell(*cli, "run", "--attach", "--json", *brief, cwd=clone, env=environment, status=FINISHED)

    summary = summary_of(done)
    (saved,) = clone.glob("runs/*/summary.json")
    assert saved.stat().st_uid == os.getuid()
    assert (summary["engine"], summary["ledger"]["replicas"]) == ("docker", 11)
    expected = {outcome: count + summary["tasks"][outcome] for outcome, count in before.items()}
    assert len(expected) == 4
    eventually(lambda: prometheus.values(url, outcomes, "outcome") == expected, patience_s=30)
    assert prometheus.values(url, "edgeledger_training_progress_ratio", "node") == {"controller": 1}
    assert prometheus.panels_without_data(url, ["overview", "ledger", "controller", "trust"], began) == []
    assert {rule["health"] for group in prometheus.ask(url, "rules")["groups"] for rule in group["rules"]} == {"ok"}


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a folder to another user")
@pytest.mark.parametrize("owner", [pytest.param(1234, id="ordinary engine"), pytest.param(0, id="as if rootless")])
def test_the_cli_service_writes_as_the_folders_owner_and_warns_of_another_user(standing, clone, tmp_path, owner):
    os.chown(tmp_path, owner, owner)
    place = {"cwd": clone, "env": os.environ | {"PWD": str(tmp_path)}}
    brief = ["run", "--attach", "--policy=random", "--no-baselines", "--no-report", *settings("duration=1 s")]

    shell(*COMPOSE, "run", "--rm", "cli", *brief, status=FINISHED, **place)
    (saved,) = tmp_path.glob("runs/*/summary.json")
    assert saved.stat().st_uid == owner
    assert "leave out --user" in shell(*COMPOSE, "run", "--rm", "--user=1000", "cli", "--version", **place).stderr


@needs("promtool")
@pytest.mark.parametrize("node", ["edge-1", "cell-1", "controller"])
def test_metrics_follow_prometheuss_conventions(standing, node):
    page = urlopen(standing.metrics_url(node)).read()
    checked = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True)
    assert checked.returncode == 0, checked.stderr.decode()


def test_the_ledger_survives_a_killed_proposer_and_a_real_partition(standing, name, tmp_path):
    def blocks_pass(count):
        target = metric(standing, "cell-1", "chain_height") + count
        eventually(lambda: metric(standing, "cell-1", "chain_height") >= target, patience_s=60)

    # With all five edge servers seated, each is the proposer once in five blocks.
    run = settings("duration=45 s", "ledger.validators=5", "ledger.intervals=[0.4 s]", "workload.burst.rate=8/s")
    run += settings("time_scale=2")  # Docker's commands take wall time, and must all fit into the run.
    arguments = command_line(
        "run", "--attach", "--policy=earliest-finish", "--json", "--no-baselines", f"--out={tmp_path / 'run'}", *run
    )
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as command:
        eventually(lambda: metric(standing, "cell-1", "run_active") and metric(standing, "cell-1", "open_tasks"))
        blocks_pass(2)

        shell("docker", "kill", f"{name}-edge-2-1")
        blocks_pass(5)
        shell("docker", "start", f"{name}-edge-2-1")
        assert standing.silent(["edge-2"], 60) == []
        height = metric(standing, "cell-1", "chain_height")
        eventually(lambda: metric(standing, "edge-2", "chain_height") >= height, patience_s=60)

        shell("docker", "network", "disconnect", f"{name}_default", f"{name}-edge-3-1")
        blocks_pass(5)
        shell("docker", "network", "connect", "--alias=edge-3", f"{name}_default", f"{name}-edge-3-1")
        output, _ = command.communicate()

    summary = summary_of(subprocess.CompletedProcess(arguments, command.returncode, output))
    assert summary["ledger"]["replicas"] == 11
    with (tmp_path / "run/blocks.csv").open() as file:
        assert any(int(block["view"]) > 0 for block in csv.DictReader(file))
    edgeledger("ledger", "verify", tmp_path / "run")


def test_hotstuff_changes_validators_and_outlives_a_killed_one(standing, tmp_path):
    run = settings("duration=8 s", "ledger.consensus=hotstuff", "faults=[{at: 2 s, kill: edge-2, for: 3 s}]")
    quiet = ["--json", "--no-baselines", "--no-report", f"--out={tmp_path / 'run'}"]
    summary = summary_of(edgeledger("run", "--attach", "--policy=random", *quiet, *run, status=FINISHED))
    assert summary["ledger"]["replicas"] == 11 and summary["counts"]["restarts"] == 1
    with (tmp_path / "run/blocks.csv").open() as file:
        assert len({block["validators"] for block in csv.DictReader(file)}) > 1
    edgeledger("ledger", "verify", tmp_path / "run")
    edgeledger("ledger", "prove", tmp_path / "run", "0")


def test_a_crashed_container_comes_back(standing, name):
    container = f"{name}-cloud-1"
    # Docker takes `docker kill` for a wish to stop, so the supervisor is killed from within.
    shell("docker", "exec", container, "sh", "-c", "kill -KILL $(cat /proc/1/task/1/children)", status=(0, 137))

    eventually(lambda: shell("docker", "inspect", "--format={{.RestartCount}}", container).stdout.strip() == "1")
    assert standing.silent(["cloud"], 120) == []


def test_down_clears_a_crashed_testbed_keeps_its_ledgers_and_touches_nothing_else(standing, name):
    bystander = f"{name}_bystander"
    shell("docker", "volume", "create", bystander)
    shell("docker", "rm", "--force", f"{name}-keys-1")
    shell("docker", "kill", f"{name}-cell-1-1")

    edgeledger("down")
    assert left_in_docker(name) == {bystander, *(f"{name}_ledger-{node}" for node in standing.endpoints)}
    edgeledger("down", "--purge")
    assert left_in_docker(name) == {bystander}
    shell("docker", "volume", "rm", bystander)
