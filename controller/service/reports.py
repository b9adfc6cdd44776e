"""What the nodes told the controller about one slot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.ledger.terms import tolerated
from edgeledger.proto.mesh_pb2 import CellReport, Report, ServerReport
from edgeledger.scenario.schema.scenario import Scenario


def is_whole(report: Report, scenario: Scenario) -> bool:
    """Whether its columns have the lengths, and its indices the range, that an observation is built on."""
    servers, cell, server = len(scenario.servers), report.cell, report.server
    if report.HasField("server"):
        return len(server.link_bps) == len(server.link_backlogs_s) == servers and _knows_chain(server, scenario)
    rows = len(cell.task_ids)
    if {len(cell.bits), len(cell.cycles), len(cell.created_s), len(cell.deadlines_s)} != {rows}:
        return False
    if scenario.problem == "devices":
        return (len(cell.positions_m), len(cell.backlogs_s)) == (2 * rows, (servers + 1) * rows)
    in_range = all(-1 <= index < servers for index in cell.servers)
    return in_range and len(cell.stages) == len(cell.servers) == rows and len(cell.backlogs_s) == 1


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
        """Those that reported and are not convicted of cheating, by the word of more servers than may be lying."""
        witnesses = Counter(node for report in self.servers.values() for node in set(report.convicted))
        convicted = {node for node, count in witnesses.items() if count > tolerated(len(servers))}
        return np.array([index in self.servers and node not in convicted for index, node in enumerate(servers)])
