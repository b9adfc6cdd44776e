"""What every reader is asked for, and the form of its answer."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from edgeledger.scenario.schema.sources import Column, DataFile

FILE, ROW, FAULT = "file", "row", "fault"
"""Columns beside the data's: the file's index, the row's number, and what is wrong with the row as a whole, or null."""

Row = tuple[int | str | None, ...]
"""The row's number, its fault, and then its values."""


class Request(NamedTuple):
    source: DataFile
    file: Path
    """As the user named it."""
    plain: Path
    """The same file, unpacked."""
    columns: Sequence[Column]
    span: tuple[str, str | None] | None = None
    """The first and last headings of a run of further columns to read. With no last, it runs to the end."""


class Content(NamedTuple):
    batches: Iterable[pl.DataFrame]
    """`ROW`, `FAULT`, and a column of text under the `key_of` each column that was asked for."""
    spanned: Sequence[str] = ()
    """The headings in the request's span."""
    separator: str = ""


def key_of(column: Column) -> str:
    """Differs between the position 2 and the name '2', and from `FILE`, `ROW` and `FAULT`."""
    return repr(column)
