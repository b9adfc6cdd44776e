"""A figure with its name and caption, which can be shown in a notebook, put into a page or saved as a file."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from itertools import count
from pathlib import Path
from typing import TypeVar

from edgeledger.experiment.report.sheet import Sheet
from edgeledger.experiment.report.style import styled
from edgeledger.experiment.results.folder import naming
from edgeledger.scenario.arguments import checked
from edgeledger.scenario.errors import BadInput

_Item = TypeVar("_Item")
_WITHOUT_DATE = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}, ".eps": {}}
"""The formats, and the metadata with which the same chart gives the same file."""


@dataclass(frozen=True)
class Chart:
    name: str
    """Of its PDF file."""
    title: str
    caption: str
    figure: Sheet = field(repr=False)

    @checked
    def save(self, file: str | Path) -> None:
        """In the format that the file's ending names."""
        ending = Path(file).suffix.lower()
        if ending not in _WITHOUT_DATE:
            raise BadInput(f"{file}: a chart's file must end in one of {', '.join(_WITHOUT_DATE)}")
        with naming(Path(file)):
            self.figure.savefig(file, metadata={"Title": self.title, **_WITHOUT_DATE[ending]})

    def svg(self) -> str:
        """As an element of a page."""
        svg = io.StringIO()
        self.figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return svg.getvalue()[svg.getvalue().index("<svg") :]

    def _repr_html_(self) -> str:
        caption = f"<figcaption><b>{escape(self.title)}.</b> {escape(self.caption)}</figcaption>"
        return f'<figure class="tex2jax_ignore mathjax_ignore">{self.svg()}{caption}</figure>'


def by_name(charts: Iterable[Chart]) -> dict[str, Chart]:
    """Build the charts in our style, so `charts` must be lazy. A name that is taken gets a number."""
    named: dict[str, Chart] = {}
    with styled():
        for chart in charts:
            chart.figure.fit()
            names = (f"{chart.name}-{number}" if number > 1 else chart.name for number in count(1))
            name = next(name for name in names if name not in named)
            named[name] = replace(chart, name=name)
    return named


def in_parts(items: Sequence[_Item], most: int) -> Iterator[tuple[str, Sequence[_Item]]]:
    """Share out what is too much for one chart. Each part comes with an ending for its chart's title."""
    parts = -(-len(items) // most)
    for part in range(parts):
        yield f" ({part + 1} of {parts})" * (parts > 1), items[part * most : (part + 1) * most]
