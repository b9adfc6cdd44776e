"""A figure with its name and caption, which can be shown in a notebook, put into a page or saved as a file."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

from edgeledger.experiment.report.style import STYLE


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # The page's text is set by the browser, which has the fonts for any script.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class Chart(NamedTuple):
    name: str
    """Of its PDF file."""
    title: str
    caption: str
    figure: Figure

    def save(self, file: str | Path) -> None:
        """In the format that the file's ending names, such as `.pdf`, `.svg` or `.png`."""
        is_pdf = Path(file).suffix == ".pdf"
        with styled():
            self.figure.savefig(file, metadata={"Title": self.title, "CreationDate": None} if is_pdf else None)

    def svg(self) -> str:
        """As an element of a page."""
        svg = io.StringIO()
        with styled():
            self.figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return svg.getvalue()[svg.getvalue().index("<svg") :]

    def _repr_html_(self) -> str:
        caption = f"<figcaption><b>{escape(self.title)}.</b> {escape(self.caption)}</figcaption>"
        return f"<figure>{self.svg()}{caption}</figure>"


def by_name(charts: Iterable[Chart]) -> dict[str, Chart]:
    """`charts` must be lazy, so that they are drawn in our style."""
    with styled():
        return {chart.name: chart for chart in charts}
