"""Read the wanted columns of a Parquet file."""

from collections.abc import Collection
from pathlib import Path

import polars as pl
from thrift.Thrift import TException

from edgeledger.scenario import limits
from edgeledger.scenario.data.readers.header import places_in
from edgeledger.scenario.data.readers.parquet_footer import unpacked_bytes
from edgeledger.scenario.data.readers.request import FAULT, ROW, Content, Request, key_of
from edgeledger.scenario.errors import BadInput, printable


def read_parquet(request: Request) -> Content:
    try:
        table = pl.scan_parquet(request.plain, glob=False)
        schema = table.collect_schema()
        places, spanned = places_in(schema.names(), request)
        types = schema.dtypes()
        if limit := _limit_passed(request.plain, table, places.values()):
            raise BadInput(f"{request.file}: it expands too far, as the limit for a data file is {limit}; cut it down")
        columns = {key_of(column): _as_text(place, types[place]) for column, place in places.items()}
        numbers = {ROW: pl.int_range(1, pl.len() + 1), FAULT: pl.lit(None, pl.String)}
        return Content([table.select(**numbers, **columns).collect()], spanned)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, TException) as error:
        cause = printable(str(error).partition("\n")[0])
        raise BadInput(f"{request.file}: it cannot be read as Parquet with plain columns ({cause})") from None


def _as_text(place: int, dtype: pl.DataType) -> pl.Expr:
    """A column of durations is in seconds."""
    values = pl.nth(place).dt.total_nanoseconds() / 1e9 if dtype == pl.Duration else pl.nth(place)
    return values.cast(pl.String).fill_null("")


def _limit_passed(file: Path, table: pl.LazyFrame, places: Collection[int]) -> str | None:
    """The footer gives the rows and the pages' size. Values may repeat beyond that, so a stream measures them."""
    names, types = table.collect_schema().names(), table.collect_schema().dtypes()
    if (rows := table.select(pl.len()).collect().item()) > limits.DATA_ROWS:
        return f"{limits.DATA_ROWS:,} rows"
    if rows * len(places) > limits.DATA_VALUES:
        return f"{limits.DATA_VALUES:,} values"
    page_bytes = unpacked_bytes(file)
    if sum(page_bytes[names[place]] for place in set(places)) > limits.DATA_BYTES:
        return f"{limits.DATA_BYTES:,} bytes"
    sizes = (_bytes(place, types[place]).cast(pl.Int64).sum().alias(str(place)) for place in set(places))
    if sum(table.select(sizes).collect(engine="streaming").row(0)) > limits.DATA_BYTES:
        return f"{limits.DATA_BYTES:,} bytes"
    return None


def _bytes(place: int, dtype: pl.DataType) -> pl.Expr:
    """Of each value. Turning categories into text first would copy each for every row that has it."""
    if dtype in (pl.Categorical, pl.Enum):
        return pl.nth(place).cat.len_bytes()
    return _as_text(place, dtype).str.len_bytes()
