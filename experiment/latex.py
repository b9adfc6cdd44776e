"""Tables for a paper."""

from collections.abc import Iterable
from pathlib import Path

from edgeledger.experiment.folder import FORMAT
from edgeledger.experiment.wording import Table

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


def write_latex(tables: Iterable[Table], file: Path) -> None:
    preface = f"% edgeledger tables, format {FORMAT}. They need \\usepackage{{booktabs}}.\n"
    file.write_text("\n".join([preface, *map(_table, tables)]), "utf-8")


def _table(table: Table) -> str:
    def line(cells: list[str], texts: int) -> str:
        escaped = [cell.translate(_ESCAPES) for cell in cells]
        return "    " + " & ".join(escaped[:texts] + [cell.replace("-", "$-$") for cell in escaped[texts:]]) + r" \\"

    lines = [
        r"\begin{table*}",
        r"  \centering\footnotesize",
        rf"  \caption{{{table.title.translate(_ESCAPES)}}}",
        rf"  \begin{{tabular}}{{{('l' * table.labels).ljust(len(table.headings), 'r')}}}",
        r"    \toprule",
        line(table.headings, len(table.headings)),
        r"    \midrule",
        *(line(row, table.labels) for row in table.rows),
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
