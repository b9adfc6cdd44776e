"""Wall seconds of `make run` past the install that are neither the live run nor training, against release 0.1.0.

Both start with nothing compiled. The live run counts from the nodes' first slot until they are halted. Training counts
from when it is called until it returns, less what it spends on compiling. All the rest is the figure.
"""

import compileall
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks._release import ROOT, environment_for, released_tree

NOT_FAITHFUL = 3
_PROGRAM = """
import atexit, json, sys, time
from edgeledger.controller.cells import problem
from edgeledger.experiment.cli import main
from edgeledger.experiment.live.operating import Operator

seconds = {"live_s": 0.0, "training_s": 0.0}
play, train = Operator._play, problem.train

async def timed_play(*arguments):
    began = time.perf_counter()
    await play(*arguments)
    seconds["live_s"] += time.perf_counter() - began

def timed_train(*arguments, **options):
    from numba.core.event import install_timer
    began, compiling_s = time.perf_counter(), []
    with install_timer("numba:compile", compiling_s.append):
        train(*arguments, **options)
    seconds["training_s"] += time.perf_counter() - began - sum(compiling_s)

Operator._play, problem.train = timed_play, timed_train
atexit.register(lambda: print(json.dumps(seconds)))
sys.argv[1:] = ["run", "factory"]
main()
"""


def measure() -> dict[str, Any]:
    with released_tree() as released:
        ours, theirs = _make_run(ROOT), _make_run(released)
    return {
        "ours": ours["rest_s"],
        "baseline": theirs["rest_s"],
        "ratio": theirs["rest_s"] / ours["rest_s"],
        "unit": "s",
        "ours_in_full": ours,
        "baseline_in_full": theirs,
    }


def _make_run(tree: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as work:
        environment = environment_for(tree, Path(work, "cache"))
        for package in (tree / ".src/edgeledger").iterdir():  # Or only the newly unpacked tree would pay for bytecode.
            compileall.compile_dir(package, quiet=2)
        began = time.perf_counter()
        ended = subprocess.run([sys.executable, "-c", _PROGRAM], env=environment, cwd=work, capture_output=True)
        total_s = time.perf_counter() - began
    assert ended.returncode in (0, NOT_FAITHFUL), ended.stderr.decode()
    seconds = json.loads(ended.stdout.splitlines()[-1])
    return {"total_s": total_s, **seconds, "rest_s": total_s - sum(seconds.values()), "faithful": not ended.returncode}
