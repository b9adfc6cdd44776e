"""Open a folder of results again."""

import shutil
from pathlib import Path

from edgeledger.experiment.finished.comparison import Comparison, draw_comparison_report
from edgeledger.experiment.finished.files import read_summary, reading, refusing_damage
from edgeledger.experiment.finished.run import Run, draw_run_report
from edgeledger.experiment.finished.stored_comparison import read_comparison
from edgeledger.experiment.finished.stored_run import StoredRun
from edgeledger.experiment.results.folder import make_folder
from edgeledger.experiment.results.formatting import findings, run_tables
from edgeledger.scenario.arguments import checked
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario


@checked
def load_results(folder: str | Path) -> Run | Comparison:
    """What `run` or `compare` returned when it wrote this folder. Nothing is played, and nothing is written."""
    folder = Path(folder)
    summary = read_summary(folder)
    with reading(folder):
        if "budget" in summary:
            raise BadInput(f"{folder}: `edgeledger reproduce` wrote this folder; repeat that command to redraw it")
        if "means" in summary:
            return read_comparison(folder, summary)
        run_tables(summary), list(findings(summary))  # A damaged summary is refused now, and not when it is shown.
        scenario = load_scenario(folder / "scenario.yaml")
        return Run(folder, scenario, summary, StoredRun(folder.absolute(), scenario, summary))


def redraw(folder: Path, out: Path | None) -> Path:
    """Write a folder's report again, there or into the new folder `out`. Returns the page."""
    results = load_results(folder)
    if out:
        make_folder(out)
        if any(out.iterdir()):
            raise BadInput(f"--out: {out} already exists and is never overwritten; name a new or empty folder")
        with reading(folder):
            shutil.copyfile(folder / "scenario.yaml", out / "scenario.yaml")  # The page shows it.
    with refusing_damage(folder):
        if isinstance(results, Run):
            draw_run_report(results, out or folder)
        else:
            draw_comparison_report(results, out or folder)
    return (out or folder) / "report.html"
