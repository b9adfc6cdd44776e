"""The `cells` testbed as a plain SimPy model, with a process for each task.

It shares no logic with the twin, so it serves both as the speed baseline and as a check of the twin's results. It
leaves out faults, proof of stake, a cell's buffer, and decisions that come too late for their slot. Reports, decisions
and records always take `links.delay`.
"""

import math
from dataclasses import dataclass

import numpy as np
import simpy

from benchmarks._simpy_cpus import Job, QueuedCpu, SharedCpu
from benchmarks._simpy_ledger import Ledger
from edgeledger.scenario.world import delays_s, draw_world, uplink_bps

LOCAL = -1


@dataclass(slots=True, eq=False)
class Task(Job):
    cell: int
    task_class: int
    created_s: float
    deadline_s: float
    bits: float
    result_bits: float
    server: int | None = None
    upload_started_s: float = math.inf
    final_s: float = math.nan


class Testbed:
    """`decisions` has one `Decision` without a batch axis for each slot.

    `run` returns each task's latency, or NaN. After it, `energy_j` and `price` give what each task cost.
    """

    def __init__(self, scenario, seed, decisions):
        self.scenario, self.decisions = scenario, decisions
        self.env = env = simpy.Environment()
        self.world = world = draw_world(scenario, seed)
        drawn = world.cycles, world.cell, world.task_class, world.created_s, world.deadline_s, world.bits
        self.tasks = list(map(Task, *(column.tolist() for column in (*drawn, world.result_bits))))
        self.servers, self.priorities = scenario.servers, scenario.workload.priorities
        self.delay_s, self.uplink_bps = delays_s(scenario).tolist(), uplink_bps(scenario).tolist()

        cells = range(scenario.cells.count)
        self.uplinks, self.downlinks = ([simpy.Resource(env) for _ in cells] for _ in range(2))
        self.own_cpus = [QueuedCpu(env, scenario.cells.speed) for _ in cells if scenario.cells.speed]
        self.cpus = [
            (SharedCpu if server.discipline == "shared" else QueuedCpu)(env, server.speed, server.cores)
            for server in self.servers
        ]
        self.held, self.buffers = [0] * len(self.servers), [server.buffer for server in self.servers]
        self.disciplines, self.record_delay_s = [server.discipline for server in self.servers], scenario.links.delay
        # Until the first decision comes, each cell uses its best radio link.
        self.chosen = [rates.index(max(rates)) for rates in self.uplink_bps]
        has_ledger = scenario.ledger.consensus != "none"
        self.ledger = Ledger(env, scenario, self.cpus, self.delay_s, world.link_bps) if has_ledger else None

    def run(self):
        scenario, env = self.scenario, self.env
        at_once = scenario.workload.arrivals == "continuous" and scenario.cells.server_choice != "per_task"
        env.process(self.controller(sends_tasks=not at_once))
        if at_once:
            env.process(self.arrivals())
        env.run(scenario.duration + scenario.drain)
        final_s = np.array([task.final_s for task in self.tasks])
        return np.where(final_s <= env.now, final_s - self.world.created_s, np.nan)

    def controller(self, sends_tasks):
        scenario, env = self.scenario, self.env
        firsts = np.searchsorted(self.world.slot, range(len(self.decisions) + 1))
        for slot, decision in enumerate(self.decisions):
            yield env.timeout(slot * scenario.slot + 2 * scenario.links.delay + scenario.decision_time - env.now)
            self.chosen, singly = decision.server.tolist(), decision.task_server.tolist()
            if sends_tasks:
                for row, task in enumerate(self.tasks[firsts[slot] : firsts[slot + 1]]):
                    env.process(self.task(task, singly[row] if singly else self.chosen[task.cell]))
            if self.ledger:
                validators = np.flatnonzero(decision.validators).tolist()
                self.ledger.ask_for(validators, decision.interval, decision.block_size)

    def arrivals(self):
        """Each task leaves as it arises, under the latest decision."""
        for task in self.tasks:
            yield self.env.timeout(max(task.created_s - self.env.now, 0))
            self.env.process(self.task(task, self.chosen[task.cell]))

    def task(self, task, server):
        env, cell, task.server = self.env, task.cell, server
        if server == LOCAL:
            yield from self.own_cpus[cell].run(task, rank=0)
            back_in_s = 0
        else:
            delay_s, rate_bps = self.delay_s[len(self.servers) + cell][server], self.uplink_bps[cell][server]
            with self.uplinks[cell].request() as turn:
                yield turn
                task.upload_started_s = env.now
                yield env.timeout(task.bits / rate_bps)
            yield env.timeout(delay_s)
            if self.held[server] >= self.buffers[server]:
                return
            self.held[server] += 1
            yield from self.cpus[server].run(task, self.rank(task, self.disciplines[server]))
            self.held[server] -= 1
            back_in_s = delay_s
            if task.result_bits:
                yield from self.download(task, delay_s, rate_bps)
                back_in_s = 0
        # The result's last delay and the record's are one timeout, which keeps the baseline fast.
        if self.ledger:
            yield env.timeout(back_in_s + self.record_delay_s)
            self.ledger.submit(task)
        else:
            task.final_s = env.now + back_in_s

    def download(self, task, delay_s, rate_bps):
        """Results take the cell's downlink in the order in which they reach it."""
        yield self.env.timeout(delay_s)
        with self.downlinks[task.cell].request() as turn:
            yield turn
            yield self.env.timeout(task.result_bits / rate_bps)

    def rank(self, task, discipline):
        if discipline == "edf":
            return task.created_s + task.deadline_s
        return -self.priorities[task.task_class] if discipline == "priority" else 0

    def energy_j(self):
        """Of the radio and the CPU, for as much as was done. A server's idle power is not in it."""
        return np.array([self.radio_j(task) + self.cpu_j(task) for task in self.tasks])

    def price(self):
        """A cell's own CPU is free."""
        per_gcycle = {LOCAL: 0} | {index: server.price_per_gcycle for index, server in enumerate(self.servers)}
        return np.array([per_gcycle[task.server] * self.cycles_done(task) / 1e9 for task in self.tasks])

    def radio_j(self, task):
        if task.upload_started_s == math.inf:
            return 0
        upload_s = task.bits / self.uplink_bps[task.cell][task.server]
        return self.scenario.radio.power * min(upload_s, self.env.now - task.upload_started_s)

    def cpu_j(self, task):
        if task.server == LOCAL:
            cells = self.scenario.cells
            return cells.energy_coefficient * cells.speed**2 * self.cycles_done(task)
        server = self.servers[task.server]
        core_w = (server.power.busy - server.power.idle) / server.cores
        return core_w * self.cycles_done(task) / server.speed

    def cycles_done(self, task):
        return (self.own_cpus[task.cell] if task.server == LOCAL else self.cpus[task.server]).cycles_done(task)
