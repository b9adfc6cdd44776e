"""Where the devices are. For one seed, a position depends on the scenario time alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from edgeledger.scenario.schema.devices import Devices

Floats = NDArray[np.float64]

LEGS_AT_ONCE = 16


@dataclass(frozen=True)
class Track:
    """Straight moves between timed points. A device rests at the first point before it, and at the last after it."""

    times_s: Floats
    """[n], rising."""
    points_m: Floats
    """[n, 2]"""

    def at(self, times_s: Floats) -> Floats:
        return np.stack([np.interp(times_s, self.times_s, axis) for axis in self.points_m.T], axis=-1)


def follow(tracks: Sequence[Track], times_s: Floats) -> Floats:
    """[times, devices, 2] for one track to a device."""
    return np.stack([track.at(times_s) for track in tracks], axis=1)


def positions_m(devices: "Devices", times_s: Floats, rng: np.random.Generator) -> Floats:
    """[times, devices, 2] from a user's file, or else under `devices.mobility`. `rng` must serve nothing else."""
    if devices.sites:
        return np.tile(np.stack([devices.sites.table[axis] for axis in "xy"], axis=1), (len(times_s), 1, 1))
    if devices.movement:
        table = devices.movement.table
        rows = np.stack([table["time"], table["x"], table["y"]], axis=1)
        tracks = np.split(rows, np.flatnonzero(np.diff(table["device"])) + 1)
        return follow([Track(track[:, 0], track[:, 1:]) for track in tracks], times_s)
    move = {"walk": _walk, "random_waypoint": _random_waypoint, "paths": _paths}[devices.mobility.model]
    return move(devices, times_s, rng) + (0.0 if devices.mobility.paths else np.array(devices.corner))


def _reflect(distance_m: Floats, length_m: Floats | float) -> Floats:
    """Where one is after going back and forth between 0 and `length_m`."""
    return length_m - np.abs(distance_m % (2 * length_m) - length_m)


def _walk(devices: "Devices", times_s: Floats, rng: np.random.Generator) -> Floats:
    area_m, draws = np.array(devices.area), rng.random((devices.count, 3))
    angle = 2 * np.pi * draws[:, 2]
    velocity = devices.mobility.speed * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
    return _reflect(draws[:, :2] * area_m + times_s[:, None, None] * velocity, area_m)


def _random_waypoint(devices: "Devices", times_s: Floats, rng: np.random.Generator) -> Floats:
    mobility, area_m = devices.mobility, np.array(devices.area)
    points = [rng.random((1, devices.count, 2)) * area_m]
    if mobility.speed == 0:
        return np.repeat(points[0], len(times_s), axis=0)
    leaves = [np.zeros((1, devices.count))]
    while leaves[-1][-1].min() <= times_s.max():
        targets = rng.random((LEGS_AT_ONCE, devices.count, 2)) * area_m
        legs_m = np.linalg.norm(np.diff(targets, axis=0, prepend=points[-1][-1:]), axis=-1)
        leaves.append(leaves[-1][-1] + np.cumsum(legs_m / mobility.speed + mobility.pause, axis=0))
        points.append(targets)
    leave_s = np.concatenate(leaves)
    stops_s = np.stack([leave_s - mobility.pause, leave_s], axis=1).reshape(-1, devices.count)
    stops_m = np.repeat(np.concatenate(points), 2, axis=0)
    return follow([Track(stops_s[:, device], stops_m[:, device]) for device in range(devices.count)], times_s)


def _paths(devices: "Devices", times_s: Floats, _: np.random.Generator) -> Floats:
    """Devices take the paths in turn and walk them back and forth. Those on one path start evenly spread along it."""
    paths = devices.mobility.paths
    positions = np.empty((len(times_s), devices.count, 2))
    for index, path in enumerate(paths):
        points_m, walkers = np.array(path), positions[:, index :: len(paths)]
        along_m = np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points_m, axis=0), axis=-1))])
        starts_m = np.linspace(0, along_m[-1], walkers.shape[1], endpoint=False)
        walked_m = starts_m + devices.mobility.speed * times_s[:, None]
        walkers[:] = Track(along_m, points_m).at(_reflect(walked_m, along_m[-1] or 1.0))
    return positions
