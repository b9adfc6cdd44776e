"""The keys that refer to a user's data files, and the numbers that the loader takes from those files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BeforeValidator,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from edgeledger.scenario.schema.units import Name, Number, Seconds, Section


class Table(Section):
    """Columns of SI numbers. They travel inside the scenario, so no node needs the file or a reader for it."""

    packed: dict[str, bytes] = Field(default_factory=dict)
    means: dict[str, float] = Field(default_factory=dict)
    left_out: int = 0
    """The file's rows that the run does not reach."""
    ids: tuple[str, ...] = ()
    """Of the devices in a file of movement, in the order of their numbers."""

    @classmethod
    def of(cls, columns: Mapping[str, NDArray[Any]], left_out: int, **means: float) -> Self:
        packed = {name: values.astype("<f8").tobytes() for name, values in columns.items()}
        means |= {name: float(values.mean()) for name, values in columns.items()}
        return cls(packed=packed, means=means, left_out=left_out)

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return np.frombuffer(self.packed[name], "<f8")


class Measure(Section):
    """A column of quantities."""

    column: Name
    unit: str


class Times(Section):
    """A column of numbers in `unit`, or else of timestamps."""

    column: Name
    unit: str | None = None
    format: str | None = None
    """Of the timestamps, like `%d/%m/%Y %H:%M:%S`; ISO 8601 if left out."""

    @model_validator(mode="after")
    def _numbers_or_timestamps(self) -> Self:
        if self.unit and self.format:
            raise ValueError("give a unit for numbers or a format for timestamps, not both")
        return self


def _named_column(value: object) -> object:
    return {"column": value} if isinstance(value, str) else value


MeasureColumn = Annotated[Measure, BeforeValidator(_named_column)]
TimeColumn = Annotated[Times, BeforeValidator(_named_column, str | Times)]


class DataFile(Section):
    file: Path
    decimal: Literal[".", ","] | None = None
    """The decimal mark. It is needed only where digits are grouped, as in 1,200."""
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


class Trace(DataFile):
    """One task a row. What it has no column for is drawn as `workload` says.

    In its table, `cell` is the index of the task's source, whether that is a cell or a device.
    """

    time: TimeColumn
    start: Seconds = 0.0
    """The file's time at which the run starts. Timestamps count from the earliest."""
    cell: Name | None = None
    cell_order: tuple[Name, ...] | None = None
    """The values of the `cell` column that mean cell-1, cell-2 and so on."""
    device: Name | None = None
    """In place of `cell`, for the devices problem."""
    size: MeasureColumn | None = None
    cycles: MeasureColumn | None = None
    cycles_per_bit: MeasureColumn | None = None
    deadline: MeasureColumn | None = None

    @model_validator(mode="after")
    def _one_source_of_cycles(self) -> Self:
        if self.cycles and self.cycles_per_bit:
            raise ValueError("give cycles or cycles_per_bit, not both")
        return self

    @model_validator(mode="after")
    def _order_needs_a_column(self) -> Self:
        if self.cell_order and not self.cell:
            raise ValueError("cell_order lists the values of a column; name that column with `cell`")
        return self


class Sites(DataFile):
    """One place a row."""

    x: MeasureColumn | None = None
    y: MeasureColumn | None = None
    latitude: Name | None = None
    longitude: Name | None = None
    centre: tuple[Annotated[Number, Field(ge=-90, le=90)], Annotated[Number, Field(ge=-180, le=180)]] | None = None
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
    name: Name | None = None
    """The column that tells servers apart; the row's number if left out."""


class Movement(Sites):
    """One device's place at one time a row. A file called `.xml` is SUMO floating-car data, which needs no columns."""

    device: Name
    time: TimeColumn
    start: Seconds = 0.0
    """The file's time at which the run starts. Timestamps count from the earliest."""

    @model_validator(mode="before")
    @classmethod
    def _sumo_columns(cls, given: object) -> object:
        if not isinstance(given, dict) or not is_xml(Path(str(given.get("file")))):
            return given
        metres = {} if given.get("latitude") else {axis: {"column": axis, "unit": "m"} for axis in "xy"}
        return {"device": "id", "time": {"column": "time", "unit": "s"}, **metres, **given}


def is_xml(file: Path) -> bool:
    return file.suffix.lower() == ".xml"
