"""Make a folder for results without ever overwriting one, and write JSON into it."""

import json
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.load import save_scenario
from edgeledger.scenario.schema import Scenario

FORMAT = 1
RUNS = Path("runs")


@contextmanager
def new_run_folder(out: Path | None, scenario: Scenario, engine: str) -> Iterator[Path]:
    """Claim `out`, or a new folder in `runs/`, and save the scenario there.

    A run that fails before it has written anything else leaves nothing behind, so the mended command can be repeated.
    """
    existed = out is not None and out.exists()
    if out is None:
        stem = f"{slug(scenario.name)}-{engine}-{time.strftime('%Y%m%d-%H%M%S')}"
        out = next(filter(_claim, (RUNS / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))))
    elif not _claim(out):
        raise BadInput(f"--out: {out} already exists and is never overwritten; name a new or empty folder")
    save_scenario(scenario, out)
    inputs = set(out.iterdir())
    try:
        yield out
    except BaseException:
        if set(out.iterdir()) == inputs:
            for path in inputs:
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)
            if not existed:
                out.rmdir()
        raise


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
    """An interruption leaves the old content or the new."""
    partial = file.with_name(f"{file.name}.partial")
    partial.write_text(to_json(content) + "\n", "utf-8")
    partial.replace(file)


def _claim(folder: Path) -> bool:
    """Of several runs that ask for one new or empty folder, only one can create its first file."""
    make_folder(folder)
    if any(folder.iterdir()):
        return False
    try:
        (folder / "scenario.yaml").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
