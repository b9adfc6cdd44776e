"""Wall seconds of a small `run --on twin` with a rule, without and with its report, against release 0.1.0.

Compiled code is cached for both. They take turns, and each figure is the median of its runs.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks._release import ROOT, environment_for, released_tree

REPEATS = 7
_RUN = ["run", "factory", "--on=twin", "--policy=earliest-finish", "--no-baselines", "--set=duration=10 s"]


def measure() -> dict[str, Any]:
    with released_tree() as released, tempfile.TemporaryDirectory() as work:

        def side_by_side(option: str) -> list[float]:
            trees = {"ours": ROOT, "released": released}
            rounds = [
                [_seconds(tree, Path(work), name, option) for name, tree in trees.items()] for _ in range(1 + REPEATS)
            ]
            return [median(times_s) for times_s in zip(*rounds[1:], strict=True)]  # The first round compiles.

        (ours, baseline), with_report = side_by_side("--no-report"), side_by_side("--report")
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": baseline / ours,
        "unit": "s",
        "ours_with_report": with_report[0],
        "baseline_with_report": with_report[1],
        "ratio_with_report": with_report[1] / with_report[0],
    }


def _seconds(tree: Path, work: Path, cache: str, option: str) -> float:
    command = [sys.executable, "-m", "edgeledger.experiment.cli", *_RUN, option]
    began = time.perf_counter()
    subprocess.run(command, env=environment_for(tree, work / cache), cwd=work, check=True, capture_output=True)
    return time.perf_counter() - began
