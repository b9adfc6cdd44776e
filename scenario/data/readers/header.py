"""Find the wanted columns among the rows of a text file or a worksheet, and take their values."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from statistics import mode

import polars as pl

from edgeledger.scenario import limits
from edgeledger.scenario.data.labels import TOTALS
from edgeledger.scenario.data.readers.request import FAULT, ROW, Content, Request, Row, key_of
from edgeledger.scenario.errors import BadInput, printable
from edgeledger.scenario.schema.file_kinds import kind_of
from edgeledger.scenario.schema.keys import nearest
from edgeledger.scenario.schema.sources import Column, TaskFile

NumberedRows = Iterator[tuple[int, list[str]]]

_TITLE_ROWS = 100
_BATCH = 2_000


def content_of(rows: NumberedRows, request: Request, separator: str = "") -> Content:
    """Every row below the header that is not blank. Where all columns are given by position there is no header."""
    filled = _filled(rows, request)
    if _names(request):
        header = _header(filled, request)
    else:
        top = list(islice(filled, _TITLE_ROWS))
        if not top:
            return Content([])
        header, filled = [""] * mode(len(fields) for _, fields in top), chain(top, filled)
    places, spanned = places_in(header, request)
    of_tasks = isinstance(request.source, TaskFile)
    picked = _picked(filled, list(places.values()), len(header), separator, of_tasks)
    return Content(in_batches(picked, list(places)), spanned, separator)


def in_batches(rows: Iterator[Row], columns: Sequence[Column]) -> Iterator[pl.DataFrame]:
    schema = pl.Schema({ROW: pl.Int64, FAULT: pl.String, **dict.fromkeys(map(key_of, columns), pl.String)})
    while batch := list(islice(rows, _BATCH)):
        yield pl.DataFrame(list(zip(*batch, strict=True)), schema, orient="col")


def places_in(header: list[str], request: Request) -> tuple[dict[Column, int], list[str]]:
    """Each wanted column's index in a row, and the headings in the request's span."""
    indices: dict[str, list[int]] = {}
    for index, heading in enumerate(header):
        indices.setdefault(_plain(heading), []).append(index)

    def place(column: Column) -> int:
        if isinstance(column, int):
            if column > len(header):
                fix = "positions count from 1, and a name that is a number needs quotes"
                raise BadInput(f"{request.file}: it has {len(header):,} columns, so no column {column}; {fix}")
            return column - 1
        if not (found := indices.get(_plain(column))):
            raise _no_column(column, header, request)
        if len(found) > 1:
            raise BadInput(f"{request.file}: two columns are called {printable(column)}; rename one")
        return found[0]

    spanned: list[str] = []
    if request.span:
        first, last = request.span
        spanned = [heading.strip() for heading in header[place(first) : place(last) + 1 if last else None]]
        if not spanned:
            raise BadInput(f"{request.file}: column {last} stands before column {first}; swap `first` and `last`")
    return {column: place(column) for column in (*request.columns, *spanned)}, spanned


def _names(request: Request) -> list[str]:
    return [column for column in (*(request.span or ()), *request.columns) if isinstance(column, str)]


def _filled(rows: NumberedRows, request: Request) -> NumberedRows:
    blank = 0
    for row in rows:
        fields = row[1]
        if (fields and fields[0].strip()) or "".join(fields).strip():
            yield row
        elif (blank := blank + 1) > limits.DATA_ROWS:
            raise BadInput(f"{request.file}: the limit is {limits.DATA_ROWS:,} blank rows and comments; cut it down")


def _picked(rows: NumberedRows, places: list[int], width: int, separator: str, of_tasks: bool) -> Iterator[Row]:
    """Each row is handed on once the next is read, so that a last row of totals can be marked as bad."""
    row: Row | None = None
    pick = itemgetter(-2, -1, *places)
    fix = f"give every column, and put quotes around a value that holds {separator!r}"
    for number, fields in rows:
        if row:
            yield row
        fault = None
        if len(fields) != width:
            # A worksheet has no separator, and so its values cannot slip into another column.
            if separator and (len(fields) < width or "".join(fields[width:]).strip()):
                fault = f"it has {len(fields)} values for {width} columns; {fix}"
            fields += [""] * (width - len(fields))
        row = pick([*fields, number, fault])
    if row:
        is_totals = of_tasks and _plain(fields[0]) in TOTALS
        yield (row[0], "it looks like a row of totals; remove it", *row[2:]) if is_totals else row


def _plain(name: str) -> str:
    return " ".join(filter(None, map(_visible, unicodedata.normalize("NFKC", name).split()))).casefold()


def _visible(word: str) -> str:
    return "".join(letter for letter in word if unicodedata.category(letter) != "Cf")


def is_heading(text: str, column: Column) -> bool:
    return isinstance(column, str) and _plain(text) == _plain(column)


def _header(rows: NumberedRows, request: Request) -> list[str]:
    """The first row that holds the scenario's names for the columns. What stands above it must not be data."""
    wanted = {_plain(name): name for name in _names(request)}
    above: dict[int, list[str]] = {}
    for number, fields in islice(rows, _TITLE_ROWS):
        header = [_plain(field) for field in fields]
        while header and not header[-1]:
            header.pop()
        if wanted.keys() <= set(header):
            _refuse_data(above, [header.index(plain) for plain in wanted], request)
            return fields[: len(header)]
        above[number] = [field.strip() for field in fields]
    if not above:
        raise BadInput(f"{request.file}: it is empty")
    likeliest = max(above.values(), key=lambda row: (len(wanted.keys() & map(_plain, row)), sum(map(bool, row))))
    missing = next(name for plain, name in wanted.items() if plain not in map(_plain, likeliest))
    raise _no_column(missing, likeliest, request, [field for row in above.values() for field in row])


def _no_column(name: str, header: list[str], request: Request, fields_seen: Sequence[str] = ()) -> BadInput:
    advice = nearest(name, map(printable, filter(None, header)))
    if kind_of(request.plain) == "xlsx":
        advice += " (if it is on another sheet, set `sheet`)"
    elif any(_plain(name) in _plain(field).split() and " " in field for field in fields_seen):
        advice += " (if the lines are split wrongly, set `comment` or `separator`)"
    elif not name.isascii() and fields_seen and not request.source.encoding:
        advice += " (if letters are misread, set `encoding`, like cp1252)"
    return BadInput(f"{request.file}: its header has no column called {name}; {advice}")


def _refuse_data(above: dict[int, list[str]], places: list[int], request: Request) -> None:
    """Sorting a sheet with its header leaves data above it. The first of `places` is a column of numbers or times."""
    for number, fields in above.items():
        values = [fields[place] if place < len(fields) else "" for place in places]
        if all(values) and values[0].lstrip("+-")[:1].isdigit():
            problem = "it holds values, and stands above the header; put the header first"
            raise BadInput(f"{request.file}, row {number}: {problem}")
