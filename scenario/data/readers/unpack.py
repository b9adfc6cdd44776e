"""Unpack a compressed file, after checking how far it expands."""

import bz2
import gzip
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from edgeledger.scenario import limits
from edgeledger.scenario.errors import BadInput, printable
from edgeledger.scenario.schema.file_kinds import COMPRESSED

_CHUNK_BYTES = 1 << 20
# zipfile raises RuntimeError for a password, or for a method of compression that it lacks.
_UNPACKING_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)


@contextmanager
def unpacked(file: Path, most_bytes: int, limit: str = "") -> Iterator[Path]:
    """The file itself, or if it is compressed, a temporary copy of its content under that content's name."""
    limit = limit or f"the limit for the data of one `file` key is {limits.DATA_BYTES:,} bytes"
    try:
        yield from _plain_file(file, most_bytes, limit)
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror or error}; name a file that can be read") from None


def _plain_file(file: Path, most_bytes: int, limit: str) -> Iterator[Path]:
    if file.stat().st_size > most_bytes:
        raise BadInput(f"{file}: {limit}; cut it down")
    if file.suffix.lower() not in COMPRESSED:
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            # Measured first, so that a file past the limit fills neither the memory nor the disk.
            if _expands_past(file, most_bytes):
                raise BadInput(f"{file}: it expands too far, as {limit}; cut it down")
            with _opened(file) as (name, content), Path(folder, name).open("wb") as copy:
                shutil.copyfileobj(content, copy, _CHUNK_BYTES)
        except _UNPACKING_ERRORS as error:
            raise BadInput(f"{file}: it cannot be unpacked as {file.suffix} ({printable(str(error))})") from None
        yield Path(folder, name)


def _expands_past(file: Path, most_bytes: int) -> bool:
    with _opened(file) as (_, content):
        while most_bytes >= 0 and (chunk := content.read(_CHUNK_BYTES)):
            most_bytes -= len(chunk)
    return most_bytes < 0


@contextmanager
def _opened(file: Path) -> Iterator[tuple[str, IO[bytes] | BufferedIOBase]]:
    """The content's name, and a stream of it."""
    suffix = file.suffix.lower()
    if suffix != ".zip":
        with {".gz": gzip.GzipFile, ".bz2": bz2.BZ2File, ".xz": lzma.LZMAFile}[suffix](file) as stream:
            yield file.stem, stream
        return
    with zipfile.ZipFile(file) as archive:
        # macOS adds hidden files of its own to an archive.
        names = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
        if len(names) != 1:
            raise BadInput(f"{file}: it holds {len(names):,} files, not one; unpack it, and name those to read")
        with archive.open(names[0]) as member:
            yield Path(names[0]).name, member
