"""Faults that strike one node at the same moment."""

import asyncio
import os
import socket
import subprocess
import sys
import time

import pytest

from edgeledger.proto import testbed_pb2 as pb
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.run import NodeRun

NODE = """
import os, sys, time
from pathlib import Path

began = Path("began")
if began.exists():
    print(time.monotonic() - float(began.read_text()))
else:
    began.write_text(str(now := time.monotonic()))
    os.write(0, f"pause {now + 0.2}\\nkill {now + 0.6}\\n".encode())
    os.read(0, 1)
"""


def test_a_kill_that_comes_together_with_a_pause_still_happens(tmp_path):
    (tmp_path / "little_node.py").write_text(NODE)
    command = [sys.executable, "-m", "edgeledger.node.supervisor", "little_node"]
    down_s = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, timeout=60).stdout
    assert float(down_s) >= 0.6


def test_two_kills_at_once_keep_the_measurements_and_the_longer_excuse(tmp_path, monkeypatch):
    faults = [pb.Fault(kind="kill", nodes=["edge-1"], start_s=0, end_s=end_s) for end_s in (2000, 1000)]
    plan = pb.Plan(run="run", time_scale=1, faults=faults)
    identity = Identity("edge-1", {}, b"", b"", b"", os.urandom(32))
    nodes_end, supervisors_end = socket.socketpair()
    monkeypatch.setattr(sys, "stdin", nodes_end)

    async def play():
        killed = NodeRun(identity, plan, tmp_path, print)
        killed.counts["executions"] = 7
        killed.start(origin := time.monotonic())
        await asyncio.sleep(0.05)
        restarted = NodeRun(identity, plan, tmp_path, print)
        restarted.start(origin - 3000)
        return origin, killed, restarted

    with nodes_end, supervisors_end:
        origin, killed, restarted = asyncio.run(play())
        requests = supervisors_end.recv(1000).split()
    assert restarted.counts["executions"] == 7
    assert killed.clock.excused(1500)
    assert requests[::2] == [b"kill", b"kill"]
    assert [float(until) - origin for until in requests[1::2]] == pytest.approx([2000, 1000], abs=5)


def test_a_pause_gives_way_to_a_kill_within_it_and_then_goes_on(tmp_path, monkeypatch):
    spans = {"pause": (0, 3000), "kill": (1000, 2000)}
    faults = [pb.Fault(kind=kind, nodes=["edge-1"], start_s=start, end_s=end) for kind, (start, end) in spans.items()]
    plan = pb.Plan(run="run", time_scale=1, faults=faults)
    identity = Identity("edge-1", {}, b"", b"", b"", os.urandom(32))
    nodes_end, supervisors_end = socket.socketpair()
    monkeypatch.setattr(sys, "stdin", nodes_end)

    async def request_at(now_s):
        NodeRun(identity, plan, tmp_path, print).start(origin := time.monotonic() - now_s)
        await asyncio.sleep(0.05)
        kind, until = supervisors_end.recv(1000).split()
        return kind, round(float(until) - origin, -1)

    with nodes_end, supervisors_end:
        requests = [asyncio.run(request_at(now_s)) for now_s in (0, 1000, 2000)]
    assert requests == [(b"pause", 1000), (b"kill", 2000), (b"pause", 3000)]
