"""Mean task latency of `factory` on an engine, against `local` with the same seed and the same policy."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.scenario.loading.load import load_scenario


def compare(engine: str) -> dict:
    (ours, ready_s, faithful), (baseline, _, local_faithful) = _play(engine), _play("local")
    figures = {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "s"}
    return figures | {"faithful": faithful and local_faithful, "ready_s": ready_s}


def _play(engine: str) -> tuple[float, float, bool]:
    """The mean latency, the time until the testbed was healthy, and whether the run was faithful."""
    scenario, began = load_scenario("factory", ["duration=15 s"]), time.perf_counter()
    with start(scenario, engine) as testbed, TemporaryDirectory() as folder:
        ready_s = time.perf_counter() - began
        result = run_live(scenario, testbed, 0, "earliest-finish", Path(folder))
    return float(np.nanmean(result.episode.tasks["latency_s"])), ready_s, result.faithful
