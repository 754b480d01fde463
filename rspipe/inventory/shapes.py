"""Shapes that an analyst drew: how the journal holds them, and the cells that follow from them."""

import functools

import numpy as np
import shapely
from pyproj import CRS

from rspipe.core import boxes, ground
from rspipe.core.crs import LONLAT, is_on_earth, reproject, transform
from rspipe.core.detections import describe
from rspipe.inventory.matching import SAME_SCENE_REACH_M
from rspipe.inventory.table import Table

SIZES = ("length_m", "width_m", "azimuth_deg", "area_m2", "aspect")


@functools.lru_cache(256)
def crs_of(text: str | None) -> CRS | None:
    """Parsed once, since a thousand files share a few."""
    return CRS.from_user_input(text) if text else None


@functools.lru_cache(256)
def name_of(crs: CRS | None) -> str:
    """Its code if it has one, and else its definition."""
    return crs.to_string() if crs else ""


def as_value(shape: shapely.Geometry | None, crs: CRS | None) -> str | None:
    """Such as "EPSG:32646;POLYGON (...)", since the entry may travel to a file on another map."""
    return None if shape is None else f"{name_of(crs)};{shapely.to_wkt(shape, -1)}"


def from_value(value: str, crs: CRS | None) -> shapely.Geometry:
    """The inverse of `as_value`, on this map."""
    source, _, text = value.rpartition(";")
    return reproject(shapely.from_wkt(text), crs_of(source), crs, bend=False)


def measured(shapes: np.ndarray, crs: CRS | None) -> Table:
    """`SIZES`, and the centre's `lon` and `lat`. A point or a line has only those two."""
    cells = Table({name: np.full(len(shapes), np.nan) for name in (*SIZES, "lon", "lat")})
    if is_on_earth(crs):
        cells["lon"], cells["lat"] = transform(_centres(shapes), crs, LONLAT).round(8).T
    if (rows := shapely.area(shapes) > 0).any():
        for name, values in describe(boxes.enclosing(shapes[rows]), None, crs).items():
            cells[name][rows] = values
    return cells


def standing_in(shapes: Table, lonlat: np.ndarray) -> np.ndarray:
    """These positions, but the centre of each of the `measured` shapes that is drawn far from its own."""
    centres = np.column_stack([shapes["lon"], shapes["lat"]])
    apart_m = np.hypot(*ground.east_north_m(lonlat, centres).T)
    return np.where((apart_m < shapes["length_m"] / 2 + SAME_SCENE_REACH_M)[:, None], lonlat, centres)


def position_after(
    lonlat: np.ndarray, old: shapely.Geometry | None, new: shapely.Geometry, crs: CRS | None
) -> np.ndarray:
    """Where an object stands once its box has been changed. A box that is dragged takes the foot with it."""
    both = measured(np.array([old, new]), crs)
    before, after = (shapely.get_coordinates(shape) for shape in (old, new))
    if before.shape == after.shape and np.ptp(after - before, axis=0).max() < 1e-3 * np.ptp(after, axis=0).max():
        lonlat = lonlat + np.array([np.diff(both["lon"])[0], np.diff(both["lat"])[0]])
    return standing_in(both.at([1]), lonlat[None])[0].round(8)


def shifted(shapes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Each shape, moved by its row of `shifts`."""
    each = np.repeat(shifts, shapely.get_num_coordinates(shapes), axis=0)
    return shapely.transform(shapes, lambda xy: xy + each)


def is_same(one: shapely.Geometry | None, other: shapely.Geometry | None) -> bool:
    """Whether two shapes differ only as another program would rewrite them: in rounding, direction or type."""
    if one is None or other is None:
        return one is other
    return bool(shapely.hausdorff_distance(one, other) <= 1e-5 * shapely.length(one))


def _centres(shapes: np.ndarray) -> np.ndarray:
    bounds = shapely.bounds(shapes)
    return (bounds[:, :2] + bounds[:, 2:]) / 2
