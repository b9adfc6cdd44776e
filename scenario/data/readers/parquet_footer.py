"""The unpacked size of a Parquet file's columns, which its footer states and Polars does not pass on.

The footer is a Thrift structure, whose fields have the numbers that `parquet.thrift` gives them.
"""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

_ROW_GROUPS, _COLUMNS, _META_DATA = 4, 1, 3
_PATH_IN_SCHEMA, _TOTAL_UNCOMPRESSED_SIZE = 3, 6
_TAIL_BYTES = 8
"""The footer's length, and the letters PAR1."""


class _Footer(TCompactProtocol):  # type: ignore[misc]
    def readString(self) -> str:
        """Thrift skips a field of bytes by reading it as text, which a column's statistics are not."""
        return bytes(self.readBinary()).decode(errors="replace")


def unpacked_bytes(file: Path) -> Counter[str]:
    """By the column's name. Polars must have accepted the footer."""
    with file.open("rb") as stream:
        stream.seek(-_TAIL_BYTES, os.SEEK_END)
        length = int.from_bytes(stream.read(4), "little")
        stream.seek(-_TAIL_BYTES - length, os.SEEK_END)
        footer = _Footer(TMemoryBuffer(stream.read(length)))
    sizes: Counter[str] = Counter()
    for _ in _items(footer, _ROW_GROUPS):
        for _ in _items(footer, _COLUMNS):
            for _ in _fields(footer, _META_DATA):
                name, size = _column_chunk(footer)
                sizes[name] += size
    return sizes


def _column_chunk(footer: _Footer) -> tuple[str, int]:
    path, size = [], 0
    for field in _fields(footer, _PATH_IN_SCHEMA, _TOTAL_UNCOMPRESSED_SIZE):
        if field == _PATH_IN_SCHEMA:
            path = [footer.readString() for _ in _list(footer)]
        else:
            size = footer.readI64()
    return "".join(path[:1]), size


def _fields(footer: _Footer, *wanted: int) -> Iterator[int]:
    """Go through a structure, and stop at each wanted field for the caller to read its value."""
    footer.readStructBegin()
    while True:
        _, kind, field = footer.readFieldBegin()
        if kind == TType.STOP:
            break
        if field in wanted:
            yield field
        else:
            footer.skip(kind)
        footer.readFieldEnd()
    footer.readStructEnd()


def _items(footer: _Footer, field: int) -> Iterator[int]:
    """The same for each item of a field that is a list."""
    for _ in _fields(footer, field):
        yield from _list(footer)


def _list(footer: _Footer) -> Iterator[int]:
    _, length = footer.readListBegin()
    yield from range(length)
    footer.readListEnd()
