"""What files of sites and of movement share: their coordinates, and how many cells or devices they place."""

import numpy as np

from edgeledger.scenario.data.sheet import Floats, Sheet
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.devices import Devices
from edgeledger.scenario.schema.sections import Cells
from edgeledger.scenario.schema.sources import Sites
from edgeledger.scenario.schema.units import METRES


def coordinates_of(source: Sites, sheet: Sheet) -> Floats:
    """[rows, 2]: latitude and longitude, or else x and y in metres."""
    if source.x and source.y:
        return np.stack([sheet.quantities(axis, METRES) for axis in (source.x, source.y)], axis=1)
    axes = []
    for column, most in ((source.latitude or "", 90), (source.longitude or "", 180)):
        axes.append(sheet.numbers(column))
        sheet.require(column, np.abs(axes[-1]) <= most, f"is not within {most} degrees; are the columns swapped?")
    return np.stack(axes, axis=1)


def count_to_place(asked: int | None, there: int, most: int, source: Sites) -> int:
    if asked and asked > there:
        raise BadInput(f"{source.label}: it has {there:,} to place, and count is {asked:,}; lower count or remove it")
    if (asked or there) > most:
        raise BadInput(f"{source.label}: it has {there:,} to place, and the limit is {most:,}; set count to take fewer")
    return asked or there


def own_count(section: Cells | Devices) -> int | None:
    return section.count if "count" in section.model_fields_set else None
