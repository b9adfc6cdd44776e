"""A cell's view of its open tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from edgeledger.ledger.statements import Order
from edgeledger.model.system import FIFO, System
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.runtime.links import Channel
from edgeledger.scenario.schema.scenario import Scenario

PARCEL_S = 0.002
"""Parts share a parcel only while all of them together take this long to send and execute, which bounds the error."""
_MAX_PARCEL_PARTS = 500
REPLACEMENT = 1 << 16
"""Added to a part's index when a dispute has it done again, since the chain takes only one record for each index."""


@dataclass(slots=True, eq=False)
class Task:
    id: int
    bits: float
    cycles: float
    created_s: float
    deadline_s: float
    source: int
    task_class: int
    result_bits: float
    dispatched_s: float | None = None
    parts: list["Part"] = field(default_factory=list)
    shares: Sequence[float] = ()
    settled: bool = False
    earlier_results: Sequence[bytes] = ()
    """While a task that was final has a part done again: the results that it was final with."""


@dataclass(frozen=True, slots=True, eq=False)
class Duplex:
    """The two directions of one link, or of a cell's one radio."""

    up: Channel = field(default_factory=Channel)
    down: Channel = field(default_factory=Channel)


@dataclass(frozen=True, slots=True, eq=False)
class Route:
    server: int
    channels: Duplex
    """For a source's own CPU nothing is transmitted, and `up` keeps that CPU's backlog."""
    rate_bps: float
    """As the route was chosen."""
    power_w: float
    moving_upload_s: Callable[[float, float], float] | None = None
    """For a source that moves: how long that many bits take, from that start."""

    def upload_s(self, bits: float, start_s: float) -> float:
        return self.moving_upload_s(bits, start_s) if self.moving_upload_s else bits / self.rate_bps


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
    payloads: list[bytes] = field(default_factory=list)
    """From when its order is signed until it leaves."""
    done: wire.Done | None = None


def most_parcel_parts(scenario: Scenario, system: System) -> list[int]:
    """For each server, and last for a source's own CPU.

    A parcel is one job, which is right only where its tasks would run one after another: on one core, first come first
    served. It must also fit the smallest block, and its cell's share of the smallest buffer.
    """
    smallest_block = scenario.ledger.capacity(min(scenario.ledger.block_sizes))
    buffer_share = int(system.servers["buffer"].min()) // scenario.cells.count
    most = max(min(_MAX_PARCEL_PARTS, smallest_block, buffer_share), 1)
    return [*(most if cpu["cores"] == 1 and cpu["discipline"] == FIFO else 1 for cpu in system.servers), most]
