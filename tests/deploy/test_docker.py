"""The `docker` engine: users' code on it, how it fails, and what it leaves when it does."""

import json
import os
import socket
import subprocess

import pytest

from edgeledger.deploy import testbed
from edgeledger.deploy.compose import COMPILED_VOLUME, SERVICE_LABEL
from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.topology import NodeSpec
from edgeledger.experiment import run
from edgeledger.scenario.loading.load import load_scenario
from tests.deploy.support import (
    ROOT,
    TINY,
    after_three_slots,
    command_line,
    edgeledger,
    eventually,
    free_port,
    left_in_docker,
    needs_docker,
    settings,
    shell,
)

pytestmark = [pytest.mark.full, needs_docker, pytest.mark.timeout(1200)]


def test_a_users_policy_reward_and_task_run_together_and_compiled_code_outlives_the_testbed(name, tmp_path):
    examples = ROOT / "examples"
    own = [
        f"reward.function={examples}/deadline_reward.py:slack",
        f"workload.function={examples}/matrix_task.py:multiply",
    ]
    scenario = load_scenario("factory", [*TINY, *own, "duration=3 s"])

    done = run(scenario, on="docker", policy=f"{examples}/least_work.py:LeastWork", out=tmp_path / "run", report=False)

    slack = (1 - done.tasks["latency_s"] / done.tasks["deadline_s"]).fill_null(-1).clip(-1)
    assert done.summary["reward_per_slot"] == pytest.approx(slack.sum() / 3)
    assert done.summary["ledger"]["agree"]
    assert done.tasks["cpu_s"].sum() > 0
    assert left_in_docker(name) == set()
    assert left_in_docker(COMPILED_VOLUME) == {COMPILED_VOLUME}


def test_a_taken_port_is_named_with_its_setting():
    port = int(os.environ["EDGELEDGER_PROMETHEUS_PORT"])
    with socket.create_server(("127.0.0.1", port)):
        message = edgeledger("up", "--on=docker", status=1).stderr
    assert f"Port {port}, for Prometheus, is taken" in message
    assert "EDGELEDGER_PROMETHEUS_PORT" in message


def test_a_missing_grafana_image_is_named_with_the_way_to_do_without(monkeypatch):
    monkeypatch.setenv("EDGELEDGER_GRAFANA", "on")
    monkeypatch.setenv("EDGELEDGER_GRAFANA_IMAGE", f"127.0.0.1:{free_port()}/grafana")
    with pytest.raises(DeployError, match=r"(?s)/grafana is not here and cannot be pulled.*EDGELEDGER_GRAFANA=off"):
        testbed.check(load_scenario("factory"), "docker")


def test_a_failed_container_gives_its_last_log_lines_and_nothing_is_left(monkeypatch, name):
    arguments = NodeSpec.arguments
    monkeypatch.setattr(
        NodeSpec, "arguments", lambda node, *rest: arguments(node, *rest) + ["--bad"] * (node.role == "cell")
    )

    with (
        pytest.raises(
            DeployError, match=r"(?s)cell-1 failed to start: its container exited with status 2.*arguments: --bad"
        ),
        testbed.start(load_scenario("factory", TINY), "docker"),
    ):
        pass
    assert left_in_docker(name) == set()


def under_way(folder, duration_s):
    """The process of a run that has played three slots."""
    options = ["--on=docker", "--policy=random", "--no-baselines", "--no-report", f"--out={folder}"]
    arguments = command_line("run", *options, *settings(*TINY, "workload.rate=3/s", f"duration={duration_s} s"))
    command = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    return after_three_slots(command, folder)


def running(name, *filters):
    return shell("docker", "ps", "--quiet", f"--filter=name={name}", "--filter=status=running", *filters).stdout.split()


def test_down_spares_a_run_in_progress_and_sigkill_leaves_only_the_ledgers(name, tmp_path):
    with under_way(tmp_path, 600) as command:
        try:
            edgeledger("down")
            assert len(running(name)) >= 4
        finally:
            command.kill()
    eventually(lambda: all("_ledger-" in left for left in left_in_docker(name)))
    [volume] = (left for left in left_in_docker(name) if left.endswith("edge-1"))
    assert volume.replace("edge-1", "NODE") in edgeledger("down").stderr
    assert volume in left_in_docker(name)
    edgeledger("down", "--purge")
    assert left_in_docker(name) == set()


def test_a_killed_container_is_restarted_and_it_and_a_paused_one_are_named(name, tmp_path):
    with under_way(tmp_path, 10) as command:
        try:
            [edge], [cell] = (running(name, f"--filter=label={SERVICE_LABEL}={node}") for node in ("edge-1", "cell-1"))
            shell("docker", "pause", cell)
            shell("docker", "kill", edge)
            last_lines = command.communicate(timeout=600)[0]
        finally:
            command.kill()
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert command.returncode == 3 and summary["counts"]["restarts"] == 1
    assert "edge-1 was lost" in last_lines and "cell-1 was lost" in last_lines and "time_scale" not in last_lines
    assert "1 of 2 replicas" in last_lines and list(summary["ledger"]["missing"]) == ["cell-1"]
    assert "cell-1 is missing, as the summary records" in edgeledger("ledger", "verify", tmp_path).stdout
    assert any(left.endswith("_ledger-cell-1") for left in left_in_docker(name))
    edgeledger("down", "--purge")
