"""Runs one node, and kills, pauses or restarts it when the scenario says so.

It stands in for the Docker socket, which no container gets. The node's standard input is a socket to this process:
the node writes a line `kill UNTIL` or `pause UNTIL` on it, and ends when it closes. `UNTIL` is a time on the host's
monotonic clock, so that faults which overlap do not add up.
"""

import argparse
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

# A node that one of these ends is started again. Any other end is the node's own failure, and ends this process too.
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def _watch(pid: int, line: socket.socket, lifeline: list[int]) -> None:
    """Serve the node's requests until it is gone. After a kill, its next process asks again for what still holds."""

    def wait(seconds: float | None, *sockets: int) -> None:
        readable, _, _ = select.select([*lifeline, *sockets], [], [], seconds)
        if set(readable).intersection(lifeline):
            sys.exit(0)

    with line.makefile("rb", buffering=0) as requests:  # With a buffer, `select` would miss a second line.
        while True:
            wait(None, line.fileno())
            if not (request := requests.readline()):
                return
            kind, until = request.split()
            os.kill(pid, signal.SIGKILL if kind == b"kill" else signal.SIGSTOP)
            wait(max(float(until) - time.monotonic(), 0.0))
            if kind == b"kill":
                return
            os.kill(pid, signal.SIGCONT)


def spawn_node(command: list[str], line: socket.socket, supervisors_end: socket.socket) -> int:
    """In a new interpreter, which does not inherit the supervisor's end."""
    as_stdin = (os.POSIX_SPAWN_DUP2, line.fileno(), 0)
    return os.posix_spawn(sys.executable, [sys.executable, "-m", *command], os.environ, file_actions=[as_stdin])


def supervise(start: Callable[[socket.socket, socket.socket], int], has_lifeline: bool) -> None:
    """`start` is given the node's end of the socket and this process's, and returns the node's process id.

    With a lifeline, this process and its node end when its standard input closes.
    """
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    while True:
        ours, theirs = socket.socketpair()
        with theirs:
            pid = start(theirs, ours)
        try:
            _watch(pid, ours, [sys.stdin.fileno()] if has_lifeline else [])
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        except BaseException:
            # The store is durable at every moment, so a node needs no gentler end than this.
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
            raise
        ours.close()
        if -status not in _FROM_OUTSIDE:
            sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the node's module and its options")
    supervise(partial(spawn_node, parser.parse_args().command), has_lifeline=False)


if __name__ == "__main__":
    main()
