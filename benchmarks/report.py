"""The report of a small run, Matplotlib's import included, against the release's. And that of a million tasks."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks._release import ROOT, environment_for, released_tree

_REPEATS = 7
_COMMAND = """
import atexit, pathlib, sys, time
from edgeledger.experiment.cli import main

class Clock:
    "From the import of the report's package until the command ends, which is just after it."
    def find_spec(self, name, *_):
        if name == "edgeledger.experiment.report":
            self.started = time.process_time()

sys.meta_path.insert(0, clock := Clock())
atexit.register(lambda: pathlib.Path("seconds").write_text(str(time.process_time() - clock.started)))
main()
"""


def _report(tree: Path, cache: Path, *options: str) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        words = ["run", "iiot", "--on", "twin", "--policy", "round-robin", "--out", "out", "--json"]
        command = [sys.executable, "-c", _COMMAND, *words, *options]
        summary = json.loads(
            subprocess.check_output(command, cwd=folder, env=environment_for(tree, cache), stderr=subprocess.DEVNULL)
        )
        seconds, size = float(Path(folder, "seconds").read_text()), Path(folder, "out/report.html").stat().st_size
        return {"s": seconds, "bytes": size, "tasks": summary["tasks"]["offered"]}


def measure() -> dict:
    with released_tree() as released, tempfile.TemporaryDirectory() as caches:
        sides = [(ROOT, Path(caches, "ours")), (released, Path(caches, "released"))]
        # The first round compiles the twin and fills Matplotlib's cache.
        _, *rounds = ([_report(*side, "--set=duration=20 s")["s"] for side in sides] for _ in range(1 + _REPEATS))
        large = _report(*sides[0], "--set=duration=20100 s", "--set=cells.server_choice=per_cell", "--no-baselines")
    ours, baseline = map(median, zip(*rounds, strict=True))
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "CPU s", "large": large}
