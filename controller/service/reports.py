"""What the nodes told the controller about one slot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.proto.mesh_pb2 import CellReport, ChainReport, ServerReport
from edgeledger.scenario.schema.scenario import Scenario


def is_valid_server_report(report: ServerReport, scenario: Scenario) -> bool:
    """Whether its columns have the lengths, and its numbers the range, that an observation is built on."""
    whole = len(report.link_bps) == len(report.link_backlogs_s) == len(scenario.servers)
    amounts = report.speed_hz, report.queue_cycles, report.head_cycles, report.last_proposal_s, *report.link_backlogs_s
    in_range = _are_amounts(*amounts) and all(rate_bps >= 0 for rate_bps in report.link_bps)
    return whole and in_range and has_measured_links(report, scenario)


def has_measured_links(report: ServerReport | CellReport, scenario: Scenario) -> bool:
    """Whether it has the rate and the delay to each server that an observation needs on real links."""
    if scenario.links.emulate:
        return True
    whole = len(report.link_bps) == len(report.link_delays_s) == len(scenario.servers)
    return whole and _are_amounts(*report.link_delays_s) and all(rate_bps > 0 for rate_bps in report.link_bps)


def is_valid_evidence(report: CellReport, servers: int) -> bool:
    seen = report.seen.items()
    return all(server < servers and _are_amounts(each.served_cycles, each.served_s) for server, each in seen)


def is_valid_chain_report(report: ChainReport, scenario: Scenario) -> bool:
    ledger, settings = scenario.ledger, report.settings
    return (
        len(report.reputation) == len(scenario.servers)
        and all(0 <= reputation <= 1 for reputation in report.reputation)
        and set(settings.validators) <= {server.node for server in scenario.servers}
        and (
            scenario.problem == "devices"
            or (settings.interval_s in ledger.intervals and settings.block_bits in map(round, ledger.block_sizes))
        )
    )


def _are_amounts(*numbers: float) -> bool:
    return all(0 <= number < math.inf for number in numbers)


@dataclass
class Reports:
    slot: int
    cells: dict[int, CellReport] = field(default_factory=dict)
    servers: dict[int, ServerReport] = field(default_factory=dict)
    chains: dict[int, ChainReport] = field(default_factory=dict)
    """Of servers and cells alike, by their place in `Scenario.nodes`."""
    link_backlogs_s: Sequence[float] = ()
    """The relay's, for each link of a network."""

    def tasks(self, name: str, dtype: type = float) -> NDArray[Any]:
        """One column of every cell's table, end to end."""
        return np.array([value for report in self.cells.values() for value in getattr(report, name)[:]], dtype=dtype)

    def of_servers(self, name: str, if_silent: NDArray[Any]) -> NDArray[Any]:
        """One field of each server's report, in a copy of what stands for those that sent none."""
        values = if_silent.copy()
        for server, report in self.servers.items():
            values[server] = getattr(report, name)
        return values
