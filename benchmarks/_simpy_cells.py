"""The `cells` testbed as a plain SimPy model: a process for each task, and votes as messages. It has no faults.

It shares no logic with the twin, so it serves both as the speed baseline and as a check of the twin's results.
"""

import math
from collections import defaultdict, deque

import numpy as np
import simpy

from edgeledger.scenario.world import delays_s, draw_world, uplink_bps

VERIFICATION, TASK = 0, 1


class Testbed:
    """`decisions` has one `Decision` without a batch axis for each slot. `run` returns each task's latency, or NaN."""

    def __init__(self, scenario, seed, decisions):
        self.scenario, self.decisions, self.world = scenario, decisions, draw_world(scenario, seed)
        self.env = env = simpy.Environment()
        self.servers, self.delay_s, self.uplink_bps = (
            scenario.servers,
            delays_s(scenario).tolist(),
            uplink_bps(scenario).tolist(),
        )
        self.radios = [simpy.Resource(env) for _ in range(scenario.cells.count)]
        self.cpus = [simpy.PriorityResource(env) for _ in self.servers]
        self.links = defaultdict(lambda: simpy.Resource(env))
        self.held = [0] * len(self.servers)
        self.latency_s = np.full(len(self.world.slot), np.nan)
        self.mempool, self.work = deque(), env.event()
        self.asked = (scenario.edges[: scenario.ledger.validators], 0, 0)
        self.has_last_block = [env.timeout(0) for _ in self.servers]

    def run(self):
        self.env.process(self.controller())
        self.env.process(self.chain())
        self.env.run(self.scenario.duration + self.scenario.drain)
        return self.latency_s

    def controller(self):
        world, env = self.world, self.env
        firsts = np.searchsorted(world.slot, range(len(self.decisions) + 1))
        tasks = list(zip(world.cell.tolist(), world.bits.tolist(), world.cycles.tolist(), strict=True))
        for slot, decision in enumerate(self.decisions):
            yield env.timeout(slot * self.scenario.slot + 2 * self.scenario.links.delay - env.now)
            chosen, singly = decision.server.tolist(), decision.task_server.tolist()
            for task in range(firsts[slot], firsts[slot + 1]):
                cell, bits, cycles = tasks[task]
                server = singly[task - firsts[slot]] if singly else chosen[cell]
                env.process(self.task(task, cell, server, bits, cycles))
            self.asked = (np.flatnonzero(decision.validators).tolist(), decision.interval, decision.block_size)
            self.wake()

    def wake(self):
        if not self.work.triggered:
            self.work.succeed()

    def task(self, task, cell, server, bits, cycles):
        delay_s = self.delay_s[len(self.servers) + cell][server]
        with self.radios[cell].request() as turn:
            yield turn
            yield self.env.timeout(bits / self.uplink_bps[cell][server])
        yield self.env.timeout(delay_s)
        if self.held[server] < self.servers[server].buffer:
            self.held[server] += 1
            yield from self.compute(server, cycles, TASK)
            self.held[server] -= 1
            yield self.env.timeout(delay_s + self.scenario.links.delay)
            self.mempool.append((task, cell))
            self.wake()

    def compute(self, server, cycles, priority):
        if cycles:
            with self.cpus[server].request(priority) as turn:
                yield turn
                yield self.env.timeout(cycles / self.servers[server].speed)

    def chain(self):
        env, ledger = self.env, self.scenario.ledger
        settings, proposed_s, height = self.asked, -math.inf, 1
        joining_s = 2 * self.scenario.links.delay if len(self.scenario.edges) > 2 * ledger.validators else 0
        while True:
            validators, interval, size = settings
            proposer = validators[height % len(validators)]
            yield self.has_last_block[proposer]
            yield env.timeout(max(proposed_s + ledger.intervals[interval] - env.now, 0))
            while not self.mempool and self.asked == settings:
                self.work = env.event()
                yield self.work
            count = min(len(self.mempool), ledger.capacity(ledger.block_sizes[size]))
            records, proposed_s, settings = [self.mempool.popleft() for _ in range(count)], env.now, self.asked
            bits = ledger.block_sizes[size] if ledger.padding else ledger.header_size + count * ledger.record_size

            yield from self.compute(proposer, self.checking_cycles(count, macs_per_record=2), VERIFICATION)
            prepares, commits = ({voter: env.event() for voter in validators} for _ in range(2))
            for voter in validators:
                seat = self.validator(voter, proposer, count, bits, self.has_last_block[voter], prepares, commits)
                self.has_last_block[voter] = env.process(seat)
            yield self.has_last_block[proposer]
            for other in set(range(len(self.servers))) - set(validators):
                self.has_last_block[other] = env.timeout(self.delay_s[proposer][other] + joining_s)
            for task, cell in records:
                final_s = env.now + self.delay_s[proposer][len(self.servers) + cell]
                self.latency_s[task] = final_s - self.world.created_s[task]
            height += 1

    def checking_cycles(self, records, macs_per_record):
        ledger = self.scenario.ledger
        return (
            records * ledger.signature_cycles
            + (macs_per_record * records + 4 * (ledger.validators - 1)) * ledger.mac_cycles
        )

    def validator(self, voter, proposer, records, bits, has_last_block, prepares, commits):
        if voter != proposer:
            with self.links[proposer, voter].request() as turn:
                yield turn
                slot = min(int(self.env.now / self.scenario.slot), len(self.world.link_bps) - 1)
                yield self.env.timeout(bits / self.world.link_bps[slot, proposer, voter])
            yield self.env.timeout(self.delay_s[proposer][voter]) & has_last_block
        self.env.process(self.prepare(voter, records, prepares[voter], checked=voter == proposer))
        yield self.quorum(prepares, voter)
        commits[voter].succeed(self.env.now)
        yield self.quorum(commits, voter)

    def prepare(self, voter, records, vote, checked):
        if not checked:
            yield from self.compute(voter, self.checking_cycles(records, macs_per_record=1), VERIFICATION)
        vote.succeed(self.env.now)

    def quorum(self, votes, listener):
        heard = [self.env.process(self.hear(vote, sender, listener)) for sender, vote in votes.items()]
        return simpy.events.Condition(self.env, lambda everyone, count: 3 * count >= 2 * len(everyone), heard)

    def hear(self, vote, sender, listener):
        cast_s = yield vote
        yield self.env.timeout(max(cast_s + self.delay_s[sender][listener] - self.env.now, 0))
