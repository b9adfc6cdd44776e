"""Decide when two texts in a file name the same thing, and which cell or device a text names."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

import polars as pl

TOTALS = ("total", "totals", "total:", "grand total", "sum")
"""What a spreadsheet calls a row or column of totals, in lower case."""

_INVISIBLE = r"\p{Default_Ignorable_Code_Point}"
_SHAPING = r"\u200c\u200d\ufe0f"
"""Invisible characters that change how their neighbours are drawn, as in Persian and in emoji."""
_NUMBER = re.compile(r"[-+]?\d{1,40}([.,]\d{0,40}([eE][-+]?\d\d?)?)?")
_MAYBE_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])000")
_CELL = re.compile(r"(?:cell[-_ #\u2010-\u2015\u2212]*)?(\d+)")


def as_seen(texts: pl.Series, keep_shaping: bool = False) -> pl.Series:
    """Without invisible characters, and with one plain space for each run of spaces of any kind."""
    invisible = f"[{_INVISIBLE}--[{_SHAPING}]]" if keep_shaping else _INVISIBLE
    return texts.str.replace_all(invisible, "").str.replace_all(r"\s+", " ").str.strip_chars().str.normalize("NFC")


def label_of(text: str, decimal: str | None) -> str:
    """A whole number has one label however it is written: 2, 02, 2.0 and 2.0e+00 are all `2`."""
    grouped = _MAYBE_GROUPED.fullmatch(text)
    if not _NUMBER.fullmatch(text) or (grouped and grouped[1] != decimal):
        return text
    number = Decimal(text.replace(",", "."))
    return str(int(number)) if number == int(number) else text


def cell_label_of(text: str, decimal: str | None) -> str:
    """As `label_of`, in any letter case, and with `cell-2` and `Cell 02` as `2` too."""
    label = label_of(unicodedata.normalize("NFKC", text).lower(), decimal)
    return str(int(named[1])) if (named := _CELL.fullmatch(label)) else label


def in_order(labels: set[str]) -> list[str]:
    """With car2 before car10."""
    return sorted(labels, key=lambda label: (re.sub(r"\d+", lambda run: run[0].zfill(20), label), label))


def sources_of(labels: Sequence[str], sources: int) -> list[int]:
    """Each label's cell or device, from 0. A number means that source, and other labels take the free ones in order.

    Numbers count from 1, unless one of them is 0. There must be no more labels than sources.
    """
    first, taken = 0 if "0" in labels else 1, set(labels)
    numbered = {str(source + first): source for source in range(sources)}
    free = iter([source for label, source in numbered.items() if label not in taken])
    return [numbered[label] if label in numbered else next(free) for label in labels]
