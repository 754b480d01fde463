"""Where the rows of a register lie: by their shapes, or by two columns."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import shapely
from geopandas import GeoDataFrame

from rspipe.core import ground
from rspipe.core.crs import LONLAT, in_area_of, is_on_earth, near_longitude, transform
from rspipe.core.errors import InputError
from rspipe.inventory.comparison.degrees import to_numbers
from rspipe.inventory.comparison.headings import is_split, position_columns

log = logging.getLogger(__name__)

_LARGEST_M = 500
"""Across a turbine's plot, or its box with the shadow. A larger shape is a whole row or farm."""


def positions(path: Path, table: pd.DataFrame, crs: str | None, where: str) -> tuple[np.ndarray, np.ndarray]:
    """Longitudes and latitudes (n, 2), and the row of `table` that each is from. `where` starts each message."""
    try:
        lonlat, rows = _positions(table, crs)
    except ValueError as error:
        raise InputError(path, f"{where}{error}") from error
    if len(left := table.index.delete(rows)):
        listed = ", ".join(map(str, left[:5])) + f" and {len(left) - 5} more" * (len(left) > 5)
        log.warning("%s: %sleft out, without a position: row %s", path.name, where, listed)
    return near_longitude(lonlat, 0), rows


def _positions(table: pd.DataFrame, crs: str | None) -> tuple[np.ndarray, np.ndarray]:
    columns, shapes, own = position_columns(list(table)), None, None
    if isinstance(table, GeoDataFrame):
        shapes, own = table.geometry.to_numpy(), table.crs.to_wkt() if is_on_earth(table.crs) else None
        # The middle of a box is not its turbine's foot, so the columns of rspipe's own exports count.
        is_export = {"lon", "lat", "confidence"} <= set(table) and (shapely.get_dimensions(shapes) > 0).any()
        if is_export or shapely.is_missing(shapes).all():
            shapes, own = None, None
    elif not columns:
        shapes = shapely.from_wkt(table["WKT"].where(table["WKT"] != "", None).to_numpy(), on_invalid="ignore")
    if shapes is not None:
        return _of_shapes(shapes, table.index, own or crs)
    if not columns:
        raise ValueError("has neither shapes nor columns of positions")
    xy = _numbers(table, columns, are_degrees=True)
    if crs and pyproj.CRS(crs).is_projected and not ((xy != 0) & (np.abs(xy) <= 360)).all(axis=1).any():
        xy = _east_first(_numbers(table, columns, are_degrees=False), crs)
    elif crs and pyproj.CRS(crs).is_projected:
        crs = None  # the file has degrees too
    rows = _readable(table, columns, xy)
    return _in_degrees(xy[rows], table.index[rows], crs), rows


def _numbers(table: pd.DataFrame, columns: tuple[int, int], *, are_degrees: bool) -> np.ndarray:
    cells = [table.iloc[:, column].tolist() for column in columns]
    for axis, column in enumerate(columns):
        if is_split(list(table)[column + 1 : column + 3]):
            parts = table.iloc[:, column : column + 3].to_numpy()
            cells[axis] = [" ".join(str(part).removesuffix(".0") for part in row) for row in parts]
    return np.column_stack([to_numbers(each, are_degrees=are_degrees) for each in cells])


def _readable(table: pd.DataFrame, columns: tuple[int, int], xy: np.ndarray) -> np.ndarray:
    """The rows that have a position. Totals, remarks and zeros have none, but half of one is a mistake."""
    is_read = np.isfinite(xy)
    for row in np.flatnonzero(~is_read.all(axis=1)):
        cells = ["" if pd.isna(cell) else str(cell) for cell in table.iloc[row, list(columns)]]
        if is_read[row].any() or all(re.search(r"\d", cell) for cell in cells):
            axis = int(is_read[row, 0])
            cause = f"{table.columns[columns[axis]]} is {cells[axis][:40]!r}, which is no coordinate"
            raise ValueError(f"row {table.index[row]}: {cause}; correct it, or empty both cells")
    return np.flatnonzero(is_read.all(axis=1) & xy.any(axis=1))


def _east_first(xy: np.ndarray, crs: str) -> np.ndarray:
    """To a surveyor X is north, and to a GIS it is east. Only one of the two lies where the projection is used."""
    return max(xy, xy[:, ::-1], key=lambda each: in_area_of(crs, transform(each, crs, LONLAT)).sum())


def _of_shapes(shapes: np.ndarray, labels: pd.Index, crs: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Each point of several is a turbine. Any other shape is one, at its centre."""
    are_points = shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOINT
    points, owners = shapely.get_parts(shapes[are_points], return_index=True)
    whole = np.flatnonzero(~are_points & ~shapely.is_missing(shapes) & ~shapely.is_empty(shapes))
    shapes, rows = np.concatenate([shapes[whole], points]), np.concatenate([whole, np.flatnonzero(are_points)[owners]])
    lonlat = _in_degrees(shapely.get_coordinates(shapely.centroid(shapes)), labels[rows], crs)
    corners = transform(shapely.bounds(shapes).reshape(-1, 2, 2), crs or LONLAT, LONLAT)
    size_m = np.abs(ground.east_north_m(corners[:, 1], corners[:, 0])).max(axis=1)
    if (size_m > _LARGEST_M).any():
        cause = f"is a {shapes[size_m.argmax()].geom_type} {size_m.max():.0f} m across, so not one turbine"
        raise ValueError(f"row {labels[rows[size_m.argmax()]]} {cause}; give a point or a small shape for each")
    order = np.argsort(rows, kind="stable")
    return lonlat[order], rows[order]


def _in_degrees(xy: np.ndarray, labels: pd.Index, crs: str | None) -> np.ndarray:
    if crs and pyproj.CRS(crs).is_projected:
        lonlat = transform(xy, crs, LONLAT)
        if not (is_placed := np.isfinite(lonlat).all(axis=1)).all():
            raise ValueError(f"row {labels[is_placed.argmin()]} lies beyond the reach of its CRS; is that right?")
        return lonlat
    if not (is_wrong := (np.abs(xy) > [360, 90]).any(axis=1)).any():
        return transform(xy, crs or LONLAT, LONLAT)
    (lon, lat), label = xy[is_wrong.argmax()], labels[is_wrong.argmax()]
    if abs(lon) <= 90 and abs(lat) <= 360:
        raise ValueError(f"row {label} has the latitude {lat:.6g}: longitude and latitude are swapped; exchange them")
    way_out = "name their system with --register-crs, such as EPSG:4538" if is_wrong.mean() > 0.5 else "correct them"
    raise ValueError(f"row {label}: {lon:.10g} and {lat:.10g} are not degrees; {way_out}")
