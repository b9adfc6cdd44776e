"""The Kubernetes objects, and what is said without a cluster. `test_kubernetes.py` runs them."""

import base64
import json
import sys

import pytest
import yaml

from edgeledger.deploy import testbed
from edgeledger.deploy.compose import HERE, TESTBED_LABEL
from edgeledger.deploy.engines.kubernetes.engine import plan_of
from edgeledger.deploy.engines.kubernetes.objects import objects
from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.topology import NodeSpec, Topology
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from tests.deploy.support import edgeledger, free_port, shell


def of_kind(documents, kind):
    return {each["metadata"]["name"]: each for each in documents if each["kind"] == kind}


def test_each_pod_sees_its_own_keys_and_nothing_is_exposed(name, monkeypatch):
    monkeypatch.setenv("EDGELEDGER_GRAFANA", "on")
    documents = list(yaml.safe_load_all(edgeledger("manifests", "factory", "--set=servers.edge-2.host=pi-4").stdout))
    secrets = of_kind(documents, "Secret")
    pods = {key: each["spec"]["template"]["spec"] for key, each in of_kind(documents, "StatefulSet").items()}

    assert set(pods) == {f"{name}-{each}" for each in [*load_scenario("factory").nodes, "prometheus", "grafana"]}
    for key, pod in pods.items():
        mounted = [volume["secret"]["secretName"] for volume in pod["volumes"] if "secret" in volume]
        assert mounted == ([key] if key in secrets else [])
        assert not pod["automountServiceAccountToken"]
    for key, secret in secrets.items():
        assert f"{name}-{json.loads(base64.b64decode(secret['data']['members.json']))['name']}" == key
    assert {each["spec"]["type"] for each in of_kind(documents, "Service").values()} == {"ClusterIP"}
    assert [key for key, pod in pods.items() if "nodeSelector" in pod] == [f"{name}-edge-2"]
    assert pods[f"{name}-edge-2"]["nodeSelector"] == {"kubernetes.io/hostname": "pi-4"}
    unlabelled = [
        each["metadata"]["name"] for each in documents if each["metadata"]["labels"].get(TESTBED_LABEL) != name
    ]
    assert unlabelled == ["edgeledger-compiled"]
    files = b"".join(map(base64.b64decode, of_kind(documents, "ConfigMap")[f"{name}-files"]["binaryData"].values()))
    assert f"http://{name}-prometheus:9090".encode() in files


def test_the_longest_names_fit_and_stay_apart():
    nodes = tuple(NodeSpec("n" * 29 + last, "edge") for last in "ab")
    documents = objects(plan_of("t" * 28, Topology(nodes)))
    names = [(each["kind"], each["metadata"]["name"]) for each in documents]
    assert len(set(names)) == len(names)
    assert max(len(name) for _, name in names) == 52


def test_code_that_no_config_map_holds_is_refused():
    with pytest.raises(BadInput, match=r"big\.py: Kubernetes takes at most 1 MB"):
        objects(plan_of("t", Topology((NodeSpec("edge-1", "edge"),), {"big.py": b"#" * 1_000_000})))


def test_a_missing_cluster_is_named_and_is_called_only_when_asked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig := tmp_path / "config"))
    with pytest.raises(DeployError, match=f"No Kubernetes cluster is set up in {kubeconfig}"):
        testbed.check(load_scenario("factory"), "kubernetes")

    server = f"https://127.0.0.1:{free_port()}"
    lab = {"clusters": [{"name": "c", "cluster": {"server": server}}], "users": [], "current-context": "lab"}
    kubeconfig.write_text(yaml.safe_dump(lab | {"contexts": [{"name": "lab", "context": {"cluster": "c"}}]}))
    for asking in (
        lambda: testbed.up(load_scenario("factory"), "kubernetes"),
        lambda: testbed.down(True, "kubernetes"),
    ):
        with pytest.raises(DeployError, match=f"context lab, at {server}, cannot be reached .*refused"):
            asking()
    testbed.down(keep_ledgers=False)
    with pytest.raises(DeployError, match="No testbed is up"):
        testbed.standing()


@pytest.mark.full
def test_every_requirement_of_the_node_image_has_an_arm64_wheel(tmp_path):
    platforms = [
        f"--platform=manylinux{glibc}_aarch64" for glibc in ("2014", "_2_17", "_2_26", "_2_27", "_2_28", "_2_34")
    ]
    wanted = [f"--requirement={HERE / 'requirements-node.txt'}", f"--constraint={HERE / 'constraints.txt'}"]
    options = ["--only-binary=:all:", "--python-version=3.13", f"--dest={tmp_path}"]
    shell(sys.executable, "-m", "pip", "download", *platforms, *wanted, *options)
    wheels = [file.name for file in tmp_path.iterdir()]
    assert all("aarch64" in wheel or "none-any" in wheel for wheel in wheels)
    assert any(wheel.startswith("grpcio-") and "aarch64" in wheel for wheel in wheels)
