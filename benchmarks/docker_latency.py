"""Mean task latency of `factory` on `docker`, against `local` with the same seed and the same policy."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.scenario.loading.load import load_scenario


def measure() -> dict:
    (ours, ours_faithful), (baseline, baseline_faithful) = _mean_latency_s("docker"), _mean_latency_s("local")
    faithful = ours_faithful and baseline_faithful
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "s", "faithful": faithful}


def _mean_latency_s(engine: str) -> tuple[float, bool]:
    scenario = load_scenario("factory", ["duration=15 s"])
    with start(scenario, engine) as testbed, TemporaryDirectory() as folder:
        result = run_live(scenario, testbed, 0, "earliest-finish", Path(folder))
    return float(np.nanmean(result.episode.tasks["latency_s"])), result.faithful
