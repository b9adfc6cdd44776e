"""The sections of a scenario file. Defaults are paper B's."""

import re
from hashlib import sha256
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from edgeledger.scenario import limits
from edgeledger.scenario.schema.code import Code, split_reference
from edgeledger.scenario.schema.rates import CellRates, Rate
from edgeledger.scenario.schema.sources import ServerSites, Sites
from edgeledger.scenario.schema.units import (
    BitRate,
    Bits,
    Count,
    Cycles,
    Duration,
    Hertz,
    Metres,
    Name,
    Number,
    Positive,
    Seconds,
    Section,
    Share,
    Watts,
    auto_or,
)

Position = tuple[Metres, Metres]
Interval = Annotated[Seconds, Field(le=limits.INTERVAL_S)]
Factor = Annotated[int, Field(ge=0, le=1000, strict=True)]
_CHOICES = Field(min_length=1, max_length=limits.CHOICES)
_TAKEN_IDS = re.compile(r"controller|net-relay|operator|cell-\d+|keys|cli|prometheus|grafana|gateway|localhost")


class Power(Section):
    idle: Watts = 0.0
    busy: Watts = 0.0
    """With every core at work. Between the two, the power rises in proportion to the busy cores."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.busy < self.idle:
            raise ValueError("busy must be at least idle")
        return self


class Server(Section):
    name: Name
    speed: Hertz
    buffer: Count = 100
    """Tasks that it holds at once, the running one included."""
    tier: Literal["edge", "cloud"] = "edge"
    cores: Count = 1
    discipline: Literal["fifo", "shared", "edf", "priority"] | None = None
    """Which waiting task gets the next free core, or `shared` for all at once. `fifo` in cells, `shared` in devices."""
    power: Power = Power()
    price_per_gcycle: Annotated[Number, Field(ge=0, le=1e12)] = 0.0
    range: Annotated[Metres, Field(gt=0)] | None = None
    """A device that is farther away cannot send to it."""
    position: Position | None = None
    at: Name | None = None
    """The router of `network` that it is attached to. In a map, that is a label or an id."""
    stake: Annotated[Positive, Field(ge=1e-6, le=1e9)] = 1.0
    host: Name | None = None
    """The host that runs it, in a swarm or on Kubernetes."""
    cpu_limit: Annotated[Positive, Field(ge=0.05, le=1024)] | None = None
    """The host's cores that its container may use, such as 0.5."""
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
    server_choice: Literal["per_task", "per_cell", "batch"] = "per_task"
    """What a decision names a server for. Under continuous arrivals the default is `per_cell`."""
    speed: Hertz | None = None
    """The cell's own CPU, which a decision names as server -1."""
    energy_coefficient: Annotated[Number, Field(ge=0)] = 1e-27
    """That CPU's joules for each cycle and squared hertz."""
    buffer: Annotated[Literal["auto"] | Count, auto_or("a whole number above 0")] = "auto"
    """Open tasks that a cell holds at once. It rejects any more, which bounds its radio queue and the mempool."""
    sites: Sites | None = None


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
    rate: CellRates | None = None
    """In place of the formula: the rate from a cell to any server, as one value or file, or one for each cell."""


class Pair(Section):
    between: tuple[Name, Name]
    rate: Rate | None = None
    """Only between a cell and a server may it come from a file."""
    delay: Seconds | None = None


class Links(Section):
    emulate: Annotated[bool, Field(strict=True)] = True
    """If false, live nodes add nothing to the real network, and the other keys are only estimates of it."""
    rates: Annotated[tuple[BitRate, ...], _CHOICES] = (10e6, 20e6, 50e6)
    """The rates that a link between two servers moves among."""
    keep: Share = 0.8
    """The chance that such a link keeps its rate from one slot to the next."""
    delay: Seconds = 0.0
    pairs: tuple[Pair, ...] = ()


class Reputation(Section):
    """How the chain turns evidence into a reputation."""

    forgetting: Share = 0.02
    """The share of all evidence that is forgotten at each block."""
    prior_good: Annotated[Factor, Field(ge=1)] = 1
    prior_bad: Annotated[Factor, Field(ge=1)] = 1
    """Every server counts as having passed and failed this many checks."""
    mismatch_weight: Factor = 10
    unanswered_weight: Factor = 2
    """How many passed checks one of these outweighs."""
    margin: Annotated[Share, Field(ge=1e-6)] = 0.2
    """Under `rule: reputation`, a smaller difference moves no seat and no turn."""


def _rule_reference(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    if value == "reputation":
        return value
    if isinstance(value, str) and ":" not in value:
        raise ValueError("must be reputation, or a class of your own, like mine.py:Name")
    return validate(Code.model_validate(split_reference(value)))


class Ledger(Section):
    consensus: Literal["pbft", "pos", "hotstuff", "none"] = "pbft"
    validators: Count = 4
    intervals: Annotated[tuple[Interval, ...], _CHOICES] = (0.4, 0.6, 0.8, 1.2)
    block_sizes: Annotated[tuple[Bits, ...], _CHOICES] = (2e6, 4e6, 8e6, 12e6, 16e6)
    record_size: Annotated[Bits, Field(ge=1)] = 240e3
    header_size: Bits = 8e3
    padding: bool = True
    """Whether a proposal crosses its links at the full block size, however few records it holds."""
    signature_cycles: Cycles = 2e6
    mac_cycles: Cycles = 1e6
    timeout: Duration = 2.0
    rule: Annotated[Literal["reputation"] | Code, WrapValidator(_rule_reference, str | Code)] | None = None
    audit_share: Share = 0.0
    reputation: Reputation = Reputation()

    @property
    def own_rule(self) -> Code | None:
        return self.rule if isinstance(self.rule, Code) else None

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
    energy_cost: Annotated[Number, Field(ge=0)] = 0.0
    """What each joule costs."""
    price_cost: Annotated[Number, Field(ge=0)] = 0.0
    """What each unit of the servers' prices costs."""
    function: Annotated[Code, BeforeValidator(split_reference, str | Code)] | None = None
