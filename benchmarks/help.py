"""How long `edgeledger --help` takes, against the same command with the run machinery imported up front."""

import statistics
import subprocess
import sys
import time

REPEATS = 9
HELP = "from edgeledger.experiment.cli import main; main()"


def _median_s(code: str) -> float:
    times_s = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", code, "--help"], check=True, capture_output=True)
        times_s.append(time.perf_counter() - started)
    return statistics.median(times_s)


def measure() -> dict:
    ours, baseline = _median_s(HELP), _median_s(f"import edgeledger.experiment.running.runner; {HELP}")
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "s", "target": 0.3}
