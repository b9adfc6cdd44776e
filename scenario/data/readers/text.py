"""Read CSV, and other text with one row a line."""

import csv
from collections.abc import Iterator
from itertools import islice

import filetype
from clevercsv import Detector
from clevercsv.encoding import get_encoding

from edgeledger.scenario import limits
from edgeledger.scenario.data.readers.header import NumberedRows, content_of, is_heading
from edgeledger.scenario.data.readers.request import Content, Request
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.file_kinds import COMPRESSED

_HEAD_BYTES = 8192
_SAMPLE_CHARACTERS = 20_000
_SAMPLE_LINES = 5_000
_SEPARATORS = {"tab": "\t", "space": " "}
_NOT_TABLES = (".json", ".jsonl", ".ndjson", ".geojson", ".gpx", ".kml", ".html", ".htm", ".pdf", ".tar", ".tgz")


def read_text(request: Request) -> Content:
    encoding = encoding_of(request)
    given = request.source.separator
    separator = _SEPARATORS.get(given, given) if given else _separator(request, encoding)
    return content_of(_rows(request, encoding, separator), request, separator)


def encoding_of(request: Request) -> str:
    """Raises `BadInput` if the file is of another kind."""
    suffix = request.plain.suffix.lower()
    with request.plain.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    # Some signatures are two letters that a heading may start with, so only a file with a zero byte is asked about.
    if b"\0" in head and (found := filetype.guess_extension(head)):
        kind = f".{found}"
    elif suffix not in _NOT_TABLES and (encoding := request.source.encoding or get_encoding(request.plain)):
        return encoding
    else:
        kind = "binary" if suffix in ("", ".csv", ".tsv", ".txt") else suffix
    if kind != suffix and kind in (*COMPRESSED, ".xlsx") and request.plain == request.file:
        raise BadInput(f"{request.file}: this is a {kind} file; rename it to end in {kind}, or save it as CSV")
    raise BadInput(f"{request.file}: this is a {kind} file, which is not read; save it as CSV, .xlsx or .parquet")


def lines_of(request: Request, encoding: str) -> Iterator[str]:
    """Comments and the rows to skip are blank, so that every line keeps its number."""
    source, most = request.source, limits.LINE_CHARACTERS
    comment, to_skip = source.comment, source.skip_rows or 0
    try:
        with request.plain.open(encoding=encoding, errors="strict" if source.encoding else "backslashreplace") as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            while line := text.readline(most):
                if len(line) == most:
                    raise BadInput(f"{request.file}: the limit for a line is {most:,} characters; is this CSV?")
                if to_skip:
                    line, to_skip = "\n", to_skip - 1
                yield "\n" if comment and line.lstrip().startswith(comment) else line
    except UnicodeError:
        raise BadInput(f"{request.file}: this is not {encoding} text; correct `encoding`, or remove it") from None


def _separator(request: Request, encoding: str) -> str:
    """The one that CleverCSV finds. With none, spaces separate the values, unless each line is a single value."""
    skipped, sample, size = request.source.skip_rows or 0, [], 0
    for line in islice(lines_of(request, encoding), skipped, skipped + _SAMPLE_LINES):
        if size < _SAMPLE_CHARACTERS and line.strip():
            sample.append(line.replace("\0", ""))
            size += len(line)
    text = "".join(sample)[:_SAMPLE_CHARACTERS]
    dialect = Detector().detect(text, delimiters=",;\t|") if set(text) & set(",;\t|") else None
    if dialect and dialect.delimiter:
        return dialect.delimiter
    return "," if _is_one_column(sample, request) else " "


def _is_one_column(lines: list[str], request: Request) -> bool:
    """A heading or a timestamp may hold a space that separates nothing."""
    if len(request.columns) != 1 or request.span:
        return False
    column, time = request.columns[0], dict(request.source).get("time")
    if column == 1:
        return bool(time and not time.unit)
    return any(is_heading(line.strip().strip('"'), column) for line in lines)


def _rows(request: Request, encoding: str, separator: str) -> NumberedRows:
    lines = lines_of(request, encoding)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    number = 0
    try:
        # Strict, or one stray quote would swallow the rest of the file.
        for number, fields in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1):
            yield number, fields
    except csv.Error as error:
        raise BadInput(f"{request.file}, row {number + 1}: {error}; check that its quotes are closed") from None
