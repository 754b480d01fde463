"""Labels drawn in a GIS, and rspipe's own detections with an analyst's review."""

import logging
import warnings
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS

from rspipe.core.crs import near_longitude
from rspipe.core.detections import REVIEWS
from rspipe.core.errors import InputError
from rspipe.datasets.labels.frames import flip, moved, to_crs
from rspipe.datasets.labels.table import DIFFICULT, Labels, listed
from rspipe.io.vector_path import check_vector_path

log = logging.getLogger(__name__)

_CLASS_COLUMNS = ("class", "class_name", "classname", "label", "category", "类别")
_UNREVIEWED, _CONFIRMED, _FALSE = REVIEWS


def read_vectors(paths: list[Path], scored: bool, verdicts: bool = False) -> Labels:
    """The features of one or more files, in the CRS of the first."""
    parts = [_read(path, scored, verdicts) for path in paths]
    for index, (path, part) in enumerate(zip(paths, parts, strict=True)):
        if (part.crs is None) != (parts[0].crs is None):
            raise InputError(path, f"only one of this and {paths[0].name} has a CRS; keep them in separate folders")
        if part.crs is not None:
            parts[index] = to_crs(part, parts[0].crs)
        elif len(paths) > 1 and not any(part.scenes):  # a file for each photo, named after it
            parts[index] = replace(part, scenes=np.full(len(part), path.stem, object), coverage={path.stem: None})
    return Labels.joined(parts)


def _read(path: Path, scored: bool, verdicts: bool) -> Labels:
    table, scenes = _layers(path, scored)
    table = _with_shapes(path, table)
    if scored and "confidence" in table:
        table = table[table["confidence"].notna()]  # the others were drawn by an analyst
    if not scored and not verdicts:
        table = _reviewed(path, table)
    crs = table.crs if scenes is not None else _crs(path, table)
    column = next((name for name in _CLASS_COLUMNS if name in table), None)
    labels = Labels(
        corners=_corners(path, table, crs),
        classes=_filled(path, table, column) if column else np.full(len(table), "0", object),
        difficult=_words(path, table, "difficult", DIFFICULT, "0 or 1").map(DIFFICULT).to_numpy(bool),
        confidence=_confidence(path, table) if scored and "confidence" in table else np.ones(len(table)),
        scenes=_filled(path, table, "scene") if crs is None and "scene" in table else np.full(len(table), "", object),
        crs=crs,
        coverage={} if scenes is None else _coverage(scenes, table.crs),
    )
    if verdicts:
        labels = replace(labels, classes=_with_verdicts(path, table, labels.classes))
    return labels if crs else moved(labels, flip, None)


def _layers(path: Path, scored: bool) -> tuple[geopandas.GeoDataFrame, geopandas.GeoDataFrame | None]:
    """The objects, and the `scenes` layer of a detections file."""
    check_vector_path(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # GDAL's remarks on conformance and measured geometries
            layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
            chosen = [name for name in layers if name.lower() in ("detections", "labels")] or layers
            if len(chosen) != 1:
                listed = ", ".join(layers) or "none"
                raise InputError(path, f"needs one layer of features, or one called `labels`; it has {listed}")
            table = _layer(path, chosen[0]).assign(_kept=True)
            if chosen == ["detections"] and "rejected" in layers and not scored:
                table = pandas.concat([table, _layer(path, "rejected").assign(_kept=False)])
            return table, _layer(path, "scenes") if chosen == ["detections"] and "scenes" in layers else None
    except UnicodeDecodeError as error:
        raise InputError(path, "its text is not UTF-8 (is a .cpg missing?); export it from QGIS as UTF-8") from error
    except (DataSourceError, DataLayerError, shapely.errors.GEOSException) as error:
        raise InputError(path, f"cannot be read as a vector file ({' '.join(str(error).split())})") from error


def _layer(path: Path, layer: str) -> geopandas.GeoDataFrame:
    wanted = (*_CLASS_COLUMNS, "scene", "confidence", "difficult", "review")
    # A shapefile that has lost its .cpg names no encoding, and pyogrio's guess would garble Chinese unnoticed.
    encoding = None if pyogrio.read_info(path, layer=layer)["encoding"] == "UTF-8" else "UTF-8"
    fields = pyogrio.read_info(path, layer=layer, encoding=encoding)["fields"]
    columns = {name.lower(): name for name in fields if name.lower() in wanted}.values()
    table = pyogrio.read_dataframe(path, layer=layer, encoding=encoding, columns=list(columns), fid_as_index=True)
    return table.rename(columns=str.lower)


def _with_shapes(path: Path, table: geopandas.GeoDataFrame) -> geopandas.GeoDataFrame:
    """GDAL gives a shape that it cannot read as none, just like a row that was never drawn."""
    shapeless = table.geometry.isna() | table.geometry.is_empty
    if shapeless.all():
        _refuse(path, table, shapeless, "has no readable geometry, and nor has any other")
    elif shapeless.any():
        log.warning("%s: left out, without a readable geometry: feature %s", path, listed(table.index[shapeless]))
    return table[~shapeless]


def _reviewed(path: Path, table: geopandas.GeoDataFrame) -> geopandas.GeoDataFrame:
    """The analyst's verdict where there is one, and the detector's elsewhere."""
    verdict = _verdicts(path, table)
    unreviewed = (verdict == _UNREVIEWED) & table["_kept"].to_numpy(bool)
    if "review" in table and unreviewed.any():
        log.info("%s: %d unreviewed detections are taken as correct", path, unreviewed.sum())
    return table[unreviewed | (verdict == _CONFIRMED)]


def _with_verdicts(path: Path, table: geopandas.GeoDataFrame, classes: np.ndarray) -> np.ndarray:
    """What an analyst drew, which has no confidence, needs no verdict."""
    verdict = _verdicts(path, table)
    is_found = table["confidence"].notna().to_numpy() if {"confidence", "review"} <= set(table) else False
    return np.where((verdict == _FALSE) | ((verdict == _UNREVIEWED) & is_found), verdict, classes)


def _verdicts(path: Path, table: geopandas.GeoDataFrame) -> np.ndarray:
    words = _words(path, table, "review", ("", *REVIEWS), "one of " + ", ".join(REVIEWS))
    return words.replace("", _UNREVIEWED).to_numpy(object)


def _words(
    path: Path, table: geopandas.GeoDataFrame, column: str, allowed: Collection[str], wanted: str
) -> pandas.Series:
    words = _text(table[column]).str.lower() if column in table else pandas.Series("", index=table.index)
    _refuse(path, table, ~words.isin(list(allowed)), f"`{column}` must be {wanted}")
    return words


def _filled(path: Path, table: geopandas.GeoDataFrame, column: str) -> np.ndarray:
    """A column as text. A feature that was added later may leave it empty, if all the others agree."""
    numeric = pandas.api.types.is_float_dtype(table[column])  # as integers with gaps are read
    values = _text(table[column]).str.removesuffix(".0" if numeric else "")
    given = set(values.unique()) - {""}
    if len(given) > 1:
        _refuse(path, table, values == "", f"`{column}` is empty; fill it in")
        return values.to_numpy(object)
    return np.full(len(table), given.pop() if given else "" if column == "scene" else "0", object)


def _text(column: pandas.Series) -> pandas.Series:
    return column.astype("string").fillna("").str.strip()


def _confidence(path: Path, table: geopandas.GeoDataFrame) -> np.ndarray:
    confidence = pandas.to_numeric(table["confidence"], errors="coerce")
    _refuse(path, table, ~confidence.between(0, 1), "`confidence` must be from 0 to 1")
    return confidence.to_numpy(float)


def _crs(path: Path, table: geopandas.GeoDataFrame) -> CRS | None:
    """The layer's CRS, or None if it lies over a plain image, at (column, -row)."""
    west, south, east, north = table.total_bounds if len(table) else (0, 0, 0, 0)
    over_image = south + north <= 0 <= west + east
    if table.crs is None or table.crs.name.startswith("Undefined"):
        if not over_image:
            raise InputError(path, "has no CRS (is a shapefile's .prj missing?); assign one in QGIS")
        return None
    # QGIS offers EPSG:4326 for a new layer, even over an image that is not on the Earth.
    if table.crs.is_geographic and (south < -90 or north > 90 or east > 360):
        if not over_image:
            raise InputError(path, f"its coordinates are not in its CRS ({table.crs.name}); assign the right one")
        return None
    return table.crs


def _corners(path: Path, table: geopandas.GeoDataFrame, crs: CRS | None) -> np.ndarray:
    """Quadrilaterals as they are, a point four times, and the smallest rectangle around any other polygon."""
    shapes = table.geometry.to_numpy()
    counts, dimensions = shapely.get_num_coordinates(shapes), shapely.get_dimensions(shapes)
    _refuse(path, table, (dimensions < 2) & (counts > 1), "is neither a polygon nor a single point")
    xy, starts = shapely.get_coordinates(shapes), np.cumsum(counts) - counts
    if crs and crs.is_geographic:  # keep a shape across the antimeridian in one piece
        xy[:, 0] = near_longitude(xy[:, 0], np.repeat(xy[starts, 0], counts))
    corners = xy[starts[:, None] + np.minimum(np.arange(4), counts[:, None] - 1)]
    others = (counts != 5) & (counts > 1)
    if others.any():
        # A degree of longitude is the shorter one, and a rectangle should be square-cornered on the ground.
        squeeze = np.ones((others.sum(), 2))
        if crs and crs.is_geographic:
            squeeze[:, 0] = np.cos(np.radians(corners[others, 0, 1]))
        owner = np.repeat(np.arange(others.sum()), counts[others])
        vertices = (xy[np.repeat(others, counts)] - corners[others, 0][owner]) * squeeze[owner]
        rectangles = shapely.oriented_envelope(shapely.linestrings(vertices, indices=owner))
        _refuse(path, table[others], shapely.get_num_coordinates(rectangles) != 5, "the polygon has no area")
        rings = shapely.get_coordinates(rectangles).reshape(-1, 5, 2)
        corners[others] = rings[:, :4] / squeeze[:, None] + corners[others, :1]
    return corners


def _coverage(scenes: geopandas.GeoDataFrame, crs: CRS | None) -> dict[str, shapely.Geometry | None]:
    if "scene" not in scenes:
        return {}
    footprints = scenes.geometry.to_crs(crs) if crs and scenes.crs else scenes.geometry
    return {
        str(name): shapely.union_all(shapes.to_numpy()) if len(shapes) > 1 else shapes.iloc[0]
        for name, shapes in footprints.groupby(scenes["scene"])
    }


def _refuse(path: Path, table: geopandas.GeoDataFrame, wrong: np.ndarray | pandas.Series, cause: str) -> None:
    if wrong.any():
        raise InputError(path, f"feature {table.index[np.asarray(wrong).argmax()]}: {cause}")
