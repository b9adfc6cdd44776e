"""A cell's view of its open tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from edgeledger.ledger.statements import Order
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.runtime.links import Channel
from edgeledger.scenario.schema.scenario import Scenario

PARCEL_S = 0.002
"""Parts share a parcel only while all of them together take this long to send and execute, which bounds the error."""
_MAX_PARCEL_PARTS = 500
LOCAL = -1
"""In place of a server's index: the device does this part itself."""
REPLACEMENT = 1 << 16
"""Added to a part's index when a dispute has it done again, since the chain takes only one record for each index."""


@dataclass(slots=True, eq=False)
class Task:
    id: int
    bits: float
    cycles: float
    created_s: float
    deadline_s: float
    dispatched_s: float | None = None
    parts: list["Part"] = field(default_factory=list)
    shares: Sequence[float] = ()
    powers_w: Sequence[float] = ()
    settled: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Route:
    server: int
    channel: Channel
    rate_bps: float
    power_w: float


@dataclass(slots=True, eq=False)
class Part:
    """What one record is about: a whole task in `cells`, a share of one in `devices`."""

    task: Task
    index: int
    bits: float
    cycles: float
    route: Route
    attempt: int = 0
    parcel: "Parcel | None" = None
    cpu_s: float = 0.0
    late_s: float = 0.0
    """What hosts have added to its time."""
    final: bool = False
    redone: bool = False
    """A cheat did it first, and that record may be on the chain."""
    block: int = -1
    result: bytes = b""
    """The digest that the cell goes by: the chain's once it is final."""
    on_trial: bool = False
    """It recomputes a disputed result, and is not one of its task's parts unless it overturns that."""

    @property
    def first_index(self) -> int:
        """Its index or, for a replacement, that of the part that it replaces. The two have the same payload."""
        return self.index % REPLACEMENT


@dataclass(slots=True, eq=False)
class Parcel:
    """Parts that travel under one order. Usually there is one; tiny ones share the cost of a signature."""

    route: Route
    parts: list[Part]
    on_air_s: tuple[float, float] = (0.0, 0.0)
    """When its upload starts and ends."""
    arrives_s: float = 0.0
    order: Order | None = None
    done: wire.Done | None = None


def most_parcel_parts(scenario: Scenario) -> int:
    """A parcel must fit the smallest block, and its cell's share of the smallest buffer."""
    smallest_block = scenario.ledger.capacity(min(scenario.ledger.block_sizes))
    buffer_share = min(server.buffer for server in scenario.servers) // scenario.cells.count
    return min(_MAX_PARCEL_PARTS, smallest_block, buffer_share)
