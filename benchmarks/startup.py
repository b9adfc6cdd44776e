"""Seconds until all of `factory`'s nodes pass their health checks, against as many empty gRPC servers."""

import time
from statistics import median

from benchmarks._bare_server import bare_servers
from edgeledger.deploy.testbed import start
from edgeledger.scenario.loading.load import load_scenario


def measure() -> dict:
    scenario = load_scenario("factory")
    ours = median(_seconds_to_enter(lambda: start(scenario)) for _ in range(3))
    baseline = median(_seconds_to_enter(lambda: bare_servers(len(scenario.nodes))) for _ in range(3))
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "s", "nodes": len(scenario.nodes)}


def _seconds_to_enter(context) -> float:
    began = time.perf_counter()
    with context():
        return time.perf_counter() - began
