"""`edgeledger calibrate`: fit a scenario to a live run."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def calibrate(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a live run.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The new scenario file.")],
) -> None:
    """Write the scenario whose speeds, task costs, rates and delays make the twin match a live run."""
    from edgeledger.experiment.calibrating import calibration
    from edgeledger.experiment.running.terminal import show_results

    result = calibration.calibrate(run, out)
    show_results(result.tables(), result.notes(), out, stderr=False)
