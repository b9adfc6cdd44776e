"""The ledger benchmarks' baseline: three etcd nodes on loopback, durable, without TLS, driven at their leader."""

import asyncio
import itertools
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection

import grpc
import uvloop

from benchmarks._ledger import WARMUP_S
from edgeledger.deploy.engines.ports import LOOPBACK, Ports

_START_S = 20
_VALUE = os.urandom(200)
_PUT = "/etcdserverpb.KV/Put"


@contextmanager
def etcd_cluster() -> Iterator["Etcd"]:
    if not shutil.which("etcd"):
        raise SystemExit("This benchmark's baseline is etcd. Install it, on Debian with: apt-get install etcd-server")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="edgeledger-etcd-"))
        ports = stack.enter_context(closing(Ports()))
        nodes = {f"etcd-{n}": (ports.take(), f"http://{LOOPBACK}:{ports.take()}") for n in range(3)}
        for name, (port, peer_url) in nodes.items():
            options = {
                "name": name,
                "data-dir": f"{folder}/{name}",
                "listen-client-urls": f"http://{LOOPBACK}:{port}",
                "advertise-client-urls": f"http://{LOOPBACK}:{port}",
                "listen-peer-urls": peer_url,
                "initial-advertise-peer-urls": peer_url,
                "initial-cluster": ",".join(f"{name}={url}" for name, (_, url) in nodes.items()),
            }
            command = ["etcd", *(f"--{key}={value}" for key, value in options.items())]
            stack.callback(stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)).kill)
        yield Etcd(f"{LOOPBACK}:{_find_leader([port for port, _ in nodes.values()])}")


def _find_leader(ports: list[int]) -> int:
    give_up = time.monotonic() + _START_S
    for port in itertools.takewhile(lambda _: time.monotonic() < give_up, itertools.cycle(ports)):
        with suppress(OSError), closing(HTTPConnection(LOOPBACK, port, timeout=_START_S)) as connection:
            connection.request("GET", "/metrics")
            if b"\netcd_server_is_leader 1" in connection.getresponse().read():
                return port
        time.sleep(0.05)
    raise TimeoutError(f"etcd elected no leader in {_START_S} s")


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field of under 16 KiB."""
    size = len(payload)
    return bytes([number << 3 | 2, *([size] if size < 128 else [size & 127 | 128, size >> 7])]) + payload


class Etcd:
    """Requests are cut from a ready-made template and replies are not parsed, so that Python costs etcd the least."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._keys = itertools.count()
        slot = b"k" * 12
        self._template = (_field(1, slot) + _field(2, _VALUE)).replace(b"%", b"%%").replace(slot, b"%012d")

    def _request(self) -> bytes:
        return self._template % next(self._keys)

    def puts_per_s(self, callers: int, seconds: float) -> float:
        """With `callers` requests open at all times."""
        done = 0

        async def call_for_ever(call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]) -> None:
            nonlocal done
            while True:
                await call(self._request())
                done += 1

        async def run() -> float:
            async with grpc.aio.insecure_channel(self._address) as channel, asyncio.TaskGroup() as group:
                tasks = [group.create_task(call_for_ever(channel.unary_unary(_PUT))) for _ in range(callers)]
                await asyncio.sleep(WARMUP_S)
                before, start = done, time.perf_counter()
                await asyncio.sleep(seconds)
                for task in tasks:
                    task.cancel()
                return (done - before) / (time.perf_counter() - start)

        return uvloop.run(run())

    def median_latency_s(self, count: int) -> float:
        latencies = []
        with grpc.insecure_channel(self._address) as channel:
            call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_PUT)
            for _ in range(count):
                start = time.perf_counter()
                call(self._request())
                latencies.append(time.perf_counter() - start)
        return statistics.median(latencies)
