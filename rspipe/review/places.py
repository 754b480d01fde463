"""Where boxes and scenes lie on the page's map: in longitude and latitude, or in the pixels of a plain image."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from rspipe.core.boxes import corners_of, enclosing
from rspipe.core.crs import LONLAT
from rspipe.core.detections import in_crs

Rings = Callable[[shapely.Geometry | None], list[Any]]
"""From an area, in degrees unless it is of a plain image, to its outlines and those of its holes."""

_DEGREE_DIGITS = 6  # a tenth of a metre
_PIXEL_DIGITS = 2


def is_geographic(boxes: GeoDataFrame) -> bool:
    """False for plain images."""
    return boxes.crs is not None and not boxes.crs.is_engineering


def locate(boxes: GeoDataFrame, scenes: GeoDataFrame) -> tuple[dict[str, Any], Rings]:
    """The boxes' places, and what puts an area on the same map.

    A place is `x` and `y`, the `offsets` from there to the box's four corners, and the `reach` of the furthest. Those
    two are whole numbers of a `unit`, which takes a third of the text. A feature without a shape may have no place.
    """
    geographic = is_geographic(boxes)
    if geographic:
        boxes, scenes = in_crs(boxes, LONLAT), in_crs(scenes, LONLAT)
    digits = _DEGREE_DIGITS if geographic else _PIXEL_DIGITS
    corners, points = _corners(boxes.geometry.to_numpy()), boxes[["lon", "lat"]].to_numpy()
    points = np.where(np.isnan(points) | (not geographic), corners.mean(axis=1), points)
    # Around the antimeridian, longitudes run from 0 to 360.
    longitudes = np.concatenate([points[:, 0], shapely.get_coordinates(scenes.geometry)[:, 0]])
    longitudes = longitudes[np.isfinite(longitudes)]
    wraps = geographic and longitudes.size > 0 and np.ptp(longitudes % 360) < np.ptp(longitudes) - 1

    def on_map(xy: np.ndarray) -> np.ndarray:
        return (np.where([True, False], xy % 360, xy) if wraps else xy).round(digits)

    points = on_map(points)
    offsets = np.nan_to_num((on_map(corners) - points[:, None]) * 10**digits).round().astype(int).reshape(-1, 8)
    places = {"x": points[:, 0], "y": points[:, 1], "offsets": offsets.ravel(), "reach": np.abs(offsets).max(axis=1)}

    def rings(area: shapely.Geometry | None) -> list[Any]:
        return [on_map(shapely.get_coordinates(ring)).tolist() for ring in shapely.get_rings(shapely.get_parts(area))]

    return {name: pd.Series(values) for name, values in places.items()} | {"unit": 10**-digits}, rings


def _corners(shapes: np.ndarray) -> np.ndarray:
    """An analyst may draw any polygon, or a point."""
    corners = np.repeat(shapely.bounds(shapes)[:, None, :2], 4, axis=1)
    has_area = shapely.area(shapes) > 0
    is_box = has_area & (shapely.get_num_coordinates(shapes) == 5)
    corners[is_box] = corners_of(shapes[is_box])
    corners[has_area & ~is_box] = enclosing(shapes[has_area & ~is_box])
    return corners
