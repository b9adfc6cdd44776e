"""The report of a million tasks, against the report of a thousand: it should hardly grow."""

import tempfile
import time
from pathlib import Path

from edgeledger.experiment import load_scenario, run
from edgeledger.experiment.report.run import write_run_report
from edgeledger.experiment.running.policies import BuiltInRule
from edgeledger.experiment.running.simulate import simulate


def _report(duration_s: int) -> tuple[float, int, int]:
    """Seconds to build it, its bytes, and its tasks."""
    scenario = load_scenario("iiot", [f"duration={duration_s} s", "cells.server_choice=per_cell"])
    [episode] = simulate(scenario, "twin", BuiltInRule("round-robin").build(scenario, "twin", [0]), [0])
    with tempfile.TemporaryDirectory() as folder:
        summary = run(scenario, on="twin", policy="round-robin", out=folder, report=False).summary
        started = time.perf_counter()
        write_run_report(Path(folder), scenario, summary, episode, None, None)
        return time.perf_counter() - started, Path(folder, "report.html").stat().st_size, summary["tasks"]["offered"]


def measure() -> dict:
    (small_s, *_), (large_s, size, tasks) = _report(20), _report(20_100)
    return {
        "ours": large_s,
        "baseline": small_s,
        "ratio": small_s / large_s,
        "unit": "s",
        "bytes": size,
        "tasks": tasks,
    }
