"""Turn places on the Earth into metres on a flat map. Arrays of degrees are [rows, 2]: latitude, then longitude."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Place = tuple[float, float]

EARTH_RADIUS_M = 6_371_008.8


def middle(degrees: Floats) -> Place:
    """A median, so that a few stray rows do not move it. It works across the date line."""
    longitude = np.radians(degrees[:, 1])
    east = np.degrees(np.arctan2(np.median(np.sin(longitude)), np.median(np.cos(longitude))))
    return round(float(np.median(degrees[:, 0])), 6), round(float(east), 6)


def south_west_corner(degrees: Floats) -> Place:
    westmost = _wrapped(degrees[:, 1] - middle(degrees)[1]).argmin()
    return float(degrees[:, 0].min()), float(degrees[westmost, 1])


def distance_m(one: Place, other: Place) -> float:
    return float(np.linalg.norm(_around(one, np.array([other]))))


def project_m(degrees: Floats, origin: Place, centre: Place) -> Floats:
    """Metres east and north, to the millimetre. The centre alone sets the scale, and the origin only shifts the map."""
    north, east = np.radians(_wrapped(np.subtract(centre, origin))) * EARTH_RADIUS_M
    metres: Floats = _around(centre, degrees) + np.array([east * np.cos(np.radians(origin[0])), north])
    return metres.round(3)


def _around(centre: Place, degrees: Floats) -> Floats:
    """The azimuthal equidistant projection, which keeps each place's distance and bearing from the centre."""
    base, latitude, apart = np.radians(centre[0]), np.radians(degrees[:, 0]), np.radians(degrees[:, 1] - centre[1])
    east = np.cos(latitude) * np.sin(apart)
    north = np.cos(base) * np.sin(latitude) - np.sin(base) * np.cos(latitude) * np.cos(apart)
    up = np.sin(base) * np.sin(latitude) + np.cos(base) * np.cos(latitude) * np.cos(apart)
    away_m, bearing = EARTH_RADIUS_M * np.arctan2(np.hypot(east, north), up), np.arctan2(east, north)
    return np.stack([away_m * np.sin(bearing), away_m * np.cos(bearing)], axis=1)


def _wrapped(degrees: Floats) -> Floats:
    return (degrees + 180) % 360 - 180
