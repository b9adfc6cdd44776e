"""Read the summary and the tables of a folder of results, of this release or an earlier one."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from edgeledger.experiment.results.folder import FORMAT
from edgeledger.experiment.results.tables import FORMULA_START
from edgeledger.ledger.run_files import SUMMARY_FILE, UNFINISHED_FILE
from edgeledger.scenario.errors import BadInput

_WRONG_CONTENT = (ValueError, LookupError, TypeError, AttributeError, RecursionError, pl.exceptions.PolarsError)
_WHOLE_IF_EMPTY = ("task_id", "block", "height", "slot", "records", "view", "messages", "message_bytes")


@contextmanager
def reading(place: Path) -> Iterator[None]:
    """Whatever is missing or wrong in a stored file becomes `BadInput`."""
    try:
        with refusing_damage(place):
            yield
    except OSError as error:
        raise BadInput(f"{error.filename or place}: it cannot be read ({error.strerror or error})") from None


@contextmanager
def refusing_damage(place: Path) -> Iterator[None]:
    """For code that takes what was read from `place` to be as edgeledger wrote it."""
    try:
        yield
    except BadInput:
        raise
    except _WRONG_CONTENT as error:
        detail = f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"
        raise BadInput(f"{place}: it is damaged, or was not written by edgeledger ({detail})") from error


def read_summary(folder: Path, wanted: str = "a run or a comparison") -> dict[str, Any]:
    file = folder / SUMMARY_FILE
    with reading(file):
        if not folder.is_dir():
            raise BadInput(f"{folder}: there is no such folder; name the folder of {wanted}")
        if not file.is_file():
            why = f"name the folder of {wanted}"
            if (folder / UNFINISHED_FILE).exists():
                why = "this run has not finished, and its CSV files hold what it has played"
            elif (folder / "request.json").exists():
                why = "this comparison has not finished; repeat its command to resume it"
            raise BadInput(f"{folder}: it has no {SUMMARY_FILE}; {why}")
        summary: dict[str, Any] = json.loads(file.read_bytes())
        if summary["format"] > FORMAT:
            raise BadInput(f"{file}: format {summary['format']} is newer than this version reads; upgrade edgeledger")
        return summary


def read_csv(file: Path, is_text: Callable[[str], bool]) -> pl.DataFrame:
    """The inverse of `write_csv`. A column of text stays text even if it looks like numbers."""
    with reading(file), file.open("rb") as stream:
        guessed = pl.read_csv(stream, n_rows=100, infer_schema_length=100).schema
        stream.seek(0)
        # A column that starts empty is guessed to be text.
        empty = {name: pl.Int64 if name in _WHOLE_IF_EMPTY else pl.Float64 for name in guessed}
        types = {n: pl.String if is_text(n) else empty[n] if kind == pl.String else kind for n, kind in guessed.items()}
        table = pl.read_csv(stream, schema=types)
        return table.with_columns(cs.string().str.replace(f"^'({FORMULA_START})", "$1"))
