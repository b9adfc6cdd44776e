"""A cell that attacks the chain, with whichever servers it needs signing its results."""

import itertools

from edgeledger.ledger.reputation import MAX_COUNT, MISMATCHED, NO_CHECKER, PASSED, UNANSWERED
from edgeledger.ledger.transactions import equivocation_transaction
from edgeledger.proto import ledger_pb2 as pb

FEED_S = 0.04


def random_tallies(rng, servers, most):
    """Well formed, about up to two servers."""
    tallies = []
    for server in rng.sample(range(servers), min(2, servers)):
        kind = rng.choice([PASSED, MISMATCHED, UNANSWERED]) if servers > 1 else UNANSWERED
        checkers = [NO_CHECKER] if kind == UNANSWERED else [each for each in range(servers) if each != server][:3]
        tallies += [(server, checker, kind, rng.randint(1, most)) for checker in checkers]
    return tallies


class HostileCell:
    """It runs no replica. `censors` are the validators that put its transactions in their blocks, and no others."""

    def __init__(self, cluster, node, rng, counts, censors):
        self._cluster, self._node, self._rng, self._counts, self._censors = cluster, node, rng, counts, censors
        del cluster.hosts[node]
        self._task_ids = itertools.count()
        self.is_feeding = self.has_flooded = False

    def _task(self, records=1, **claims):
        server = self._censors[0] if self._censors else "edge-0"
        return self._cluster.task(list(itertools.islice(self._task_ids, records)), self._node, server, **claims)

    def send_something_bad(self):
        """To all edge servers, or to some."""
        rng, edges = self._rng, self._cluster.genesis.edges
        makers = {
            "too many bits": lambda: self._task(bits=10**10),
            "too many records": lambda: self._task(1200),
            "too many cycles": lambda: self._task(cycles=2**63),
            "the largest allowed": lambda: self._task(self._cluster.genesis.caps.records),
            "too much evidence": lambda: self._cluster.evidence(self._node, [(0, NO_CHECKER, UNANSWERED, 2**32 - 1)]),
            "evidence against no server": lambda: self._cluster.evidence(self._node, [(99, 0, PASSED, 1)]),
            "damaged": lambda: self._task()[:-1] + b"?",
            "no evidence": lambda: equivocation_transaction(pb.Signed(signer=edges[0]), pb.Signed(signer=edges[0])),
        }
        name = rng.choice(list(makers))
        self._counts[f"hostile transactions: {name}"] += 1
        to = rng.choice([edges, rng.sample(edges, rng.randint(1, len(edges)))])
        self._cluster.push(self._node, [makers[name]()], to)

    def give_false_evidence(self):
        """Several reports at once, in any order, and again those that it or anyone else has had committed."""
        cluster, rng = self._cluster, self._rng
        self._counts["rounds of false evidence"] += 1
        servers = len(cluster.genesis.servers)
        reports = [cluster.evidence(self._node, random_tallies(rng, servers, MAX_COUNT)) for _ in range(3)]
        reports += [each.data for block in cluster.chain for each, _ in block.won if each.report]
        cluster.push(self._node, rng.sample(reports, len(reports)))

    def flood(self, blocks):
        """With transactions that each fill a block."""
        self._counts["floods"] += 1
        self.has_flooded = True
        self._cluster.push(self._node, [self._task(self._cluster.genesis.caps.records) for _ in range(blocks)])

    def keep_censors_busy(self):
        """So that they never miss a turn, and no timeout removes them."""
        self.is_feeding = bool(self._censors)
        self._feed()

    def _feed(self):
        if self.is_feeding:
            running = [node for node in self._censors if self._cluster[node]]
            hungry = [node for node in running if not self._cluster[node].status().mempool_records]
            if hungry:
                self._cluster.push(self._node, [self._task()], hungry)
            self._cluster.clock.call_at(self._cluster.clock.now() + FEED_S, self._feed)

    def rest(self):
        self.is_feeding = False
