"""Making and redefining layers inside one SQLite transaction, from definitions that GDAL wrote."""

import functools
import sqlite3
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pyogrio
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

from rspipe.core.crs import reproject
from rspipe.inventory.geopackage import blobs
from rspipe.inventory.geopackage.database import columns_of, geometry_columns, insert, quoted, records
from rspipe.inventory.journal import as_text
from rspipe.inventory.schema import folded
from rspipe.inventory.shapes import crs_of, name_of

_MODEL = "rspipe_model"
_LISTS = ("gpkg_contents", "gpkg_geometry_columns", "gpkg_extensions", "gpkg_ogr_contents")
VERSION = {"VERSION": "1.3"}
"""Of the GeoPackage standard, as an option of GDAL's. QGIS 3.22 warns about 1.4."""

_HEADER = ("application_id", "user_version")


class Layer(NamedTuple):
    """How a layer holds its shapes."""

    name: str
    column: str
    kind: str
    srs_id: int

    def encode(self, shapes: np.ndarray) -> np.ndarray:
        """Shapes as this layer takes them."""
        if self.kind == "MULTIPOLYGON":
            shapes, single = shapes.copy(), shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
            shapes[single] = [shapely.MultiPolygon([shape]) for shape in shapes[single]]
        return blobs.encode(shapes, self.srs_id)


def layer_of(database: sqlite3.Connection, name: str) -> Layer:
    """As the file has it."""
    query = "SELECT column_name, upper(geometry_type_name), srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
    return Layer(name, *database.execute(query, [name]).fetchone())


def crs_in(database: sqlite3.Connection, name: str) -> CRS | None:
    """A layer's. None for those that GeoPackage and GDAL call undefined."""
    srs = records(database, "SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = ?", [layer_of(database, name).srs_id])
    if not srs or srs[0]["srs_name"].startswith("Undefined"):
        return None
    if srs[0]["organization"].upper() == "EPSG":
        return crs_of(f"EPSG:{srs[0]['organization_coordsys_id']}")
    definitions = [srs[0].get("definition_12_063"), srs[0]["definition"]]
    return crs_of(next((text for text in definitions if text not in (None, "undefined")), None))


def features(database: sqlite3.Connection, name: str, columns: Sequence[str], crs: CRS | None) -> list[tuple[Any, ...]]:
    """Each one's shape on this map, and its cells. None at all if the layer or a column has been deleted."""
    shape = geometry_columns(database).get(name)
    if shape is None or not set(map(folded, columns)) <= set(map(folded, columns_of(database, name))):
        return []
    rows = database.execute(f"SELECT {', '.join(map(quoted, [shape, *columns]))} FROM {name} ORDER BY rowid").fetchall()
    shapes, own = blobs.decode(row[0] for row in rows), crs_in(database, name)
    shapes = reproject(shapes, own, crs, bend=False) if own and crs else shapes
    return [(each, *row[1:]) for each, row in zip(shapes, rows, strict=True)]


def define(
    database: sqlite3.Connection,
    name: str,
    crs: CRS | None,
    shapes: np.ndarray,
    columns: Mapping[str, str] | None = None,
) -> bool:
    """See that a layer is there, on this map, with these `columns` and their types, and fit for these shapes.

    True if all its rows need writing again.
    """
    model = _model(name_of(crs))
    is_new = name not in geometry_columns(database)
    if is_new:
        _create(database, name, model)
    lacking = [column for column in columns or () if column not in map(folded, columns_of(database, name))]
    for column in lacking:
        database.execute(f"ALTER TABLE {name} ADD COLUMN {quoted(column)} {(columns or {})[column]}")
    kinds = set(np.unique(shapely.get_type_id(shapes)).tolist()) - {-1, shapely.GeometryType.POLYGON}
    kind = "POLYGON" if not kinds else "MULTIPOLYGON" if kinds == {shapely.GeometryType.MULTIPOLYGON} else "GEOMETRY"
    layer = layer_of(database, name)
    srs_id = layer.srs_id if not is_new and crs_in(database, name) == crs else _srs_id(database, model)
    if kind != layer.kind and (kind, layer.kind) != ("POLYGON", "MULTIPOLYGON") and layer.kind != "GEOMETRY":
        _retype(database, layer, kind)
    for table in _LISTS[:2]:
        database.execute(f"UPDATE {table} SET srs_id = ?1 WHERE table_name = ?2 AND srs_id IS NOT ?1", [srs_id, name])
    return is_new or bool(lacking) or layer_of(database, name) != layer


def note_change(database: sqlite3.Connection, name: str, time_us: int, shapes: np.ndarray | None = None) -> None:
    """Date a layer, and give it the extent of all its `shapes`."""
    time = as_text(time_us)[:-4] + "Z"  # GDAL warns of more digits than milliseconds.
    database.execute("UPDATE gpkg_contents SET last_change = ? WHERE table_name = ?", [time, name])
    if shapes is not None:
        extent = shapely.total_bounds(shapes).tolist() if shapely.is_geometry(shapes).any() else [None] * 4
        query = "UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ? WHERE table_name = ?"
        database.execute(query, [*extent, name])


class _Model(NamedTuple):
    header: dict[str, int]
    statements: dict[str, str]
    rows: dict[str, list[dict[str, Any]]]


@functools.lru_cache(16)
def _model(crs_name: str) -> _Model:
    """A GeoPackage of one empty layer."""
    file = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")  # A plain image has none.
        empty = GeoDataFrame(geometry=[], crs=crs_of(crs_name))
        pyogrio.write_dataframe(empty, file, _MODEL, "GPKG", geometry_type="Polygon", dataset_options=VERSION)
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(file.getvalue())
        query = "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL AND name NOT LIKE 'sqlite%' ORDER BY rowid"
        statements = dict(database.execute(query))
        return _Model(
            {name: database.execute(f"PRAGMA {name}").fetchone()[0] for name in _HEADER},
            {name: sql for name, sql in statements.items() if not name.endswith(("_rowid", "_node", "_parent"))},
            {table: records(database, f"SELECT * FROM {table}") for table in ("gpkg_spatial_ref_sys", *_LISTS)},
        )


def _create(database: sqlite3.Connection, name: str, model: _Model) -> None:
    present = {row[0] for row in database.execute("SELECT name FROM sqlite_master")}
    if "gpkg_contents" not in present:
        for pragma, value in model.header.items():
            database.execute(f"PRAGMA {pragma} = {value}")
    for each, statement in model.statements.items():
        if each.replace(_MODEL, name) not in present:
            database.execute(statement.replace(_MODEL, name))
    required = [row for row in model.rows["gpkg_spatial_ref_sys"] if row["srs_id"] in (-1, 0, 4326)]
    insert(database, "gpkg_spatial_ref_sys", _fitted(database, required), "IGNORE")
    for table in _LISTS:
        rows = [row for row in model.rows[table] if row["table_name"] == _MODEL]
        insert(database, table, [{key: name if cell == _MODEL else cell for key, cell in row.items()} for row in rows])


def _srs_id(database: sqlite3.Connection, model: _Model) -> int:
    """Of the model's CRS, which is added if the file lacks it."""
    srs_id = model.rows["gpkg_geometry_columns"][0]["srs_id"]
    (row,) = _fitted(database, [row for row in model.rows["gpkg_spatial_ref_sys"] if row["srs_id"] == srs_id])
    known = {each["srs_id"]: each for each in records(database, "SELECT * FROM gpkg_spatial_ref_sys")}
    same_by = ["organization", "organization_coordsys_id" if row["organization"] == "EPSG" else "definition"]
    for number, each in known.items():
        if all(each[name] == row[name] for name in same_by):
            return number
    srs_id = max(known) + 1 if srs_id in known else srs_id
    insert(database, "gpkg_spatial_ref_sys", [row | {"srs_id": srs_id}])
    return srs_id


def _fitted(database: sqlite3.Connection, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Rows of `gpkg_spatial_ref_sys` with the file's columns, to which an extension may have added."""
    names = ["srs_id", *columns_of(database, "gpkg_spatial_ref_sys")]
    return [{name: row.get(name, None if name == "epoch" else "undefined") for name in names} for row in rows]


def _retype(database: sqlite3.Connection, layer: Layer, kind: str) -> None:
    """SQLite changes no column's type, and drops none that a trigger names."""
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
    triggers = dict(database.execute(query, [layer.name]))
    for trigger in triggers:
        database.execute(f"DROP TRIGGER {quoted(trigger)}")
    database.execute(f"ALTER TABLE {layer.name} ADD COLUMN rspipe_shape {kind}")
    database.execute(f"UPDATE {layer.name} SET rspipe_shape = {quoted(layer.column)}")
    database.execute(f"ALTER TABLE {layer.name} DROP COLUMN {quoted(layer.column)}")
    database.execute(f"ALTER TABLE {layer.name} RENAME COLUMN rspipe_shape TO {quoted(layer.column)}")
    for statement in triggers.values():
        database.execute(statement)
    database.execute("UPDATE gpkg_geometry_columns SET geometry_type_name = ? WHERE table_name = ?", [kind, layer.name])
