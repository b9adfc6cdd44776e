"""The keys that refer to a user's data files, and the numbers that the loader takes from those files."""

import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    Tag,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from edgeledger.scenario import limits
from edgeledger.scenario.schema.file_kinds import MOVEMENT_KINDS, kind_of
from edgeledger.scenario.schema.units import Duration, Hertz, Latitude, Longitude, Name, Seconds, Section

UNION_TAGS = ("one_file", "many_files", "by_name", "by_position", "in_seconds", "as_timestamp", "from_file")
"""Pydantic adds these to the path of a mistake. They are not keys."""

Files = Annotated[
    Annotated[Path, Tag("one_file")] | Annotated[tuple[Path, ...], Field(min_length=1), Tag("many_files")],
    Discriminator(lambda given: "many_files" if isinstance(given, list | tuple) else "one_file"),
]
Column = Annotated[
    Annotated[Name, Tag("by_name")] | Annotated[int, Field(ge=1), Tag("by_position")],
    Discriminator(lambda given: "by_position" if type(given) is int else "by_name"),
]
"""A name in the header, or a position from 1."""
Start = Annotated[
    Annotated[Seconds, Tag("in_seconds")] | Annotated[datetime, Tag("as_timestamp")],
    Discriminator(lambda given: "as_timestamp" if re.match(r"\d+[-/.]\d+[-/.]\d", str(given)) else "in_seconds"),
]


class Table(Section):
    """Columns of SI numbers. They travel inside the scenario, so no node needs the file or a reader for it."""

    packed: dict[str, bytes] = Field(default_factory=dict)
    means: dict[str, float] = Field(default_factory=dict)
    left_out: int = 0
    """The file's rows that the run does not reach."""
    skipped: int = 0
    """The bad rows that `bad_rows: skip` passed over."""
    repeated: int = 0
    """The rows of movement that were dropped because their device has another row at the same time."""
    ids: tuple[str, ...] = ()
    """Of the devices in a file of movement, the routers of a map or the steps of a graph, in the order of numbering."""

    @classmethod
    def of(cls, columns: Mapping[str, NDArray[Any]], left_out: int, **means: float) -> Self:
        means |= {name: float(values.mean()) for name, values in columns.items()}
        return cls.of_arrays(columns, means=means, left_out=left_out)

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, NDArray[Any]], **fields: Any) -> Self:
        """The arrays may differ in length, be empty, or hold NaN."""
        return cls(packed={name: values.astype("<f8").tobytes() for name, values in arrays.items()}, **fields)

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return np.frombuffer(self.packed[name], "<f8")


class Measure(Section):
    """A column of quantities."""

    column: Column
    unit: str


class Multiplier(Section):
    """A column of plain numbers, or with a `unit`, of speeds."""

    column: Column
    unit: str | None = None


class Times(Section):
    """A column of numbers in `unit`, or else of timestamps."""

    column: Column
    unit: str | None = None
    format: str | None = None
    """Of the timestamps, like `%d/%m/%Y %H:%M:%S`; ISO 8601 if left out."""

    @model_validator(mode="after")
    def _numbers_or_timestamps(self) -> Self:
        if self.unit and self.format:
            raise ValueError("give a unit for numbers or a format for timestamps, not both")
        return self


def _named_column(value: object) -> object:
    return {"column": value} if isinstance(value, str | int) else value


MeasureColumn = Annotated[Measure, BeforeValidator(_named_column)]
MultiplierColumn = Annotated[Multiplier, BeforeValidator(_named_column, str | int | Multiplier)]
TimeColumn = Annotated[Times, BeforeValidator(_named_column, str | int | Times)]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError("no encoding has this name; write one like utf-8, utf-16 or cp1252") from None
    return name


class Loaded(Section):
    """A section to which the loader adds a table. The table is no key, and a saved scenario leaves it out."""

    table: SkipJsonSchema[Table] = Field(Table(), repr=False)

    @field_validator("table", mode="before")
    @classmethod
    def _not_a_key(cls, table: object, info: ValidationInfo) -> object:
        if info.context:
            raise ValueError("unknown key; remove it")
        return table

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        if not info.context:
            return dump(self)
        return {key: value for key, value in dump(self.replace(table=Table())).items() if key != "table"}


class DataFile(Loaded):
    file: Files
    """A file, a pattern like `logs/*.csv`, or a list of either."""
    encoding: Annotated[Name, AfterValidator(_known_encoding)] | None = None
    """Like utf-8 or cp1252; recognised if left out."""
    separator: Literal[",", ";", "|", "tab", "space"] | None = None
    """Recognised if left out. `space` is any run of spaces and tabs."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. It is needed only where digits are grouped, as in 1,200."""
    comment: Name | None = None
    """Lines that start with this are not read."""
    skip_rows: Annotated[int, Field(strict=True, ge=0, le=limits.DATA_ROWS)] | None = None
    """So many lines at the top of each file are not read."""
    sheet: Name | None = None
    """Of an Excel workbook; the first if left out."""
    bad_rows: Literal["refuse", "skip"] = "refuse"

    @property
    def files(self) -> tuple[Path, ...]:
        return self.file if isinstance(self.file, tuple) else (self.file,)

    @property
    def label(self) -> str:
        """What a message calls the files."""
        return f"{self.files[0]}{self._others}"

    @property
    def short_label(self) -> str:
        """The same without the folder."""
        return f"{self.files[0].name}{self._others}"

    @property
    def _others(self) -> str:
        return f" and {len(self.files) - 1:,} more" if len(self.files) > 1 else ""


class TimedFile(DataFile):
    time: TimeColumn | None = None
    start: Start = 0.0
    """The file's time at which the run starts: a timestamp or seconds. Timestamps count from the earliest."""

    @model_validator(mode="after")
    def _timestamp_needs_times(self) -> Self:
        if isinstance(self.start, datetime) and not any(isinstance(value, Times) for _, value in self):
            raise ValueError("with no `time` column, times count from 0 s; give start like `start: 60 s`")
        return self


class TaskFile(TimedFile):
    cell: Column | None = None
    cell_order: tuple[Name, ...] | None = None
    """The values of the `cell` column that mean cell-1, cell-2 and so on."""
    device: Column | None = None
    """In place of `cell`, for the devices problem."""

    @model_validator(mode="after")
    def _order_needs_a_column(self) -> Self:
        if self.cell_order and not self.cell:
            raise ValueError("cell_order lists the values of a column; name that column with `cell`")
        return self


class Trace(TaskFile):
    """One task a row. What it has no column for is drawn as `workload` says.

    In its table, `cell` is the index of the task's source, whether that is a cell or a device.
    """

    end: TimeColumn | None = None
    """When the task ended. With `time` it gives the work in seconds, and with `cycles` in seconds it gives `time`."""
    size: MeasureColumn | None = None
    cycles: MeasureColumn | None = None
    """In cycles, or in seconds at `reference_speed`."""
    cycles_per_bit: MeasureColumn | None = None
    reference_speed: Hertz | None = None
    """Of the CPU on which work that is given in seconds was timed."""
    multiply_by: MultiplierColumn | None = None
    """Multiplies the work: a column of cores, say, or one of speeds in place of `reference_speed`."""
    deadline: MeasureColumn | None = None

    @property
    def gives_work(self) -> bool:
        return bool(self.cycles or self.cycles_per_bit or self.end)

    @model_validator(mode="after")
    def _has_times(self) -> Self:
        if not (self.time or (self.end and self.cycles) or self.table.packed):
            raise ValueError("name the `time` column, or else both `end` and `cycles` in seconds")
        if self.time and self.end and bool(self.time.unit) != bool(self.end.unit):
            raise ValueError("time and end must both be numbers with a unit, or both be timestamps")
        return self

    @model_validator(mode="after")
    def _one_source_of_cycles(self) -> Self:
        if self.cycles and self.cycles_per_bit:
            raise ValueError("give cycles or cycles_per_bit, not both")
        if self.time and self.end and (self.cycles or self.cycles_per_bit):
            raise ValueError("time and end already give the work; remove end, or the column of cycles")
        if (self.reference_speed or self.multiply_by) and not (self.cycles or self.end):
            raise ValueError("reference_speed and multiply_by apply to a `cycles` or `end` column; name one")
        if self.reference_speed and self.multiply_by and self.multiply_by.unit:
            raise ValueError("give reference_speed or a column of speeds in multiply_by, not both")
        return self


class Counts(TaskFile):
    """How many tasks arise in each interval. Either each row is an interval, or each column from `first` to `last`."""

    interval: Annotated[Duration, Field(ge=1e-6)]
    count: Column | None = None
    """The column of counts, where each row is an interval."""
    first: Name | None = None
    """The heading of the first interval's column, where each column is an interval."""
    last: Name | None = None
    """The heading of the last interval's column; the file's last if left out."""

    @model_validator(mode="after")
    def _rows_or_columns(self) -> Self:
        if bool(self.count) == bool(self.first):
            raise ValueError("give `count` if each row is an interval, or else `first`, the first interval's heading")
        if (self.time and self.first) or (self.last and self.count):
            raise ValueError("`time` goes with `count`, and `last` with `first`; remove the other")
        if (self.cell or self.device) and self.count and not self.time:
            raise ValueError("rows of several cells or devices need a `time` column")
        return self


class Sites(DataFile):
    """One place a row."""

    x: MeasureColumn | None = None
    y: MeasureColumn | None = None
    latitude: Column | None = None
    longitude: Column | None = None
    centre: tuple[Latitude, Longitude] | None = None
    """The latitude and longitude at which the flat map is exact. The loader chooses it among the places in use."""

    @model_validator(mode="after")
    def _one_frame(self) -> Self:
        given = {key for key in ("x", "y", "latitude", "longitude") if getattr(self, key)}
        if given not in ({"x", "y"}, {"latitude", "longitude"}):
            raise ValueError("name the columns for x and y, like {column: X, unit: m}, or for latitude and longitude")
        if self.centre and not self.latitude:
            raise ValueError("centre is for a file in degrees; remove it")
        return self


class ServerSites(Sites):
    name: Column | None = None
    """The column that tells servers apart; the row's number if left out."""


class Movement(Sites, TimedFile):
    """One device's place at one time a row. SUMO's and ns-2's files need no columns."""

    format: Literal["sumo", "ns2"] | None = None
    """Needed only where the file's name does not end as such files' names do."""
    device: Column | None = None
    """If left out, each file is one device."""
    interval: Annotated[Duration, Field(ge=1e-6)] | None = None
    """The time between a device's rows where there is no `time` column; 1 s if left out."""

    @model_validator(mode="before")
    @classmethod
    def _simulators_columns(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        files = given.get("file")
        first = files[0] if files and isinstance(files, list | tuple) else files
        if (given.get("format") or kind_of(Path(str(first)))) not in MOVEMENT_KINDS:
            return given
        metres = {} if given.get("latitude") else {axis: {"column": axis, "unit": "m"} for axis in "xy"}
        return {"device": "id", "time": {"column": "time", "unit": "s"}, **metres, **given}

    @model_validator(mode="after")
    def _one_source_of_times(self) -> Self:
        if self.time and self.interval:
            raise ValueError("interval is for a file with no times; remove it")
        return self
