"""One self-contained page, with each chart saved beside it as PDF."""

import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import jinja2
import matplotlib

from edgeledger.experiment.report.canvas import STYLE, Chart
from edgeledger.experiment.results.folder import FORMAT
from edgeledger.experiment.results.formatting import ResultNote, TextTable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(
    folder: Path,
    title: str,
    subtitle: str,
    headlines: Mapping[str, str],
    findings: Iterable[ResultNote],
    tables: Sequence[TextTable],
    charts: Iterable[Chart],
) -> None:
    """`charts` must be lazy, so that they are drawn in our style."""
    (folder / "figures").mkdir(exist_ok=True)
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # The page's text is set by the browser, which has the fonts for any script.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        drawn = [(chart, _save(chart, folder / "figures" / f"{chart.name}.pdf")) for chart in charts]
    scenario = folder / "scenario.yaml"
    page = _TEMPLATES.get_template("page.html").render(
        format=FORMAT,
        title=title,
        subtitle=subtitle,
        headlines=headlines,
        findings=list(findings),
        tables=tables,
        charts=drawn,
        scenario=scenario.read_text("utf-8") if scenario.exists() else "",
    )
    (folder / "report.html").write_text(page, "utf-8")


def _save(chart: Chart, pdf: Path) -> str:
    """Write the PDF, and return the chart as an SVG element."""
    chart.figure.savefig(pdf, metadata={"Title": chart.title, "CreationDate": None})
    svg = io.StringIO()
    chart.figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return svg.getvalue()[svg.getvalue().index("<svg") :]
