"""Starts all of a host's nodes from one process, which imports their code once.

Each node's supervisor is a fork of this process, and each node a fork of its supervisor, so they share the imported
code's memory and start at once. That is safe because neither of the two ever starts gRPC or a thread.

    python -m edgeledger.node.launcher [--lifeline] -- LOG MODULE OPTION... -- LOG MODULE OPTION...

With `--lifeline`, the nodes end when this process's standard input closes.

Its output gets a line for each supervisor, with the node's index and the process id. Its standard error closes once
all are listed, and it ends with the last supervisor.
"""

import gc
import os
import runpy
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from edgeledger.node import supervisor

_SHARES_CODE = sys.platform == "linux"
"""The system libraries of macOS do not survive a fork, so there this loads none, and each node starts anew."""
_STDIN, _STDOUT, _STDERR = range(3)
_ENDINGS = (signal.SIGTERM, signal.SIGINT)


def main() -> None:
    options, *nodes = _split_at_dashes(sys.argv[1:])
    if _SHARES_CODE:
        _import_shared_code()
    for index, (log, *command) in enumerate(nodes):
        _fork(partial(_supervise, index, log, command, has_lifeline="--lifeline" in options))
    os.dup2(os.open(os.devnull, os.O_WRONLY), _STDERR)
    _show_as(["edgeledger.node.launcher"])
    for _ in nodes:
        os.wait()
    os._exit(0)  # Taking the imported modules apart would only keep the testbed's owner waiting.


def _split_at_dashes(words: list[str]) -> list[list[str]]:
    groups: list[list[str]] = [[]]
    for word in words:
        if word == "--":
            groups.append([])
        else:
            groups[-1].append(word)
    return groups


def _import_shared_code() -> None:
    """If this fails, each node meets the same error itself, and writes it into its own log."""
    gc.disable()
    with suppress(Exception):
        # Both would otherwise load at their first use.
        import encodings.idna  # noqa: F401

        import numpy.random  # noqa: F401

        from edgeledger.scenario.schema.scenario import Scenario

        runpy.run_module("edgeledger.node")  # Not as `__main__`, so it only imports.
        Scenario.model_rebuild()
    # A collection writes to every object that it visits, which would give each node its own copy of them.
    gc.freeze()
    gc.enable()


def _supervise(index: int, log: str, command: list[str], has_lifeline: bool) -> None:
    os.setsid()
    _show_as([supervisor.__name__, *command])
    os.write(_STDOUT, f"{index} {os.getpid()}\n".encode())
    with Path(log).open("wb") as file:
        os.dup2(file.fileno(), _STDERR)
    os.dup2(_STDERR, _STDOUT)
    start = _fork_node if _SHARES_CODE else supervisor.spawn_node
    supervisor.supervise(partial(start, command), has_lifeline)


def _fork_node(command: list[str], line: socket.socket, supervisors_end: socket.socket) -> int:
    def run() -> None:
        supervisors_end.close()
        os.dup2(line.fileno(), _STDIN)
        line.close()
        _show_as(command)
        sys.argv = command
        runpy.run_module(command[0], run_name="__main__")

    return _fork(run)


def _fork(run: Callable[[], None]) -> int:
    """The child never returns into the caller's code, not even through a signal's handler."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)
    if pid := os.fork():
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
        return pid
    status = 1
    try:
        for number in _ENDINGS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
        run()
    except SystemExit as ending:
        status = int(bool(ending.code))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _show_as(words: list[str]) -> None:
    """Give `ps` the command line that this process would have on its own. It only names it, and may fail.

    Linux shows the memory of the arguments, up to the first zero if their last byte is not one.
    """
    title = os.fsencode(" ".join([sys.executable, "-m", *words]))
    with suppress(OSError), Path("/proc/self/mem").open("r+b", buffering=0) as memory:
        start, end = map(int, Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[45:47])
        if len(title) + 2 <= end - start:
            memory.seek(start)
            memory.write(title + b"\0")
            memory.seek(end - 1)
            memory.write(b" ")


if __name__ == "__main__":
    main()
