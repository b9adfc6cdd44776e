"""What stays of a testbed that was made for one command: ledgers that were not fetched, and never its keys.

While a run's ledgers exist only on the nodes, a note in the testbed's folder says where. A testbed with such a note
keeps its ledgers when it is removed, and later commands repeat the note until `edgeledger down --purge`.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edgeledger.deploy.settings import folder_of, setting

_NOTES, _LOCK = "unfetched", "owner.lock"
_KEPT = (_NOTES, _LOCK, "ledgers", "logs")


def add_note(folder: Path, run: str, text: str) -> None:
    (folder / _NOTES).mkdir(exist_ok=True)
    (folder / _NOTES / run).write_text(text, "utf-8")


def remove_note(folder: Path, run: str) -> None:
    (folder / _NOTES / run).unlink(missing_ok=True)


def notes(folder: Path) -> list[str]:
    return [file.read_text("utf-8") for file in sorted(folder.glob(f"{_NOTES}/*"))]


def clear(folder: Path) -> None:
    """Delete a testbed's folder; or, if it has notes, all but those, its ledgers and its logs."""
    if not any(folder.glob(f"{_NOTES}/*")):
        shutil.rmtree(folder, ignore_errors=True)
        return
    for path in folder.iterdir():
        if path.name not in _KEPT:
            with suppress(FileNotFoundError):  # Another command may be clearing it too.
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)


def temporary_prefix() -> str:
    """How the name of a `local` testbed's temporary folder starts."""
    return f"edgeledger-{setting('TESTBED')}."


def is_for_one_command(testbed: str) -> bool:
    """Whether `start` gives such names to container testbeds, under the present `EDGELEDGER_TESTBED`."""
    return bool(re.fullmatch(rf"{setting('TESTBED')}-[0-9a-f]{{6}}", testbed))


@contextmanager
def owned(folder: Path, module: str, argument: str) -> Iterator[None]:
    """Mark the folder as in use, and have `python -m module argument` clean up should this process be killed.

    A shell waits for its input to close, which happens when this process ends. It then gives the nodes 2 s to end.
    """
    cleaner = ["sh", "-c", 'read _; sleep 2; exec "$@"', "sh", sys.executable, "-P", "-m", module, argument]
    quiet = subprocess.DEVNULL
    with ExitStack() as stack:
        # The lock gets its name once it is held, so that no other command takes a new folder for an abandoned one.
        lock = stack.enter_context((folder / "new.lock").open("w"))
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder / "new.lock").replace(folder / _LOCK)
        shell = subprocess.Popen(cleaner, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
        stack.callback(stack.enter_context(shell).kill)
        yield


def abandoned() -> Iterator[Path]:
    """The folders of this user's testbeds whose command has ended."""
    temporary = Path(tempfile.gettempdir()).glob(f"{temporary_prefix()}*")
    in_home = (path for path in folder_of(setting("TESTBED")).parent.glob("*") if is_for_one_command(path.name))
    for folder in sorted([*temporary, *in_home]):
        if _is_abandoned(folder):
            yield folder


def sweep() -> list[str]:
    """Delete the keys that killed commands left, and return a sentence for each run whose ledgers are kept."""
    found = []
    for folder in abandoned():
        found += notes(folder)
        clear(folder)
    return [f"{note} `edgeledger down --purge` deletes them." for note in found]


def _is_abandoned(folder: Path) -> bool:
    try:
        with (folder / _LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return folder.lstat().st_uid == os.getuid()
    except OSError:
        return False


if __name__ == "__main__":
    clear(Path(sys.argv[1]))
