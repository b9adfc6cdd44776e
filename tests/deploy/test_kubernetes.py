"""A real cluster of one node, used with only the role `edit`, in a namespace that admits only restricted pods.

`EDGELEDGER_TEST_CLUSTER` names a program that takes `up`, `load IMAGE...`, `in COMMAND...` and `down`.
"""

import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from edgeledger.deploy.settings import cluster_notes
from tests.deploy.support import (
    FINISHED,
    ROOT,
    TINY,
    after_three_slots,
    command_line,
    edgeledger,
    eventually,
    free_port,
    needs_docker,
    settings,
    shell,
    summary_of,
)

PROGRAM = os.environ.get("EDGELEDGER_TEST_CLUSTER", "")
needs_cluster = pytest.mark.skipif(not PROGRAM, reason="set EDGELEDGER_TEST_CLUSTER to start a Kubernetes cluster")
pytestmark = [pytest.mark.full, needs_docker, needs_cluster, pytest.mark.timeout(1200)]
QUICK = ["--no-baselines", "--no-report", "--json"]


def kubectl(*arguments, **options):
    return subprocess.check_output([PROGRAM, "in", "kubectl", "--namespace=lab", *arguments], text=True, **options)


def as_user(user, *arguments):
    return [PROGRAM, "in", "env", f"KUBECONFIG={os.environ['K8S_STATE']}/{user}", *command_line(*arguments)]


def ours(*arguments, user="edit", **options):
    return shell(*as_user(user, *arguments), **options)


def left():
    kinds = "statefulsets,pods,services,secrets,configmaps,networkpolicies,persistentvolumeclaims"
    return set(kubectl("get", kinds, "--output=name").split()) - {"configmap/kube-root-ca.crt"}


@pytest.fixture(scope="module", autouse=True)
def cluster(name, tmp_path_factory):
    images, state = edgeledger("build").stdout.split(), tmp_path_factory.mktemp("cluster") / name
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("K8S_STATE", str(state))
        try:
            shell(PROGRAM, "up")
            shell(PROGRAM, "load", *images, os.environ["EDGELEDGER_PROMETHEUS_IMAGE"])
            kubectl("create", "namespace", "lab")
            kubectl("label", "namespace", "lab", "pod-security.kubernetes.io/enforce=restricted")
            config = json.loads(kubectl("config", "view", "--raw", "--output=json"))
            config["contexts"][0]["context"]["namespace"] = "lab"
            for role in ("edit", "view"):
                kubectl("create", "serviceaccount", role)
                kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--serviceaccount=lab:{role}")
                config["users"][0]["user"] = {"token": kubectl("create", "token", role).strip()}
                (state / role).write_text(json.dumps(config))
            yield
        finally:
            shell(PROGRAM, "down")
            shutil.rmtree(cluster_notes(), ignore_errors=True)


@pytest.fixture(autouse=True)
def nothing_is_up_afterwards():
    yield
    ours("down", "--on=kubernetes", "--purge")


def under_way(folder, *arguments):
    """The process of a run that has played three slots."""
    command = subprocess.Popen(as_user("edit", "run", *arguments, *QUICK, f"--out={folder}"), stdout=subprocess.PIPE)
    return after_three_slots(command, folder)


def test_factory_runs_a_deleted_pod_catches_up_and_down_takes_only_ours(name, tmp_path):
    kubectl("create", "configmap", f"{name}-not-ours")
    status = json.loads(
        ours("up", "factory", "--on=kubernetes", *settings("servers.edge-1.host=node"), "--json").stdout
    )
    assert status["healthy"] and status["engine"] == "kubernetes"
    assert json.loads(ours("status", "--json").stdout) == status

    with under_way(tmp_path, "factory", "--attach", "--policy=nearest", *settings("duration=25 s")) as command:
        kubectl("delete", "pod", f"{name}-edge-2-0")
        summary = summary_of(SimpleNamespace(stdout=command.communicate(timeout=600)[0]))
    assert command.returncode == 3 and summary["counts"]["restarts"] >= 1
    assert "edge-2" in [lost["node"] for lost in summary["lost"]]
    assert not summary["ledger"].get("missing")
    edgeledger("ledger", "verify", tmp_path)
    assert "listens" in (tmp_path / "logs/edge-2.log").read_text()

    query = f"import requests; print(requests.get('{status['prometheus']}/api/v1/query?query=sum(up)').text)"
    scraped = json.loads(shell(PROGRAM, "in", sys.executable, "-c", query).stdout)
    assert int(scraped["data"]["result"][0]["value"][1]) == len(status["nodes"])

    ours("down")
    ledgers = {f"persistentvolumeclaim/{name}-ledger-{node['node']}" for node in status["nodes"]}
    assert left() == {*ledgers, "persistentvolumeclaim/edgeledger-compiled", f"configmap/{name}-not-ours"}
    ours("down", "--purge")
    assert left() == {f"configmap/{name}-not-ours"}
    kubectl("delete", "configmap", f"{name}-not-ours")


def test_printed_manifests_with_a_users_code_are_attached_to(tmp_path):
    scenario = settings(*TINY, f"workload.function={ROOT}/examples/matrix_task.py:multiply", "workload.rate=3/s")
    kubectl("apply", "--filename=-", input=edgeledger("manifests", *scenario).stdout)
    assert "No testbed is up" in ours("status", status=1).stderr
    eventually(lambda: "3 of 3" in ours("status", "--on=kubernetes", status=(0, 1)).stdout)
    run = ["run", *scenario, *settings("duration=3 s"), "--attach", "--on=kubernetes", "--policy=random", *QUICK]
    assert summary_of(ours(*run, cwd=tmp_path, status=FINISHED))["engine"] == "kubernetes"
    ours("down", "--on=kubernetes", "--purge")
    assert left() == set()


def test_a_killed_run_leaves_only_its_ledgers(tmp_path):
    scenario = settings(*TINY, "workload.rate=3/s", "duration=600 s")
    with under_way(tmp_path, *scenario, "--on=kubernetes", "--policy=random") as command:
        started = psutil.Process(command.pid).children(recursive=True)  # The cluster's program starts ours.
        next(each for each in started if each.cmdline()[:3] == command_line()).kill()
    eventually(lambda: all(each.startswith("persistentvolumeclaim/") for each in left()))
    assert "-ledger-NODE of the Kubernetes namespace lab" in ours("down").stderr
    ours("down", "--purge")
    assert left() == set()


def test_each_failure_to_start_names_its_cause_and_leaves_nothing(monkeypatch):
    def failure(*more, **options):
        run = ["run", "--on=kubernetes", "--policy=random", *QUICK, *settings(*TINY, *more)]
        return ours(*run, status=1, cwd=os.environ["K8S_STATE"], **options).stderr

    assert "forbids the user of context local to get pods/portforward" in failure(user="view")
    assert 'cannot list resource "secrets"' in ours("down", "--on=kubernetes", user="view", status=1).stderr
    message = failure("servers.edge-1.host=elsewhere")
    assert "pod of edge-1 cannot be scheduled" in message and "didn't match Pod's node affinity/selector" in message
    monkeypatch.setenv("EDGELEDGER_PROMETHEUS_IMAGE", image := f"127.0.0.1:{free_port()}/prometheus")
    assert f"The image {image}" in (message := failure()) and "of prometheus cannot be pulled" in message
    assert left() <= {"persistentvolumeclaim/edgeledger-compiled"}
