"""The font of the charts, and how text in it is measured and broken into lines. Lengths are in points."""

import os
import re
from functools import lru_cache
from pathlib import Path

import matplotlib
from matplotlib.font_manager import FontEntry, FontProperties, font_family_aliases, fontManager
from matplotlib.textpath import text_to_path

LABEL_SIZE, TICK_SIZE, NOTE_SIZE = 8.0, 7.0, 6.0
_LINE_SPACING = 1.25
_COMMON_LETTERS = [*range(32, 127), *map(ord, "\N{MINUS SIGN}\N{MULTIPLICATION SIGN}→⁻⁰¹²³⁴⁵⁶⁷⁸⁹")]
_WORD = re.compile(r"\n|(?:\d/|[^\s,/:_-])*[,/:_-]*[^\S\n]*")
"""Up to where a line may end. A rate such as `4/s` stays together."""


def _register_small_font() -> str:
    """Cut the common letters out of DejaVu Sans, once, into Matplotlib's cache. Returns their family's name.

    Each PDF embeds the letters that it uses. Taking them from the whole font takes longer than drawing the chart.
    """
    file = Path(matplotlib.get_cachedir(), f"edgeledger-common-letters-{matplotlib.__version__}.ttf")
    if not file.exists():
        from fontTools import subset  # type: ignore[import-untyped]  # Matplotlib brings it.

        options = subset.Options(hinting=False, legacy_kern=True, notdef_outline=True, name_IDs=[0, 1, 2, 4, 6])
        options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
        with subset.load_font(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), options) as font:
            subsetter = subset.Subsetter(options)
            subsetter.populate(unicodes=_COMMON_LETTERS)
            subsetter.subset(font)
            font.save(partial := file.with_suffix(f".{os.getpid()}"))
        partial.replace(file)
    entry = FontEntry(fname=str(file), name="DejaVu Sans Common", size="scalable")
    fontManager.ttflist.append(entry)
    return entry.name


_OWN_FAMILIES = [name for name in matplotlib.rcParams["font.family"] if name not in font_family_aliases]
FAMILIES = [_register_small_font(), "sans-serif", *_OWN_FAMILIES]
"""A letter comes from the first that has it. Our style makes the second the whole of DejaVu Sans, and the user's own
Matplotlib settings can add fonts for other scripts."""


def text_width(text: str, size: float = TICK_SIZE) -> float:
    """Of its longest line."""
    return size * max(sum(map(_letter_width, line)) for line in text.split("\n"))


def text_height(text: str, size: float = TICK_SIZE) -> float:
    return _LINE_SPACING * size * (text.count("\n") + 1) if text else 0.0


def wrap(text: str, width: float, size: float = TICK_SIZE) -> str:
    """Break lines after a space or a punctuation mark, or else inside a word. No letter is left out."""
    if text_width(text, size) <= width:
        return text
    lines = [""]
    for word in _WORD.findall(text):
        for piece in [word] if text_width(word.rstrip(), size) <= width else word:
            if piece == "\n" or (lines[-1] and text_width((lines[-1] + piece).rstrip(), size) > width):
                lines.append("")
            lines[-1] += piece.strip("\n")
    return "\n".join(line.rstrip() for line in lines)


@lru_cache(4096)
def _letter_width(letter: str) -> float:
    """At a size of one point, and without kerning, which only narrows. Bars around it give a space its width."""
    font = FontProperties(family=FAMILIES, size=1)
    with_letter, without = (
        text_to_path.get_text_width_height_descent(s, font, False)[0] for s in (f"|{letter}|", "||")
    )
    return float(with_letter - without)
