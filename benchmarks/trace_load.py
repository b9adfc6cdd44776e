"""Seconds from a million-row CSV trace on disk to a world of tasks, against a loop over `csv.DictReader`.

The baseline converts and sorts the same five columns, but is told the dialect and checks nothing.
"""

import csv
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import draw_world

ROWS = 1_000_000
SCENARIO = """
extends: factory
workload:
  trace:
    file: tasks.csv
    time: {column: Time, unit: s}
    cell: Station
    size: {column: Size, unit: kbit}
    cycles_per_bit: {column: CyclesPerBit, unit: cycle/bit}
    deadline: {column: Deadline, unit: s}
"""


def write_trace(file: Path) -> None:
    random = np.random.default_rng(0)
    columns = {
        "Name": [f"task-{row}" for row in range(ROWS)],
        "Time": random.uniform(0, 20_000, ROWS).round(3),
        "Station": random.choice(["north", "east", "south", "west", "yard"], ROWS),
        "Size": random.uniform(50, 500, ROWS).round(1),
        "CyclesPerBit": random.integers(50, 1000, ROWS),
        "Deadline": random.integers(3, 9, ROWS),
        "Kind": random.choice(["Bulk", "Textual", "Multimedia"], ROWS),
    }
    pl.DataFrame(columns).write_csv(file)


def read_by_hand(file: Path) -> list[tuple[float, str, float, float, float]]:
    with file.open(newline="") as text:
        return sorted(
            (
                float(row["Time"]),
                row["Station"],
                bits := float(row["Size"]) * 1000,
                bits * float(row["CyclesPerBit"]),
                float(row["Deadline"]),
            )
            for row in csv.DictReader(text)
        )


def measure() -> dict:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_trace(folder / "tasks.csv")
        (folder / "trace.yaml").write_text(SCENARIO)
        start = time.perf_counter()
        world = draw_world(load_scenario(folder / "trace.yaml"), 0)
        loaded = time.perf_counter()
        rows = read_by_hand(folder / "tasks.csv")
        ours, baseline = loaded - start, time.perf_counter() - loaded
    assert len(world.bits) == len(rows) == ROWS
    assert world.bits.sum() == round(sum(row[2] for row in rows))
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "s", "rows": ROWS, "target": 5.0}
