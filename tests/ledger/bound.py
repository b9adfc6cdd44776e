"""Holds a cluster on a timely network to the bound on finality in docs/ledger.md, and to each step that proves it."""

from collections import Counter

from edgeledger.ledger.protocols import protocol_of
from edgeledger.ledger.terms import finality_blocks, first_timeout_s, longest_height_s, streak_heights
from tests.ledger.cluster import DELAY_S, Violation


class FinalityWatch:
    """Make one just after an honest cell with nothing else open has submitted a task."""

    def __init__(self, cluster):
        self._cluster, self._senders = cluster, len(cluster.genesis.replicas)
        self._settings = cluster.chain[-1].next_settings if cluster.chain else cluster.genesis.settings
        self._arrives_s = cluster.clock.now() + DELAY_S
        self._start_counting()

    def _start_counting(self):
        self._blocks = self._faulty_in_a_row = 0
        self._led = Counter()

    def wait_for(self, key):
        """Returns how many blocks it took. The bound is for one committee, so the counts start again with a new one."""
        cluster = self._cluster
        first = seen = len(cluster.chain)
        while key not in cluster.recorded:
            if not cluster.run(self._longest_height_s(), lambda seen=seen: len(cluster.chain) > seen):
                raise Violation(f"past the bound: no block came in {self._longest_height_s():.1f} s")
            for block in cluster.chain[seen:]:
                self._count(block)
                # A lone validator with no interval makes many blocks in one instant, and the later ones do not count.
                if any((each.cell, each.assignment.task_id, each.assignment.part) == key for each in block.records()):
                    break
            seen = len(cluster.chain)
        return seen - first

    def _longest_height_s(self):
        genesis, settings = self._cluster.genesis, self._settings
        crossing_s = genesis.crossing_s(genesis.largest_block_bits(settings.block_bits))
        delay_s = max(genesis.terms.delay_s, DELAY_S)
        timeout_s = first_timeout_s(genesis.terms.slack_s, crossing_s, delay_s, protocol_of(genesis).hops)
        return longest_height_s(len(settings.validators), settings.interval_s, timeout_s)

    def _count(self, block):
        voters, is_faulty = len(block.settings.validators), block.proposer in self._cluster.faulty
        self._blocks += self._blocks == 0 or block.proposed_s > self._arrives_s
        self._faulty_in_a_row = self._faulty_in_a_row + 1 if is_faulty else 0
        # All the blocks that were made before the task arrived count as the first.
        self._led[block.proposer] += not is_faulty and self._blocks > 1
        if self._faulty_in_a_row > streak_heights(voters):
            raise Violation(f"past the bound: faulty validators led {self._faulty_in_a_row} blocks in a row")
        if self._led[block.proposer] > self._senders:
            raise Violation(f"past the bound: {block.proposer} left the task out of more blocks than there are senders")
        if self._blocks > finality_blocks(voters, self._senders):
            raise Violation(f"past the bound: the task has waited for {self._blocks} blocks")
        if block.next_settings.validators != block.settings.validators:
            self._start_counting()
        self._settings = block.next_settings
