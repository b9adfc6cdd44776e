"""Give a file's tasks their cells or devices, and put those that the run reaches into the scenario."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeledger.scenario import limits
from edgeledger.scenario.data.labels import as_seen, cell_label_of, sources_of
from edgeledger.scenario.data.mappings import listed, record
from edgeledger.scenario.data.sheet import Floats, Labels, Sheet
from edgeledger.scenario.data.times import outside_the_run
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.devices import Devices
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Column, Table, TaskFile
from edgeledger.scenario.world.tasks import leaving_slot


def read_sources(scenario: Scenario, source: TaskFile, sheet: Sheet) -> tuple[Scenario, dict[str, Floats]]:
    """The scenario with enough devices, and each row's cell or device as the column `cell`, if the file has one."""
    if source.cell:
        return scenario, {"cell": _cells(sheet, source, source.cell, scenario.cells.count).astype(np.float64)}
    if source.device:
        devices, device = _devices(sheet, source, source.device, scenario.devices)
        return scenario.replace(devices=devices), {"cell": device.astype(np.float64)}
    word = scenario.problem.removesuffix("s")
    record(source.short_label, f"no `{word}` column is named, so tasks are dealt to the {word}s in turn")
    return scenario, {}


def task_table(scenario: Scenario, source: TaskFile, columns: dict[str, Floats]) -> Table:
    """`columns` has an entry for each task, and `time` is its first. The table's `left_out` counts tasks."""
    # Every column breaks ties, so that the order of the file's rows changes nothing.
    order = np.lexsort(list(columns.values())[::-1])
    columns = {name: values[order] for name, values in columns.items()}
    columns.setdefault("cell", np.arange(len(order), dtype=np.float64) % scenario.sources)

    slot = leaving_slot(columns["time"], scenario)
    reached = np.flatnonzero((columns["time"] >= 0) & (slot < scenario.slots))
    if not len(reached):
        raise outside_the_run(source, columns["time"])
    kept = reached[columns["cell"][reached] < scenario.sources]
    if scenario.devices.movement:
        kept = kept[scenario.devices.is_present(columns["cell"][kept].astype(np.int64), columns["time"][kept])]
    if not len(kept):
        fix = "set `start` so that its times agree with those of devices.movement"
        raise BadInput(f"{source.label}: none of its tasks comes from a device that is present at the time; {fix}")
    if not scenario.leaves_at_once:
        kept = kept[np.argsort(slot[kept] * scenario.sources + columns["cell"][kept], kind="stable")]
    rate = len(kept) / scenario.duration / scenario.sources
    return Table.of({name: values[kept] for name, values in columns.items()}, len(order) - len(kept), rate=rate)


def _cells(sheet: Sheet, source: TaskFile, column: Column, cells: int) -> NDArray[np.int64]:
    """Each row's cell."""
    labels = sheet.labels(column, cell_label_of)
    if (needed := len(source.cell_order or labels.names)) > cells:
        problem = f"{'cell_order' if source.cell_order else 'it'} has {needed:,} different values"
        fix = f"set cells.count to {needed}"
        raise BadInput(f"{source.label}, column {column}: {problem}, and there are {cells} cells; {fix}")
    cell = _cells_as_listed(sheet, source, column, labels) if source.cell_order else sources_of(labels.names, cells)
    pairs = sorted(pair for pair in zip(cell, labels.written, strict=True) if pair[0] >= 0)
    record(source.short_label, listed(len(pairs), lambda index: f"{pairs[index][1]!r} -> cell-{pairs[index][0] + 1}"))
    return np.array(cell)[labels.rank]


def _cells_as_listed(sheet: Sheet, source: TaskFile, column: Column, labels: Labels) -> list[int]:
    order = [cell_label_of(text, sheet.decimal) for text in as_seen(pl.Series(source.cell_order))]
    if twice := [name for name in order if order.count(name) > 1]:
        raise BadInput(f"{source.label}: cell_order has {twice[0]!r} twice; list each value once")
    sheet.require(column, np.isin(labels.names, order)[labels.rank], "is not in cell_order; add it there")
    return [order.index(name) if name in order else -1 for name in labels.names]


def _devices(sheet: Sheet, source: TaskFile, column: Column, devices: Devices) -> tuple[Devices, NDArray[np.int64]]:
    """The section with enough devices unless it gives their count, and each row's device.

    With a file of movement, an id means the same device as there, which may be one that the run does not take.
    """
    labels = sheet.labels(column)
    needed = len(labels.names)
    if movement := devices.movement:
        numbers = {name: number for number, name in enumerate(movement.table.ids)}
        device = [numbers.get(name, -1) for name in labels.names]
        sheet.require(column, np.array(device)[labels.rank] >= 0, f"is not a device of {movement.short_label}")
    else:
        if "count" not in devices.model_fields_set:
            devices = devices.replace(count=min(needed, limits.DEVICES))
        if needed > devices.count:
            fix = f"set devices.count to {needed}" if needed <= limits.DEVICES else f"the limit is {limits.DEVICES:,}"
            problem = f"it has {needed:,} different values, and there are {devices.count:,} devices"
            raise BadInput(f"{source.label}, column {column}: {problem}; {fix}")
        device = sources_of(labels.names, devices.count)
    pairs = sorted(pair for pair in zip(device, labels.written, strict=True) if pair[0] >= 0)
    record(source.short_label, listed(len(pairs), lambda index: f"{pairs[index][1]!r} -> device {pairs[index][0]}"))
    return devices, np.array(device)[labels.rank]
