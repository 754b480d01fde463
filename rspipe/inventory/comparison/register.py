"""A register of turbines, from a sheet or a vector file."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyogrio
import shapely
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError

from rspipe.core.crs import parse_crs
from rspipe.core.errors import InputError
from rspipe.inventory.comparison.headings import position_columns
from rspipe.inventory.comparison.positions import positions
from rspipe.inventory.comparison.sheets import TEXTS, WORKBOOKS, read_sheets
from rspipe.inventory.schema import folded
from rspipe.io.vector_path import check_vector_path

log = logging.getLogger(__name__)

EVERY_LAYER = "all"

_ROUNDINGS_DEG = (1, 0.1, 1 / 60, 0.01, 0.001)
_METRES_PER_DEG = 111_320


class Register(NamedTuple):
    """Its own columns, and for each turbine its place in degrees, how far that may be out, and its row in the file."""

    table: pd.DataFrame
    lonlat: np.ndarray
    error_m: np.ndarray
    rows: np.ndarray


def read_register(path: Path, crs: str | None = None, layers: Sequence[str] = ()) -> Register:
    """The rows that have a position. `crs` is that of a file which names none; `layers` chooses among its sheets."""
    if not path.exists():
        raise InputError(path, "no such file")
    if crs:
        parse_crs(crs, "--register-crs")
    tables = read_sheets(path) if path.suffix.lower() in (*WORKBOOKS, *TEXTS) else _vector_layers(path)
    tables = _chosen(path, tables, layers)
    parts, places = [], []
    for name, table in tables.items():
        where = f"{name}: " if len(tables) > 1 else ""
        lonlat, rows = positions(path, table, crs, where)
        part = _typed(table.drop(columns=table.active_geometry_name) if isinstance(table, GeoDataFrame) else table)
        parts.append(part.iloc[rows].assign(**({"register_layer": name} if where else {})))
        places.append(lonlat)
    table, lonlat = pd.concat(parts), np.concatenate(places)
    if not len(table):
        raise InputError(path, "has no row with a position")
    stated_m = pd.to_numeric(table.get("position_error_m", np.full(len(table), np.nan)), errors="coerce")
    error_m = np.fmax(np.asarray(stated_m, float), _rounding_m(path, lonlat))
    return Register(table.reset_index(drop=True), lonlat, error_m, table.index.to_numpy())


def _vector_layers(path: Path) -> dict[str, pd.DataFrame]:
    """Those with shapes, or with columns of positions. Features are counted from 1."""
    check_vector_path(path)
    tables = {}
    try:
        with warnings.catch_warnings(action="ignore"):  # GDAL's remarks on conformance and measured geometries
            for name, shapes in pyogrio.list_layers(path):
                # A shapefile without its .cpg names no encoding, and pyogrio's guess would garble Chinese unnoticed.
                encoding = None if pyogrio.read_info(path, layer=name)["encoding"] == "UTF-8" else "UTF-8"
                if shapes or position_columns(pyogrio.read_info(path, layer=name, encoding=encoding)["fields"]):
                    table = pyogrio.read_dataframe(path, layer=name, encoding=encoding, force_2d=True)
                    tables[name] = table.set_axis(range(1, len(table) + 1))
    except UnicodeDecodeError as error:
        raise InputError(path, "its text is not UTF-8; put a .cpg beside it that names its encoding: GBK") from error
    except (DataSourceError, DataLayerError, shapely.errors.GEOSException) as error:
        forms = "CSV, a workbook, or a vector file such as a shapefile with its .shx and .dbf"
        raise InputError(path, f"cannot be read as a register; give {forms}") from error
    return tables


def _chosen(path: Path, tables: dict[str, pd.DataFrame], layers: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Several sheets may be several farms, or one farm in several years, so the user has to say."""
    if not tables:
        raise InputError(path, "has no columns of positions; name them lon and lat, xlong and ylat, or 经度 and 纬度")
    tables = {name: table for name, table in tables.items() if len(table)}
    if not tables:
        raise InputError(path, "has no rows")
    if list(layers) == [EVERY_LAYER] or (len(tables) == 1 and not layers):
        return tables
    if not layers or not set(layers) <= tables.keys():
        raise InputError(path, f"has positions in {', '.join(tables)}; give --layer NAME, or --layer {EVERY_LAYER}")
    return {name: tables[name] for name in layers}


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    """With a name of its own for each column. A column of numbers alone is numbers, and any other is text."""
    columns: dict[str, pd.Series] = {}
    for number, (heading, cells) in enumerate(table.items(), 1):
        name = str(heading) or "column"
        name += f"_{number}" * (not heading or folded(name) in map(folded, columns))
        if cells.dtype == object:
            cells = cells.mask(cells.isin([""]))
            kind = pd.api.types.infer_dtype(cells)
            if kind in ("floating", "integer", "mixed-integer-float"):
                cells = cells.astype(float)
            else:
                cells = cells.map(str.strip if kind == "string" else _as_text, na_action="ignore").astype("str")
        is_whole = cells.dtype == float and ((cells % 1 == 0) & (cells.abs() < 2**53) | cells.isna()).all()
        columns[name] = cells.astype("Int64") if is_whole else cells
    return pd.DataFrame(columns, table.index)


def _as_text(cell: object) -> str:
    """A workbook stores 7 as 7.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def _rounding_m(path: Path, lonlat: np.ndarray) -> float:
    """How far coordinates that were saved with few decimals can be out. Fewer than five may be round by chance."""
    rounded = [step for step in _ROUNDINGS_DEG if np.allclose(lonlat / step, np.round(lonlat / step), 0, 1e-6)]
    if not rounded or len(lonlat) < 5:
        return 0
    error_m = rounded[0] * _METRES_PER_DEG / np.sqrt(2)
    if rounded[0] != _ROUNDINGS_DEG[-1]:
        log.warning("%s: its coordinates are rounded by up to %.0f m, so pairs may be wrong", path.name, error_m)
    return min(error_m, 1000)
