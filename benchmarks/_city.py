"""What the two `city` benchmarks share: the time until a testbed is ready, and then a short run on it."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.result import Snapshot
from edgeledger.experiment.live.running import run_live
from edgeledger.scenario.loading.load import load_scenario

_LIGHT_LOAD = [
    "duration=15 s",
    "workload.rate=0.5/s",
    "workload.burst={rate: 2/s, start: 0.05, end: 0.25}",
    "workload.cycles={uniform: [0.4 Gcycle, 2 Gcycle]}",
    "workload.deadline={choice: [3 s, 4 s, 6 s, 8 s]}",
]


def measure_city(
    engine: str,
    overrides: Sequence[str],
    pss_bytes: Callable[[], int],
    idlers: Callable[[int], AbstractContextManager],
) -> dict:
    """`pss_bytes` is asked after the last slot and at the end. `idlers` starts the baseline for that many nodes."""
    scenario = load_scenario("city", [*_LIGHT_LOAD, *overrides])
    began, slots_s, memory_bytes = time.perf_counter(), [], []

    def note_slot(snapshot: Snapshot) -> None:
        slots_s.append(time.perf_counter() - began)
        if snapshot.slot == scenario.slots:
            memory_bytes.append(pss_bytes())

    with tempfile.TemporaryDirectory() as folder, start(scenario, engine) as testbed:
        ours = time.perf_counter() - began
        result = run_live(scenario, testbed, 0, "earliest-finish", Path(folder), note_slot)
        pss_gb = max(*memory_bytes, pss_bytes()) / 1e9
    began = time.perf_counter()
    with idlers(len(scenario.nodes)):
        baseline = time.perf_counter() - began
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": baseline / ours,
        "unit": "s",
        "nodes": len(scenario.nodes),
        "first_slot_s": slots_s[0],
        "pss_gb": pss_gb,
        "time_scale": result.time_scale,
        "faithful": result.faithful,
        **result.extras["host"],
        **result.ledger,
    }
