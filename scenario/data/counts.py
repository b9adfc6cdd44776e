"""Turn counts for each interval into a trace of tasks."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario import limits
from edgeledger.scenario.data.labels import TOTALS
from edgeledger.scenario.data.mappings import record
from edgeledger.scenario.data.sheet import Floats, Mask, Sheet
from edgeledger.scenario.data.task_table import read_sources, task_table
from edgeledger.scenario.data.times import lasting_through, outside_the_run, run_times_s, stated_duration_s
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Column, Counts, Trace
from edgeledger.scenario.world.tasks import first_slot, leaving_slot


def with_counts(scenario: Scenario, source: Counts) -> Scenario:
    sheet = Sheet(source)
    starts_s, counts, outside = (_by_row if source.count else _by_column)(scenario, source, sheet)
    scenario, sources = read_sources(scenario, source, sheet)

    counts[~sheet.good] = 0
    if not 0 < (total := counts.sum()) <= limits.DATA_ROWS:
        problem = f"the limit is {limits.DATA_ROWS:,}; shorten duration" if total else "a run needs at least one"
        raise BadInput(f"{source.label}: it counts {total:,.0f} tasks in the run, and {problem}")
    rows, places = np.nonzero(counts)
    entry, times_s = _spread(starts_s[rows, places], counts[rows, places].astype(np.int64), source.interval)
    if scenario.workload.arrivals == "slot":
        times_s = (np.floor((times_s / scenario.slot).round(9)) * scenario.slot).round(9)
    end_slot = first_slot(starts_s[sheet.good] + source.interval, scenario.slot).max()
    scenario = lasting_through(scenario, max(leaving_slot(times_s, scenario).max(), end_slot - 1))

    columns = {"time": times_s} | {name: values[rows[entry]] for name, values in sources.items()}
    table = task_table(scenario, source, columns)
    table = table.replace(left_out=table.left_out + outside, skipped=sheet.skipped)
    return scenario.replace(workload=scenario.workload.replace(trace=Trace(file=source.file, table=table)))


def _by_row(scenario: Scenario, source: Counts, sheet: Sheet) -> tuple[Floats, Floats, int]:
    """[rows, 1] starts of intervals and their counts, which are 0 outside the run, and how many tasks lie there."""
    assert source.count
    file_s = sheet.times_s(source.time) if source.time else _consecutive_s(len(sheet), source)
    starts_s = run_times_s(scenario, source, sheet, source.time, file_s)
    in_run = _in_run(starts_s, scenario, source)
    sheet.set_window(in_run)
    counts = np.where(in_run, _counts(sheet, source.count), 0)
    outside = _total(sheet.unchecked_numbers(source.count)[~in_run & sheet.good])
    return starts_s[:, None], counts[:, None], outside


def _by_column(scenario: Scenario, source: Counts, sheet: Sheet) -> tuple[Floats, Floats, int]:
    """The same, as [rows, intervals in the run]."""
    headings = sheet.spanned
    if totals := [heading for heading in headings if heading.lower() in TOTALS]:
        raise BadInput(f"{source.label}: column {totals[0]} looks like totals; name the last interval with `last`")
    record(source.short_label, f"{len(headings):,} intervals, from column {headings[0]!r} to {headings[-1]!r}")
    starts_s = run_times_s(scenario, source, sheet, None, _consecutive_s(len(headings), source))
    in_run = _in_run(starts_s, scenario, source)
    sheet.set_window(np.ones(len(sheet), bool))
    counts = np.stack([_counts(sheet, heading) for heading in compress(headings, in_run)], axis=1)
    outside = sum(_total(sheet.unchecked_numbers(heading)[sheet.good]) for heading in compress(headings, ~in_run))
    return np.broadcast_to(starts_s[in_run], counts.shape), counts, outside


def _consecutive_s(intervals: int, source: Counts) -> Floats:
    return np.arange(intervals, dtype=np.float64) * float(source.interval)


def _total(counts: Floats) -> int:
    """Of those values that could be counts."""
    return int(counts[(counts > 0) & (counts <= limits.QUANTITY)].sum())


def _in_run(starts_s: Floats, scenario: Scenario, source: Counts) -> Mask:
    """Whether each interval overlaps the run."""
    in_run: Mask = ((starts_s + source.interval).round(9) > 0) & (starts_s < stated_duration_s(scenario))
    if not in_run.any():
        raise outside_the_run(source, starts_s)
    return in_run


def _counts(sheet: Sheet, column: Column) -> Floats:
    counts = sheet.numbers(column)
    sheet.require(column, (counts >= 0) & (counts == counts.round()), "is not a whole number of tasks")
    return counts


def _spread(starts_s: Floats, counts: NDArray[np.int64], interval_s: float) -> tuple[NDArray[np.int64], Floats]:
    """For each task, the index of the count that it comes from, and its time.

    All the tasks of an interval are evenly spaced from its start, and those of each count are spread among them.
    """
    entry = np.repeat(np.arange(len(counts)), counts)
    share_of_count = (_places_in_groups(counts) + 0.5) / counts[entry]
    entry = entry[np.lexsort((share_of_count, starts_s[entry]))]
    totals = np.unique(starts_s[entry], return_counts=True)[1]
    return entry, (starts_s[entry] + interval_s * _places_in_groups(totals) / np.repeat(totals, totals)).round(9)


def _places_in_groups(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """0, 1, 0, 1, 2 for groups of 2 and 3."""
    return np.asarray(np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes))
