"""What the two `city` benchmarks share: the time until a testbed is ready, and then a short run on it."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.scenario.loading.load import load_scenario


def measure_city(
    engine: str,
    overrides: Sequence[str],
    pss_bytes: Callable[[], int],
    idlers: Callable[[int], AbstractContextManager],
) -> dict:
    """`pss_bytes` is asked after the run, and `idlers` starts the baseline for that many nodes."""
    scenario = load_scenario("city", ["duration=15 s", *overrides])
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, start(scenario, engine) as testbed:
        ours = time.perf_counter() - began
        result = run_live(scenario, testbed, 0, "earliest-finish", Path(folder))
        pss_gb = pss_bytes() / 1e9
    began = time.perf_counter()
    with idlers(len(scenario.nodes)):
        baseline = time.perf_counter() - began
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": baseline / ours,
        "unit": "s",
        "nodes": len(scenario.nodes),
        "pss_gb": pss_gb,
        "time_scale": result.time_scale,
        "faithful": result.faithful,
        **result.extras["host"],
        **result.ledger,
    }
