"""A network in containers."""

import time

import pytest

from edgeledger.deploy import testbed
from edgeledger.experiment import run
from edgeledger.scenario.loading.load import load_scenario
from tests.deploy import prometheus
from tests.deploy.support import eventually, needs_docker

pytestmark = [pytest.mark.full, needs_docker, pytest.mark.timeout(1200)]

ROUTER = 'r "1" {$HOME}'
SERVERS = f"servers=[{{name: near, speed: 10 GHz}}, {{name: far, speed: 30 GHz, tier: cloud, at: '{ROUTER}'}}]"
NETWORK = f"network={{routers: ['{ROUTER}'], links: [{{between: [near, '{ROUTER}'], rate: 20 Mbit/s, delay: 5 ms}}]}}"


def test_the_relay_runs_in_a_container_and_fills_its_dashboard(tmp_path):
    small = "cells.count=1", "ledger.validators=1", "duration=6 s", "workload.rate=3/s", "workload.burst=null"
    scenario = load_scenario("factory", [SERVERS, NETWORK, *small])
    url, began = testbed.up(scenario, "docker").prometheus_url, time.time()
    eventually(lambda: prometheus.values(url, 'up{role="relay"}', "node") == {"net-relay": 1})

    done = run(scenario, attach=True, policy="random", out=tmp_path / "run", baselines=False, report=False)

    sent_bits = done.tasks.filter(server="far")["bits"].sum()
    assert done.summary["engine"] == "docker" and done.summary["ledger"]["agree"]
    assert done.links.filter(to=ROUTER)["bits"].item() == pytest.approx(sent_bits) and sent_bits > 0
    carried = {ROUTER: pytest.approx(sent_bits), "near": 0}
    eventually(lambda: prometheus.values(url, "8 * edgeledger_hop_bytes_total", "to") == carried, patience_s=30)
    assert prometheus.panels_without_data(url, ["network"], began) == []
