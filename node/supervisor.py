"""Runs one node, and kills, pauses or restarts it when the scenario says so.

It stands in for the Docker socket, which no container gets. The node's standard input is a socket to this process:
the node writes `kill SECONDS` or `pause SECONDS` on it, and ends when it closes.
"""

import argparse
import select
import signal
import socket
import subprocess
import sys

# A node that one of these ends is started again. Any other end is the node's own failure, and ends this process too.
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def _watch(child: subprocess.Popen[bytes], line: socket.socket, lifeline: list[int]) -> None:
    """Serve the node's requests until it is gone."""

    def wait(seconds: float | None, *sockets: int) -> None:
        readable, _, _ = select.select([*lifeline, *sockets], [], [], seconds)
        if set(readable).intersection(lifeline):
            sys.exit(0)

    while True:
        wait(None, line.fileno())
        request = line.recv(64).split()
        if not request:
            return
        child.send_signal(signal.SIGKILL if request[0] == b"kill" else signal.SIGSTOP)
        wait(float(request[1]))
        child.send_signal(signal.SIGCONT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lifeline", action="store_true", help="end when standard input closes")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the node's module and its options")
    options = parser.parse_args()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    while True:
        ours, theirs = socket.socketpair()
        with theirs:
            child = subprocess.Popen([sys.executable, "-m", *options.command], stdin=theirs.fileno())
        try:
            _watch(child, ours, [sys.stdin.fileno()] if options.lifeline else [])
            status = child.wait()
        finally:
            # The store is durable at every moment, so a node needs no gentler end than this.
            child.kill()
            child.wait()
            ours.close()
        if -status not in _FROM_OUTSIDE:
            sys.exit(status)


if __name__ == "__main__":
    main()
