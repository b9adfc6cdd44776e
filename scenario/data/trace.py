"""Read a trace of tasks into a scenario."""

import numpy as np

from edgeledger.scenario import limits
from edgeledger.scenario.data.sheet import Floats, Sheet
from edgeledger.scenario.data.task_table import read_sources, task_table
from edgeledger.scenario.data.times import between_s, lasting_through, run_times_s, stated_duration_s
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.quantities import factor
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Column, Measure, Trace
from edgeledger.scenario.schema.units import BITS, CYCLES, CYCLES_PER_BIT, SPEED, TIME, Unit
from edgeledger.scenario.world.tasks import leaving_slot

_BOUNDS = {
    "size": (BITS, 1, limits.PAYLOAD_BITS),
    "cycles": (CYCLES, 1, limits.TASK_CYCLES),
    "cycles_per_bit": (CYCLES_PER_BIT, 1e-9, limits.TASK_CYCLES / limits.PAYLOAD_BITS),
    "deadline": (TIME, 1e-6, limits.QUANTITY),
}


def with_trace(scenario: Scenario, trace: Trace) -> Scenario:
    _check_speed(trace)
    sheet = Sheet(trace)
    file_s = _creation_s(trace, sheet)
    times_s = run_times_s(scenario, trace, sheet, trace.time or trace.end, file_s)
    slot = leaving_slot(times_s, scenario)
    sheet.set_window((times_s >= 0) & (slot < np.round(stated_duration_s(scenario) / scenario.slot)))

    columns = {"time": times_s}
    for key, (unit, least, most) in _BOUNDS.items():
        if key == "cycles" and _is_timed(trace):
            columns[key] = _timed_cycles(trace, sheet, file_s)
        elif measure := getattr(trace, key):
            values = sheet.quantities(measure, unit)
            columns[key] = values * _multiplier(trace, sheet) if key == "cycles" else values
            _require_within(sheet, measure.column, columns[key], unit, least, most)
    if "size" in columns and "cycles_per_bit" in columns:
        # Multiplied now, since the mean of the products is not the product of the means.
        columns["cycles"] = columns["size"] * columns.pop("cycles_per_bit")
    scenario, sources = read_sources(scenario, trace, sheet)

    scenario = lasting_through(scenario, slot[sheet.good].max())
    table = task_table(scenario, trace, {name: values[sheet.good] for name, values in (columns | sources).items()})
    table = table.replace(left_out=len(sheet) - len(table["time"]) - sheet.skipped, skipped=sheet.skipped)
    return scenario.replace(workload=scenario.workload.replace(trace=trace.replace(table=table)))


def _require_within(sheet: Sheet, column: Column, values: Floats, unit: Unit, least: float, most: float) -> None:
    sheet.require(column, values >= least, f"is too small; the least is {unit.format(least)}")
    sheet.require(column, values <= most, f"is too large; the limit is {unit.format(most)}")


def _is_timed(trace: Trace) -> bool:
    """Whether the work is given in seconds."""
    if not trace.cycles:
        return bool(trace.end)
    try:
        return bool(factor(trace.cycles.unit, TIME))
    except ValueError:
        return False


def _check_speed(trace: Trace) -> None:
    has_speed = trace.reference_speed or (trace.multiply_by and trace.multiply_by.unit)
    if _is_timed(trace) and not has_speed:
        fix = "set the speed that it was timed at beside `file`, like `reference_speed: 2 GHz`"
        raise BadInput(f"{trace.label}: its work is in seconds; {fix}")
    if not _is_timed(trace) and (has_speed or trace.end):
        fix = "give `cycles` a unit like s, or remove them"
        raise BadInput(f"{trace.label}: `end`, `reference_speed` and speeds are for work in seconds; {fix}")


def _creation_s(trace: Trace, sheet: Sheet) -> Floats:
    """Each task's time in the file: as it is given, or else its end less its running time."""
    if trace.time:
        return sheet.times_s(trace.time)
    assert trace.end and trace.cycles
    return sheet.times_s(trace.end) - _running_s(trace.cycles, sheet)


def _running_s(measure: Measure, sheet: Sheet) -> Floats:
    running_s = sheet.quantities(measure, TIME)
    sheet.require(measure.column, running_s >= 0, "is too small; the least is 0 s")
    return np.where(running_s >= 0, running_s, np.nan)


def _timed_cycles(trace: Trace, sheet: Sheet, created_s: Floats) -> Floats:
    """A task that took no measurable time has one cycle."""
    if trace.cycles:
        column, running_s = trace.cycles.column, _running_s(trace.cycles, sheet)
    else:
        assert trace.end
        column, running_s = trace.end.column, between_s(created_s, sheet.times_s(trace.end))
        sheet.require(column, running_s >= 0, "is before the task's `time`")
    cycles = np.maximum(running_s * (trace.reference_speed or 1) * _multiplier(trace, sheet), 1)
    problem = f"gives more work than the limit of {CYCLES.format(limits.TASK_CYCLES)}; use a lower reference_speed"
    sheet.require(column, cycles <= limits.TASK_CYCLES, problem)
    return cycles


def _multiplier(trace: Trace, sheet: Sheet) -> Floats | float:
    if not (by := trace.multiply_by):
        return 1.0
    values = sheet.quantities(by, SPEED) if by.unit else sheet.numbers(by.column)
    sheet.require(by.column, values >= 0, "is too small; the least is 0")
    return values
