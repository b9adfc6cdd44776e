"""Make a folder for results without ever overwriting one, and write JSON into it."""

import fcntl
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edgeledger.ledger.run_files import SUMMARY_FILE, TASKS_FILE, UNFINISHED_FILE
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import save_scenario
from edgeledger.scenario.schema.scenario import Scenario

FORMAT = 2
"""Of the folders of runs and of comparisons."""
RUNS = Path("runs")
TASK_ROWS_FILE = "tasks.parquet"
"""In the folder of a comparison that keeps its tasks."""


@contextmanager
def new_run_folder(out: Path | None, scenario: Scenario, engine: str) -> Iterator[Path]:
    """Claim `out`, or a new folder in `runs/`, and save the scenario there.

    A run that ends before it has played does not block `out`, so the mended command can be repeated. It leaves
    nothing behind, unless it has a trained policy or logs to show.
    """
    existed = out is not None and out.exists()
    with ExitStack() as held:
        if out is None:
            stem = f"{slug(scenario.name)}-{engine}-{time.strftime('%Y%m%d-%H%M%S')}"
            names = (RUNS / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))
            out = next(name for name in names if not name.exists() and _claim(name, held))
        elif not _claim(out, held):
            raise BadInput(f"--out: {out} already exists and is never overwritten; name a new or empty folder")
        was_used = (out / "scenario.yaml").exists()
        try:
            with naming(out / UNFINISHED_FILE) as file:
                file.write_text("This run has not started to play. Another may take its folder once it has ended.\n")
            with naming(out / "scenario.yaml"):
                save_scenario(scenario, out)
            shutil.rmtree(out / "logs", ignore_errors=True)
            yield out
        except BaseException:
            left = list(out.iterdir())
            if not was_used and {path.name for path in left} <= {"scenario.yaml", "inputs", UNFINISHED_FILE}:
                for path in left:
                    (shutil.rmtree if path.is_dir() else Path.unlink)(path)
                if not existed:
                    out.rmdir()
            raise
        (out / UNFINISHED_FILE).unlink(missing_ok=True)


@contextmanager
def passing_folder() -> Iterator[Path]:
    """For a run that is not saved. It holds a trained policy and the nodes' ledgers until the run ends."""
    with TemporaryDirectory(prefix="edgeledger-run-") as folder:
        yield Path(folder)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"--out: cannot make the folder {folder} ({error.strerror}); name another place") from None


def slug(text: str) -> str:
    """A user's text as part of a file name."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-") or "unnamed"


def to_json(content: Any) -> str:
    return json.dumps(content, indent=2, allow_nan=False)


def write_json(content: Any, file: Path) -> None:
    with replacing(file) as partial:
        partial.write_text(to_json(content) + "\n", "utf-8")


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Gives the path to write in place of `file`. A failure or an interruption leaves the old content."""
    partial = file.with_name(f"{file.name}.partial")
    try:
        with naming(file):
            yield partial
            partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def naming(file: Path) -> Iterator[Path]:
    """Put the file's name into any `OSError`. The system's own error for a full disk lacks it."""
    try:
        yield file
    except OSError as error:
        raise OSError(f"cannot write {file}: {error.strerror or error}") from error


def _claim(folder: Path, held: ExitStack) -> bool:
    """Take a folder that is empty, or whose run ended before playing. A lock, kept by `held`, keeps others out."""
    make_folder(folder)
    try:
        lock = os.open(folder, os.O_RDONLY)
        held.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # A run that fails removes the folder that it made, so the one that is locked may no longer be the one named.
        if not os.path.samestat(os.fstat(lock), folder.stat()):
            return False
    except (BlockingIOError, FileNotFoundError):
        return False
    names = {path.name for path in folder.iterdir()}
    return not names or (UNFINISHED_FILE in names and not names & {TASKS_FILE, SUMMARY_FILE})
