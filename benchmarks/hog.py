"""Live runs beside busy processes: the worst error of mean latency in those judged faithful, against that in all."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from benchmarks._tiny_tasks import twin_tasks
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.scenario.loading.load import load_scenario

# One link rate, one choice of ledger settings and a rule that ignores the queues: a small delay has a small effect.
_STEADY = ["links.rates=[50 Mbit/s]", "ledger.intervals=[0.2 s]", "ledger.block_sizes=[4 Mbit]", "workload.burst=null"]
CASES = {
    "cells": ("factory", "static", [*_STEADY, "workload.rate=5/s"]),
    "full-blocks": ("factory", "static", [*_STEADY, "workload.rate=10/s", "links.rates=[14 Mbit/s]"]),
    "devices": ("mobile", "nearest", ["ledger.consensus=pbft"]),
}
LOADS = {"alone": (0,), "2 hogs": (2,), "8 hogs": (8,), "8 in bursts": (8, 0.7, 2.3)}

# It ends with its parent, and after ten minutes at the latest.
_HOG = """
import os, sys, time
parent, (origin, busy_s, period_s) = os.getppid(), map(float, sys.argv[1:])
while os.getppid() == parent and (age_s := time.monotonic() - origin) < 600:
    if age_s % period_s > busy_s:
        time.sleep(period_s - age_s % period_s)
"""


@contextmanager
def hogs(count: int, busy_s: float = 1.0, period_s: float = 1.0):
    """All are busy together, for the first `busy_s` of each period."""
    command = [sys.executable, "-c", _HOG, *map(str, (time.monotonic(), busy_s, period_s))]
    with ExitStack() as stack:
        for _ in range(count):
            # Linux shares the CPU between sessions first, so hogs in one session would count as one.
            stack.callback(stack.enter_context(subprocess.Popen(command, start_new_session=True)).kill)
        yield


def case(name: str, seconds: int):
    """Its scenario and its rule."""
    base, rule, overrides = CASES[name]
    return load_scenario(base, [*overrides, f"duration={seconds} s", "time_scale=1"]), rule


def against_the_twin(scenario, rule: str, testbed, folder, load) -> dict:
    """Run under `load`, which starts with the first slot. The errors are shares of the twin's latencies."""
    with ExitStack() as stack:
        result = run_live(scenario, testbed, 0, rule, folder, lambda now: now.slot or stack.enter_context(load))
    live_s, twin_s = result.episode.tasks["latency_s"], twin_tasks(scenario, rule)["latency_s"]
    return {
        "faithful": result.faithful,
        "mean_error": float(np.nanmean(live_s) / np.nanmean(twin_s) - 1),
        "p95_error": float(np.nanpercentile(live_s, 95) / np.nanpercentile(twin_s, 95) - 1),
        "mean_added": result.extras["host"]["mean_added_s"] / float(np.nanmean(twin_s)),
    }


def measure() -> dict:
    runs = {}
    for name in CASES:
        scenario, rule = case(name, seconds=10)
        with start(scenario) as testbed:
            for load, arguments in LOADS.items():
                with tempfile.TemporaryDirectory() as folder:
                    runs[f"{name}, {load}"] = against_the_twin(scenario, rule, testbed, Path(folder), hogs(*arguments))
    ours = max((abs(run["mean_error"]) for run in runs.values() if run["faithful"]), default=np.nan)
    baseline = max(abs(run["mean_error"]) for run in runs.values())
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "of the twin's latency", **runs}
