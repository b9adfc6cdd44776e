"""What the first use of the twin spends on compiling, against release 0.1.0, in CPU seconds of one core.

Both play two slots of `factory` under `earliest-finish` and under `greedy`, which between them use each of the twin's
kernels that `make run` does. A figure is the time with an empty cache, less that of the same program run again.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks._release import ROOT, environment_for, released_tree

REPEATS = 2
_PROGRAM = """
import edgeledger.experiment as edgeledger
from edgeledger.controller.cells import problem
scenario = edgeledger.load_scenario("factory")
for name in ("earliest-finish", "greedy"):
    twin, policy = problem.environment(scenario, "twin", [0]), problem.rule(name, scenario, "twin", [0])
    for _ in range(2):
        twin.step(problem.check(policy.decide(twin.observe()), scenario))
"""


def measure() -> dict[str, Any]:
    with released_tree() as released:
        rounds = [(_compiling_s(ROOT), _compiling_s(released)) for _ in range(REPEATS)]
    ours_s, released_s = map(min, zip(*rounds, strict=True))
    return {"ours": ours_s, "baseline": released_s, "ratio": released_s / ours_s, "unit": "s"}


def _compiling_s(tree: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        first_s, again_s = (_program_s(tree, Path(cache)) for _ in range(2))
    return first_s - again_s


def _program_s(tree: Path, cache: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", _PROGRAM], env=environment_for(tree, cache), cwd=cache, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
