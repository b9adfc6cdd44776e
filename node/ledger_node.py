"""What servers and cells have in common: the scenario, a signing key and a replica of the ledger."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from prometheus_client import Counter

from edgeledger.ledger.errors import Rejected
from edgeledger.ledger.genesis import MICROTOKENS, Genesis
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.replica import Replica
from edgeledger.ledger.rules import make_rule
from edgeledger.ledger.state import BlockFacts, Committed
from edgeledger.ledger.store import SqliteStore
from edgeledger.model.system import System
from edgeledger.node import metrics
from edgeledger.node.meter import Meter
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.proto.mesh_pb2 import ChainReport, Envelope
from edgeledger.runtime.paths import Paths
from edgeledger.runtime.process import stop
from edgeledger.runtime.run import NodeRun, Role
from edgeledger.scenario.plugins import load_object
from edgeledger.scenario.schema.scenario import Scenario


def ledger_file(data: Path, run: str) -> Path:
    return data / f"{run}.sqlite"


class LedgerNode(Role):
    def __init__(self, run: NodeRun, figures: metrics.ReplicaMetrics) -> None:
        self.scenario = scenario = Scenario.model_validate_json(run.plan.scenario_json)
        super().__init__(run, scenario.slot)
        self.system = System.of(scenario)
        self.name = run.identity.name
        self.clock, self.links = run.clock, run.links
        if scenario.network:
            self.links.join_network(Paths(scenario, self.name))
        self.servers = [server.node for server in scenario.servers]
        self.function = function = scenario.workload.function
        self.audits = self.system.chain.has_ledger and (not function or function.can_be_audited)
        self.compares = bool(self.audits and function and function.compare)
        """Whether audits use the user's comparison, which needs the results themselves and not only their digests."""
        genesis = Genesis(run.plan.genesis)
        self.signer = Signer(genesis, self.name, run.identity.signing_seed)
        self.links.invalid += (Rejected,)
        self.meter = Meter(run, scenario)
        self._figures = figures
        self._totals: dict[Counter, int] = {}
        self._told_reputation: Mapping[str, float] = {}
        self.replica: Replica | None = None
        if self.system.chain.has_ledger:
            self.store = SqliteStore(ledger_file(run.data, run.plan.run), genesis)
            self.replica = Replica(
                self.signer,
                self.store,
                self.clock,
                send=self._count_and_send,
                on_block=self.on_block,
                verify=self.verify,
                rule=make_rule(load_object(own_rule)) if (own_rule := scenario.ledger.own_rule) else None,
                on_failure=lambda error: stop(f"the ledger cannot be stored: {error}"),
            )
            self.links.handlers[Envelope.LEDGER] = self.replica.receive

    def start(self, origin: float) -> None:
        super().start(origin)
        if self.replica:
            self.replica.start()

    def _count_and_send(self, peers: Sequence[str], data: bytes, charge_bits: float, height: int) -> None:
        if height:
            size_bytes = int(charge_bits) // 8 if charge_bits and self.scenario.links.emulate else len(data)
            self.run.tick.traffic.add(height=height, messages=len(peers), bytes=len(peers) * size_bytes)
        self.send_ledger(peers, data, charge_bits)

    def send_ledger(self, peers: Sequence[str], data: bytes, charge_bits: float) -> None:
        for peer in peers:
            self.links.send(peer, Envelope.LEDGER, data)

    def verify(self, facts: BlockFacts, as_proposer: bool, done: Callable[[], None]) -> None:
        done()

    def on_block(self, block: Committed) -> None:
        now_s = self.clock.now()
        proposed_s = min(max(block.proposed_s, 0.0), now_s)  # A faulty leader may write any time.
        self._figures.finality.observe(now_s - proposed_s)
        self._figures.height.set(block.height)
        self.run.tick.blocks.add(
            height=block.height,
            proposer=block.proposer,
            proposed_s=proposed_s,
            committed_s=now_s,
            records=block.facts.records,
            view=block.view,
            settings=block.settings.to_wire(),
            next=block.next_settings.to_wire(),
            convicted=block.convicted,
            reputation=self._news_of_reputation(block),
            slip_s=self.clock.slip_s,
        )

    def _news_of_reputation(self, block: Committed) -> list[float]:
        """Every server's after this block, or nothing if the operator has been told just that."""
        if block.reputation == self._told_reputation:
            return []
        self._told_reputation = block.reputation
        return [block.reputation[node] for node in self.servers]

    def chain_report(self) -> ChainReport | None:
        if not self.replica:
            return None
        state = self.replica.state
        return ChainReport(
            height=state.height,
            settings=state.settings.to_wire(),
            change_number=state.change_number,
            convicted=state.convicted,
            reputation=[state.reputation[node] for node in self.servers],
        )

    def update_metrics(self) -> None:
        if not self.replica:
            return
        state, status, figures = self.replica.state, self.replica.status(), self._figures
        figures.height.set(state.height)
        figures.mempool.set(status.mempool_records)
        figures.validator.set(self.name in state.settings.validators)
        figures.stake.set(state.balances.get(self.name, 0) / MICROTOKENS)
        figures.interval.set(state.settings.interval_s)
        figures.block_size.set(state.settings.block_bits / 8)
        totals = {
            figures.view_changes: status.view_changes,
            figures.unanimous: status.unanimous_blocks,
            figures.dropped: sum(status.dropped.values()),
        }
        for counter, total in totals.items():
            counter.inc(total - self._totals.get(counter, 0))
        self._totals = totals

    def describe(self, status: pb.NodeStatus) -> None:
        if self.replica:
            status.height = self.replica.state.height
            status.block_in_flight = self.replica.status().in_flight_records is not None

    def halt(self) -> None:
        super().halt()
        self.meter.stop()

    def close(self) -> None:
        if self.replica:
            self.replica.close()
