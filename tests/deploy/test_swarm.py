"""A swarm of one node. The tests make it, and leave the engine as they found it."""

import json
import time

import pytest

from edgeledger.deploy import testbed
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from tests.deploy import prometheus
from tests.deploy.support import FINISHED, edgeledger, left_in_docker, needs_docker, settings, shell, summary_of

pytestmark = [pytest.mark.full, needs_docker, pytest.mark.timeout(1200)]


@pytest.fixture(scope="module")
def host(name):
    facts = json.loads(shell("docker", "info", "--format={{json .}}").stdout)
    if facts["Swarm"]["LocalNodeState"] != "inactive":
        pytest.skip("this engine is in a swarm already, which is not ours to use")
    assert "docker swarm init" in edgeledger("up", "--on=swarm", status=1).stderr
    had_bridge = left_in_docker("docker_gwbridge")
    shell("docker", "swarm", "init", "--advertise-addr=127.0.0.1", "--listen-addr=127.0.0.1")
    yield facts["Name"]
    shell("docker", "swarm", "leave", "--force")
    if not had_bridge:
        shell("docker", "network", "rm", "docker_gwbridge", status=(0, 1))


def test_a_host_that_the_swarm_lacks_is_refused(host):
    with pytest.raises(BadInput, match=f"'elsewhere'; give one of the swarm's: {host}"):
        testbed.check(load_scenario("factory", ["servers.edge-1.host=elsewhere"]), "swarm")


def test_a_stack_runs_devices_behind_loopback_ports_and_fills_their_dashboard(host, name, tmp_path):
    scenario, began = ["mobile", *settings(f"servers.0.host={host}")], time.time()
    status = json.loads(edgeledger("up", *scenario, "--on=swarm", "--json").stdout)

    services = shell("docker", "stack", "services", "--quiet", name).stdout.split()
    specs = {
        entry["Spec"]["Name"]: entry["Spec"]
        for entry in json.loads(shell("docker", "service", "inspect", *services).stdout)
    }
    assert not any(spec["EndpointSpec"].get("Ports") for spec in specs.values())
    assert specs[f"{name}_{status['nodes'][0]['node']}"]["TaskTemplate"]["Placement"]["Constraints"] == [
        f"node.hostname=={host}"
    ]
    assert all("-> 127.0.0.1:" in line for line in shell("docker", "port", f"{name}-gateway-1").stdout.splitlines())

    run = [
        "--attach",
        "--policy=random",
        "--json",
        "--no-baselines",
        "--no-report",
        *settings("duration=10 s", "warmup=0 s"),
    ]
    assert summary_of(edgeledger("run", *scenario, *run, cwd=tmp_path, status=FINISHED))["engine"] == "swarm"
    assert prometheus.panels_without_data(status["prometheus"], ["devices"], began) == []
    assert "listens" in next(tmp_path.glob("runs/*/logs/controller.log")).read_text()

    edgeledger("down", "--purge")
    assert left_in_docker(name) == set()
    assert [shell("docker", kind, "ls", "--quiet").stdout for kind in ("service", "secret", "config")] == [""] * 3
