"""A new interpreter that works for this process, and ends when it does."""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from typing import Any


def start_child(
    module: str, *arguments: str, environment: Mapping[str, str] = os.environ, **options: Any
) -> subprocess.Popen[bytes]:
    """Run a module that imports from where this process does. `options` go to `Popen`."""
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        env={**environment, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C goes to the parent alone, which then ends the child.
        **options,
    )


def end_with_parent() -> None:
    """A child calls this once the parent writes no more to its standard input, which closes however the parent ends."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
