"""One self-contained page, with each chart saved beside it as PDF."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import jinja2

from edgeledger.experiment.report.chart import Chart
from edgeledger.experiment.report.style import styled
from edgeledger.experiment.results.folder import FORMAT
from edgeledger.experiment.results.formatting import ResultNote, TextTable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@styled()
def write_page(
    folder: Path,
    title: str,
    subtitle: str,
    headlines: Mapping[str, str],
    findings: Iterable[ResultNote],
    tables: Sequence[TextTable],
    charts: Mapping[str, Chart],
) -> None:
    (folder / "figures").mkdir(exist_ok=True)
    for name, chart in charts.items():
        chart.save(folder / "figures" / f"{name}.pdf")
    scenario = folder / "scenario.yaml"
    page = _TEMPLATES.get_template("page.html").render(
        format=FORMAT,
        title=title,
        subtitle=subtitle,
        headlines=headlines,
        findings=list(findings),
        tables=tables,
        charts=charts.values(),
        scenario=scenario.read_text("utf-8") if scenario.exists() else "",
    )
    (folder / "report.html").write_text(page, "utf-8")
