"""A class's `graph`: the steps of each of its tasks, and the data that passes between them."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from edgeledger.scenario import limits
from edgeledger.scenario.schema.distribution import RandomCycles
from edgeledger.scenario.schema.sources import Loaded
from edgeledger.scenario.schema.units import Bits, Count, Cycles, Hertz, Name, Number, Section

_FILE_KEYS = ("format", "job", "reference_speed", "output")


class TaskGraph(NamedTuple):
    """Steps are in topological order, so a parent's index is below its child's. Edges go by parent and then child."""

    names: tuple[str, ...]
    cycles: NDArray[np.float64]
    """[steps], whole numbers from 1."""
    parent: NDArray[np.int32]
    """[edges]"""
    child: NDArray[np.int32]
    """[edges]"""
    bits: NDArray[np.float64]
    """[edges], whole numbers from 0."""

    @property
    def critical_cycles(self) -> float:
        """Along the path of steps that has the most."""
        until_end = self.cycles.copy()
        for parent, child in zip(self.parent.tolist(), self.child.tolist(), strict=True):
            until_end[child] = max(until_end[child], until_end[parent] + self.cycles[child])
        return float(until_end.max())


class Step(Section):
    name: Name
    cycles: Annotated[Cycles, Field(ge=1)]
    output: Bits = 0.0
    """What it sends to each step that comes after it."""
    after: tuple[Name, ...] = ()
    """The steps whose outputs it needs."""


class RandomGraph(Section):
    steps: Annotated[Count, Field(le=limits.STEPS)]
    width: Count = 4
    """The most steps in a layer. No more than this can ever run at once."""
    cycles: RandomCycles = RandomCycles(uniform=(5e7, 1.5e8))
    """Of each step."""
    data_per_gcycle: Bits = 1e6
    """The ratio of data to work: the bits on all edges, for each Gcycle of all steps."""
    seed: Annotated[int, Field(strict=True, ge=0)] = 0
    """The graph's own, so that every run has the same graph."""


class Graph(Loaded):
    """Written as `steps`, read from a `file`, or `random`. Its table holds the arrays of a `TaskGraph`."""

    steps: Annotated[tuple[Step, ...], Field(min_length=1, max_length=limits.STEPS)] | None = None
    random: RandomGraph | None = None
    file: Path | None = None
    format: Literal["wfformat", "dax", "alibaba"] | None = None
    """Needed only where the file's name does not end in .json, .xml or .dax, or .csv."""
    job: Name | None = None
    """Which of the jobs in an Alibaba file."""
    reference_speed: Hertz | None = None
    """Of the CPU on which the file's runtimes were measured."""
    output: Bits | None = None
    """The data on each edge of an Alibaba job, since that file gives none."""
    data_scale: Annotated[Number, Field(ge=0, le=1e9)] = 1.0
    """What the data on every edge is multiplied by."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.steps, self.file, self.random)) != 1:
            raise ValueError("give exactly one of steps, file and random")
        if self.file and not self.reference_speed:
            raise ValueError("a file gives work in seconds; say on what CPU, like `reference_speed: 1 GHz`")
        for key in () if self.file else _FILE_KEYS:
            if getattr(self, key) is not None:
                raise ValueError(f"{key} is for a graph from a file; remove it")
        return self

    @property
    def arrays(self) -> TaskGraph:
        table = self.table
        parent, child = table["parent"].astype(np.int32), table["child"].astype(np.int32)
        return TaskGraph(table.ids, table["cycles"], parent, child, table["bits"])

    @property
    def total_cycles(self) -> float:
        """Of all steps; 1 until the loader has filled in the table."""
        return self.table.means.get("total_cycles", 1.0)
