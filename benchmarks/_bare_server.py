"""The least that a node could be: a Python process with one empty gRPC server. It ends when its input closes."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_PROGRAM = """
import sys, grpc
from concurrent.futures import ThreadPoolExecutor
server = grpc.server(ThreadPoolExecutor(1))
server.add_insecure_port("127.0.0.1:0")
server.start()
print(flush=True)
sys.stdin.read()
"""


@contextmanager
def bare_servers(count: int) -> Iterator[list[int]]:
    """Start them all at once, and give their process ids when all listen."""
    with ExitStack() as stack:
        servers = [
            stack.enter_context(
                subprocess.Popen([sys.executable, "-c", _PROGRAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            for _ in range(count)
        ]
        for server in servers:
            server.stdout.readline()
        yield [server.pid for server in servers]
