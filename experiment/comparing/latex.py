"""Tables for a paper."""

from collections.abc import Callable, Iterable
from pathlib import Path
from textwrap import wrap

from edgeledger.experiment.results.folder import FORMAT
from edgeledger.experiment.results.formatting import TextTable

_PREFACE = rf"""% edgeledger tables, format {FORMAT}. They need \usepackage{{booktabs}}.
% With \usepackage{{graphicx}}, one that is too wide shrinks to fit.
% Names that are not in Latin letters need LuaLaTeX or XeLaTeX, and a font that has them.
"""
_HEADING_LETTERS = 12
_ESCAPES = str.maketrans(
    {
        **{char: f"\\{char}" for char in "&%$#_{}"},
        # At the start of a row, these would be read as options of the line break before it.
        **{char: f"{{{char}}}" for char in "[*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\n": " ",
        "\N{NO-BREAK SPACE}": "~",
    }
)


def write_latex(tables: Iterable[TextTable], file: Path) -> None:
    file.write_text("\n".join([_PREFACE, *map(_table, tables)]), "utf-8")


def _stacked(lines: list[str]) -> str:
    r"""One above the other. Unlike `\shortstack`, this keeps the first line level with the rest of its row."""
    text = r"\\".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text


def _table(table: TextTable) -> str:
    def line(cells: list[str], fold: Callable[[str], list[str]]) -> str:
        labels = [cell.translate(_ESCAPES) for cell in cells[: table.labels]]
        return "    " + " & ".join(labels + [_stacked(fold(cell)) for cell in cells[table.labels :]]) + r" \\"

    def heading(text: str) -> list[str]:
        return [part.translate(_ESCAPES) for part in wrap(text, _HEADING_LETTERS, break_long_words=False)]

    def figure(text: str) -> list[str]:
        """An interval goes below its mean."""
        return text.translate(_ESCAPES).replace("-", "$-$").split(" ", 1)

    lines = [
        r"\begin{table*}",
        r"  \centering\footnotesize",
        rf"  \caption{{{table.title.translate(_ESCAPES)}}}",
        r"  \providecommand{\resizebox}[3]{#3}",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"  \begin{{tabular}}{{{('l' * table.labels).ljust(len(table.headings), 'r')}}}",
        r"    \toprule",
        line(table.headings, heading),
        r"    \midrule",
        *(line(row, figure) for row in table.rows),
        r"    \bottomrule",
        r"  \end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
