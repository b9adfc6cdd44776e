"""The command line, called as a user calls it."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

COMMAND = [sys.executable, "-m", "edgeledger.experiment.cli"]
EXAMPLES = Path(__file__).parents[2] / "examples"
SHORT = ["--set", "duration=6 s"]
TINY_TRAINING = ["--set", "learner.steps=64"]


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def summary(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def start(*words, cwd):
    """In a process of its own, for tests that send it signals."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, words)], cwd=cwd, text=True, **pipes)


def read_until(process, text):
    seen = []
    for line in process.stderr:
        if text in line:
            return
        seen.append(line)
    raise AssertionError(f"it ended without saying {text!r}:\n{''.join(seen)}")


def finish(process):
    out, err = process.communicate(timeout=300)
    assert "Traceback" not in err, err
    return Ended(process.returncode, out, err)
