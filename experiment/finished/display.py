"""Results as HTML, which a notebook shows below a cell. All text is escaped."""

from collections.abc import Iterable, Iterator, Mapping
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from edgeledger.experiment.results.formatting import ResultNote, TextTable

if TYPE_CHECKING:
    from edgeledger.experiment.report.chart import Chart

AS_TEXT = 'class="tex2jax_ignore mathjax_ignore"'
"""Keeps a notebook from setting what stands between two dollar signs as a formula."""


class Charts(Mapping[str, "Chart"]):
    """Charts by name. A notebook shows them all."""

    def __init__(self, charts: Mapping[str, "Chart"]) -> None:
        self._charts = charts

    def __getitem__(self, name: str) -> "Chart":
        if name not in self._charts:
            raise KeyError(f"there is no figure {name!r}; choose from {', '.join(self)}")
        return self._charts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._charts)

    def __len__(self) -> int:
        return len(self._charts)

    def __repr__(self) -> str:
        return f"Charts({', '.join(self)})"

    def _repr_html_(self) -> str:
        parts = (f"<p><code>{escape(name)}</code></p>{chart._repr_html_()}" for name, chart in self.items())
        return f"<div {AS_TEXT}>{''.join(parts)}</div>"


def results_html(title: str, tables: Iterable[TextTable], findings: Iterable[ResultNote], folder: Path | None) -> str:
    parts = [f"<h4>{escape(title)}</h4>", *map(_table, tables)]
    for note in [*findings, *([ResultNote(f"Results are in {folder}")] if folder else [])]:
        parts.append(f"<p><b>{escape(note.text)}</b></p>" if note.alarming else f"<p>{escape(note.text)}</p>")
    return f"<div {AS_TEXT}>{''.join(parts)}</div>"


def _table(table: TextTable) -> str:
    def row(tag: str, texts: list[str]) -> str:
        sides = ["left"] * table.labels + ["right"] * len(texts)
        cells = (f'<{tag} style="text-align: {s}">{escape(t)}</{tag}>' for s, t in zip(sides, texts, strict=False))
        return f"<tr>{''.join(cells)}</tr>"

    head, body = row("th", table.headings), "".join(row("td", texts) for texts in table.rows)
    return f"<table><caption>{escape(table.title)}</caption><thead>{head}</thead><tbody>{body}</tbody></table>"
