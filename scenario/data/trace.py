"""Read a trace of tasks into a scenario."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeledger.scenario import limits
from edgeledger.scenario.data.labels import as_seen, cell_label_of, sources_of
from edgeledger.scenario.data.mappings import listed, record
from edgeledger.scenario.data.sheet import Floats, Labels, Sheet
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.devices import Devices
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Movement, Table, Trace
from edgeledger.scenario.schema.units import BITS, CYCLES, CYCLES_PER_BIT, TIME
from edgeledger.scenario.world import first_slot
from edgeledger.scenario.world.tasks import leaving_slot

_MEASURES = {
    "size": (BITS, 1, limits.PAYLOAD_BITS),
    "cycles": (CYCLES, 1, limits.TASK_CYCLES),
    "cycles_per_bit": (CYCLES_PER_BIT, 1e-9, limits.TASK_CYCLES / limits.PAYLOAD_BITS),
    "deadline": (TIME, 1e-6, limits.QUANTITY),
}


def with_trace(scenario: Scenario, trace: Trace) -> Scenario:
    sheet = Sheet(trace)
    scenario, times_s = fit_times(scenario, trace, sheet)
    columns = {"time": times_s}
    for key, (unit, least, most) in _MEASURES.items():
        if measure := getattr(trace, key):
            columns[key] = values = sheet.quantities(measure, unit)
            sheet.require(measure.column, values >= least, f"is too small; the least is {unit.format(least)}")
            sheet.require(measure.column, values <= most, f"is too large; the limit is {unit.format(most)}")
    if "size" in columns and "cycles_per_bit" in columns:
        # Multiplied now, since the mean of the products is not the product of the means.
        columns["cycles"] = columns["size"] * columns.pop("cycles_per_bit")
    if trace.cell:
        columns["cell"] = _cells(sheet, trace, trace.cell, scenario.cells.count).astype(np.float64)
    elif trace.device:
        devices, device = _devices(sheet, trace, trace.device, scenario.devices)
        scenario, columns["cell"] = scenario.replace(devices=devices), device.astype(np.float64)
    else:
        source = scenario.problem.removesuffix("s")
        record(trace.file, f"no `{source}` column is named, so tasks are dealt to the {source}s in turn")
    # Every column breaks ties, so that the order of the file's rows changes nothing.
    order = np.lexsort(list(columns.values())[::-1])
    columns = {name: values[order] for name, values in columns.items()}
    columns.setdefault("cell", np.arange(len(sheet), dtype=np.float64) % scenario.sources)

    slot = leaving_slot(columns["time"], scenario)
    reached = np.flatnonzero((columns["time"] >= 0) & (slot < scenario.slots))
    if not len(reached):
        span = " to ".join(TIME.format(float(time_s + trace.start)) for time_s in columns["time"][[0, -1]])
        raise BadInput(f"{trace.file}: its times, {span}, are all outside the run; set `start`, or a longer duration")
    kept = reached[columns["cell"][reached] < scenario.sources]
    if scenario.devices.movement:
        kept = kept[scenario.devices.is_present(columns["cell"][kept].astype(np.int64), columns["time"][kept])]
    if not len(kept):
        fix = "set `start` so that its times agree with those of devices.movement"
        raise BadInput(f"{trace.file}: none of its tasks comes from a device that is present at the time; {fix}")
    if not scenario.leaves_at_once:
        kept = kept[np.argsort(slot[kept] * scenario.sources + columns["cell"][kept], kind="stable")]
    rate = len(kept) / scenario.duration / scenario.sources
    table = Table.of({name: values[kept] for name, values in columns.items()}, len(sheet) - len(kept), rate=rate)
    return scenario.replace(workload=scenario.workload.replace(trace=trace.replace(table=table)))


def fit_times(scenario: Scenario, source: Trace | Movement, sheet: Sheet) -> tuple[Scenario, Floats]:
    """The rows' times in the run, and the scenario with a duration that covers them all unless it gives its own."""
    times_s = (sheet.times_s(source.time) - source.start).round(9)
    if times_s.min() > limits.SLOTS * scenario.slot:
        first = TIME.format(float(times_s.min() + source.start))
        raise BadInput(f"{source.file}: its first time is {first}; set `start: {first}` beside `file`")
    if "duration" not in scenario.model_fields_set:
        slot = leaving_slot(times_s, scenario) if isinstance(source, Trace) else first_slot(times_s, scenario.slot)
        slots = max(float(slot.max()), 0) + 1
        scenario = scenario.replace(duration=round(slots * scenario.slot, 9))
    return scenario, times_s


def _cells(sheet: Sheet, trace: Trace, column: str, cells: int) -> NDArray[np.int64]:
    """Each row's cell."""
    labels = sheet.labels(column, cell_label_of)
    if (needed := len(trace.cell_order or labels.names)) > cells:
        problem = f"{'cell_order' if trace.cell_order else 'it'} has {needed:,} different values"
        fix = f"set cells.count to {needed}"
        raise BadInput(f"{trace.file}, column {column}: {problem}, and there are {cells} cells; {fix}")
    cell = _cells_as_listed(sheet, trace, column, labels) if trace.cell_order else sources_of(labels.names, cells)
    pairs = sorted(zip(cell, labels.written, strict=True))
    record(trace.file, listed(len(pairs), lambda index: f"{pairs[index][1]!r} -> cell-{pairs[index][0] + 1}"))
    return np.array(cell)[labels.rank]


def _cells_as_listed(sheet: Sheet, trace: Trace, column: str, labels: Labels) -> list[int]:
    order = [cell_label_of(text, sheet.decimal) for text in as_seen(pl.Series(trace.cell_order))]
    if twice := [name for name in order if order.count(name) > 1]:
        raise BadInput(f"{trace.file}: cell_order has {twice[0]!r} twice; list each value once")
    sheet.require(column, np.isin(labels.names, order)[labels.rank], "is not in cell_order; add it there")
    return [order.index(name) for name in labels.names]


def _devices(sheet: Sheet, trace: Trace, column: str, devices: Devices) -> tuple[Devices, NDArray[np.int64]]:
    """The section with enough devices unless it gives their count, and each row's device.

    With a file of movement, an id means the same device as there, which may be one that the run does not take.
    """
    labels = sheet.labels(column)
    needed = len(labels.names)
    if movement := devices.movement:
        numbers = {name: number for number, name in enumerate(movement.table.ids)}
        device = [numbers.get(name, -1) for name in labels.names]
        sheet.require(column, np.array(device)[labels.rank] >= 0, f"is not a device of {movement.file.name}")
    else:
        if "count" not in devices.model_fields_set:
            devices = devices.replace(count=min(needed, limits.DEVICES))
        if needed > devices.count:
            fix = f"set devices.count to {needed}" if needed <= limits.DEVICES else f"the limit is {limits.DEVICES:,}"
            problem = f"it has {needed:,} different values, and there are {devices.count:,} devices"
            raise BadInput(f"{trace.file}, column {column}: {problem}; {fix}")
        device = sources_of(labels.names, devices.count)
    pairs = sorted(zip(device, labels.written, strict=True))
    record(trace.file, listed(len(pairs), lambda index: f"{pairs[index][1]!r} -> device {pairs[index][0]}"))
    return devices, np.array(device)[labels.rank]
