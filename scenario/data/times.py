"""Turn a file's times into the run's."""

from datetime import UTC, datetime

import numpy as np

from edgeledger.scenario import limits
from edgeledger.scenario.data.mappings import record
from edgeledger.scenario.data.sheet import Floats, Sheet
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import TimedFile, Times
from edgeledger.scenario.schema.units import TIME

_EXACT_TO_NS_S = 1e6
"""A float holds times up to this to the nanosecond, and Unix times only to the microsecond."""


def between_s(earlier_s: Floats | float, later_s: Floats) -> Floats:
    """The difference, rounded to the digits that the two times are exact to."""
    difference_s = later_s - earlier_s
    is_small = np.abs(earlier_s) < _EXACT_TO_NS_S
    return np.where(is_small, difference_s.round(9), difference_s.round(6))


def run_times_s(scenario: Scenario, source: TimedFile, sheet: Sheet, column: Times | None, file_s: Floats) -> Floats:
    """The rows' times from the run's start. `file_s` are their times in the file, taken from `column` if it has one."""
    start = source.start
    if isinstance(start, datetime):
        start_s = start.replace(tzinfo=start.tzinfo or UTC).timestamp()
    elif column and not column.unit:
        earliest = int(np.nanargmin(file_s))
        record(source.short_label, f"times count from {sheet.value(column.column, earliest)!r}")
        start_s = file_s[earliest] + start
    else:
        start_s = start
    times_s = between_s(start_s, file_s)
    if np.nanmin(times_s) > limits.SLOTS * scenario.slot:
        earliest = int(np.nanargmin(file_s))
        first = (
            sheet.value(column.column, earliest) if column and not column.unit else TIME.format(float(file_s[earliest]))
        )
        raise BadInput(f"{source.label}: its first time is {first}; set `start: {first}` beside `file`")
    return times_s


def stated_duration_s(scenario: Scenario) -> float:
    """Infinite where the file is to decide it."""
    return scenario.duration if "duration" in scenario.model_fields_set else np.inf


def lasting_through(scenario: Scenario, last_slot: float) -> Scenario:
    """The scenario with a duration that covers that slot, unless it gives its own."""
    if "duration" in scenario.model_fields_set:
        return scenario
    return scenario.replace(duration=round((max(float(last_slot), 0) + 1) * scenario.slot, 9))


def outside_the_run(source: TimedFile, times_s: Floats) -> BadInput:
    start = source.start
    offset_s, counted = (0.0, " from `start`") if isinstance(start, datetime) else (start, "")
    span = " to ".join(TIME.format(float(time_s + offset_s)) for time_s in (np.nanmin(times_s), np.nanmax(times_s)))
    fix = "set `start`, or a longer duration"
    return BadInput(f"{source.label}: its times, {span}{counted}, are all outside the run; {fix}")
