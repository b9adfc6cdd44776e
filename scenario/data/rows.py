"""Take named columns of text from a CSV file or from SUMO floating-car data, with each row's number."""

import csv
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO
from xml.parsers import expat

import polars as pl
from clevercsv import Detector
from clevercsv.encoding import get_encoding

from edgeledger.scenario import limits
from edgeledger.scenario.errors import BadInput, printable
from edgeledger.scenario.schema.keys import nearest
from edgeledger.scenario.schema.sources import is_xml

ROW = "\0row"
"""The column of row numbers. No name in a scenario can hold this character."""

Row = tuple[int | str, ...]

_SAMPLE_CHARACTERS = 20_000
_TITLE_ROWS = 100
_BATCH = 2_000
_MOVERS = ("vehicle", "person", "container")


def read_rows(file: Path, names: Sequence[str]) -> tuple[pl.DataFrame, str]:
    """Every row below the header that is not blank, and the separator, which XML has none of."""
    schema = pl.Schema({ROW: pl.Int64, **dict.fromkeys(names, pl.String)})
    batches: list[pl.DataFrame] = []
    try:
        if file.stat().st_size > limits.DATA_BYTES:
            raise BadInput(f"{file}: the limit for a data file is {limits.DATA_BYTES:,} bytes; cut it down")
        if is_xml(file):
            rows, delimiter = _sumo_rows(file, schema.names()[1:]), ""
        else:
            encoding, delimiter = _dialect(file)
            rows = _csv_rows(file, schema.names()[1:], encoding, delimiter)
        while batch := list(islice(rows, _BATCH)):
            if len(batches) * _BATCH + len(batch) > limits.DATA_ROWS:
                raise BadInput(f"{file}: the limit for a data file is {limits.DATA_ROWS:,} rows; cut it down")
            batches.append(pl.DataFrame(list(zip(*batch, strict=True)), schema, orient="col"))
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}; name a file that can be read") from None
    if not batches:
        raise BadInput(f"{file}: it has no rows of data")
    return pl.concat(batches).with_columns(pl.col(pl.String).str.strip_chars()), delimiter


def _dialect(file: Path) -> tuple[str, str]:
    """The encoding and the separator."""
    if not (encoding := get_encoding(file)):
        raise BadInput(f"{file}: this is not text; save it as CSV")
    with file.open(encoding=encoding, errors="backslashreplace") as text:
        dialect = Detector().detect(text.read(_SAMPLE_CHARACTERS).replace("\0", ""), delimiters=",;\t|")
    return encoding, (dialect and dialect.delimiter) or ","


def _csv_rows(file: Path, names: list[str], encoding: str, delimiter: str) -> Iterator[Row]:
    with file.open(encoding=encoding, errors="backslashreplace") as text:
        # Strict, or one stray quote would swallow the rest of the file.
        rows = enumerate(csv.reader(_lines(text, file), delimiter=delimiter, skipinitialspace=True, strict=True), 1)
        number = 0
        try:
            number, header = _header(rows, names, file)
            pick, width = itemgetter(-1, *(header.index(_plain(name)) for name in names)), len(header)
            for number, fields in rows:
                if not "".join(fields).strip():
                    continue
                if len(fields) != width and (len(fields) < width or "".join(fields[width:]).strip()):
                    fix = f"give every column, and put quotes around a value that holds {delimiter!r}"
                    raise BadInput(f"{file}, row {number}: it has {len(fields)} values for {width} columns; {fix}")
                yield pick([*fields, number])
        except csv.Error as error:
            raise BadInput(f"{file}, row {number + 1}: {error}; check that its quotes are closed") from None


def _lines(text: TextIO, file: Path) -> Iterator[str]:
    while line := text.readline(limits.LINE_CHARACTERS):
        if len(line) == limits.LINE_CHARACTERS:
            raise BadInput(f"{file}: the limit for a line is {limits.LINE_CHARACTERS:,} characters; is this CSV?")
        yield line


def _plain(name: str) -> str:
    return " ".join(filter(None, map(_visible, unicodedata.normalize("NFKC", name).split()))).casefold()


def _visible(word: str) -> str:
    return "".join(letter for letter in word if unicodedata.category(letter) != "Cf")


def _header(rows: Iterator[tuple[int, list[str]]], names: list[str], file: Path) -> tuple[int, list[str]]:
    """The first row that holds the scenario's names for the columns. What stands above it must not be data."""
    wanted = {_plain(name): name for name in names}
    above: list[list[str]] = []
    for number, fields in islice(rows, _TITLE_ROWS):
        header = [_plain(field) for field in fields]
        while header and not header[-1]:
            header.pop()
        if wanted.keys() <= set(header):
            if twice := [name for plain, name in wanted.items() if header.count(plain) > 1]:
                raise BadInput(f"{file}, row {number}: two columns are called {twice[0]}; rename one")
            _refuse_data(above, [header.index(plain) for plain in wanted], file)
            return number, header
        above.append([field.strip() for field in fields])
    likeliest = max(above, key=lambda row: (len(wanted.keys() & map(_plain, row)), sum(map(bool, row))), default=[])
    found = list(filter(None, likeliest))
    if not found:
        raise BadInput(f"{file}: it is empty")
    missing = next(name for plain, name in wanted.items() if plain not in map(_plain, found))
    advice = nearest(missing, map(printable, found))
    raise BadInput(f"{file}: its header has no column called {missing}; {advice}")


def _refuse_data(above: list[list[str]], places: list[int], file: Path) -> None:
    """Sorting a sheet with its header leaves data above it. The first of `places` is a column of numbers or times."""
    for number, fields in enumerate(above, 1):
        values = [fields[place] if place < len(fields) else "" for place in places]
        if all(values) and values[0].lstrip("+-")[:1].isdigit():
            raise BadInput(f"{file}, row {number}: it holds values, and stands above the header; put the header first")


def _sumo_rows(file: Path, names: list[str]) -> Iterator[Row]:
    """A row for each mover in each timestep, with the attributes of both as columns and its line as its number."""
    parser = expat.ParserCreate()
    rows: list[Row] = []
    timestep: dict[str, str] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal timestep
        if tag == "timestep":
            timestep = attributes
        elif tag in _MOVERS:
            rows.append((parser.CurrentLineNumber, *(attributes.get(name, timestep.get(name, "")) for name in names)))

    def refuse_entity(*_: object) -> None:
        raise BadInput(f"{file}: it declares entities, which floating-car data has none of; remove its DOCTYPE")

    parser.StartElementHandler, parser.EntityDeclHandler = start, refuse_entity
    with file.open("rb") as stream:
        while True:
            chunk = stream.read(1 << 20)
            try:
                parser.Parse(chunk, not chunk)
            except (expat.ExpatError, LookupError, UnicodeError) as error:
                raise BadInput(f"{file}: this is not valid XML ({error}); export it again with --fcd-output") from None
            yield from rows
            rows.clear()
            if not chunk:
                return
