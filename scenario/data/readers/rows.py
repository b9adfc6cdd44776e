"""Take columns of text from the files of one section, whatever their kind, with each row's file and number."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from edgeledger.scenario import limits
from edgeledger.scenario.data.readers.ns2 import read_ns2
from edgeledger.scenario.data.readers.parquet import read_parquet
from edgeledger.scenario.data.readers.request import FILE, Content, Request
from edgeledger.scenario.data.readers.sumo import read_sumo
from edgeledger.scenario.data.readers.text import read_text
from edgeledger.scenario.data.readers.unpack import unpacked
from edgeledger.scenario.data.readers.xlsx import read_xlsx
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.file_kinds import kind_of
from edgeledger.scenario.schema.sources import Column, DataFile, Movement


class _Reader(NamedTuple):
    name: str
    read: Callable[[Request], Content]
    keys: tuple[str, ...] = ()
    """Those of `_READING_KEYS` that apply to this kind."""


_READING_KEYS = ("encoding", "separator", "decimal", "comment", "skip_rows", "sheet")
_READERS = {
    "text": _Reader("a text file", read_text, ("encoding", "separator", "decimal", "comment", "skip_rows")),
    "xlsx": _Reader("a workbook", read_xlsx, ("decimal", "comment", "skip_rows", "sheet")),
    "parquet": _Reader("Parquet", read_parquet),
    "sumo": _Reader("SUMO's XML", read_sumo, ("decimal",)),
    "ns2": _Reader("ns-2 movement", read_ns2, ("encoding", "comment", "skip_rows")),
}


class TextColumns(NamedTuple):
    text: pl.DataFrame
    """The columns of `Content.batches`, and `FILE`."""
    spanned: Sequence[str]
    separators: set[str]
    """Those of the files, with an empty one for a file that is not CSV."""
    kinds: set[str]


def read_rows(source: DataFile, columns: Sequence[Column], span: tuple[str, str | None] | None) -> TextColumns:
    parts: list[pl.DataFrame] = []
    separators, kinds, spans = set(), set(), set()
    bytes_left, rows = limits.DATA_BYTES, 0
    for index, file in enumerate(source.files):
        with unpacked(file, bytes_left) as plain:
            bytes_left -= plain.stat().st_size
            kind = (source.format if isinstance(source, Movement) else None) or kind_of(plain)
            content = _read(_READERS[kind], Request(source, file, plain, columns, span))
            batches = []
            for batch in content.batches:
                _check_size(rows := rows + len(batch), len(columns) + len(content.spanned), source)
                batches.append(batch)
        if batches:
            parts.append(pl.concat(batches).with_columns(pl.lit(index, pl.UInt16).alias(FILE)))
        separators.add(content.separator)
        kinds.add(kind)
        spans.add(tuple(content.spanned))
        if len(spans) > 1:
            raise BadInput(f"{file}: its columns of counts differ from those of {source.files[0]}; set `last`")
    if not rows:
        raise BadInput(f"{source.label}: it has no rows of data")
    text = pl.concat(parts).with_columns(pl.col(pl.String).str.strip_chars())
    return TextColumns(text, spans.pop(), separators, kinds)


def _read(reader: _Reader, request: Request) -> Content:
    for key in _READING_KEYS:
        if getattr(request.source, key) and key not in reader.keys:
            raise BadInput(f"{request.file}: `{key}` does not apply to {reader.name}; remove it")
    return reader.read(request)


def _check_size(rows: int, columns: int, source: DataFile) -> None:
    if rows > limits.DATA_ROWS:
        raise BadInput(f"{source.label}: the limit for a data file is {limits.DATA_ROWS:,} rows; cut it down")
    if rows * columns > limits.DATA_VALUES:
        raise BadInput(f"{source.label}: the limit is {limits.DATA_VALUES:,} values in the columns read; cut it down")
