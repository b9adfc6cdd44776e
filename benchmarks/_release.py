"""Release 0.1.0 as a baseline. Hosts differ by a factor of two, so it is taken from git and timed on the same one."""

import os
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

RELEASE = "d07ee45"
ROOT = Path(__file__).resolve().parents[1]


@contextmanager
def released_tree() -> Iterator[Path]:
    """A temporary folder with the release's files. It needs a clone that has that commit."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        yield Path(folder)


def environment_for(tree: Path, numba_cache: Path) -> dict[str, str]:
    """In which Python imports edgeledger from that tree, and keeps its compiled code in that folder alone."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE")}
    return inherited | {"PYTHONPATH": str(tree / ".src"), "NUMBA_CACHE_DIR": str(numba_cache)}
