"""What the nodes told the controller about one slot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.ledger.terms import tolerated
from edgeledger.proto.mesh_pb2 import CellReport, ServerReport
from edgeledger.scenario.schema.scenario import Scenario


def is_valid_server_report(report: ServerReport, scenario: Scenario) -> bool:
    """Whether its columns have the lengths, and its settings the values, that an observation is built on."""
    whole = len(report.link_bps) == len(report.link_backlogs_s) == len(scenario.servers)
    return whole and _knows_chain(report, scenario)


def _knows_chain(report: ServerReport, scenario: Scenario) -> bool:
    ledger = scenario.ledger
    return ledger.consensus == "none" or (
        any(server.node == report.proposer for server in scenario.servers)
        and report.settings.interval_s in ledger.intervals
        and report.settings.block_bits in map(round, ledger.block_sizes)
    )


@dataclass
class Reports:
    slot: int
    cells: dict[int, CellReport] = field(default_factory=dict)
    servers: dict[int, ServerReport] = field(default_factory=dict)

    def tasks(self, name: str, dtype: type = float) -> NDArray[Any]:
        """One column of every cell's table, end to end."""
        return np.array([value for report in self.cells.values() for value in getattr(report, name)[:]], dtype=dtype)

    def of_servers(self, name: str, if_silent: NDArray[Any]) -> NDArray[Any]:
        """One field of each server's report, in a copy of what stands for those that sent none."""
        values = if_silent.copy()
        for server, report in self.servers.items():
            values[server] = getattr(report, name)
        return values

    def alive(self, servers: Sequence[str]) -> NDArray[np.bool_]:
        """Those that reported and are not convicted of cheating, according to more servers than may be lying."""
        witnesses = Counter(node for report in self.servers.values() for node in set(report.convicted))
        convicted = {node for node, count in witnesses.items() if count > tolerated(len(servers))}
        return np.array([index in self.servers and node not in convicted for index, node in enumerate(servers)])
