"""The sections of a scenario file. Defaults are paper B's."""

import re
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from edgeledger.scenario import limits
from edgeledger.scenario.schema.distribution import RandomBits, RandomCycles, RandomDuration
from edgeledger.scenario.schema.sources import ServerSites, Sites, Trace
from edgeledger.scenario.schema.units import (
    BitRate,
    Bits,
    Count,
    Cycles,
    CyclesPerBit,
    Duration,
    Hertz,
    Metres,
    Name,
    Number,
    PerSecond,
    Positive,
    Seconds,
    Section,
    Share,
    Watts,
    auto_or,
)

Position = tuple[Metres, Metres]
Interval = Annotated[Seconds, Field(le=limits.INTERVAL_S)]
_CHOICES = Field(min_length=1, max_length=limits.CHOICES)
_TAKEN_IDS = re.compile(r"controller|operator|cell-\d+|keys|cli|prometheus|grafana|gateway|localhost")


def _split_reference(value: object) -> object:
    if not isinstance(value, str):
        return value
    file, _, name = value.rpartition(":")
    if not file:
        raise ValueError("name the file and what to take from it, like mine.py:name")
    return {"file": file, "name": name}


class Code(Section):
    """A function or class in a user's Python file; `file.py:name` is short for it."""

    file: Path
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"


class TaskFunction(Code):
    exact: bool = True
    """Whether the same payload always gives the same bytes, so that an audit can compare them."""


class Server(Section):
    name: Name
    speed: Hertz
    buffer: Count = 100
    """Tasks that it holds at once, the running one included."""
    tier: Literal["edge", "cloud"] = "edge"
    cores: Count = 1
    position: Position | None = None
    stake: Annotated[Positive, Field(ge=1e-6, le=1e9)] = 1.0
    host: Name | None = None
    """The swarm host that runs it."""
    count: Count | None = Field(None, le=limits.SERVERS, exclude=True)
    """Stands for this many servers, named NAME-1, NAME-2 and so on. The loader writes them out."""
    sites: ServerSites | None = None
    """Stands for a server at each site in a file, or at its first `count`. The loader writes them out."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.sites and self.position:
            raise ValueError("give sites or a position, not both")
        return self

    @property
    def node(self) -> str:
        """An id that is safe as a host name, a file name and a metric label."""
        slug = re.sub(r"[^a-z0-9]+", "-", self.name.lower())[:23].strip("-")
        if slug == self.name and slug[0].isalpha() and not _TAKEN_IDS.fullmatch(slug):
            return slug
        digest = sha256(self.name.encode()).hexdigest()[:6]
        return f"{slug}-{digest}" if slug[:1].isalpha() else f"server-{digest}"


class Cells(Section):
    count: Annotated[Count, Field(le=limits.CELLS)] = 5
    server_choice: Literal["per_cell", "batch"] = "per_cell"
    buffer: Annotated[Literal["auto"] | Count, auto_or("a whole number above 0")] = "auto"
    """Open tasks that a cell holds at once. It rejects any more, which bounds its radio queue and the mempool."""
    sites: Sites | None = None


class Burst(Section):
    rate: PerSecond
    start: Share
    """The chance that a calm cell's burst starts in a slot."""
    end: Share
    """The chance that a burst ends in a slot."""


class Workload(Section):
    rate: PerSecond = 10.0
    """Poisson arrivals at each cell."""
    burst: Burst | None = None
    size: RandomBits = RandomBits(uniform=(1e5, 5e5))
    cycles: RandomCycles | None = None
    cycles_per_bit: Annotated[CyclesPerBit, Field(gt=0)] | None = None
    deadline: RandomDuration = RandomDuration(choice=(3.0, 4.0, 6.0, 8.0))
    deadline_per: Literal["task", "slot"] = "task"
    trace: Trace | None = None
    function: Annotated[TaskFunction, BeforeValidator(_split_reference, str | TaskFunction)] | None = None

    @property
    def mean_rate(self) -> float:
        """Tasks a second at each cell, over calm and bursts."""
        if self.trace:
            return self.trace.table.means["rate"]
        return self.rate + self.burst_share * (self.burst.rate - self.rate) if self.burst else self.rate

    @property
    def burst_share(self) -> float:
        """The share of slots that a cell spends in a burst."""
        return self.burst.start / (self.burst.start + self.burst.end) if self.burst and self.burst.start else 0.0

    @property
    def mean_bits(self) -> float:
        return self._traced.get("size") or self.size.mean

    @property
    def mean_cycles(self) -> float:
        if self._traced.keys() & {"cycles", "cycles_per_bit"}:
            return self._traced.get("cycles") or self.mean_bits * self._traced["cycles_per_bit"]
        return self.cycles.mean if self.cycles else self.mean_bits * (self.cycles_per_bit or 0.0)

    @property
    def mean_deadline(self) -> float:
        return self._traced.get("deadline") or self.deadline.mean

    @property
    def _traced(self) -> dict[str, float]:
        return self.trace.table.means if self.trace else {}

    @model_validator(mode="after")
    def _one_source_of_cycles(self) -> Self:
        traced = self.trace and (self.trace.cycles or self.trace.cycles_per_bit)
        if (self.cycles and self.cycles_per_bit) or not (self.cycles or self.cycles_per_bit or traced):
            raise ValueError("give exactly one of cycles and cycles_per_bit")
        return self


class Gain(Section):
    near: Positive = 1e-9
    far: Positive = 1e-10
    cloud: Positive = 1e-11
    near_distance: Annotated[Metres, Field(gt=0)] = 100.0
    """Where cells have sites, the gain to an edge server is `near` up to this distance, and then falls."""
    path_loss: Annotated[Positive, Field(le=8)] = 2.4
    """The power of the distance by which it falls."""


class Radio(Section):
    bandwidth: Hertz = 1e6
    power: Annotated[Watts, Field(gt=0)] = 0.1
    noise: Annotated[Watts, Field(gt=0)] = 1e-13
    interference: Watts = 9e-13
    gain: Gain = Gain()


class Pair(Section):
    between: tuple[Name, Name]
    rate: BitRate | None = None
    delay: Seconds | None = None


class Links(Section):
    rates: Annotated[tuple[BitRate, ...], _CHOICES] = (10e6, 20e6, 50e6)
    """The rates that a link between two servers moves among."""
    keep: Share = 0.8
    """The chance that such a link keeps its rate from one slot to the next."""
    delay: Seconds = 0.0
    pairs: tuple[Pair, ...] = ()


class Ledger(Section):
    consensus: Literal["pbft", "pos", "none"] = "pbft"
    validators: Count = 4
    intervals: Annotated[tuple[Interval, ...], _CHOICES] = (0.4, 0.6, 0.8, 1.2)
    block_sizes: Annotated[tuple[Bits, ...], _CHOICES] = (
        2e6,
        4e6,
        8e6,
        12e6,
        16e6,
    )
    record_size: Annotated[Bits, Field(ge=1)] = 240e3
    header_size: Bits = 8e3
    padding: bool = True
    """Whether a proposal crosses its links at the full block size, however few records it holds."""
    signature_cycles: Cycles = 2e6
    mac_cycles: Cycles = 1e6
    timeout: Duration = 2.0
    rule: Annotated[Code, BeforeValidator(_split_reference, str | Code)] | None = None
    audit_share: Share = 0.0

    def capacity(self, block_bits: float) -> int:
        """The records that fit in a block: δ in paper B, Eq 12."""
        return int((block_bits - self.header_size) // self.record_size)


class Reward(Section):
    objective: Literal["deadline", "paper-b"] = "deadline"
    """`deadline` pays for tasks that are on time, and more for quick ones. `paper-b` is that paper's Eq 20."""
    omega: Positive = 6.0
    """Under `paper-b`, a task must be final within this many block intervals: ω in Eq 13."""
    penalty: Annotated[Number, Field(ge=0)] = 2.0
    """What a task that is not on time costs: μ in paper B, Eq 20."""
    function: Annotated[Code, BeforeValidator(_split_reference, str | Code)] | None = None
