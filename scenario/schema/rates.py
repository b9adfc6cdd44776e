"""The rate of a link or a radio: one value, or a file of rates over time."""

from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Discriminator, Field, Tag, model_validator

from edgeledger.scenario.schema.sources import DataFile, MeasureColumn, TimeColumn
from edgeledger.scenario.schema.units import BitRate, Positive, Seconds


class RateTrace(NamedTuple):
    """A rate that is constant between one time and the next, and repeats after `period_s`."""

    times_s: NDArray[np.float64]
    """When each rate begins. They rise strictly from 0, and the last is below `period_s`."""
    bps: NDArray[np.float64]
    """0 is an outage. At least one is above 0."""
    period_s: float


class RateFile(DataFile):
    """Mahimahi's packet times, or a time and a rate in each row."""

    format: Literal["mahimahi"] | None = None
    time: TimeColumn | None = None
    rate: MeasureColumn | None = None
    start: Seconds = 0.0
    """How far into the trace the run starts."""
    scale: Annotated[Positive, Field(le=1e9)] = 1.0
    """What every rate is multiplied by."""

    @model_validator(mode="after")
    def _packets_or_columns(self) -> Self:
        if self.format and (self.time or self.rate or self.separator or self.decimal):
            raise ValueError("a Mahimahi file has one whole number a line; remove time, rate, separator and decimal")
        if not self.format and not (self.time and self.rate):
            columns = "time: {column: 1, unit: s} and rate: {column: 2, unit: Mbit/s}"
            raise ValueError(f"give `format: mahimahi`, or name the columns, like {columns}")
        return self

    @property
    def trace(self) -> RateTrace:
        return RateTrace(self.table["time"], self.table["rate"], self.table.means["period"])


def _form(given: object) -> str:
    if isinstance(given, list | tuple):
        return "each"
    return "from_file" if isinstance(given, dict | RateFile) else "constant"


_Constant = Annotated[BitRate, Tag("constant")]
_FromFile = Annotated[RateFile, Tag("from_file")]
Rate = Annotated[
    _Constant | _FromFile,
    Discriminator(_form, custom_error_type="one_rate", custom_error_message="give one rate or one file, not a list"),
]
CellRates = Annotated[
    _Constant | _FromFile | Annotated[tuple[Rate, ...], Field(min_length=1), Tag("each")], Discriminator(_form)
]
"""One rate for all cells, or one for each."""


def mean_bps(rate: float | RateFile) -> float:
    """Over a whole period, for a rate from a file."""
    return rate.table.means["rate"] if isinstance(rate, RateFile) else rate
