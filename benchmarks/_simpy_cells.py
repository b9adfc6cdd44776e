"""The `cells` testbed as a plain SimPy model, with a process for each task, or for each step of a task's graph.

It shares no logic with the twin, so it serves both as the speed baseline and as a check of the twin's results. It
leaves out faults, proof of stake, rates from files, a cell's buffer, steps that a server's buffer refuses, and
decisions that come too late for their slot. As in the twin, a record or a change of settings takes the delay to the
server that is the proposer when it sets out, even if another has taken over by the time that it arrives.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import simpy

from benchmarks._simpy_cpus import Job, QueuedCpu, SharedCpu
from benchmarks._simpy_ledger import Ledger
from benchmarks._simpy_links import Mesh, Network, Output
from edgeledger.scenario.world import draw_world, uplink_bps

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
    upload_s: float = 0.0
    final_s: float = math.nan
    steps: list | None = None
    """Once it is sent, if it has a graph."""
    outputs: list | tuple = ()


@dataclass(slots=True, eq=False)
class Step(Task):
    inputs_left: int = 0
    has_inputs: simpy.Event = field(init=False)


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
        self.graphs = [graph and steps_and_edges(graph) for graph in scenario.workload.graphs]
        self.links = Network(env, scenario) if scenario.network else Mesh(env, scenario, world)
        self.delay_s = self.links.delay_s

        cells = range(scenario.cells.count)
        self.own_cpus = [QueuedCpu(env, scenario.cells.speed) for _ in cells if scenario.cells.speed]
        self.cpus = [
            (SharedCpu if server.discipline == "shared" else QueuedCpu)(env, server.speed, server.cores)
            for server in self.servers
        ]
        self.held, self.buffers = [0] * len(self.servers), [server.buffer for server in self.servers]
        self.disciplines = [server.discipline for server in self.servers]
        # Until the first decision comes, each cell uses its best radio link.
        self.chosen = uplink_bps(scenario).argmax(axis=1).tolist()
        has_ledger = scenario.ledger.consensus != "none"
        self.ledger = Ledger(env, scenario, self.cpus, self.links) if has_ledger else None

    def run(self):
        scenario, env = self.scenario, self.env
        at_once = scenario.workload.arrivals == "continuous" and scenario.cells.server_choice != "per_task"
        env.process(self.controller(sends_tasks=not at_once))
        if at_once:
            env.process(self.arrivals())
        env.run(scenario.duration + scenario.drain)
        final_s = np.array([last_final_s(task.steps) if task.steps else task.final_s for task in self.tasks])
        return np.where(final_s <= env.now, final_s - self.world.created_s, np.nan)

    def controller(self, sends_tasks):
        """It decides once the farthest report is in. Cells that are equally far away act on the decision together."""
        scenario, env, cell_delays_s = self.scenario, self.env, self.delay_s[-1][len(self.servers) : -1]
        deciding_s = max(delays_s[-1] for delays_s in self.delay_s) + scenario.decision_time
        firsts = np.searchsorted(self.world.slot, range(len(self.decisions) + 1)).tolist()
        for slot, decision in enumerate(self.decisions):
            yield env.timeout(slot * scenario.slot - env.now)
            chosen, singly, row = decision.server.tolist(), decision.task_server.tolist(), 0
            orders = defaultdict(list)
            if sends_tasks:
                for task in self.tasks[firsts[slot] : firsts[slot + 1]]:
                    graph = self.graphs[task.task_class]
                    rows = len(graph[0]) if graph else 1
                    servers = singly[row : row + rows] if singly else [chosen[task.cell]] * rows
                    orders[cell_delays_s[task.cell]].append((task, servers))
                    row += rows
                for delay_s, placed in orders.items():
                    self.after(deciding_s + delay_s, self.dispatch, placed)
            else:
                for cell, delay_s in enumerate(cell_delays_s):
                    self.after(deciding_s + delay_s, self.chosen.__setitem__, cell, chosen[cell])
            if self.ledger:
                settings = np.flatnonzero(decision.validators).tolist(), decision.interval, decision.block_size
                self.after(deciding_s + self.delay_s[-1][self.ledger.proposer], self.ledger.ask_for, settings)

    def after(self, delay_s, action, *arguments):
        self.env.timeout(delay_s).callbacks.append(lambda _: action(*arguments))

    def arrivals(self):
        """Each task leaves as it arises, under the latest decision."""
        for task in self.tasks:
            yield self.env.timeout(max(task.created_s - self.env.now, 0))
            graph = self.graphs[task.task_class]
            self.dispatch([(task, [self.chosen[task.cell]] * (len(graph[0]) if graph else 1))])

    def dispatch(self, placed):
        """Send tasks, each with its server or those of its steps."""
        for task, servers in placed:
            if graph := self.graphs[task.task_class]:
                self.dispatch_steps(task, servers, *graph)
            else:
                task.server = servers[0]
                self.env.process(self.task(task))

    def dispatch_steps(self, task, servers, cycles, edges):
        terms = task.cell, task.task_class, task.created_s, task.deadline_s, task.bits, task.result_bits
        task.steps = [Step(work, *terms, server, outputs=[]) for work, server in zip(cycles, servers, strict=True)]
        for parent, child, bits in edges:
            task.steps[parent].outputs.append(Output(bits, task.steps[child]))
            task.steps[child].inputs_left += 1
        for step in task.steps:
            if step.inputs_left:
                step.has_inputs = self.env.event()
            self.env.process(self.task(step, has_parents=step.inputs_left > 0))

    def task(self, task, has_parents=False):
        """A step is played as a task is, but one with parents gets their outputs in place of a payload."""
        env, cell, server, back_in_s = self.env, task.cell, task.server, 0
        node = len(self.servers) + cell
        if has_parents:
            if server != LOCAL:
                yield env.timeout(self.delay_s[node][server])
            yield task.has_inputs
        elif server != LOCAL:
            yield from self.links.upload(task, cell, server)
        if server == LOCAL:
            yield from self.own_cpus[cell].run(task, rank=0)
        else:
            if self.held[server] >= self.buffers[server]:
                return
            self.held[server] += 1
            yield from self.cpus[server].run(task, self.rank(task, self.disciplines[server]))
            self.held[server] -= 1
            back_in_s = self.delay_s[server][node]
        for output in task.outputs:
            env.process(self.output(output, server, cell))
        if task.result_bits and server != LOCAL and not task.outputs:
            yield from self.links.download(task.result_bits, server, cell)
            back_in_s = 0
        # The result's last delay and the record's are one timeout, which keeps the baseline fast.
        if self.ledger:
            yield env.timeout(back_in_s + self.delay_s[node][self.ledger.proposer])
            self.ledger.submit(task)
        else:
            task.final_s = env.now + back_in_s

    def output(self, output, sender, cell):
        child, own = output.child, len(self.servers) + cell
        if sender == child.server:
            pass
        elif not output.bits:
            one, other = (own if cpu == LOCAL else cpu for cpu in (sender, child.server))
            yield self.env.timeout(self.delay_s[one][other])
        elif sender == LOCAL:
            yield from self.links.upload(output, cell, child.server)
        elif child.server == LOCAL:
            yield from self.links.download(output.bits, sender, cell)
        else:
            yield from self.links.send(output.bits, sender, child.server)
        child.inputs_left -= 1
        if not child.inputs_left:
            child.has_inputs.succeed()

    def rank(self, task, discipline):
        if discipline == "edf":
            return task.created_s + task.deadline_s
        return -self.priorities[task.task_class] if discipline == "priority" else 0

    def energy_j(self):
        """Of the radio and the CPU, for as much as was done. A server's idle power is not in it."""
        return self.over_steps(lambda step: self.cpu_j(step) + sum(map(self.radio_j, [step, *step.outputs])))

    def price(self):
        """A cell's own CPU is free."""
        per_gcycle = {LOCAL: 0} | {index: server.price_per_gcycle for index, server in enumerate(self.servers)}
        return self.over_steps(lambda step: per_gcycle[step.server] * self.cycles_done(step) / 1e9)

    def over_steps(self, cost):
        return np.array([sum(map(cost, task.steps or [task])) for task in self.tasks])

    def radio_j(self, message):
        return self.scenario.radio.power * min(message.upload_s, max(self.env.now - message.upload_started_s, 0))

    def cpu_j(self, task):
        if task.server == LOCAL:
            cells = self.scenario.cells
            return cells.energy_coefficient * cells.speed**2 * self.cycles_done(task)
        server = self.servers[task.server]
        core_w = (server.power.busy - server.power.idle) / server.cores
        return core_w * self.cycles_done(task) / server.speed

    def cycles_done(self, task):
        return (self.own_cpus[task.cell] if task.server == LOCAL else self.cpus[task.server]).cycles_done(task)


def steps_and_edges(graph):
    """Each step's cycles, and each edge's parent, child and bits."""
    edges = zip(graph.parent.tolist(), graph.child.tolist(), graph.bits.tolist(), strict=True)
    return graph.cycles.tolist(), sorted(edges)


def last_final_s(steps):
    """NaN unless all are final."""
    times_s = [step.final_s for step in steps]
    return math.nan if math.isnan(sum(times_s)) else max(times_s)
