"""The kind of a data file, which the end of its name decides."""

from pathlib import Path

COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
MOVEMENT_KINDS = ("sumo", "ns2")
"""Simulators' own formats, whose columns the scenario need not name."""

_KINDS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".tcl", ".ns2", ".ns_movements"), "ns2"),
    ".xml": "sumo",
}


def unpacked_name(file: Path) -> Path:
    """`tasks.csv` for `tasks.csv.gz`."""
    return file.with_suffix("") if file.suffix.lower() in COMPRESSED else file


def kind_of(file: Path) -> str:
    return _KINDS.get(unpacked_name(file).suffix.lower(), "text")
