"""One seed is one testbed, one storm of faults, and the calm after it.

    python -m tests.ledger.simulator --first 0 --seeds 2000

`Cluster` checks agreement, exactly-once, single votes and fair convictions at every step. In the calm, every task and
the last change must become final on every honest replica, while the Byzantine validators carry on. Then a hostile cell
does its worst, and an honest task must be final within the stated bound. No evidence that it invented may count.
Last, a dead server is asked to take a seat.

Every total is a plain count, so those of several runs can be added up.
"""

import argparse
import itertools
import json
import random
import time
from collections import Counter
from contextlib import suppress
from functools import partial

from edgeledger.ledger.errors import Rejected
from edgeledger.ledger.protocols import PROTOCOLS
from edgeledger.ledger.reputation import KINDS as KINDS_OF_EVIDENCE
from edgeledger.ledger.reputation import UNIT, counted
from edgeledger.ledger.statements import conviction_transaction, sign_mismatch
from edgeledger.ledger.terms import tolerated
from tests.ledger.bound import FinalityWatch
from tests.ledger.cluster import DELAY_S, Cluster, FakeDisk, Host, Violation, bits_for, kind_of, make_genesis
from tests.ledger.hostile import HostileCell, random_tallies

SLACK_S = 0.15
# The genesis states more than the calm network takes, since with less the storm's jitter causes many more resends.
STATED_DELAY_S = 0.03
STORMS_S = (1.0, 1.5, 3.0)
# Three Byzantine proposers in a row, each at the longest backoff, cost 12 s a block.
CALM_S = 120.0
KINDS = ("proposal", "prepare", "commit", "timeout", "waiting", "transactions", "blocks", "fetch", "ready", "change")
MOST_RECORDS = 6
LINK_BPS = bits_for(MOST_RECORDS) / 0.03
HOSTILE = "cell-0"
PROBE_ID = 1 << 40


class Simulation:
    def __init__(self, seed, protocol=None):
        self.random = rng = random.Random(seed)
        protocol = protocol or list(PROTOCOLS)[seed % len(PROTOCOLS)]
        self.seats = rng.choice([1, 2, 3, 4, 4, 4, 4, 5, 6, 7, 7, 8, 9, 10])
        servers = min(10, self.seats + rng.choice([0, 0, 1, 2]))
        rule = rng.choice(["pbft", "pos", "reputation"])
        faulty = rng.sample(range(servers), rng.choice([0, *[tolerated(self.seats)] * 2]))
        richest = faulty[:1] if rng.random() < 0.3 else []
        self.genesis = make_genesis(
            servers,
            self.seats,
            cells=rng.randint(2, 4),
            cloud=rng.random() < 0.3,
            interval_s=rng.choice([0, 0.1, 0.4]),
            capacity=rng.randint(1, MOST_RECORDS),
            max_order_records=MOST_RECORDS,
            stakes=[10**9 if index in richest else rng.randrange(5000) for index in range(servers)],
            nonce=b"%d" % seed,
            protocol=protocol,
            rule=rule,
            seats_by_stake=rule == "pos" and rng.random() < 0.5,
            record_ratio_ppm=rng.choice([0, 125_000]),
            slowest_link_bps=LINK_BPS,
            delay_s=0 if rng.random() < 0.05 else STATED_DELAY_S,
            slack_s=SLACK_S,
        )
        self.cluster = cluster = Cluster(self.genesis, verify=rng.choice([None, self._verify_slowly]))
        cluster.tail_bytes = rng.choice([None, 4000])
        self.cells = sorted(self.genesis.cells - {HOSTILE})
        self.stormy, self.storm_s = True, rng.choice(STORMS_S)
        self.tasks = {}
        self.honest_evidence = Counter()
        """By server and kind."""
        self.forgetful = set()
        self.last_change = None
        self.counts = Counter(["seeds", f"seeds with {self.seats:2} validators"])
        self.counts.update([f"seeds with the protocol {protocol}", f"seeds with the rule {rule}"])

        self.byzantine, self.censors = [self.genesis.edges[index] for index in faulty], []
        for node in self.byzantine:
            behaviour = rng.choice(["silent", "equivocate", "invalid", "twins", "twins", "censor"])
            if rule == "pos" and self.genesis.edges.index(node) in richest:
                behaviour = "censor"
            self.counts[f"Byzantine: {behaviour}"] += 1
            cluster.faulty.add(node)
            if behaviour == "twins":
                cluster.hosts[node].append(Host(cluster, node, FakeDisk()))
            elif behaviour == "censor":
                self.censors.append(node)
            else:
                cluster.host(node).behaviour = behaviour
        self.hostile = HostileCell(cluster, HOSTILE, rng, self.counts, self.censors)

        write_risk = rng.choice([0, 0, 0.02, 0.1])
        for host in cluster.all_hosts():
            host.disk.fate = partial(self._write_fate, write_risk)
        cluster.on_crash = self._crash
        cluster.route = self._route

    def run(self):
        self._storm()
        self._calm()
        self._probe()
        self._check_evidence()
        if self.random.random() < 0.3 and self.genesis.terms.rule != "reputation":
            self._ask_for_a_dead_server()
        return self._tally()

    def _storm(self):
        rng, cluster = self.random, self.cluster
        self._change_weather()
        cluster.start()
        events = [self._submit] * rng.randint(3, 7) + [self._change_weather] * rng.randint(1, 6)
        events += [self._reconfigure] * rng.choice([0, 1, 3]) + [self._kill] * rng.choice([0, 1, 4]) + [self._convict]
        events += [self.hostile.send_something_bad] * rng.choice([0, 0, 1, 2])
        events += [self._report] * rng.choice([0, 1, 3]) + [self.hostile.give_false_evidence] * rng.choice([0, 1, 3])
        for event in events:
            cluster.clock.call_at(rng.uniform(0, self.storm_s), event)
        self._submit()
        cluster.run(self.storm_s)

    def _calm(self):
        cluster, self.stormy = self.cluster, False
        self._settle()
        # Only a cell that crashed, or a task whose executor is convicted, even now, may need another attempt.
        convicted = None
        while convicted != (convicted := cluster[self.cells[0]].state.convicted):
            for (cell, task_id), server in self.tasks.items():
                if cell in self.forgetful or server == "cloud":
                    self._offer(cell, cluster.task([task_id], cell, attempt=9))
            self._settle()
        if lost := [key for key in self.tasks if (*key, 0) not in cluster.recorded]:
            raise Violation(f"tasks {lost} were lost")

    def _probe(self):
        """One honest task, against all that the faulty can do on a timely network."""
        rng, cluster, cell = self.random, self.cluster, self.cells[0]
        if rng.random() < 0.3:
            self.hostile.send_something_bad()
        if rng.random() < 0.2:
            self.hostile.give_false_evidence()
        if rng.random() < 0.1:
            self.hostile.flood(self.seats * len(self.genesis.replicas) + 5)
        self.hostile.keep_censors_busy()
        cluster[cell].submit(cluster.task([PROBE_ID], cell))
        self.counts["blocks that probes waited for"] += FinalityWatch(cluster).wait_for((cell, PROBE_ID, 0))
        self.hostile.rest()

    def _ask_for_a_dead_server(self):
        """It has lately said that it was ready, for another change."""
        rng, cluster, cell = self.random, self.cluster, self.cells[0]
        honest = [node for node in self.genesis.edges if node not in self.byzantine]
        if len(honest) < 2 or self.hostile.has_flooded:
            return
        self.counts["dead servers asked to join"] += 1
        dead, alive = rng.sample(honest, 2)
        self.last_change = partial(cluster.change, (alive,))
        self._settle()
        if dead in cluster[alive].state.settings.validators:
            raise Violation(f"{alive} was ready, and was not seated")
        cluster.stop(dead)
        cluster.run(rng.choice([0.01, 3]))
        cluster.change((dead, alive))
        cluster.run(2 * SLACK_S)
        if dead in cluster[alive].state.settings.validators:
            raise Violation(f"{dead} was seated after it had died")
        cluster[cell].submit(cluster.task([PROBE_ID + 1], cell))
        FinalityWatch(cluster).wait_for((cell, PROBE_ID + 1, 0))

    # ---- Faults

    def _change_weather(self):
        rng, hosts = self.random, self.cluster.all_hosts()
        self.side = {host: rng.random() < 0.5 for host in hosts}
        # A partition that cuts only some kinds of message is what leaves validators with different locks.
        self.cut = rng.choice([(), KINDS, rng.sample(KINDS, 3), ("commit", "blocks"), ("prepare", "blocks")])
        self.deaf = rng.choice([(), (), ("commit", "blocks"), rng.sample(KINDS, 2)])
        self.hearing = rng.choice(hosts)
        self.loss = rng.choice([0, 0, 0.05, 0.3])
        self.duplication = rng.choice([0, 0.1])
        self.jitter_s = rng.choice([0.001, 0.02, 0.02, SLACK_S])

    def _route(self, source, target, message, charge_bits):
        if self.hostile.is_feeding and target.node in self.censors and message.HasField("transactions"):
            return []  # The censors now listen to the hostile cell alone.
        delay_s = DELAY_S + charge_bits / LINK_BPS
        if not self.stormy:
            return [delay_s]
        chance, kind = self.random.random, kind_of(message)
        if kind in self.cut and self.side[source] != self.side[target]:
            return []
        if (kind in self.deaf and target is not self.hearing) or chance() < self.loss:
            return []
        delays = [delay_s + chance() * self.jitter_s]
        return [*delays, chance() * self.storm_s] if chance() < self.duplication else delays

    def _verify_slowly(self, facts, as_proposer, done):
        self._after(SLACK_S if self.stormy else SLACK_S / 4, done)

    def _after(self, at_most_s, action):
        self.cluster.clock.call_at(self.cluster.clock.now() + self.random.uniform(0, at_most_s), action)

    def _write_fate(self, risk, final, promises):
        if self.stormy and self.random.random() < risk:
            return self.random.choice(["before", "after"])
        return None

    def _kill(self):
        hosts = self.cluster.all_hosts()
        for host in self.random.sample(hosts, self.random.choice([1, 1, 2, len(hosts)])):
            if host.replica:
                self._crash(host)

    def _crash(self, host):
        self.counts["crashes"] += 1
        self.forgetful.add(host.node)
        host.stop()
        if self.random.random() < 0.5:
            host.disk.lose_unsynced()
        self._after(self.random.choice([0.01, 0.5]), host.start)

    # ---- Work

    def _offer(self, cell, transaction):
        if self.cluster[cell]:
            with suppress(Rejected):  # Another attempt is on the chain already.
                self.cluster[cell].submit(transaction)

    def _submit(self):
        rng = self.random
        cell, server = rng.choice(self.cells), rng.choice(self.genesis.servers[-2:])
        first = max(0, len(self.tasks) - rng.choice([0, 0, 1]))  # Now and then the orders overlap.
        task_ids = range(first, first + rng.randint(1, 3))
        for task_id in task_ids:
            if self.tasks.get((cell, task_id)) != "cloud":
                self.tasks[cell, task_id] = server
        self._offer(cell, self.cluster.task(task_ids, cell, server, attempt=rng.randrange(5)))

    def _report(self):
        """The honest cells have all seen the same."""
        tallies = random_tallies(self.random, len(self.genesis.servers), 5)
        for cell in self.cells:
            for server, _, kind, times in tallies:
                self.honest_evidence[server, kind] += times
            self._offer(cell, self.cluster.evidence(cell, tallies))

    def _reconfigure(self):
        rng = self.random
        chosen = rng.sample(self.genesis.edges, rng.randint(1, len(self.genesis.edges)))
        if sum(node in self.byzantine for node in chosen) > tolerated(len(chosen)):
            chosen = [node for node in chosen if node not in self.byzantine]
        self.last_change = partial(
            self.cluster.change, tuple(chosen), rng.choice([0, 0.1, 0.4]), rng.randint(1, MOST_RECORDS)
        )
        self.last_change(to=rng.sample(self.genesis.edges, rng.randint(1, len(self.genesis.edges))))

    def _convict(self):
        cluster = self.cluster
        if record := next((each for each in cluster.recorded.values() if each.server == "cloud"), None):
            cluster.faulty.add("cloud")
            mismatches = [sign_mismatch(cluster.signers[node], record, b"other") for node in self.genesis.edges]
            self._offer(record.cell, conviction_transaction(mismatches))

    # ---- The verdict

    def _settle(self):
        cluster = self.cluster
        number = self.last_change() if self.last_change else 0
        self.last_change = None
        for _ in range(round(CALM_S / SLACK_S)):
            cluster.run(SLACK_S)
            replicas = [cluster[node] for node in cluster.hosts if node not in self.byzantine]
            if not all(each and each.state.height == len(cluster.chain) for each in replicas):
                continue
            if replicas[0].state.change_number < number:
                cluster.repeat_change()
            elif not any(cluster[cell].status().outbox_records for cell in self.cells):
                return
        raise Violation(f"no progress after healing: heights {cluster.heights()}")

    def _check_evidence(self):
        table, cells, servers = self.cluster[self.cells[0]].state.evidence, self.genesis.cells, self.genesis.servers
        for server, kind in itertools.product(range(len(servers)), range(KINDS_OF_EVIDENCE)):
            if counted(table, len(cells), len(servers), server, kind) > self.honest_evidence[server, kind] * UNIT:
                raise Violation(f"invented evidence counts for {servers[server]}")

    def _tally(self):
        for block in self.cluster.chain:
            self.counts["blocks"] += 1
            self.counts["reports of evidence"] += sum(bool(transaction.report) for transaction, _ in block.won)
            self.counts["blocks after a view change"] += block.view > 0
            has_moved = block.settings.validators != block.next_settings.validators
            self.counts["changes of validators"] += has_moved
            self.counts["changes of validators by reputation"] += has_moved and self.genesis.terms.rule == "reputation"
            self.counts.update(f"convictions for {offence}" for offence in block.convicted.values())
        return self.counts


def simulate(seed, protocol=None):
    """Unless a protocol is given, the seeds take them in turn."""
    try:
        return Simulation(seed, protocol).run()
    except Exception as error:
        option = f" --protocol {protocol}" if protocol else ""
        error.add_note(f"Replay with: python -m tests.ledger.simulator --first {seed} --seeds 1{option}")
        raise


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=1000, help="how many")
    parser.add_argument("--protocol", choices=PROTOCOLS, help="for every seed; otherwise they take turns")
    parser.add_argument("--json", action="store_true", help="print only the totals, as one JSON object")
    arguments = parser.parse_args()
    totals = Counter()
    for seed in range(arguments.first, arguments.first + arguments.seeds):
        totals += simulate(seed, arguments.protocol)
        if seed % 1000 == 999 and not arguments.json:
            print(f"passed up to seed {seed}", flush=True)
    totals["CPU-seconds"] = round(time.process_time())
    if arguments.json:
        print(json.dumps(totals, sort_keys=True))
        return
    for name, count in sorted(totals.items()):
        print(f"{count:9,}  {name}")


if __name__ == "__main__":
    main()
