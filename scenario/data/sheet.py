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
from edgeledger.scenario.data.readers.request import FAULT, FILE, ROW, key_of
from edgeledger.scenario.data.readers.rows import read_rows
from edgeledger.scenario.errors import BadInput, printable
from edgeledger.scenario.schema.quantities import factor
from edgeledger.scenario.schema.sources import Column, Counts, DataFile, Measure, Multiplier, Times
from edgeledger.scenario.schema.units import TIME, Unit

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Problem = str | Callable[[str], str]
"""What is wrong with a value, or a function from the value to that."""

_LABELS = ("cell", "name", "device")
_DEGREES = ("latitude", "longitude")
_GROUPED = r"^[-+]?[1-9]\d{0,2}([\s'.,]\d{3})+([.,]\d*)?$"


class Labels(NamedTuple):
    """The different things that the good rows of a column name."""

    names: list[str]
    """In order, and in the form in which they are compared."""
    written: list[str]
    """The same as the file first writes them."""
    rank: NDArray[np.int64]
    """Each row's index into those, and 0 for a bad row."""


class Sheet:
    """The columns that one section of a scenario names.

    Every array has an entry for every row. A bad row that does not refuse the file keeps its entry, which may be NaN,
    and is left out of `good`. So read the times, call `set_window`, read the other columns, and then take `good` rows.
    """

    def __init__(self, source: DataFile) -> None:
        self.source = source
        measured = [value for _, value in source if isinstance(value, Measure | Multiplier | Times)]
        plain = {key: value for key, value in source if key in ("count", *_DEGREES, *_LABELS) and value}
        self._degrees = [plain[key] for key in _DEGREES if key in plain]
        numeric = [value.column for value in measured if value.unit or isinstance(value, Multiplier)]
        numeric += [column for key, column in plain.items() if key not in _LABELS]
        columns = list(dict.fromkeys([*(value.column for value in measured), *numeric, *plain.values()]))
        span = (source.first, source.last) if isinstance(source, Counts) and source.first else None
        text, self.spanned, separators, self.kinds = read_rows(source, columns, span)
        signed = (text[key_of(column)].str.replace("\N{MINUS SIGN}", "-", literal=True) for column in set(numeric))
        self._text = text.with_columns(*signed)
        self._has_header = bool(span) or any(isinstance(column, str) for column in columns)
        # Failing a number that settles it, `1.200` is 1.2 between commas, and may be 1200 between semicolons.
        usual = "." if separators <= {"", ",", " "} else None
        self.decimal: str | None = source.decimal or self._settled_decimal([*numeric, *self.spanned[:1]]) or usual
        self.good: Mask = np.ones(len(text), bool)
        self.skipped = 0
        self._in_window: Mask = np.ones(len(text), bool)

    def __len__(self) -> int:
        return len(self._text)

    @property
    def file_index(self) -> NDArray[np.int64]:
        """Each row's index into the section's files."""
        return self._text[FILE].to_numpy().astype(np.int64)

    def row_number(self, index: int) -> int:
        return int(self._text[ROW][index])

    def value(self, column: Column, index: int) -> str:
        return str(self._text[key_of(column)][index])

    def set_window(self, in_window: Mask) -> None:
        """From now on a bad row outside the window refuses nothing. This also checks for malformed rows."""
        self._in_window = in_window
        self._reject(self._text[FAULT].is_not_null().to_numpy(), "", "")

    def require(self, column: Column, good: Mask, problem: Problem) -> None:
        """Refuse the file at the window's first row that is not `good`, or under `bad_rows: skip`, skip such rows."""
        self._reject(~good, column, problem)

    def _reject(self, bad: Mask, column: Column, problem: Problem) -> None:
        bad = bad & self.good
        if not bad.any():
            return
        self.good &= ~bad
        if (in_window := bad & self._in_window).any():
            message = self._describe(in_window, column, problem)
            if self.source.bad_rows == "refuse" or not (self.good & self._in_window).any():
                raise BadInput(message)
            self.skipped += int(in_window.sum())
            record("skipped", message)
        elif not self.good.any():
            raise BadInput(self._describe(bad, column, problem))

    def _describe(self, bad: Mask, column: Column, problem: Problem) -> str:
        index = int(bad.argmax())
        row = self._text.row(index, named=True)
        where = f"{self.source.files[row[FILE]]}, row {row[ROW]}"
        more = f" ({bad.sum():,} rows are like this)" if bad.sum() > 1 else ""
        if not index and not self._has_header and "parquet" not in self.kinds:
            more += f"; if this row is a header or a title, set `skip_rows: {row[ROW]}`"
        if row[FAULT]:
            return f"{where}: {row[FAULT]}{more}"
        value = row[key_of(column)]
        told = f"{reprlib.repr(value)} {problem if isinstance(problem, str) else problem(value)}"
        return f"{where}, column {printable(str(column))}: {told if value else 'there is no value; give one'}{more}"

    def labels(self, column: Column, name_of: Callable[[str, str | None], str] = label_of) -> Labels:
        """Texts name the same thing if they look the same, or if `name_of` gives them the same name."""
        text = self._text[key_of(column)]
        spellings = text.unique(maintain_order=True)
        if len(spellings) > limits.LABELS:
            raise BadInput(f"{self.source.label}, column {column}: the limit is {limits.LABELS:,} different values")
        spelling = text.cast(pl.Enum(spellings)).to_physical().to_numpy()
        seen = as_seen(spellings)
        self.require(column, (seen != "").to_numpy()[spelling], "holds only invisible characters; give a value")
        plain = seen.str.contains(r"^\P{Cc}{1,150}$") & (spellings.str.len_chars() <= 150)
        self.require(column, plain.to_numpy()[spelling], "is too long or has a control character")

        used = np.flatnonzero(np.bincount(spelling[self.good]))
        named = [name_of(each, self.decimal) for each in seen.gather(used)]
        written = dict(zip(named[::-1], as_seen(spellings.gather(used), keep_shaping=True).reverse(), strict=True))
        ranks = {name: rank for rank, name in enumerate(in_order(set(named)))}
        rank = np.zeros(len(spellings), np.int64)
        rank[used] = [ranks[name] for name in named]
        return Labels(list(ranks), [written[name] for name in ranks], rank[spelling])

    def unchecked_numbers(self, column: Column) -> Floats:
        """NaN where a value is not a number."""
        text, decimal = self._text[key_of(column)], self.decimal
        if self.source.decimal:
            group = r"[\s'.]" if decimal == "," else r"[\s',]"
            grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?$")
            text = text.str.replace_all(group, "").zip_with(grouped, text)
        if decimal != ".":
            text = text.str.replace(".", "?", literal=True)
        if decimal == ",":
            text = text.str.replace(",", ".", literal=True)
        return text.cast(pl.Float64, strict=False).to_numpy()

    def numbers(self, column: Column, most: float = limits.QUANTITY) -> Floats:
        values = self.unchecked_numbers(column)
        if (is_number := np.abs(values) <= most).all():
            return values
        if self.source.bad_rows == "skip" and not self.source.decimal:
            # Such rows are not bad, and skipping them would drop exactly the large values.
            is_grouped = self._text[key_of(column)].str.contains(_GROUPED).to_numpy()
            if (unclear := is_grouped & ~is_number & self.good & self._in_window).any():
                raise BadInput(self._describe(unclear, column, self._not_a_number))
        self.require(column, is_number, self._not_a_number)
        return np.where(is_number, values, np.nan)

    def quantities(self, measure: Measure | Multiplier | Times, unit: Unit) -> Floats:
        try:
            times, over = factor(measure.unit or "", unit).as_integer_ratio()
        except ValueError:
            example = unit.example.partition(" ")[2]
            problem = f"{measure.unit!r} is not a unit for it; write one like {example}"
            raise BadInput(f"{self.source.label}, column {measure.column}: {problem}") from None
        # Dividing by 1000 is exact where multiplying by 0.001 is not.
        return self.numbers(measure.column, limits.QUANTITY * over / times) * float(times) / float(over)

    def times_s(self, times: Times) -> Floats:
        """Numbers as they are, and timestamps as Unix times."""
        if times.unit:
            return self.quantities(times, TIME)
        text = self._text[key_of(times.column)]
        problem = f"does not fit the format {times.format}"
        if not times.format:
            problem = "is not like 2024-01-31 10:00:00; give this column a `unit: s`, or a `format: '%d/%m/%Y %H:%M'`"
            year_first = text.str.contains(r"^\d{4}[-/.]\d\d?[-/.]")
            self.require(times.column, year_first.to_numpy(), problem)
            text = text.zip_with(year_first, text.clear(len(text)))
        microseconds = _microseconds(text, times.format)
        self.require(times.column, microseconds.is_not_null().to_numpy(), problem)
        return np.asarray(microseconds.to_numpy() / 1e6)

    def _settled_decimal(self, columns: list[Column]) -> str | None:
        """The mark that more numbers cannot be read without."""
        if commas := sum(self._needing_decimal(",", column) for column in columns):
            return "," if commas >= sum(self._needing_decimal(".", column) for column in columns) else "."
        return "." if any(self._needing_decimal(".", column) for column in columns) else None

    def _needing_decimal(self, mark: str, column: Column) -> int:
        """How many numbers hold `mark` where it cannot be grouping thousands, which degrees never have."""
        text = self._text[key_of(column)]
        if not text.str.contains(mark, literal=True).any():
            return 0
        could_group = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$") & (column not in self._degrees)
        return int((text.str.contains(rf"^[-+]?\d*[{mark}]\d*([eE].*)?$") & ~could_group).sum())

    def _not_a_number(self, value: str) -> str:
        if self.source.decimal or not re.fullmatch(r"[-+]?\d[\d\s'.,]*", value) or value.isdecimal():
            return "is not a finite number"
        return "has grouped digits, or could be read in two ways; set `decimal: '.'` or `decimal: ','` beside `file`"


def _microseconds(text: pl.Series, pattern: str | None) -> pl.Series:
    """Null where a timestamp does not parse. One with no offset counts as UTC, whatever the machine's zone."""
    arguments: dict[str, Any] = {"time_unit": "us", "time_zone": "UTC", "strict": False}
    try:
        return text.str.to_datetime(pattern and pattern.replace(".%f", "%.f"), **arguments).dt.epoch("us")
    except pl.exceptions.PolarsError:
        return text.clear(len(text))
