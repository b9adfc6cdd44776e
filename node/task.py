"""A cell's view of its open tasks."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from edgeledger.ledger.statements import Order, Parent, Results, step_of
from edgeledger.model.system import FIFO, System
from edgeledger.node.graph import StepGraph
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.runtime.links import Channel
from edgeledger.scenario.schema.scenario import Scenario

PARCEL_S = 0.002
"""Parts share a parcel only while all of them together take this long to send and execute, which bounds the error."""
_MAX_PARCEL_PARTS = 500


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
    graph: StepGraph | None = None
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
    """What one record is about: a whole task or a step of its graph in `cells`, a share of one in `devices`."""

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
    output: bytes | None = None
    """Under the user's comparison: the result itself, as its server sent it."""
    disputed: bytes | None = None
    """For a trial under that comparison: the result that it is to be compared with."""
    failure: str = ""
    """Why the task function gave no result."""
    on_trial: bool = False
    """It recomputes a disputed result, and is not one of its task's parts unless it overturns that."""
    input_digests: Sequence[bytes] = ()
    """For a step: the parents' results that `result` was computed from, or that it is to be computed from again."""
    answered: "Parcel | None" = None
    """For a step: the parcel that last came back, which is kept so that its output can be sent again."""
    withdrawn: bool = False
    """For a step: its task has ended, or another part has taken its place."""
    sendings: int = 0
    final_s: float = 0.0

    @property
    def first_index(self) -> int:
        """Its index or, for a replacement, that of the part that it replaces. The two have the same payload."""
        return step_of(self.index)

    @property
    def is_step(self) -> bool:
        """Whether it has its place in a graph. A step that is only computed again, beside its task, has none."""
        return self.task.graph is not None and self in self.task.parts[self.first_index : self.first_index + 1]

    @property
    def parents(self) -> tuple[Parent, ...]:
        return self.task.graph.parents[self.first_index] if self.task.graph else ()

    @property
    def awaits_inputs(self) -> bool:
        """Whether its order travels alone, and its parents send what it works on."""
        return bool(self.parents) and self.is_step

    @property
    def result_bits(self) -> float:
        """A share returns its share of the task's result. In a graph, each last step returns the whole."""
        task = self.task
        if task.graph:
            return 0.0 if task.graph.children[self.first_index] else task.result_bits
        return task.result_bits and task.result_bits * self.bits / task.bits

    def answered_parcel(self) -> "Parcel | None":
        """The one whose server signed for the step's present result."""
        parcel = self.answered
        return parcel if parcel and parcel.results and parcel.results.digests == [self.result] else None


class Handover(NamedTuple):
    """A parent's output is on its way to a step."""

    sender: int
    """A server, or `LOCAL` for the cell."""
    sent_s: float
    tries: int = 1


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
    results: Results | None = None
    children: Collection["Parcel"] = ()
    """For a step: those that its server was told to send the output to."""
    handovers: dict[int, Handover] = field(default_factory=dict)
    """For a step, by parent."""
    withdraw: Callable[[], bool] | None = None
    """Takes it out of the queue of the source's own CPU."""

    @property
    def upload_bits(self) -> float:
        return sum(part.bits for part in self.parts if not part.awaits_inputs)


def most_parcel_parts(scenario: Scenario, system: System) -> list[int]:
    """For each server, and last for a source's own CPU.

    A parcel is one job, which is right only where its tasks would run one after another: on one core, first come first
    served. It must also fit the smallest block, and its cell's share of the smallest buffer. Measured tasks are each
    timed alone.
    """
    if scenario.execution == "measured":
        return [1] * (len(system.servers) + 1)
    smallest_block = scenario.ledger.capacity(min(scenario.ledger.block_sizes))
    buffer_share = int(system.servers["buffer"].min()) // scenario.cells.count
    most = max(min(_MAX_PARCEL_PARTS, smallest_block, buffer_share), 1)
    return [*(most if cpu["cores"] == 1 and cpu["discipline"] == FIFO else 1 for cpu in system.servers), most]
