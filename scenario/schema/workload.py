"""The `workload` section: when tasks arise, and what they ask for."""

from collections.abc import Callable
from statistics import fmean
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from edgeledger.scenario import limits
from edgeledger.scenario.schema.code import TaskFunction, split_reference
from edgeledger.scenario.schema.distribution import RandomBits, RandomCycles, RandomDuration
from edgeledger.scenario.schema.graph import Graph, TaskGraph
from edgeledger.scenario.schema.sources import Counts, Trace
from edgeledger.scenario.schema.units import CyclesPerBit, Name, Number, PerSecond, Positive, Section, Share

Rates = Annotated[
    Annotated[PerSecond, Tag("constant")] | Annotated[tuple[PerSecond, ...], Field(min_length=1), Tag("each")],
    Discriminator(lambda given: "each" if isinstance(given, list | tuple) else "constant"),
]
"""One rate for all sources, or one for each."""


class Burst(Section):
    rate: PerSecond
    start: Share
    """The chance that a calm cell's burst starts in a slot."""
    end: Share
    """The chance that a burst ends in a slot."""


class TaskClass(Section):
    """What a class leaves out comes from `workload`."""

    name: Name
    rate: Rates | None = None
    burst: Burst | None = None
    size: RandomBits | None = None
    cycles: RandomCycles | None = None
    cycles_per_bit: Annotated[CyclesPerBit, Field(gt=0)] | None = None
    graph: Graph | None = None
    """The steps of each task, in place of `cycles`."""
    deadline: RandomDuration | None = None
    result_size: RandomBits | None = None
    priority: Annotated[Number, Field(ge=-1e9, le=1e9)] = 0.0
    """Under `discipline: priority`, the higher goes first."""
    weight: Annotated[Positive, Field(le=1e9)] = 1.0
    """What its tasks' pay and penalty are multiplied by."""

    @model_validator(mode="after")
    def _one_source_of_cycles(self) -> Self:
        if self.cycles and self.cycles_per_bit:
            raise ValueError("give cycles or cycles_per_bit, not both")
        if self.graph and (self.cycles or self.cycles_per_bit):
            raise ValueError("the steps of its graph give the work; remove cycles and cycles_per_bit")
        return self


class Demand(Section):
    """The keys that `workload` gives for all tasks, and that a class may replace."""

    rate: Rates = 10.0
    """Poisson arrivals at each cell or device."""
    burst: Burst | None = None
    size: RandomBits = RandomBits(uniform=(1e5, 5e5))
    cycles: RandomCycles | None = None
    cycles_per_bit: Annotated[CyclesPerBit, Field(gt=0)] | None = None
    deadline: RandomDuration = RandomDuration(choice=(3.0, 4.0, 6.0, 8.0))
    result_size: RandomBits | None = None
    """Of the result that travels back. Left out, a result takes only the link's delay."""

    @property
    def burst_share(self) -> float:
        """The share of slots that a source spends in a burst."""
        return self.burst.start / (self.burst.start + self.burst.end) if self.burst and self.burst.start else 0.0

    @property
    def rates(self) -> tuple[float, ...]:
        """Tasks a second over calm and bursts: one figure for all sources, or one for each."""
        calm = self.rate if isinstance(self.rate, tuple) else (self.rate,)
        return tuple(rate + self.burst_share * (self.burst.rate - rate) for rate in calm) if self.burst else calm

    @property
    def drawn_cycles(self) -> float:
        """Their mean."""
        return self.cycles.mean if self.cycles else self.size.mean * (self.cycles_per_bit or 0.0)


class Workload(Demand):
    deadline_per: Literal["task", "slot"] = "task"
    arrivals: Literal["slot", "continuous"] = "slot"
    """Whether a slot's tasks all arise at its start, or each at its own instant."""
    classes: Annotated[tuple[TaskClass, ...], Field(max_length=limits.CLASSES)] = ()
    trace: Trace | None = None
    counts: Counts | None = None
    """The loader turns these into tasks and puts them in `trace`, so that engines know only that key."""
    function: Annotated[TaskFunction, BeforeValidator(split_reference, str | TaskFunction)] | None = None

    @property
    def demands(self) -> list[Demand]:
        """Each class's, with what it leaves out filled in. A workload without classes is its own one class."""
        return [self._demand_of(each) for each in self.classes] or [self]

    def _demand_of(self, task_class: TaskClass) -> Demand:
        own = {name: value for name, value in task_class if name in Demand.model_fields and value is not None}
        if task_class.graph:
            own["cycles"] = RandomCycles(constant=task_class.graph.total_cycles)
        displaced = {"cycles": None, "cycles_per_bit": None} if own.keys() & {"cycles", "cycles_per_bit"} else {}
        return self.replace(**displaced | own)

    @property
    def has_graphs(self) -> bool:
        return any(each.graph for each in self.classes)

    @property
    def graphs(self) -> list[TaskGraph | None]:
        """Each class's, or None where a task is one piece of work."""
        return [each.graph.arrays if each.graph else None for each in self.classes] or [None]

    @property
    def weights(self) -> list[float]:
        return [each.weight for each in self.classes] or [1.0]

    @property
    def priorities(self) -> list[float]:
        return [each.priority for each in self.classes] or [0.0]

    @property
    def mean_rate(self) -> float:
        """Tasks a second at a source, over all sources and classes, and over calm and bursts."""
        return self.trace.table.means["rate"] if self.trace else sum(fmean(each.rates) for each in self.demands)

    @property
    def mean_bits(self) -> float:
        return self._traced.get("size") or self._mean(lambda demand: demand.size.mean)

    @property
    def mean_cycles(self) -> float:
        if self._traced.keys() & {"cycles", "cycles_per_bit"}:
            return self._traced.get("cycles") or self.mean_bits * self._traced["cycles_per_bit"]
        if "size" in self._traced and self.cycles_per_bit:
            return self.mean_bits * self.cycles_per_bit
        return self._mean(lambda demand: demand.drawn_cycles)

    @property
    def mean_deadline(self) -> float:
        return self._traced.get("deadline") or self._mean(lambda demand: demand.deadline.mean)

    @property
    def mean_result_bits(self) -> float:
        return self._mean(lambda demand: demand.result_size.mean if demand.result_size else 0.0)

    @property
    def mean_records(self) -> float:
        """Of a task, which has one for each step of its graph."""
        return self._mean_over_classes([len(each.graph.table.ids) if each.graph else 1 for each in self.classes] or [1])

    @property
    def mean_uploaded_bits(self) -> float:
        """Of a task that is offloaded whole. Each first step of a graph has its own upload."""
        if not self.has_graphs:
            return self.mean_bits
        uploads = [len(graph.names) - len(set(graph.child)) if graph else 1 for graph in self.graphs]
        return self._mean_over_classes([n * each.size.mean for n, each in zip(uploads, self.demands, strict=True)])

    def _mean(self, of: Callable[[Demand], float]) -> float:
        """Over the tasks of all classes."""
        return self._mean_over_classes(list(map(of, self.demands)))

    def _mean_over_classes(self, values: list[float]) -> float:
        if not self.classes:
            return values[0]
        rates = [fmean(demand.rates) for demand in self.demands]
        return fmean(values, rates if any(rates) else None)

    @property
    def _traced(self) -> dict[str, float]:
        return self.trace.table.means if self.trace else {}

    @model_validator(mode="after")
    def _one_source_of_cycles(self) -> Self:
        traced = self.trace and self.trace.gives_work
        lacking = any(not (demand.cycles or demand.cycles_per_bit) for demand in self.demands)
        if (self.cycles and self.cycles_per_bit) or (lacking and not traced):
            raise ValueError(
                "give exactly one of cycles and cycles_per_bit" + ", here or in each class" * bool(self.classes)
            )
        return self
