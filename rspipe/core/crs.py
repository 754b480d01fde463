"""Coordinate systems: naming one, taking points and shapes to another, and longitudes near the antimeridian."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import ArrayLike
from rasterio.crs import CRS

from rspipe.core.errors import SettingError

LONLAT = "EPSG:4326"


def parse_crs(text: str, option: str = "--crs") -> CRS:
    """What an `option` names, without its heights."""
    try:
        crs = pyproj.CRS.from_user_input(text).to_2d()
    except pyproj.exceptions.CRSError as error:
        raise SettingError(f"{option}: {text!r} is not a coordinate system; give one such as EPSG:32650") from error
    if not is_on_earth(crs):
        raise SettingError(f"{option}: {crs.name} is neither a map projection nor longitude and latitude")
    return CRS.from_user_input(crs)


def is_on_earth(crs: CRS | pyproj.CRS | None) -> bool:
    """Whether a CRS gives a place. CAD programs and ENVI write local ones, which do not."""
    return crs is not None and (crs.is_projected or crs.is_geographic)


def in_area_of(crs: str, lonlat: np.ndarray) -> np.ndarray:
    """Whether places (n, 2) lie within 3° of the area that a CRS is meant for, if it names one."""
    area = pyproj.CRS.from_user_input(crs).area_of_use
    west, south, east, north = area.bounds if area else (-180, -90, 180, 90)
    with np.errstate(invalid="ignore"):
        is_between = (lonlat[:, 0] - west + 3) % 360 <= ((east - west) % 360 or 360) + 6
    return is_between & (south - 3 <= lonlat[:, 1]) & (lonlat[:, 1] <= north + 3)


def utm_zone(lon: float, lat: float) -> CRS:
    """The UTM zone of a place, on WGS 84."""
    return CRS.from_epsg((32600 if lat >= 0 else 32700) + int((lon + 180) % 360 // 6) + 1)


def transform(points: np.ndarray, source: Any, target: Any) -> np.ndarray:
    """Points (..., 2) in another CRS, given in any form that PROJ takes; x or longitude comes first."""
    return np.stack(transformer(source, target)(*np.moveaxis(points, -1, 0)), -1)


@functools.lru_cache(64)
def transformer(source: Any, target: Any) -> Callable[..., tuple[Any, Any]]:
    """A function from x and y in one CRS to those in another. Threads may share it."""
    return pyproj.Transformer.from_crs(source, target, always_xy=True).transform


def reproject(shapes: Any, source: Any, target: Any, *, bend: bool = True) -> Any:
    """A shape, or an array of them, in another CRS. One across the antimeridian stays whole, with longitudes past 180.

    Long edges get points enough to `bend`. Without that, a box keeps its four corners.
    """
    if source == target:
        return shapes
    moved = np.array(shapes, object, ndmin=1)
    if bend:
        moved = shapely.segmentize(moved, np.fmax(shapely.length(moved) / 200, 1e-9))
    moved = shapely.transform(moved, lambda xy: transform(xy, source, target))
    if pyproj.CRS.from_user_input(target).is_geographic:
        west, _, east, _ = shapely.bounds(moved).T
        torn = np.isfinite(east) & (east - 180 > west)
        moved[torn] = shapely.transform(moved[torn], lambda xy: np.column_stack([xy[:, 0] % 360, xy[:, 1]]))
    return moved if np.ndim(shapes) else moved[0]


def near_longitude(lon: ArrayLike, near: ArrayLike) -> np.ndarray:
    """The same longitudes, within half a turn of `near`."""
    return lon + 360 * np.round(np.subtract(near, lon) / 360)


def metres_per_unit(crs: CRS) -> float:
    """The length of one unit of a CRS; that of a degree is taken at the equator."""
    return 111_320.0 if crs.is_geographic else crs.linear_units_factor[1]
