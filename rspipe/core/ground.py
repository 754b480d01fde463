"""Sizes, directions and distances on the ground, whatever the map's projection and units."""

import numpy as np

from rspipe.core.crs import near_longitude

RADIUS_M, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014  # WGS 84


def east_north_m(lonlat: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """How far points (..., 2) lie east and true north of an `origin` within a few kilometres of them."""
    return np.radians(near_longitude(lonlat - origin, 0)) * _radii_m(origin)


def moved(origin: np.ndarray, by_m: np.ndarray) -> np.ndarray:
    """The inverse of `east_north_m`."""
    return origin + np.degrees(by_m / _radii_m(origin))


def geocentric_m(lonlat: np.ndarray) -> np.ndarray:
    """Points (n, 3) on a sphere of the Earth's size, where distances know no zones and no antimeridian."""
    lon, lat = np.radians(lonlat).T
    return RADIUS_M * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def _radii_m(lonlat: np.ndarray) -> np.ndarray:
    latitude = np.radians(lonlat[..., 1])
    flattening = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    radii_m = np.stack([np.cos(latitude), (1 - _ECCENTRICITY_SQUARED) / flattening], axis=-1)
    return radii_m * (RADIUS_M / np.sqrt(flattening))[..., None]
