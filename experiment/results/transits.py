"""A live run's sample of how long messages took between its nodes."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from edgeledger.experiment.results.folder import replacing
from edgeledger.experiment.results.tables import write_csv

TRANSITS_FILE = "transits.csv"
TRANSIT_COLUMNS = {
    "from": pl.String,
    "to": pl.String,
    "bits": pl.Float64,
    "sent_s": pl.Float64,
    "transit_s": pl.Float64,
}
"""Nodes go by their ids. `bits` is 0 for a small message, and a transit holds no wait behind other messages."""


def write_transits(rows: Sequence[tuple[str, str, float, float, float]], folder: Path) -> None:
    """A run on a `network` has no such rows, and gets no file."""
    if rows:
        with replacing(folder / TRANSITS_FILE) as partial:
            write_csv(pl.DataFrame(rows, TRANSIT_COLUMNS, orient="row").sort("sent_s"), partial)
