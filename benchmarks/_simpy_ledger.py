"""The ledger of the SimPy model: either protocol, with a process for each validator, and votes as messages."""

import itertools
import math
from collections import deque
from typing import NamedTuple

import simpy

from benchmarks._simpy_cpus import AHEAD_OF_TASKS, Job
from edgeledger.model.timeouts import longest_delay_s, slowest_link_bps, view_slack_s


class Block(NamedTuple):
    proposer: int
    records: int
    bits: float
    prepares: dict
    """An event for each validator, like `commits`."""
    commits: dict
    tallies: list | None
    """Where the proposer gathers the votes: the sending of its two certificates."""
    fetched: simpy.Event
    """By then a validator that still waits has the final block from a peer."""


class Ledger:
    """It sets each submitted task's `final_s`: when its cell has the block with its record."""

    def __init__(self, env, scenario, cpus, links):
        self.env, self.scenario, self.cpus, self.links, self.delay_s = env, scenario, cpus, links, links.delay_s
        self.lanes, self.work = {}, env.event()
        self.settings = self.asked = (list(scenario.edges[: scenario.ledger.validators]), 0, 0)
        self.proposer = None
        self.has_last_block = [env.timeout(0) for _ in cpus]
        env.process(self.chain())

    def submit(self, task):
        self.lanes.setdefault(task.cell, deque()).append(task)
        self.wake()

    def ask_for(self, settings):
        """The proposer hears of a change. Joiners hear of it from the controller too, and say that they are ready."""
        if joiners := set(settings[0]) - set(self.settings[0]):
            from_controller_s = self.delay_s[-1]
            ready_s = max(from_controller_s[joiner] + self.delay_s[joiner][self.proposer] for joiner in joiners)
            wait_s = max(ready_s - from_controller_s[self.proposer], 0)
            self.env.timeout(wait_s).callbacks.append(lambda _: self.take_change(settings))
        else:
            self.take_change(settings)

    def take_change(self, settings):
        self.asked = settings
        self.wake()

    def by_turns(self, most):
        rounds = itertools.zip_longest(*self.lanes.values())
        return list(itertools.islice((task for each in rounds for task in each if task), most))

    def remove(self, task):
        """Its cell's lane goes to the back of the line."""
        lane = self.lanes.pop(task.cell)
        lane.popleft()
        if lane:
            self.lanes[task.cell] = lane

    def wake(self):
        if not self.work.triggered:
            self.work.succeed()

    def chain(self):
        env, ledger = self.env, self.scenario.ledger
        proposed_s, bits, height = -math.inf, 0, 1
        slowest_bps, delay_s = slowest_link_bps(self.scenario), longest_delay_s(self.scenario)
        asking_s = view_slack_s(self.scenario) / 4 + 4 * delay_s
        joining_s = 2 * max(map(max, self.delay_s)) if len(self.scenario.edges) > 2 * ledger.validators else 0
        while True:
            validators, interval, size = self.settings
            self.proposer = proposer = validators[height % len(validators)]
            yield self.has_last_block[proposer]
            yield env.timeout(max(proposed_s + ledger.intervals[interval] - env.now, 0))
            while not self.lanes and self.asked == self.settings:
                self.work = env.event()
                yield self.work
            expected_s = max(env.now, proposed_s + bits / slowest_bps)
            fetched_s = expected_s + ledger.block_sizes[size] / slowest_bps + asking_s
            records, proposed_s, carried = self.by_turns(ledger.capacity(ledger.block_sizes[size])), env.now, self.asked
            count = len(records)
            bits = ledger.block_sizes[size] if ledger.padding else ledger.header_size + count * ledger.record_size

            yield from self.verify(proposer, count, macs_per_record=2)
            prepares, commits = ({voter: env.event() for voter in validators} for _ in range(2))
            tallies = self.gathered(proposer, prepares, commits) if ledger.consensus == "hotstuff" else None
            block = Block(proposer, count, bits, prepares, commits, tallies, fetched=env.event())
            for voter in validators:
                self.has_last_block[voter] = env.process(self.validator(voter, block, self.has_last_block[voter]))
            yield self.has_last_block[proposer]
            env.timeout(max(fetched_s - env.now, 2 * delay_s)).callbacks.append(block.fetched.trigger)
            for other in set(range(len(self.cpus))) - set(validators):
                self.send_block(other, self.delay_s[proposer][other] + joining_s)
            for task in records:
                task.final_s = env.now + self.delay_s[proposer][len(self.cpus) + task.cell]
                self.remove(task)
            self.settings, height = carried, height + 1

    def send_block(self, server, takes_s):
        """To a server with no seat. Blocks apply in order, and it may still lack one from when it had a seat."""
        earlier, arrives = self.has_last_block[server], self.env.timeout(takes_s)
        self.has_last_block[server] = arrives if earlier.processed else earlier & arrives

    def verify(self, server, records, macs_per_record):
        ledger = self.scenario.ledger
        macs = macs_per_record * records + 4 * (ledger.validators - 1)
        if cycles := records * ledger.signature_cycles + macs * ledger.mac_cycles:
            yield from self.cpus[server].run(Job(cycles), AHEAD_OF_TASKS)

    def validator(self, voter, block, has_last_block):
        """It ends when the validator has the final block."""
        env, proposer = self.env, block.proposer
        if voter != proposer:
            arrives = env.process(self.links.send(block.bits, proposer, voter))
            first = yield arrives | block.fetched
            yield has_last_block
            if arrives not in first:
                return
        env.process(self.prepare(voter, block.records, block.prepares[voter], checked=voter == proposer))
        yield env.process(self.vote(voter, block)) | block.fetched

    def vote(self, voter, block):
        for phase, votes in enumerate((block.prepares, block.commits)):
            if block.tallies:
                yield from self.hear(block.tallies[phase], block.proposer, voter)
            else:
                yield self.quorum(votes, voter)
            if votes is block.prepares:
                block.commits[voter].succeed(self.env.now)

    def gathered(self, leader, *phases):
        """For each phase, a process whose value is the time when the leader has a quorum and sends its certificate."""

        def gather(votes):
            yield self.quorum(votes, leader)
            return self.env.now

        return [self.env.process(gather(votes)) for votes in phases]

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
