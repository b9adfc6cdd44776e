"""Turn a data file's columns into checked SI numbers. A bad value is reported with its row and column."""

import re
import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeledger.scenario import limits
from edgeledger.scenario.data.labels import as_seen, in_order, label_of
from edgeledger.scenario.data.mappings import record
from edgeledger.scenario.data.rows import ROW, read_rows
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.quantities import factor
from edgeledger.scenario.schema.sources import DataFile, Measure, Times
from edgeledger.scenario.schema.units import TIME, Unit

Floats = NDArray[np.float64]

_LABELS = ("cell", "name", "device")
_NUMBERS = ("latitude", "longitude")


class Labels(NamedTuple):
    """The different things that a column names."""

    names: list[str]
    """In order, and in the form in which they are compared."""
    written: list[str]
    """The same as the file first writes them."""
    rank: NDArray[np.int64]
    """Each row's index into those."""


class Sheet:
    """The columns that one section of a scenario names."""

    def __init__(self, source: DataFile) -> None:
        self._source = source
        measured = [value for _, value in source if isinstance(value, Measure | Times)]
        plain = {key: value for key, value in source if key in _LABELS + _NUMBERS and value}
        text, separator = read_rows(source.file, [*(value.column for value in measured), *plain.values()])
        self._degrees = [plain[key] for key in _NUMBERS if key in plain]
        numeric = [value.column for value in measured if value.unit] + self._degrees
        signed = (text[column].str.replace("\N{MINUS SIGN}", "-", literal=True) for column in set(numeric))
        self._text = text.with_columns(*signed)
        # Failing a number that settles it, `1.200` is 1.2 between commas, and may be 1200 between semicolons.
        settled = (mark for mark in ",." if any(self._needs_decimal(mark, column) for column in numeric))
        self.decimal: str | None = source.decimal or next(settled, "." if separator in ("", ",") else None)

    def __len__(self) -> int:
        return len(self._text)

    def row_number(self, index: int) -> int:
        return int(self._text[ROW][index])

    def require(self, column: str, good: NDArray[np.bool_], problem: str | Callable[[str], str]) -> None:
        """Refuse the file at the first row that is not `good`."""
        if not good.all():
            row = self._text.row(int(good.argmin()), named=True)
            told = f"{reprlib.repr(row[column])} {problem if isinstance(problem, str) else problem(row[column])}"
            more = f" ({len(good) - good.sum():,} rows are like this)" if len(good) - good.sum() > 1 else ""
            where = f"{self._source.file}, row {row[ROW]}, column {column}"
            raise BadInput(f"{where}: {told if row[column] else 'there is no value; give one'}{more}")

    def labels(self, column: str, name_of: Callable[[str, str | None], str] = label_of) -> Labels:
        """Texts name the same thing if they look the same, or if `name_of` gives them the same name."""
        text = self._text[column]
        spellings = text.unique(maintain_order=True)
        if len(spellings) > limits.LABELS:
            raise BadInput(f"{self._source.file}, column {column}: the limit is {limits.LABELS:,} different values")
        spelling = text.cast(pl.Enum(spellings)).to_physical().to_numpy()
        seen = as_seen(spellings)
        self.require(column, (seen != "").to_numpy()[spelling], "holds only invisible characters; give a value")
        plain = seen.str.contains(r"^\P{Cc}{1,150}$") & (spellings.str.len_chars() <= 150)
        self.require(column, plain.to_numpy()[spelling], "is too long or has a control character")

        named = [name_of(each, self.decimal) for each in seen]
        written = dict(zip(named[::-1], as_seen(spellings, keep_shaping=True).reverse(), strict=True))
        ranks = {name: rank for rank, name in enumerate(in_order(set(named)))}
        rank = np.array([ranks[name] for name in named], np.int64)[spelling]
        return Labels(list(ranks), [written[name] for name in ranks], rank)

    def numbers(self, column: str) -> Floats:
        text, decimal = self._text[column], self.decimal
        if self._source.decimal:
            group = r"[\s'.]" if decimal == "," else r"[\s',]"
            grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?$")
            text = text.str.replace_all(group, "").zip_with(grouped, text)
        if decimal != ".":
            text = text.str.replace(".", "?", literal=True)
        if decimal == ",":
            text = text.str.replace(",", ".", literal=True)
        values: Floats = text.cast(pl.Float64, strict=False).to_numpy()
        self.require(column, np.abs(values) <= limits.QUANTITY, self._not_a_number)
        return values

    def quantities(self, measure: Measure | Times, unit: Unit) -> Floats:
        try:
            times, over = factor(measure.unit or "", unit).as_integer_ratio()
        except ValueError:
            example = unit.example.partition(" ")[2]
            problem = f"{measure.unit!r} is not a unit for it; write one like {example}"
            raise BadInput(f"{self._source.file}, column {measure.column}: {problem}") from None
        # Dividing by 1000 is exact where multiplying by 0.001 is not.
        return self.numbers(measure.column) * float(times) / float(over)

    def times_s(self, times: Times) -> Floats:
        """Numbers as they are, and timestamps from the earliest."""
        if times.unit:
            return self.quantities(times, TIME)
        text = self._text[times.column]
        problem = f"does not fit the format {times.format}"
        if not times.format:
            problem = "is not like 2024-01-31 10:00:00; give this column a `unit: s`, or a `format: '%d/%m/%Y %H:%M'`"
            self.require(times.column, text.str.contains(r"^\d{4}[-/.]\d\d?[-/.]").to_numpy(), problem)
        microseconds = _microseconds(text, times.format)
        self.require(times.column, microseconds.is_not_null().to_numpy(), problem)
        since_1970: NDArray[np.int64] = microseconds.to_numpy()
        record(self._source.file, f"times count from {text[int(since_1970.argmin())]!r}")
        return np.asarray((since_1970 - since_1970.min()) / 1e6)

    def _needs_decimal(self, mark: str, column: str) -> bool:
        """Whether a number holds `mark` where it cannot be grouping thousands, which degrees never have."""
        text = self._text[column]
        could_group = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$") & (column not in self._degrees)
        return (text.str.contains(rf"^[-+]?\d*[{mark}]\d*([eE].*)?$") & ~could_group).any()

    def _not_a_number(self, value: str) -> str:
        if self._source.decimal or not re.fullmatch(r"[-+]?\d[\d\s'.,]*", value) or value.isdecimal():
            return "is not a finite number"
        return "has grouped digits, or could be read in two ways; set `decimal: '.'` or `decimal: ','` beside `file`"


def _microseconds(text: pl.Series, pattern: str | None) -> pl.Series:
    """Null where a timestamp does not parse. One with no offset counts as UTC, whatever the machine's zone."""
    arguments: dict[str, Any] = {"time_unit": "us", "time_zone": "UTC", "strict": False}
    try:
        return text.str.to_datetime(pattern and pattern.replace(".%f", "%.f"), **arguments).dt.epoch("us")
    except pl.exceptions.PolarsError:
        return text.clear(len(text))
