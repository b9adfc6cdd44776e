"""`city`'s hundred nodes on `local`: seconds until ready, against as many empty gRPC servers; then memory in a run."""

import tempfile
import time
from pathlib import Path

import psutil

from benchmarks._bare_server import bare_servers
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.scenario.load import load_scenario


def measure() -> dict:
    scenario = load_scenario("city", ["duration=15 s"])
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, start(scenario) as testbed:
        ours = time.perf_counter() - began
        result = run_live(scenario, testbed, 0, "earliest-finish", Path(folder))
        pss_bytes = sum(child.memory_full_info().pss for child in psutil.Process().children(recursive=True))
    began = time.perf_counter()
    with bare_servers(len(scenario.nodes)):
        baseline = time.perf_counter() - began
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": baseline / ours,
        "unit": "s",
        "pss_gb": pss_bytes / 1e9,
        "time_scale": result.time_scale,
        "faithful": result.faithful,
        **result.extras["host"],
        **result.ledger,
    }
