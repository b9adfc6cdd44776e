"""Read the sites of servers, cells and devices, and the devices' movement, into a scenario."""

from typing import TypeVar

import numpy as np

from edgeledger.scenario import limits
from edgeledger.scenario.devices_schema import Devices
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema import Scenario
from edgeledger.scenario.sections import Cells, Server
from edgeledger.scenario.sheet import Floats, Sheet
from edgeledger.scenario.sources import Movement, ServerSites, Sites, Table
from edgeledger.scenario.trace import fit_times
from edgeledger.scenario.units import METRES

_METRES_PER_DEGREE = 6_371_008.8 * np.pi / 180

Counted = TypeVar("Counted", Cells, Devices)


class _Map:
    """All of a scenario's files of places, on one plane."""

    def __init__(self, scenario: Scenario) -> None:
        self.sheets = {id(source): Sheet(source) for source in scenario.place_files}
        self._degrees = {id(source): self._read_degrees(source) for source in scenario.place_files if source.latitude}
        self.origin = scenario.origin
        if self._degrees and not self.origin:
            west, south = np.concatenate(list(self._degrees.values())).min(axis=0).tolist()
            self.origin = south, west

    def _read_degrees(self, source: Sites) -> Floats:
        sheet, axes = self.sheets[id(source)], []
        for column, most in ((source.longitude or "", 180), (source.latitude or "", 90)):
            axes.append(sheet.numbers(column))
            sheet.require(column, np.abs(axes[-1]) <= most, f"is not within {most} degrees; are the columns swapped?")
        return np.stack(axes, axis=1)

    def points_m(self, source: Sites) -> Floats:
        """[rows, 2]. Degrees become metres east and north of the origin, to the millimetre."""
        if source.x and source.y:
            return np.stack([self.sheets[id(source)].quantities(axis, METRES) for axis in (source.x, source.y)], axis=1)
        south, west = self.origin or (0, 0)
        offsets = (self._degrees[id(source)] - (west, south) + 180) % 360 - 180
        metres: Floats = offsets * (np.cos(np.radians(south)), 1) * _METRES_PER_DEGREE
        return metres.round(3)


def with_places(scenario: Scenario) -> Scenario:
    plane = _Map(scenario)
    servers = [server for entry in scenario.servers for server in _servers(entry, plane)]
    scenario = scenario.replace(servers=tuple(servers))
    if sites := scenario.cells.sites:
        scenario = scenario.replace(cells=_at_sites(scenario.cells, sites, plane, limits.CELLS))
    if sites := scenario.devices.sites:
        scenario = scenario.replace(devices=_at_sites(scenario.devices, sites, plane, limits.DEVICES))
    if movement := scenario.devices.movement:
        scenario = _with_movement(scenario, movement, plane)
    if scenario.problem == "devices" and not scenario.devices.model_fields_set & {"area", "corner"}:
        scenario = scenario.replace(devices=_around_everything(scenario))
    # The servers now hold their own positions, so only the other files still need the origin.
    return scenario.replace(origin=plane.origin if any(file.latitude for file in scenario.place_files) else None)


def _count(asked: int | None, there: int, most: int, source: Sites) -> int:
    if asked and asked > there:
        raise BadInput(f"{source.file}: it has {there:,} to place, and count is {asked:,}; lower count or remove it")
    if (asked or there) > most:
        raise BadInput(f"{source.file}: it has {there:,} to place, and the limit is {most:,}; set count to take fewer")
    return asked or there


def _own_count(section: Cells | Devices) -> int | None:
    return section.count if "count" in section.model_fields_set else None


def _servers(entry: Server, plane: _Map) -> list[Server]:
    if not entry.sites:
        return [entry]
    points_m = plane.points_m(entry.sites)
    count = _count(entry.count, len(points_m), limits.SERVERS, entry.sites)
    labels = _site_labels(entry.sites, plane.sheets[id(entry.sites)])
    return [
        entry.replace(name=f"{entry.name[:49]}-{label}", position=tuple(point), sites=None, count=None)
        for label, point in zip(labels[:count], points_m.tolist(), strict=False)
    ]


def _site_labels(sites: ServerSites, sheet: Sheet) -> list[str]:
    if not sites.name:
        return [str(row + 1) for row in range(len(sheet))]
    labels, rank = sheet.labels(sites.name)
    first_rows = np.unique(rank, return_index=True)[1]
    sheet.require(sites.name, first_rows[rank] == np.arange(len(rank)), "is on an earlier row too; rename one")
    return [labels[index] for index in rank]


def _at_sites(section: Counted, sites: Sites, plane: _Map, most: int) -> Counted:
    points_m = plane.points_m(sites)
    count = _count(_own_count(section), len(points_m), most, sites)
    table = Table.of({"x": points_m[:count, 0], "y": points_m[:count, 1]}, len(points_m) - count)
    return section.replace(count=count, sites=sites.replace(table=table))


def _with_movement(scenario: Scenario, movement: Movement, plane: _Map) -> Scenario:
    sheet, points_m = plane.sheets[id(movement)], plane.points_m(movement)
    scenario, times_s = fit_times(scenario, movement, sheet)
    labels, device = sheet.labels(movement.device)
    count = _count(_own_count(scenario.devices), len(labels), limits.DEVICES, movement)
    order = np.lexsort((times_s, device))
    agrees = np.ones(len(sheet), bool)
    same_moment = (np.diff(device[order]) == 0) & (np.diff(times_s[order]) == 0)
    agrees[order[1:]] = ~same_moment | (np.diff(points_m[order], axis=0) == 0).all(axis=1)
    sheet.require(movement.device, agrees, "is in another place at the same time; remove one of the two rows")

    kept = order[device[order] < count]
    reached = (device < count) & (times_s >= 0) & (times_s <= scenario.duration)
    columns = {"device": device[kept], "time": times_s[kept], "x": points_m[kept, 0], "y": points_m[kept, 1]}
    movement = movement.replace(table=Table.of(columns, int((~reached).sum())))
    return scenario.replace(devices=scenario.devices.replace(count=count, movement=movement))


def _around_everything(scenario: Scenario) -> Devices:
    """The devices' section with the smallest area, in whole metres, that holds every server and device."""
    points = [np.array([server.position]) for server in scenario.servers if server.position]
    points += [np.stack([file.table["x"], file.table["y"]], axis=1) for file in scenario.place_files]
    low, high = np.floor(np.concatenate(points).min(axis=0)), np.ceil(np.concatenate(points).max(axis=0))
    return scenario.devices.replace(corner=tuple(low.tolist()), area=tuple(np.maximum(high - low, 1).tolist()))
