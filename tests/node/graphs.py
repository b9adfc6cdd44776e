"""A real cell and real servers in one process, on one fake clock, with the controller's part played by the test."""

import asyncio
from functools import partial
from unittest import mock

from prometheus_client import CollectorRegistry

from edgeledger.deploy.keys import write_keys
from edgeledger.experiment.live.plan import Scales, plans_for
from edgeledger.node import metrics
from edgeledger.node.cell import CellNode
from edgeledger.node.dishonest import server_for
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.run import NodeRun
from tests.live.runs import light
from tests.node.bench import RunClock

DIAMOND = (
    "steps: [{name: a, cycles: 0.1 Gcycle, output: 1 Mbit},"
    " {name: b, cycles: 0.2 Gcycle, output: 500 kbit, after: [a]},"
    " {name: c, cycles: 0.3 Gcycle, after: [a]}, {name: d, cycles: 0.1 Gcycle, after: [b, c]}]"
)
CELL = "cell-1"


def one_task(*overrides, graph=DIAMOND, server="", task=""):
    """One cell that takes one task at a time. CPUs do 1 GHz, and links carry 10 Mbit/s with a delay of 10 ms."""
    return light(
        f"servers=[{{name: edge, count: 4, speed: 1 GHz, {server}}}]",
        "cells={count: 1, speed: 1 GHz, buffer: 1, server_choice: per_task}",
        f"workload.classes=[{{name: flow, rate: 10/s, size: 100 kbit, graph: {{{graph}}}, {task}}}]",
        "radio.rate=10 Mbit/s",
        "links.rates=[10 Mbit/s]",
        "links.delay=10 ms",
        "ledger.consensus=none",
        "duration=1 s",
        "drain=60 s",
        *overrides,
    )


class MortalClock:
    """One process's view of the shared clock. Its timers die with it."""

    def __init__(self, clock):
        self._clock, self.is_dead = clock, False

    def __getattr__(self, name):
        return getattr(self._clock, name)

    def call_at(self, at_s, action, slip_s=0.0):
        return self._clock.call_at(at_s, lambda: self.is_dead or action())


class Nodes:
    """`lose(sender, peer, envelope)` says whether a message is lost."""

    def __init__(self, scenario, keys, lose=lambda *_: False, seed=0):
        roles = [*(server.tier for server in scenario.servers), "cell", "controller"]
        members = [(name, role, "127.0.0.1:1") for name, role in zip(scenario.nodes, roles, strict=True)]
        plans = plans_for(scenario, write_keys(keys, members), seed, Scales(1, 1, 1e-9), None, False)
        self.clock, self.lose, self.sent, self.down = RunClock(), lose, [], set()
        self.runs, self.servers = {}, {}
        for name in scenario.nodes[:-2]:
            run = self._new_run(Identity.load(keys / name), plans[name], keys / name, self.clock)
            self.servers[name] = server_for(run, metrics.ServerMetrics(CollectorRegistry()))
        self._start_cell(Identity.load(keys / CELL), plans[CELL], keys / CELL)
        for node in (*self.servers.values(), self.cell):
            if node.replica:
                node.replica.start()

    def _new_run(self, identity, plan, data, clock):
        async def build():
            with mock.patch("edgeledger.runtime.run.Clock", lambda *_: clock):
                return NodeRun(identity, plan, data, print)

        run = self.runs[identity.name] = asyncio.run(build())
        run.links.mesh.connected = partial(self._connected, identity.name)
        run.links.mesh.send = partial(self._send, identity.name)
        return run

    def _start_cell(self, identity, plan, data):
        self._cell_clock = MortalClock(self.clock)
        run = self._new_run(identity, plan, data, self._cell_clock)
        self.cell = CellNode(run, metrics.CellMetrics(CollectorRegistry()))

    def _connected(self, name, peer):
        return not self.down & {name, peer}

    def _send(self, name, peer, envelope):
        self.sent.append((name, peer, envelope))
        if peer in self.runs and not self.lose(name, peer, envelope):
            self.runs[peer].links._receive(name, envelope)
        return True

    def place(self, *servers):
        """Send the first task's steps to these CPUs, at time 0."""
        self.cell.slot = 0
        self.cell.begin_slot()
        decision = wire.Decision(step_servers={0: wire.StepServers(servers=servers)})
        self.runs[CELL].links.deliver("controller", Envelope.DECISION, decision.SerializeToString())
        return self

    def kill(self, name):
        self.down.add(name)
        self.runs[CELL].links.on_change(name, False)

    def restart_cell(self):
        """It loses all but its ledger file."""
        old = self.runs[CELL]
        self.cell.close()
        self._cell_clock.is_dead = True
        self._start_cell(old.identity, old.plan, old.data)
        self.runs[CELL].tick.MergeFrom(old.tick)
        self.cell.replica.start()
        return self

    def run_until(self, at_s):
        self.clock.run(at_s - self.clock.now())
        return self

    def rows(self):
        return [row for row in self.runs[CELL].tick.tasks if row.task_id == 0]

    def finish(self):
        """The first task's last row."""
        return self.run_until(25).rows()[-1]

    def messages(self, kind):
        return [(name, peer) for name, peer, envelope in self.sent if envelope.kind == kind]

    def executions(self):
        return {name: run.counts["executions"] for name, run in self.runs.items() if run.counts["executions"]}

    def held(self):
        """Steps and bytes in waiting rooms, and tasks and orders at CPUs."""
        rooms = [self.cell._courier.handovers.room, *(server._outputs.room for server in self.servers.values())]
        queues = (server._tasks + len(server._held) + len(server._queued) for server in self.servers.values())
        return sum(len(room) + room.held_bytes + room.held_inputs for room in rooms) + sum(queues)

    def close(self):
        for node in (*self.servers.values(), self.cell):
            node.close()
