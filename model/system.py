"""A scenario as the parts of the one model: sources, CPUs, channels and the chain's terms.

This is where the two problems become one system. Nothing that reads a `System` needs to know which it came from.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edgeledger.model.capacity import agreement_hops
from edgeledger.model.device_model import DeviceModel
from edgeledger.model.records import record
from edgeledger.model.timeouts import longest_delay_s, slowest_link_bps, view_slack_s
from edgeledger.scenario.schema.scenario import Scenario

LOCAL = -1
"""In place of a server's index: the source's own CPU."""
DISCIPLINES = ("fifo", "shared", "edf", "priority")
FIFO, SHARED, EDF, PRIORITY = range(len(DISCIPLINES))
UNBOUNDED = 2**31 - 1
"""The buffer of a CPU that rejects nothing."""

CPU = record(
    ("speed_hz", "f8"),  # Of each core.
    ("joules_per_cycle", "f8"),  # Beyond what the CPU draws when idle.
    ("price_per_cycle", "f8"),
    ("tokens_per_cycle", "f8"),  # What the chain pays for executing or verifying.
    ("idle_w", "f8"),
    ("cores", "i8"),
    ("discipline", "i8"),  # An index into `DISCIPLINES`.
    ("buffer", "i8"),  # Tasks that it holds at once, those that run included.
)


class ChainTerms(NamedTuple):
    has_ledger: bool
    gathers_votes: bool
    """Whether votes go to the proposer alone, which sends certificates back, and not from all to all."""
    hops: int
    proposer_by_stake: bool
    seats_by_stake: bool
    """Otherwise the controller names the validators."""
    seats: int
    padding: bool
    header_bits: int
    record_bits: int
    record_ratio_ppm: int
    """A block's bits for each million offloaded ones. With 0, each record is charged `record_bits`."""
    signature_cycles: float
    mac_cycles: float
    verify_cycles_per_bit: float
    slack_s: float
    slowest_link_bps: float
    longest_delay_s: float


@dataclass(frozen=True)
class System:
    source_cells: NDArray[np.int64]
    """The cell that hosts each source."""
    splits: bool
    """Whether a decision shares a task between CPUs, over a channel for each source and server. Otherwise a task goes
    whole to one CPU, and a source has one channel."""
    servers: NDArray[Any]
    """Of `CPU`."""
    local: Any
    """The `CPU` that each source has, or None."""
    chain: ChainTerms

    @property
    def cpus(self) -> NDArray[Any]:
        """Each server's, and last the one that every source has, if any."""
        return self.servers if self.local is None else np.append(self.servers, self.local)

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        splits = scenario.problem == "devices"
        servers, local = _device_cpus(scenario) if splits else _cell_cpus(scenario)
        servers["speed_hz"] = [server.speed for server in scenario.servers]
        servers["cores"] = [server.cores for server in scenario.servers]
        default = "shared" if splits else "fifo"
        servers["discipline"] = [DISCIPLINES.index(server.discipline or default) for server in scenario.servers]
        source_cells = np.arange(scenario.sources) % scenario.cells.count
        return cls(source_cells, splits, servers, local, _chain_terms(scenario))


def queue_rank(discipline: int, priority: float, due_s: float) -> float:
    """Of the tasks that wait at a CPU, the lowest rank starts first, and among equals the one that came first.

    `due_s` is the time of the task's deadline.
    """
    return due_s if discipline == EDF else -priority if discipline == PRIORITY else 0.0


def verification_cycles(chain: ChainTerms, records: int, bits: float, proposing: bool) -> float:
    """What checking a block costs a validator. A problem has the terms of one paper, and zeros for the other's.

    Paper B has Eq 8 for the proposer and Eq 9 for the others. Paper A's Eq 14 charges only the others.
    """
    macs = (2 if proposing else 1) * records + 4 * (chain.seats - 1)
    by_size = 0.0 if proposing else bits * chain.verify_cycles_per_bit
    return records * chain.signature_cycles + macs * chain.mac_cycles + by_size


def _local_cpu(speed_hz: float, energy_coefficient: float) -> Any:
    return np.array([(speed_hz, energy_coefficient * speed_hz**2, 0, 0, 0, 1, FIFO, UNBOUNDED)], CPU)[0]


def _cell_cpus(scenario: Scenario) -> tuple[NDArray[Any], Any]:
    servers, cells = np.zeros(len(scenario.servers), CPU), scenario.cells
    for cpu, server in zip(servers, scenario.servers, strict=True):
        cpu["joules_per_cycle"] = (server.power.busy - server.power.idle) / (server.cores * server.speed)
        cpu["price_per_cycle"], cpu["idle_w"] = server.price_per_gcycle / 1e9, server.power.idle
        cpu["buffer"] = server.buffer
    return servers, _local_cpu(cells.speed, cells.energy_coefficient) if cells.speed else None


def _device_cpus(scenario: Scenario) -> tuple[NDArray[Any], Any]:
    servers, model = np.zeros(len(scenario.servers), CPU), DeviceModel.of(scenario)
    servers["joules_per_cycle"], servers["tokens_per_cycle"] = model.joules_per_cycle[1:], model.tokens_per_cycle()
    servers["buffer"] = UNBOUNDED
    return servers, _local_cpu(scenario.devices.speed, scenario.devices.energy_coefficient)


def _chain_terms(scenario: Scenario) -> ChainTerms:
    ledger, devices, paper_a = scenario.ledger, scenario.devices, scenario.problem == "devices"
    return ChainTerms(
        has_ledger=ledger.consensus != "none",
        gathers_votes=ledger.consensus == "hotstuff",
        hops=agreement_hops(scenario),
        proposer_by_stake=ledger.consensus == "pos",
        seats_by_stake=ledger.consensus == "pos" and paper_a,
        seats=scenario.seats,
        padding=ledger.padding,
        header_bits=round(ledger.header_size),
        record_bits=round(ledger.record_size),
        record_ratio_ppm=round(devices.record_ratio * 1e6) if paper_a else 0,
        signature_cycles=0.0 if paper_a else float(ledger.signature_cycles),
        mac_cycles=0.0 if paper_a else float(ledger.mac_cycles),
        verify_cycles_per_bit=float(devices.verify_cycles_per_bit) if paper_a else 0.0,
        slack_s=view_slack_s(scenario),
        slowest_link_bps=float(slowest_link_bps(scenario)),
        longest_delay_s=float(longest_delay_s(scenario)),
    )
