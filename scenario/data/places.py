"""Read the sites of servers, cells and devices, and the devices' movement, into a scenario."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgeledger.scenario import limits
from edgeledger.scenario.data.mappings import listed, record
from edgeledger.scenario.data.movement import Tracks, read_tracks
from edgeledger.scenario.data.placing import coordinates_of, count_to_place, own_count
from edgeledger.scenario.data.projection import Place, distance_m, middle, project_m, south_west_corner
from edgeledger.scenario.data.sheet import Floats, Sheet
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.devices import Devices
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.sections import Cells, Server
from edgeledger.scenario.schema.sources import Movement, ServerSites, Sites, Table

_NEAR_M = 100_000
"""Within this distance of its centre, the map's distances are right to one part in 20,000."""

Counted = TypeVar("Counted", Cells, Devices)
Source = TypeVar("Source", bound=Sites)
Rows = NDArray[np.int64]


class _PlaceFile(NamedTuple):
    source: Sites
    sheet: Sheet
    coordinates: Floats
    """[rows, 2]: latitude and longitude, or else x and y in metres."""
    used: Rows
    """The rows that the run uses."""
    labels: Sequence[str] = ()
    """For servers, what each row's server is named after."""


class _Map:
    """All of a scenario's files of places, on one plane. Only the rows that the run uses decide where it lies."""

    def __init__(self, files: Sequence[_PlaceFile], origin: Place | None) -> None:
        self._files = {id(file.source): file for file in files}
        self.origin = self._centre = origin or (0.0, 0.0)
        if in_degrees := [file for file in files if file.source.latitude]:
            used = np.concatenate([file.coordinates[file.used] for file in in_degrees])
            self.origin = origin or south_west_corner(used)
            self._centre = _centre([file.source for file in in_degrees], self.origin, middle(used))
            record("origin", f"[0 m, 0 m] is at latitude {self.origin[0]}, longitude {self.origin[1]}")

    def sheet(self, source: Sites) -> Sheet:
        return self._files[id(source)].sheet

    def used(self, source: Sites) -> Rows:
        return self._files[id(source)].used

    def labels(self, source: ServerSites) -> list[str]:
        """Of the rows that the run uses."""
        file = self._files[id(source)]
        return [file.labels[row] for row in file.used]

    def points_m(self, source: Sites, rows: Rows | None = None) -> Floats:
        """[rows, 2], by default of the rows that the run uses."""
        file = self._files[id(source)]
        coordinates = file.coordinates[file.used if rows is None else rows]
        return project_m(coordinates, self.origin, self._centre) if source.latitude else coordinates

    def filled(self, source: Source, table: Table) -> Source:
        """With the map's centre, since a saved scenario no longer has the servers' file, which helped to decide it."""
        return source.replace(table=table, centre=self._centre if source.latitude else None)


def with_places(scenario: Scenario) -> Scenario:
    cells, devices = scenario.cells, scenario.devices
    files = [_sites(entry.sites, entry.count, limits.SERVERS) for entry in scenario.servers if entry.sites]
    for section, most in ((cells, limits.CELLS), (devices, limits.DEVICES)):
        if section.sites:
            files.append(_sites(section.sites, own_count(section), most))
    if devices.movement:
        sheet = Sheet(devices.movement)
        scenario, tracks = read_tracks(scenario, devices.movement, sheet)
        files.append(_PlaceFile(devices.movement, sheet, tracks.coordinates, tracks.used_in(scenario.duration)))

    plane = _Map(files, scenario.origin)
    servers = [server for entry in scenario.servers for server in _servers(entry, plane)]
    if cells.sites:
        cells = _at_sites(cells, cells.sites, plane)
    if devices.sites:
        devices = _at_sites(devices, devices.sites, plane)
    if devices.movement:
        devices = _on_tracks(devices, devices.movement, plane, tracks)
    scenario = scenario.replace(servers=tuple(servers), cells=cells, devices=devices)
    scenario._skipped_server_rows = sum(file.sheet.skipped for file in files if isinstance(file.source, ServerSites))
    if scenario.problem == "devices" and not devices.model_fields_set & {"area", "corner"}:
        scenario = scenario.replace(devices=_around_everything(scenario))
    # The servers now hold their own positions, so only the other files still need the origin.
    return scenario.replace(origin=plane.origin if any(file.latitude for file in scenario.place_files) else None)


def _centre(sources: Sequence[Sites], origin: Place, among_places: Place) -> Place:
    """Where the map is exact: as a file's section states, or at a nearby origin, or else among the places."""
    if not (stated := [(source.label, source.centre) for source in sources if source.centre]):
        return origin if distance_m(origin, among_places) <= _NEAR_M else among_places
    for file, centre in stated:
        if centre != stated[0][1]:
            raise BadInput(f"{file}: its centre differs from that of {stated[0][0]}; they share one map, so remove one")
        if (away_m := distance_m(centre, among_places)) > 5 * _NEAR_M:
            problem = f"its centre is {away_m / 1000:,.0f} km from the places, which would distort their distances"
            raise BadInput(f"{file}: {problem}; remove `centre`")
    return stated[0][1]


def _sites(source: Sites, asked: int | None, most: int) -> _PlaceFile:
    sheet = Sheet(source)
    # Where rows may be skipped, any row may come to be among the first that count asks for.
    sheet.set_window(np.arange(len(sheet)) < (asked if asked and source.bad_rows == "refuse" else len(sheet)))
    coordinates = coordinates_of(source, sheet)
    labels = _site_labels(source, sheet) if isinstance(source, ServerSites) else ()
    good = np.flatnonzero(sheet.good)
    return _PlaceFile(source, sheet, coordinates, good[: count_to_place(asked, len(good), most, source)], labels)


def _record_sites(sites: Sites, plane: _Map, names: Sequence[str], points_m: Floats) -> None:
    def describe(index: int) -> str:
        (x, y), row = points_m[index], plane.sheet(sites).row_number(int(plane.used(sites)[index]))
        return f"row {row} -> {names[index]} at [{x:z.0f} m, {y:z.0f} m]"

    record(sites.short_label, listed(len(points_m), describe))


def _servers(entry: Server, plane: _Map) -> list[Server]:
    if not entry.sites:
        return [entry]
    points_m = plane.points_m(entry.sites)
    names = [f"{entry.name[:49]}-{label}" for label in plane.labels(entry.sites)]
    _record_sites(entry.sites, plane, names, points_m)
    return [
        entry.replace(name=name, position=tuple(point), sites=None, count=None)
        for name, point in zip(names, points_m.tolist(), strict=True)
    ]


def _site_labels(sites: ServerSites, sheet: Sheet) -> list[str]:
    """One for each row. That of a bad row means nothing."""
    if not sites.name:
        return [str(row + 1) for row in range(len(sheet))]
    labels, good = sheet.labels(sites.name), np.flatnonzero(sheet.good)
    first_rows = good[np.unique(labels.rank[good], return_index=True)[1]]
    is_first = first_rows[labels.rank] == np.arange(len(sheet))
    sheet.require(sites.name, is_first, "is on an earlier row too; rename one")
    return [labels.written[index] for index in labels.rank]


def _at_sites(section: Counted, sites: Sites, plane: _Map) -> Counted:
    sheet, points_m = plane.sheet(sites), plane.points_m(sites)
    count = len(points_m)
    names = [f"cell-{index + 1}" if isinstance(section, Cells) else f"device {index}" for index in range(count)]
    _record_sites(sites, plane, names, points_m)
    table = Table.of({"x": points_m[:, 0], "y": points_m[:, 1]}, len(sheet) - count - sheet.skipped)
    table = table.replace(skipped=sheet.skipped)
    return section.replace(count=count, sites=plane.filled(sites, table))


def _on_tracks(devices: Devices, movement: Movement, plane: _Map, tracks: Tracks) -> Devices:
    points_m = plane.points_m(movement, np.arange(len(tracks.device)))
    columns = {"device": tracks.device, "time": tracks.times_s, "x": points_m[:, 0], "y": points_m[:, 1]}
    skipped = plane.sheet(movement).skipped
    table = Table.of(columns, tracks.left_out).replace(ids=tracks.ids, repeated=tracks.repeated, skipped=skipped)
    return devices.replace(count=int(tracks.device[-1]) + 1, movement=plane.filled(movement, table))


def _around_everything(scenario: Scenario) -> Devices:
    """The devices' section with the smallest area, in whole metres, that holds every server and device."""
    points = [np.array([server.position]) for server in scenario.servers if server.position]
    points += [np.stack([file.table["x"], file.table["y"]], axis=1) for file in scenario.place_files]
    low, high = np.floor(np.concatenate(points).min(axis=0)), np.ceil(np.concatenate(points).max(axis=0))
    corner, area = tuple(low.tolist()), tuple(np.maximum(high - low, 1).tolist())
    record("devices.area", "{:.0f} m by {:.0f} m, from [{:z.0f} m, {:z.0f} m]".format(*area, *corner))
    return scenario.devices.replace(corner=corner, area=area)
