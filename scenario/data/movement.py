"""Read devices' movement into a track for each."""

import os
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeledger.scenario import limits
from edgeledger.scenario.data.labels import TOTALS, as_seen, in_order, label_of
from edgeledger.scenario.data.mappings import listed, record
from edgeledger.scenario.data.placing import coordinates_of, count_to_place, own_count
from edgeledger.scenario.data.sheet import Floats, Labels, Sheet
from edgeledger.scenario.data.times import lasting_through, run_times_s, stated_duration_s
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.file_kinds import unpacked_name
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sources import Movement
from edgeledger.scenario.schema.units import TIME
from edgeledger.scenario.world import first_slot

_DEFAULT_INTERVAL_S = 1.0


class Tracks(NamedTuple):
    """The timed points of the devices that a run takes, by device and then time."""

    device: NDArray[np.int64]
    times_s: Floats
    coordinates: Floats
    ids: tuple[str, ...]
    """Of all the file's devices."""
    left_out: int
    repeated: int

    def used_in(self, duration_s: float) -> NDArray[np.int64]:
        """The points within the run, and those that a device comes from at its start or heads for at its end."""
        same_device = np.diff(self.device) == 0
        passed = np.append(same_device & (self.times_s[1:] <= 0), False)
        never_reached = np.append(False, same_device & (self.times_s[:-1] >= duration_s))
        return np.flatnonzero(~(passed | never_reached))


def read_tracks(scenario: Scenario, movement: Movement, sheet: Sheet) -> tuple[Scenario, Tracks]:
    """The scenario has a duration that covers all the rows, unless it gives its own."""
    file_s = sheet.times_s(movement.time) if movement.time else _times_by_row_s(movement, sheet)
    times_s = run_times_s(scenario, movement, sheet, movement.time, file_s)
    sheet.set_window((times_s >= 0) & (times_s <= stated_duration_s(scenario)))
    coordinates = coordinates_of(movement, sheet)
    _refuse_totals(movement, sheet, labels := _devices(movement, sheet))
    if not sheet.good.all():
        labels = _devices(movement, sheet)  # A device whose rows are all bad is no device.
    device = labels.rank
    count = count_to_place(own_count(scenario.devices), len(labels.names), limits.DEVICES, movement)
    record(movement.short_label, listed(count, lambda index: f"{labels.written[index]!r} -> device {index}"))
    scenario = lasting_through(scenario, first_slot(times_s[sheet.good], scenario.slot).max())

    # The coordinates break ties, so that the order of the rows does not decide which of two fixes is kept.
    rows = np.lexsort((*coordinates.T, times_s, device))
    rows = rows[sheet.good[rows] & (device[rows] < count)]
    in_run = (times_s[rows] >= 0) & (times_s[rows] <= scenario.duration)
    is_repeat = np.append((np.diff(device[rows]) == 0) & (np.diff(times_s[rows]) == 0), False)
    left_out, repeated = len(sheet) - sheet.skipped - int(in_run.sum()), int((is_repeat & in_run).sum())
    rows = rows[~is_repeat]
    tracks = Tracks(device[rows], times_s[rows], coordinates[rows], tuple(labels.names), left_out, repeated)
    return scenario, _present_until(tracks, scenario.duration) if "ns2" in sheet.kinds else tracks


def _devices(movement: Movement, sheet: Sheet) -> Labels:
    """By the `device` column, or else one for each file, whose name is its id."""
    if movement.device:
        return sheet.labels(movement.device)
    root = os.path.commonpath([file.parent for file in movement.files])
    written = as_seen(
        pl.Series([unpacked_name(file).with_suffix("").relative_to(root).as_posix() for file in movement.files])
    )
    files: dict[str, int] = {}
    for index in np.unique(sheet.file_index[sheet.good]).tolist():
        if (other := files.setdefault(label_of(written[index], "."), index)) != index:
            raise BadInput(f"{movement.files[index]}: it names the same device as {movement.files[other]}; rename one")
    names = in_order(set(files))
    rank = np.zeros(len(movement.files), np.int64)
    rank[[files[name] for name in names]] = range(len(names))
    return Labels(names, [written[files[name]] for name in names], rank[sheet.file_index])


def _times_by_row_s(movement: Movement, sheet: Sheet) -> Floats:
    interval_s = movement.interval or _DEFAULT_INTERVAL_S
    record(movement.short_label, f"no `time` column is named, so a device's rows are {TIME.format(interval_s)} apart")
    device = pl.col("device")
    rows = pl.DataFrame({"device": _devices(movement, sheet).rank}).filter(sheet.good)
    times_s = np.full(len(sheet), np.nan)
    times_s[sheet.good] = (rows.select(device.cum_count().over(device)).to_series().to_numpy() - 1) * interval_s
    return times_s


def _refuse_totals(movement: Movement, sheet: Sheet, labels: Labels) -> None:
    if movement.device:
        is_total = np.isin(np.char.lower(labels.names), TOTALS) & (np.bincount(labels.rank[sheet.good]) == 1)
        problem = "looks like a row of totals; remove it, or rename the device"
        sheet.require(movement.device, ~is_total[labels.rank], problem)


def _present_until(tracks: Tracks, end_s: float) -> Tracks:
    """An ns-2 node never leaves, so one that stops before the run's end gets a last point there."""
    last = np.flatnonzero(np.append(np.diff(tracks.device) != 0, True) & (tracks.times_s < end_s))
    return tracks._replace(
        device=np.insert(tracks.device, last + 1, tracks.device[last]),
        times_s=np.insert(tracks.times_s, last + 1, end_s),
        coordinates=np.insert(tracks.coordinates, last + 1, tracks.coordinates[last], axis=0),
    )
