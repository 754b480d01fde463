"""Named areas from a user's vector file."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import shapely
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError

from rspipe.core.crs import LONLAT, is_on_earth, reproject
from rspipe.core.errors import InputError
from rspipe.io.vector_path import check_vector_path

log = logging.getLogger(__name__)

_NAME = re.compile("name|region|county|district|township|province|xzqmc|[名县区市省乡镇旗]", re.IGNORECASE)
_CODE = re.compile("code|id$|fp$|type|码|号", re.IGNORECASE)


def read_regions(path: Path, column: str | None = None) -> pd.Series:
    """The file's polygons in degrees, by the name in `column`. Those of one name are one region.

    By default the name is in the column that looks most like one, and namesakes that another column tells apart
    stay apart.
    """
    table = _polygons(path)
    if column is not None and column not in table.columns.drop("geometry"):
        raise InputError(
            path, f"has no column {column!r}; it has {', '.join(table.columns.drop('geometry')) or 'none'}"
        )
    names = _texts(table[column]) if column else _names(table)
    names = names.mask(names == "", [f"region {number}" for number in range(1, len(names) + 1)])
    shapes = reproject(table.geometry.to_numpy(), table.crs, LONLAT)
    if not (np.abs(shapely.get_coordinates(shapes)) <= (360, 90)).all():
        raise InputError(
            path, f"its coordinates do not fit its coordinate system, {table.crs.name}; assign the right one"
        )
    parts = pd.Series(_valid(shapes)).groupby(names.to_numpy(), sort=False)
    return pd.Series({name: shapely.union_all(each) if len(each) > 1 else each.iloc[0] for name, each in parts})


def _polygons(path: Path) -> GeoDataFrame:
    if not path.exists():
        raise InputError(path, "no such file")
    check_vector_path(path)
    try:
        tables = {name: _layer(path, name) for name, kind in pyogrio.list_layers(path) if kind}
    except (DataSourceError, DataLayerError) as error:
        forms = "a GeoPackage, GeoJSON, KML, or a shapefile with its .shx and .prj"
        raise InputError(path, f"cannot be read as a vector file; give {forms}") from error
    except UnicodeDecodeError as error:
        raise InputError(path, "its text is not UTF-8; put a .cpg beside it that names its encoding: GBK") from error
    tables = {name: table for name, table in tables.items() if len(table)}
    if not tables:
        raise InputError(path, "holds no polygons; regions are areas, not points or outlines")
    if len(tables) > 1 and path.suffix.lower() not in (".kml", ".kmz"):  # whose layers are only folders
        raise InputError(path, f"has polygons in {', '.join(tables)}; save the layer of regions as a file of its own")
    table = pd.concat(tables.values(), ignore_index=True)
    if not is_on_earth(table.crs):
        raise InputError(path, "has no coordinate system; assign one in QGIS, or keep the shapefile's .prj beside it")
    return table


def _layer(path: Path, name: str) -> GeoDataFrame:
    # A shapefile without its .cpg names no encoding, and pyogrio's guess would garble Chinese unnoticed.
    encoding = None if pyogrio.read_info(path, layer=name)["encoding"] == "UTF-8" else "UTF-8"
    table = pyogrio.read_dataframe(path, layer=name, encoding=encoding, force_2d=True, on_invalid="fix")
    table.geometry = _valid(table.geometry.to_numpy())
    return table[shapely.area(table.geometry.to_numpy()) > 0]


def _valid(shapes: np.ndarray) -> np.ndarray:
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)


def _names(table: GeoDataFrame) -> pd.Series:
    texts = {name: _texts(table[name]) for name in table.select_dtypes(["str", "string"])}

    def likeness(name: str) -> tuple[bool, bool, int]:
        is_words = not (_CODE.search(name) or texts[name].str.fullmatch(r"[\d.]*").all())
        return is_words, bool(_NAME.search(name)), texts[name].nunique()

    ranked = sorted((name for name in texts if (texts[name] != "").any()), key=likeness, reverse=True)
    if not ranked:
        return pd.Series("", table.index)
    log.info("The regions are named by their column %s; --region-column chooses another.", ranked[0])
    names = texts[ranked[0]]
    for other in ranked[1:]:
        is_shared = (texts[other].groupby(names).transform("nunique") > 1) & (names != "")
        names = names.mask(is_shared, names + " (" + texts[other] + ")")
    return names


def _texts(column: pd.Series) -> pd.Series:
    return column.convert_dtypes().astype("string").fillna("").str.strip()
