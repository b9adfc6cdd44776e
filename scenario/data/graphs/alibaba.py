"""Read one job from Alibaba's `batch_task` table of 2018, where `J4_2_3` is task 4 and waits for tasks 2 and 3."""

import re
from pathlib import Path

import polars as pl

from edgeledger.scenario import limits
from edgeledger.scenario.data.graphs.draft import Draft, check_size
from edgeledger.scenario.data.graphs.jobs import amount
from edgeledger.scenario.data.readers.request import FAULT, ROW, Request, key_of
from edgeledger.scenario.data.readers.text import read_text
from edgeledger.scenario.data.readers.unpack import unpacked
from edgeledger.scenario.errors import BadInput, printable
from edgeledger.scenario.schema.sources import DataFile, Table

_COLUMNS = _TASK, _JOB, _START, _END = 1, 3, 6, 7
_NUMBERED = re.compile(r"[A-Za-z]+(\d+(?:_\d+)*)(?:_.*)?")
"""Other names, such as `task_Nzg3`, are of tasks that wait for none."""


def read_alibaba(file: Path, job: str | None, edge_bits: float) -> Draft:
    names, runtimes_s = [], []
    for row, fault, name, _, start, end in _rows_of(file, job):
        if fault:
            raise BadInput(f"row {row}: {fault}")
        start_s, end_s = amount(start, "start time", name), amount(end, "end time", name)
        if end_s < start_s:
            raise BadInput(f"row {row}: task {printable(name)} ends before it starts; choose a job that finished")
        names.append(name)
        runtimes_s.append(end_s - start_s)
    numbers = {name: match[1].split("_") for name in names if (match := _NUMBERED.fullmatch(name))}
    named: dict[str, str] = {}
    for name, (own, *_) in numbers.items():
        if named.setdefault(own, name) != name:
            raise BadInput(f"{printable(named[own])} and {printable(name)} are both task {own}; remove one")
    check_size(len(names), sum(map(len, numbers.values())) - len(numbers))
    edges = [(named.get(parent, parent), name) for name, (_, *parents) in numbers.items() for parent in parents]
    return Draft(names, runtimes_s, dict.fromkeys(edges, edge_bits))


def _rows_of(file: Path, job: str | None) -> list[tuple[int, str | None, str, str, str, str]]:
    """Only the job's rows are kept, so the whole published table can be read."""
    rows, wanted = [], job
    with unpacked(file, limits.DATA_BYTES) as plain:
        for read in read_text(Request(DataFile(file=file, table=Table()), file, plain, _COLUMNS)).batches:
            batch = read.select(ROW, FAULT, *(pl.col(key_of(column)).str.strip_chars() for column in _COLUMNS))
            # The published table has neither a header nor a title, but people add them.
            batch = batch.filter(~pl.col(key_of(_JOB)).str.to_lowercase().is_in(["", "job_name"]))
            jobs = batch[key_of(_JOB)]
            wanted = wanted or next(iter(jobs), None)
            if not job and len(others := jobs.filter(jobs != wanted)):
                some = f"{printable(str(wanted))} and {printable(others[0])}"
                raise BadInput(f"it holds several jobs, such as {some}; choose one with `job`")
            rows += batch.filter(jobs == wanted).rows()
            check_size(len(rows), 0)
    if job and not rows:
        raise BadInput(f"it has no job called {job}; jobs are named in its third column")
    return rows
