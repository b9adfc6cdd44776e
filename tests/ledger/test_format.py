"""A second verifier, which follows docs/ledger-format.md, must accept what the ledger stores.

It covers the `pbft` rule with no convictions, task transactions and evidence.
It shares only the protobuf classes with the ledger.
"""

import sqlite3
from collections import Counter
from contextlib import closing
from hashlib import sha256

from nacl.signing import VerifyKey

from edgeledger.ledger.statements import Assignment, sign_orders, sign_results, task_transaction
from edgeledger.proto import ledger_pb2 as pb
from tests.ledger.cluster import edges, make_genesis, on_disk


def digest(*parts):
    return sha256(b"".join(parts)).digest()


def quorum(k):
    return (2 * k + 2) // 3


def merkle_root(transactions):
    level = [digest(b"\0", each) for each in transactions] or [digest()]
    while len(level) > 1:
        level = [digest(b"\1", *level[i : i + 2]) if level[i + 1 :] else level[i] for i in range(0, len(level), 2)]
    return level[0]


class Turns:
    def __init__(self):
        self.missed, self.absent_to, self.proposers = Counter(), Counter(), []

    def check(self, header, validators):
        h, k = header.height, len(validators)
        f = (k - 1) // 3
        recent = set(self.proposers[-4 * (f + 1) :])
        on_streak = recent if h > 4 * (f + 1) and len(recent) <= f else ()
        by_rule = [validators[(h + i) % k] for i in range(k)]
        leaders = sorted(by_rule, key=lambda node: 2 if node in on_streak else h <= self.absent_to[node])
        assert header.proposer == leaders[header.view % k]
        for node in leaders[: header.view]:
            self.missed[node] += 1
            self.absent_to[node] = h + 4 ** (min(self.missed[node], 6) - 1)
        self.missed[header.proposer] = self.absent_to[header.proposer] = 0
        self.proposers.append(header.proposer)


class Evidence:
    def __init__(self, genesis):
        self.terms, self.weights, self.numbers = genesis.reputation, Counter(), Counter()

    def add(self, reports):
        self.weights = Counter({key: weight * self.terms.keep_ppm // 10**6 for key, weight in self.weights.items()})
        for cell, report in reports:
            assert report.number > self.numbers[cell]
            self.numbers[cell] = report.number
            for tally in report.tallies:
                self.weights[tally.server, tally.kind, "cell", cell] += 1000 * tally.count
                if tally.HasField("checker"):
                    self.weights[tally.server, tally.kind, "checker", tally.checker] += 1000 * tally.count

    def trimmed(self, *row):
        return sum(sorted(weight for key, weight in self.weights.items() if key[:3] == row)[:-1])

    def reputation(self, server):
        passed, mismatched = (min(self.trimmed(server, kind, by) for by in ("cell", "checker")) for kind in (0, 1))
        terms, unanswered = self.terms, self.trimmed(server, 2, "cell")
        good = 1000 * terms.prior_good + passed
        bad = 1000 * terms.prior_bad + terms.mismatch_weight * mismatched + terms.unanswered_weight * unanswered
        return good * 10**6 // (good + bad)


def verify(file):
    """The recorded keys, and the number of changes of validators."""
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        (data,) = db.execute("SELECT genesis FROM genesis").fetchone()
        rows = db.execute("SELECT block, certificate FROM certificates JOIN blocks USING (height) ORDER BY height")
        chain = [(pb.Block.FromString(block), pb.Certificate.FromString(votes)) for block, votes in rows]
    genesis, chain_id = pb.Genesis.FromString(data), digest(data)
    members = {member.node: member for member in genesis.members}

    def opened(kind, form, signed):
        key = members[signed.signer].public_key
        covered = own = digest(chain_id, bytes([kind]), key, signed.body)
        if signed.path:
            node = digest(b"\0", own)
            for step in (signed.path[at : at + 33] for at in range(0, len(signed.path), 33)):
                node = digest(b"\1", step[1:], node) if step[0] else digest(b"\1", node, step[1:])
            covered = digest(chain_id, bytes([pb.ORDERS]), key, node)
        VerifyKey(key).verify(covered, signed.signature)
        return form.FromString(signed.body), own

    head, epoch, settings, asked, recorded = chain_id, 0, genesis.settings, genesis.settings.validators, set()
    balances = {node: each.stake_microtokens for node, each in members.items() if each.role in (pb.EDGE, pb.CLOUD)}
    turns, evidence, number = Turns(), Evidence(genesis), 0
    for height, (block, certificate) in enumerate(chain, 1):
        header, validators = pb.Header.FromString(block.header), set(settings.validators)
        assert (header.height, header.epoch, header.parent_hash) == (height, epoch, head)
        assert header.transactions_root == merkle_root(block.transactions)
        turns.check(header, settings.validators)
        head = digest(block.header)
        assert len({signed.signer for signed in certificate.votes} & validators) == quorum(len(validators))
        votes = [opened(pb.VOTE, pb.Vote, signed)[0] for signed in certificate.votes]
        assert {(v.phase, v.height, v.view, v.block_hash) for v in votes} == {(pb.COMMIT, height, votes[0].view, head)}

        cycles, records = dict.fromkeys(balances, 0), 0
        transactions = list(map(pb.Transaction.FromString, block.transactions))
        reports = [each.evidence for each in transactions if each.HasField("evidence")]
        evidence.add((signed.signer, opened(pb.EVIDENCE, pb.Evidence, signed)[0]) for signed in reports)
        for task in (each.task for each in transactions if each.HasField("task")):
            order, order_digest = opened(pb.ORDER, pb.Order, task.order)
            results, _ = opened(pb.RESULTS, pb.Results, task.results)
            assert (task.results.signer, results.order_digest) == (order.server, order_digest)
            assert len(order.bits) <= genesis.max_order_records and sum(order.bits) <= genesis.max_order_bits
            assert sum(order.cycles) <= genesis.max_order_cycles
            for task_id, part, work in zip(order.task_ids, order.parts, order.cycles, strict=True):
                records += 1
                cycles[order.server] += work * ((task.order.signer, task_id, part) not in recorded)
                recorded.add((task.order.signer, task_id, part))
        for node in validators - {header.proposer}:
            cycles[node] += (genesis.header_bits + records * genesis.record_bits) * genesis.verify_cycles_per_bit
        for node in balances:
            balances[node] += cycles[node] * members[node].microtokens_per_gcycle // 10**9
        accounts = [b"%d honest\n" % balance for balance in balances.values()]
        assert header.accounts_digest == digest(
            *accounts, *(b"%d\n" % evidence.reputation(n) for n in range(len(balances)))
        )

        wish = settings
        if header.HasField("change"):
            change, _ = opened(pb.CHANGE, pb.Change, header.change)
            assert change.number > number
            wish, number, asked = change.settings, change.number, change.settings.validators or asked
        readies = {each.signer: opened(pb.READY, pb.Ready, each)[0] for each in header.readies}
        fresh = {node for node, each in readies.items() if each.height >= height - 8 and each.change_number >= number}
        ready = set(asked) - validators <= fresh and len(fresh & set(asked)) >= quorum(len(asked))
        seated = [node for node in members if node in (asked if ready else validators)]
        assert header.next == pb.Settings(validators=seated, interval_s=wish.interval_s, block_bits=wish.block_bits)
        epoch += set(seated) != validators
        settings = header.next
    return recorded, epoch


def test_a_verifier_that_follows_the_manual_accepts_a_stored_chain(tmp_path, protocol):
    terms = {"keep_ppm": 900_001, "prior_good": 3, "prior_bad": 2, "mismatch_weight": 7, "unanswered_weight": 5}
    terms = {"verify_cycles_per_bit": 7777, "protocol": protocol, "reputation": terms | {"margin_ppm": 1}}
    cluster = on_disk(tmp_path, make_genesis(6, 4, cells=3, cloud=True, **terms))
    for n, cell in enumerate(["cell-0", "cell-1", "cell-2"]):
        cluster[cell].submit(cluster.evidence(cell, [(6, n, 0, 9 + n), (6, n % 2, 1, 1 + n), (2, -1, 2, 4 - n)]))
    cluster.commit()
    cluster.change(edges(5, 1, 2), capacity=5)
    cluster.submit(12, server="cloud")
    cluster.commit(task_ids=[12, 13], attempt=1)
    cluster.change(edges(0, 1, 2, 3, 4))
    cluster.commit(part=2)
    cluster.stop("edge-3")
    cluster.commit(20, part=3)
    assert sum(block.view for block in cluster.chain) > 1
    wanted = [("edge-0", [Assignment(task_id, 4, 0, 1, 1, 1, b"")]) for task_id in range(5)]
    for order in sign_orders(cluster.signers["cell-0"], wanted):
        cluster["cell-0"].submit(task_transaction(order, sign_results(cluster.signers["edge-0"], order, [b"result"])))
    cluster.commit(part=4)
    cluster.stop()
    assert verify(tmp_path / "ledger" / "cell-0.sqlite") == (set(cluster.recorded), 2)
