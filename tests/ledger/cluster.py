"""Production replicas on a fake clock, network and disk, with the ledger's promises checked at every step."""

import heapq
import itertools
from collections import Counter, defaultdict
from functools import cache, partial
from hashlib import sha256

from nacl.signing import SigningKey

from edgeledger.ledger.errors import StoreError
from edgeledger.ledger.evidence import evidence_transaction
from edgeledger.ledger.genesis import ChainSettings, Genesis
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.replica import Replica
from edgeledger.ledger.statements import Assignment, change_message, sign_order, sign_results, task_transaction
from edgeledger.ledger.store import Row, SqliteStore
from edgeledger.ledger.wire import FORMAT
from edgeledger.proto import ledger_pb2 as pb

HEADER_BITS, RECORD_BITS = 100, 1000
TASK_BITS, CYCLES = 8000, 10**9
DELAY_S = 0.005


class Violation(AssertionError):
    """The ledger broke a promise."""


def seed_of(node):
    return sha256(node.encode()).digest()


@cache
def public_key_of(node):
    return bytes(SigningKey(seed_of(node)).verify_key)


def edges(*numbers):
    return tuple(f"edge-{number}" for number in numbers)


def kind_of(message):
    kind = message.WhichOneof("kind")
    if kind not in ("vote", "certificate"):
        return kind
    signed = message.vote if kind == "vote" else message.certificate.votes[0]
    return "commit" if pb.Vote.FromString(signed.body).phase == pb.COMMIT else "prepare"


def bits_for(records):
    return HEADER_BITS + records * RECORD_BITS


def make_genesis(servers=4, validators=None, cells=1, interval_s=0.1, capacity=10, stakes=None, cloud=False, **terms):
    roles = dict.fromkeys(edges(*range(servers)), pb.EDGE)
    roles |= {"cloud": pb.CLOUD} if cloud else {}
    roles |= {f"cell-{number}": pb.CELL for number in range(cells)} | {"controller": pb.CONTROLLER}
    rate = terms.pop("microtokens_per_gcycle", 1000)
    members = [
        pb.Member(
            node=node,
            name=node,
            role=role,
            public_key=public_key_of(node),
            stake_microtokens=stake,
            microtokens_per_gcycle=rate,
        )
        for (node, role), stake in zip(
            roles.items(), itertools.chain(stakes or (), itertools.repeat(10_000)), strict=False
        )
    ]
    settings = ChainSettings(edges(*range(validators or servers)), interval_s, bits_for(capacity)).to_wire()
    records = terms.pop("max_order_records", capacity)
    caps = {"max_order_records": records, "max_order_bits": records * TASK_BITS, "max_order_cycles": records * CYCLES}
    defaults = {"protocol": "pbft", "rule": "pbft", "slack_s": 1.0, "poisson_lambda": 10}
    terms = {"format": FORMAT, "header_bits": HEADER_BITS, "record_bits": RECORD_BITS} | caps | defaults | terms
    return Genesis(pb.Genesis(members=members, settings=settings, **terms).SerializeToString())


class CheapSigner(Signer):
    """Signs with the digest itself, which already names the signer. Nothing in a simulation forges, so that will do."""

    def __init__(self, genesis, node, seed):
        super(Signer, self).__init__(genesis)
        self.node = node

    def _signature(self, digest):
        return digest

    def _is_signature(self, signature, digest, public_key):
        return signature == digest


class Timer:
    __slots__ = ("action",)

    def __init__(self, action):
        self.action = action

    def cancel(self):
        self.action = None


class FakeClock:
    def __init__(self):
        self.time_s = 0.0
        self._timers = []
        self._order = itertools.count()

    def now(self):
        return self.time_s

    def call_at(self, at_s, action):
        timer = Timer(action)
        heapq.heappush(self._timers, (at_s, next(self._order), timer))
        return timer

    def run(self, for_s, until=lambda: False):
        end_s = self.time_s + for_s
        while self._timers and self._timers[0][0] <= end_s:
            at_s, _, timer = heapq.heappop(self._timers)
            if timer.action:
                self.time_s = max(self.time_s, at_s)
                timer.action()
                if until():
                    return True
        self.time_s = end_s
        return until()


class FakeDisk:
    """Outlives its replica. `fate` says of each write whether the power fails "before" it lands, "after", or not."""

    def __init__(self):
        self.blocks = []
        self.saved = self._snapshot = None
        self._synced = 0, None, None
        self.fate = lambda final, promises: None

    def rows(self, first_height=1):
        return iter(self.blocks[first_height - 1 :])

    def promises(self, height):
        return self.saved if self.saved and self.saved.height == height else None

    def save(self, final, promises, sync):
        fate = self.fate(final, promises)
        if fate != "before":
            self.blocks += map(Row.of, final)
            self.saved = promises or self.saved
            if sync:
                self._synced = len(self.blocks), self.saved, self._snapshot
        if fate:
            raise StoreError("the power failed")

    def snapshot(self):
        return self._snapshot

    def save_snapshot(self, snapshot):
        self._snapshot = snapshot

    def lose_unsynced(self):
        height, self.saved, self._snapshot = self._synced
        del self.blocks[height:]

    def close(self):
        pass


class Host:
    """A machine that runs one node's replica. Twins are two hosts of one node."""

    def __init__(self, cluster, node, disk):
        self.cluster, self.node, self.disk = cluster, node, disk
        self.replica = self.behaviour = self.failure = None
        self.committed = []

    def start(self):
        cluster = self.cluster
        self.replica = Replica(
            cluster.signers[self.node],
            self.disk() if callable(self.disk) else self.disk,
            cluster.clock,
            send=partial(cluster.transmit, self),
            on_block=lambda committed: cluster.observe(self, committed),
            verify=cluster.verify,
            rule=cluster.rule,
            on_failure=self._fail,
            tail_bytes=cluster.tail_bytes,
        )
        self.committed = list(self.replica.history())
        for committed in self.committed:
            cluster.check(self, committed)
        self.replica.misbehave(self.behaviour)
        self.replica.start()

    def stop(self):
        if self.replica:
            self.replica.close()
        self.replica = None

    def _fail(self, error):
        self.failure = error
        self.cluster.on_crash(self)

    def receive(self, sender, data):
        if self.replica:
            self.replica.receive(sender, data)


class Cluster:
    """Every replica of a genesis. Tests steer it through `route`, which gives a message's delays: none loses it."""

    def __init__(self, genesis, signer=CheapSigner, rule=None, verify=None, disk=lambda node: FakeDisk()):
        self.genesis, self.rule, self.verify = genesis, rule, verify
        self.clock = FakeClock()
        self.signers = {node: signer(genesis, node, seed_of(node)) for node in genesis.members}
        self.hosts = {node: [Host(self, node, disk(node))] for node in genesis.replicas}
        self.route = lambda source, target, message, charge_bits: [DELAY_S]
        self.on_crash = Host.stop
        self.tail_bytes = None
        self.messages = Counter()
        """By height, those with which validators agreed on it."""
        self.faulty = set()
        self.chain = []
        self.recorded = {}
        self.votes = defaultdict(dict)
        self.report_numbers = Counter()
        self._reported = set()
        self._left_for = Counter()
        self._task_ids = itertools.count()
        self._change_numbers = itertools.count(1)

    # ---- Verbs

    def __getitem__(self, node):
        return self.hosts[node][0].replica

    def host(self, node):
        return self.hosts[node][0]

    def all_hosts(self):
        return [host for hosts in self.hosts.values() for host in hosts]

    def start(self):
        for host in self.all_hosts():
            host.start()
        return self

    def stop(self, *nodes):
        for node in nodes or self.hosts:
            self.host(node).stop()

    def restart(self, node):
        self.host(node).stop()
        self.host(node).start()

    def misbehave(self, node, behaviour):
        self.faulty.add(node)
        self.host(node).behaviour = behaviour
        self[node].misbehave(behaviour)

    def lose(self, lost=lambda source, target, message: False):
        """From now on lose exactly the messages that `lost` picks."""
        self.route = lambda source, target, message, _: [] if lost(source.node, target.node, message) else [DELAY_S]

    def partition(self, *nodes):
        self.lose(lambda source, target, message: (source in nodes) != (target in nodes))

    def emulate_links(self):
        """From now on lose nothing, and let a proposal take as long as the genesis says that it may."""
        self.route = lambda source, target, message, bits: [DELAY_S + self.genesis.crossing_s(bits)]

    def task(self, task_ids=None, cell="cell-0", server="edge-0", attempt=0, part=0, result=b"result", **claims):
        task_ids = [next(self._task_ids)] if task_ids is None else task_ids
        bits, cycles = claims.get("bits", TASK_BITS), claims.get("cycles", CYCLES)
        assignments = [Assignment(task_id, part, attempt, bits, cycles, 5, b"payload") for task_id in task_ids]
        order = sign_order(self.signers[cell], server, assignments)
        return task_transaction(order, sign_results(self.signers[server], order, [result] * len(assignments)))

    def evidence(self, cell, tallies):
        self.report_numbers[cell] += 1
        return evidence_transaction(self.signers[cell], self.report_numbers[cell], tallies)

    def submit(self, count=1, cell="cell-0", **details):
        for _ in range(count):
            assert self[cell].submit(self.task(cell=cell, **details))

    def push(self, sender, transactions, to=None):
        """Hand transactions to edge servers as a hostile member would, with no replica of its own to refuse them."""
        data = pb.Message(transactions={"transactions": transactions}).SerializeToString()
        for node in self.genesis.edges if to is None else to:
            for host in self.hosts[node]:
                host.receive(sender, data)

    def change(self, validators=(), interval_s=0.1, capacity=10, to=None):
        settings = ChainSettings(validators, interval_s, bits_for(capacity))
        number = next(self._change_numbers)
        self._change = change_message(self.signers["controller"], number, settings)
        self.repeat_change(to)
        return number

    def repeat_change(self, to=None):
        for node in to or self.genesis.edges:
            for host in self.hosts[node]:
                host.receive("controller", self._change)

    def run(self, for_s, until=lambda: False):
        return self.clock.run(for_s, until)

    def commit(self, blocks=1, within_s=30, **details):
        """Submit one task at a time, each until its cell holds it."""
        for _ in range(blocks):
            self.submit(**details)
            cell = self[details.get("cell", "cell-0")]
            assert self.run(within_s, lambda cell=cell: not cell.status().outbox_records), "no block came"
        self.run(4 * DELAY_S)

    def heights(self, *nodes):
        return [self[node].state.height for node in nodes or self.hosts if self[node]]

    # ---- The network, and the checks

    def transmit(self, source, to, data, charge_bits, height):
        self.messages[height] += len(to)
        message = pb.Message.FromString(data)
        if source.node not in self.faulty:
            self._check_votes_once(source.node, message)
        now = self.clock.time_s
        for node in to:
            for target in self.hosts.get(node, ()):
                for delay_s in self.route(source, target, message, charge_bits):
                    self.clock.call_at(now + delay_s, partial(target.receive, source.node, data))

    def _check_votes_once(self, node, message):
        kind = message.WhichOneof("kind")
        if kind == "timeout":
            left = pb.ViewChange.FromString(message.timeout.view_change.body)
            self._left_for[node, left.height] = max(self._left_for[node, left.height], left.view)
        votes = [message.vote] if kind == "vote" else [message.proposal.prepare] if kind == "proposal" else []
        for signed in message.certificate.votes if kind == "certificate" else votes:
            if signed.signer == node:
                vote = pb.Vote.FromString(signed.body)
                ballot = vote.height, vote.view, vote.phase
                # A leader's own vote is first seen in its certificate, perhaps long after it was cast.
                is_new = kind != "certificate" and ballot not in self.votes[node]
                if is_new and vote.view < self._left_for[node, vote.height]:
                    raise Violation(f"{node} voted at height {vote.height} in view {vote.view}, which it had left")
                if self.votes[node].setdefault(ballot, vote.block_hash) != vote.block_hash:
                    raise Violation(f"{node} voted twice at height {vote.height}, view {vote.view}")

    def observe(self, host, committed):
        if committed.height != len(host.committed) + 1:
            raise Violation(f"{host.node} applied block {committed.height} after {len(host.committed)}")
        host.committed.append(committed)
        self.check(host, committed)

    def check(self, host, committed):
        if committed.height <= len(self.chain):
            if committed.hash != self.chain[committed.height - 1].hash:
                raise Violation(f"{host.node} disagrees at height {committed.height}")
            return
        self.chain.append(committed)
        if framed := committed.convicted.keys() - self.faulty:
            raise Violation(f"honest {framed} convicted at height {committed.height}")
        for record in committed.records():
            key = record.cell, record.assignment.task_id, record.assignment.part
            if key in self.recorded:
                raise Violation(f"{key} recorded again at height {committed.height}")
            self.recorded[key] = record
        for report in (transaction.report[:2] for transaction, _ in committed.won if transaction.report):
            if report in self._reported:
                raise Violation(f"the report {report} counted again at height {committed.height}")
            self._reported.add(report)
        cheats = {node for node, offence in committed.convicted.items() if offence == "cheating"}
        if cheats:
            self.recorded = {key: record for key, record in self.recorded.items() if record.server not in cheats}


def on_disk(folder, genesis, **options):
    """A cluster with real signatures, whose files make `folder` a run folder."""
    (folder / "ledger").mkdir(parents=True)

    def disk(node):
        return partial(SqliteStore, folder / "ledger" / f"{node}.sqlite", genesis)

    return Cluster(genesis, Signer, disk=disk, **options).start()
