"""Small verbs for tests that drive real testbeds."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from edgeledger.deploy.engines.ports import Ports

ROOT = Path(__file__).parents[2]
TINY = ["servers=[{name: edge-1, speed: 30 GHz}]", "cells.count=1", "ledger.validators=1"]

needs_docker = pytest.mark.skipif(
    not os.environ.get("EDGELEDGER_PYTHON_IMAGE"), reason="set EDGELEDGER_PYTHON_IMAGE to build and run containers"
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on the PATH")


def shell(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), done.stdout + done.stderr
    assert "Traceback" not in done.stderr or done.returncode, done.stderr
    return done


def command_line(*arguments):
    return [sys.executable, "-m", "edgeledger.experiment.cli", *map(str, arguments)]


def edgeledger(*arguments, **options):
    return shell(*command_line(*arguments), **options)


def settings(*overrides):
    return [f"--set={override}" for override in overrides]


def summary_of(done):
    """A live run's summary, checked for what must hold however loaded the host was."""
    summary = json.loads(done.stdout)
    tasks = summary["tasks"]
    assert tasks["offered"] == sum(tasks[outcome] for outcome in ("on_time", "late", "rejected", "failed"))
    assert tasks["on_time"] + tasks["late"] > 0
    assert summary["ledger"]["agree"]
    return summary


FINISHED = (0, 3)
"""A busy host makes a run unfaithful, which these tests are not about."""


def eventually(condition, patience_s=120):
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


def after_three_slots(command, folder):
    """The process of a run, once it has played that many into its folder."""
    rows = folder / "decisions.csv"
    eventually(lambda: command.poll() is not None or (rows.exists() and rows.read_text().count("\n") > 3), 900)
    assert command.poll() is None
    return command


def copy_of_the_tree(folder):
    """What a fresh clone would hold once the present changes are committed."""
    listed = shell("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines()
    for name in listed:
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def pinned_versions():
    return dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line)


def left_in_docker(name):
    """The names of the containers, networks and volumes that begin with a testbed's."""
    kinds = [
        ("ps", "--all", "--format={{.Names}}"),
        *((kind, "ls", "--format={{.Name}}") for kind in ("network", "volume")),
    ]
    return {found for kind in kinds for found in shell("docker", *kind).stdout.split() if found.startswith(name)}


def free_port():
    with closing(Ports()) as ports:
        return ports.take()
