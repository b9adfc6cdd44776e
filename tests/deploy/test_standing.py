"""`up`, `status`, `down` and `attach`, on the engine that needs nothing installed."""

import json
import re
import shlex

import pytest
from typer.testing import CliRunner

from edgeledger.deploy import testbed
from edgeledger.deploy.engines.table import ENGINES
from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.settings import folder_of, ledgers_of
from edgeledger.experiment.commands.deploy import app
from edgeledger.experiment.running.options import MODELS
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading import unused
from edgeledger.scenario.loading.load import load_scenario
from tests.deploy.support import ROOT, TINY, needs, settings, shell


def say(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    file = tmp_path_factory.mktemp("plugin") / "work.py"
    file.write_text("def reverse(payload, rounds):\n    return payload[::-1]\n")
    return file


@pytest.fixture(scope="module")
def overrides(plugin):
    return [*TINY, f"workload.function={plugin}:reverse"]


@pytest.fixture
def up(overrides):
    """Leaves the testbed standing, so the tests share it."""
    return json.loads(say("up", "--json", *settings(*overrides)))


def test_up_again_and_status_find_the_same_testbed(up, overrides):
    assert up["healthy"]
    assert [node["node"] for node in up["nodes"]] == ["edge-1", "cell-1", "controller"]
    assert json.loads(say("up", "--json", *settings(*overrides))) == up == json.loads(say("status", "--json"))
    assert "3 of 3 nodes healthy on local" in say("status")


def test_only_a_scenario_with_the_same_nodes_and_code_may_attach(up, overrides, plugin, tmp_path):
    with testbed.attach(load_scenario("iiot", [*overrides, "workload.rate=1/s"])) as standing:
        assert standing.address("edge-1") == up["nodes"][0]["address"]

    wider = load_scenario("factory", [*overrides, "cells.count=2"])
    with pytest.raises(BadInput, match=r"has controller \(controller\) where it has cell-2"), testbed.attach(wider):
        pass
    with pytest.raises(DeployError, match="Another testbed"):
        testbed.up(wider, "local")

    (tmp_path / "work.py").write_text(plugin.read_text() + "# edited\n")
    edited = load_scenario("factory", [*TINY, f"workload.function={tmp_path / 'work.py'}:reverse"])
    with pytest.raises(BadInput, match=r"work\.py, or with another version"), testbed.attach(edited):
        pass


@needs("grpcurl")
def test_grpcurl_lists_the_services_and_reads_a_status_as_the_docs_say(up, tmp_path):
    say("status", "--keys", str(tmp_path / "operator"))
    page = (ROOT / "docs/deployment.md").read_text().replace("\\\n", "")
    documented = [
        line.replace("127.0.0.1:17001", up["nodes"][0]["address"]) for line in re.findall("(?m)^grpcurl .*", page)
    ]

    services, status = (shell(*shlex.split(line), cwd=tmp_path).stdout for line in documented)

    assert {"edgeledger.Node", "grpc.health.v1.Health"} <= set(services.split())
    assert json.loads(status)["name"] == "edge-1"


def test_down_keeps_the_ledgers_unless_told_otherwise(up, name):
    standing = testbed.standing()

    assert "ledgers are kept" in say("down")
    assert standing.silent(standing.endpoints, 0.2) == list(standing.endpoints)
    assert ledgers_of(name).exists()
    assert not folder_of(name).exists()
    with pytest.raises(DeployError, match="No testbed is up"):
        say("status")

    say("down", "--purge")
    assert not ledgers_of(name).exists()
    assert "nothing" in say("down")


def test_a_missing_docker_is_named_and_does_not_stop_down(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")

    with pytest.raises(DeployError, match=r"Docker cannot be reached \(.*No such file.*--on local"):
        testbed.check(load_scenario("factory"), "docker")
    say("down")


@pytest.mark.parametrize("value", ["../elsewhere", "Two Words", "x" * 22])
def test_a_testbeds_name_cannot_be_a_path(monkeypatch, value):
    monkeypatch.setenv("EDGELEDGER_TESTBED", value)
    with pytest.raises(BadInput, match="EDGELEDGER_TESTBED"):
        testbed.down()


def test_every_engine_that_a_scenario_can_be_checked_for_is_a_model_or_in_the_table():
    assert sorted(unused.ENGINES) == sorted([*MODELS, *ENGINES])
    with pytest.raises(BadInput, match="no live engine called twin; choose from local"):
        testbed.up(load_scenario("factory"), "twin")
