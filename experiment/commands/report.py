"""`edgeledger report`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run or a comparison.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write into this new folder, and leave DIR as it is.")
    ] = None,
) -> None:
    """Draw a folder's report and figures again, without playing anything."""
    from edgeledger.experiment.finished.loading import redraw

    print(f"Wrote {redraw(folder, out)}")
