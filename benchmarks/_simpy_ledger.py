"""The ledger of the SimPy model: PBFT with a process for each validator, and votes as messages."""

import math
from collections import defaultdict, deque

import simpy

from benchmarks._simpy_cpus import AHEAD_OF_TASKS, Job


class Ledger:
    """It sets each submitted task's `final_s`: when its cell has the block with its record."""

    def __init__(self, env, scenario, cpus, delay_s, link_bps):
        self.env, self.scenario, self.cpus, self.delay_s, self.link_bps = env, scenario, cpus, delay_s, link_bps
        self.links = defaultdict(lambda: simpy.Resource(env))
        self.mempool, self.work = deque(), env.event()
        self.asked = (scenario.edges[: scenario.ledger.validators], 0, 0)
        self.has_last_block = [env.timeout(0) for _ in cpus]
        env.process(self.chain())

    def submit(self, task):
        self.mempool.append(task)
        self.wake()

    def ask_for(self, validators, interval, block_size):
        self.asked = (validators, interval, block_size)
        self.wake()

    def wake(self):
        if not self.work.triggered:
            self.work.succeed()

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

            yield from self.verify(proposer, count, macs_per_record=2)
            prepares, commits = ({voter: env.event() for voter in validators} for _ in range(2))
            for voter in validators:
                seat = self.validator(voter, proposer, count, bits, self.has_last_block[voter], prepares, commits)
                self.has_last_block[voter] = env.process(seat)
            yield self.has_last_block[proposer]
            for other in set(range(len(self.cpus))) - set(validators):
                self.send_block(other, self.delay_s[proposer][other] + joining_s)
            for task in records:
                task.final_s = env.now + self.delay_s[proposer][len(self.cpus) + task.cell]
            height += 1

    def send_block(self, server, takes_s):
        """To a server with no seat. Blocks apply in order, and it may still lack one from when it had a seat."""
        earlier, arrives = self.has_last_block[server], self.env.timeout(takes_s)
        self.has_last_block[server] = arrives if earlier.processed else earlier & arrives

    def verify(self, server, records, macs_per_record):
        ledger = self.scenario.ledger
        macs = macs_per_record * records + 4 * (ledger.validators - 1)
        if cycles := records * ledger.signature_cycles + macs * ledger.mac_cycles:
            yield from self.cpus[server].run(Job(cycles), AHEAD_OF_TASKS)

    def validator(self, voter, proposer, records, bits, has_last_block, prepares, commits):
        if voter != proposer:
            with self.links[proposer, voter].request() as turn:
                yield turn
                slot = min(int(self.env.now / self.scenario.slot), len(self.link_bps) - 1)
                yield self.env.timeout(bits / self.link_bps[slot, proposer, voter])
            yield self.env.timeout(self.delay_s[proposer][voter]) & has_last_block
        self.env.process(self.prepare(voter, records, prepares[voter], checked=voter == proposer))
        yield self.quorum(prepares, voter)
        commits[voter].succeed(self.env.now)
        yield self.quorum(commits, voter)

    def prepare(self, voter, records, vote, checked):
        if not checked:
            yield from self.verify(voter, records, macs_per_record=1)
        vote.succeed(self.env.now)

    def quorum(self, votes, listener):
        heard = [self.env.process(self.hear(vote, sender, listener)) for sender, vote in votes.items()]
        return simpy.events.Condition(self.env, lambda everyone, count: 3 * count >= 2 * len(everyone), heard)

    def hear(self, vote, sender, listener):
        cast_s = yield vote
        if (on_its_way_s := cast_s + self.delay_s[sender][listener] - self.env.now) > 0:
            yield self.env.timeout(on_its_way_s)
