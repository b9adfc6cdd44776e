"""The whole command `compare` of two slow rules, report included, with two jobs against one.

Starting and drawing the report take the same time with any number of jobs, so a short comparison is timed too.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

_COMMAND = [sys.executable, "-m", "edgeledger.experiment.cli", "compare", "--policy", "greedy", "trust-aware"]
_SEEDS, _FEW_SEEDS = 200, 30


def _compare(seeds: int, jobs: int) -> tuple[float, bytes]:
    """Its seconds, and its episodes."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run(
            [*_COMMAND, f"--seeds={seeds}", f"--jobs={jobs}", "--out", folder], check=True, capture_output=True
        )
        return time.perf_counter() - started, Path(folder, "episodes.csv").read_bytes()


def measure() -> dict:
    _compare(1, 1)  # Compiles what is not yet cached.
    (one_s, one), (two_s, two) = _compare(_SEEDS, 1), _compare(_SEEDS, 2)
    short_s = {f"{_FEW_SEEDS}_seeds_{jobs}_jobs_s": _compare(_FEW_SEEDS, jobs)[0] for jobs in (1, 2)}
    return {"ours": two_s, "baseline": one_s, "ratio": one_s / two_s, "unit": "s", "same": one == two, **short_s}
