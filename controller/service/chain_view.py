"""What the controller believes about the chain. It holds no replica, and takes no single node's word for it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.service.reports import Reports
from edgeledger.ledger.evidence import reputations
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.reputation import table_size
from edgeledger.ledger.terms import accusers_needed
from edgeledger.proto.mesh_pb2 import ChainReport, ServerReport


class NextBlock(NamedTuple):
    """How far the validators are with the block after the last final one."""

    proposer: str
    last_proposal_s: float = 0.0
    in_flight_records: int | None = None
    mempool_records: int = 0


class ChainView:
    def __init__(self, genesis: Genesis, servers: Sequence[str]) -> None:
        self._servers = servers
        self._witnesses_needed = accusers_needed(len(servers))
        at_first = reputations(genesis, [0] * table_size(len(genesis.cells), len(servers)), ())
        self.final = ChainReport(settings=genesis.settings.to_wire(), reputation=[at_first[node] for node in servers])
        """The state after the last final block."""
        self.next_block = NextBlock(genesis.edges[0])

    def update(self, reports: Reports, now_s: float) -> None:
        """Believe the highest state that more nodes report than may be lying. Without one, the last stands."""
        witnesses = Counter(chain.SerializeToString(deterministic=True) for chain in reports.chains.values())
        vouched = [ChainReport.FromString(data) for data, count in witnesses.items() if count >= self._witnesses_needed]
        self.final = max([self.final, *vouched][::-1], key=lambda chain: chain.height)
        in_step = {
            self._servers[index]: report
            for index, report in reports.servers.items()
            if reports.chains.get(index) == self.final
        }
        seats = self.final.settings.validators
        # Only validators see proposals and keep a mempool. The others still know who leads.
        informed = {node: report for node, report in in_step.items() if node in seats} or in_step
        if informed := {node: report for node, report in informed.items() if report.proposer in seats}:
            self.next_block = _next_block(informed, now_s)

    def alive(self, reports: Reports) -> NDArray[np.bool_]:
        """The servers that reported and are not convicted of cheating."""
        cheats = {node for node, offence in self.final.convicted.items() if offence == "cheating"}
        return np.array([index in reports.servers and node not in cheats for index, node in enumerate(self._servers)])


def _next_block(reports: dict[str, ServerReport], now_s: float) -> NextBlock:
    """Goes by the middle report, so that among three or more a liar's cannot lie outside the honest ones.

    Only the proposer knows of a proposal that is still on its way, so on that its word counts, within the records that
    the others hold and the time since the last proposal that they saw.
    """
    middle = (len(reports) - 1) // 2
    proposer = Counter(report.proposer for report in reports.values()).most_common(1)[0][0]
    waiting = sorted((each.mempool_records + each.in_flight_records for each in reports.values()), reverse=True)[middle]
    typical = sorted(reports.values(), key=_freshness, reverse=True)[middle]
    freshest = max(typical, reports.get(proposer, typical), key=_freshness)
    in_flight = min(freshest.in_flight_records, waiting)
    return NextBlock(
        proposer,
        min(max(freshest.last_proposal_s, typical.last_proposal_s), now_s),
        in_flight if freshest.HasField("in_flight_records") else None,
        waiting - in_flight,
    )


def _freshness(report: ServerReport) -> tuple[bool, float]:
    return report.HasField("in_flight_records"), report.last_proposal_s
