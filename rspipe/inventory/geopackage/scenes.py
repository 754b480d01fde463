"""The layer `scenes`. Its rows are changed in place, and those that an analyst drew in it are left alone."""

import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pyproj import CRS

from rspipe.core.crs import reproject
from rspipe.inventory.evidence import Evidence, Field, Scene
from rspipe.inventory.geopackage import blobs, layers
from rspipe.inventory.geopackage.coverage import with_coverage
from rspipe.inventory.geopackage.database import COVERAGE, columns_of, geometry_columns, insert, quoted
from rspipe.inventory.geopackage.fields import add_field, read_field, rename_field
from rspipe.inventory.geopackage.header import Header
from rspipe.inventory.schema import folded, set_aside
from rspipe.inventory.table import objects

_LAYER = "scenes"


def read_scenes(
    database: sqlite3.Connection, header: Header, crs: CRS | None, made_us: int
) -> tuple[dict[str, Scene], dict[str, Field]]:
    """The scenes, and the analysts' columns. `made_us` serves for a file that does not say when each was made."""
    made = dict(database.execute("SELECT * FROM rspipe_scenes")) if header.version == 2 else {}
    scenes = {name: Scene(time_us) for name, time_us in made.items()}
    shape, columns = geometry_columns(database).get(_LAYER), columns_of(database, _LAYER)
    if shape is None or "scene" not in columns:
        return scenes, {}
    names = [name for name in columns if name not in (shape, "scene")]
    noted = [name for name in names if header.version and name not in header.scene_columns]
    for footprint, name, *cells in reversed(layers.features(database, _LAYER, ["scene", *names], crs)):
        if name in made or (name is not None and header.version != 2):
            values = {column: cell for column, cell in zip(names, cells, strict=True) if cell is not None}
            notes = {column: values.pop(column) for column in noted if column in values}
            scenes[name] = Scene(made.get(name, made_us), footprint, values, notes)
    scenes = with_coverage(database, scenes, crs) if COVERAGE in header.layers else scenes
    return scenes, {name: read_field(database, _LAYER, name) for name in noted}


def write_scenes(
    database: sqlite3.Connection, evidence: Evidence, shown: Mapping[str, Scene], earlier: Sequence[str], time_us: int
) -> list[str]:
    """Write the rows of those `shown`. Returns the columns that are rspipe's, as `earlier` did for the file."""
    database.execute("DELETE FROM rspipe_scenes")
    made = [(name, scene.made_us) for name, scene in evidence.scenes.items()]
    database.executemany("INSERT INTO rspipe_scenes VALUES (?, ?)", made)
    footprints = objects(scene.footprint for scene in shown.values())
    was_on = layers.crs_in(database, _LAYER) if _LAYER in geometry_columns(database) else None
    is_redefined = layers.define(database, _LAYER, evidence.crs, footprints)
    facts = {name: cell for scene in shown.values() for name, cell in scene.facts.items() if cell is not None}
    ours, noted = _columns(database, {"scene": "", "date": "", **facts}, earlier, evidence.scene_fields)
    layer, fids = layers.layer_of(database, _LAYER), dict[str, int]()
    for fid, name, blob in database.execute(f"SELECT rowid, scene, {quoted(layer.column)} FROM {_LAYER}").fetchall():
        if name in evidence.scenes and (name not in shown or fids.setdefault(name, fid) != fid):
            database.execute(f"DELETE FROM {_LAYER} WHERE rowid = ?", [fid])
        elif name not in shown and is_redefined and was_on and evidence.crs:
            shapes = reproject(blobs.decode([blob]), was_on, evidence.crs, bend=False)
            _update(database, fid, {layer.column: layer.encode(shapes)[0]})
    for (name, scene), blob in zip(shown.items(), layer.encode(footprints), strict=True):
        row = {column: scene.facts.get(column) for column in ours} | {"scene": name, layer.column: blob}
        row |= {noted[folded(column)]: cell for column, cell in scene.notes.items() if cell is not None}
        if name in fids:
            _update(database, fids[name], row)
        else:
            insert(database, _LAYER, [row], "ABORT")
    layers.note_change(database, _LAYER, time_us, np.asarray(footprints))
    return ours


def _columns(
    database: sqlite3.Connection, facts: Mapping[str, Any], earlier: Sequence[str], fields: Mapping[str, Field]
) -> tuple[list[str], dict[str, str]]:
    """Add what is missing. Returns rspipe's columns, and by its folded name the column for each of `fields`."""
    present, taken = {folded(name) for name in columns_of(database, _LAYER)}, set(map(folded, facts))
    noted = {folded(name): set_aside(name, present) if folded(name) in taken else name for name in fields}
    for name in fields:
        if folded(name) in present & taken and name not in earlier:
            rename_field(database, _LAYER, name, noted[folded(name)])
            present = present - {folded(name)} | {folded(noted[folded(name)])}
    kinds = {
        name: "TEXT" if isinstance(cell, str) else "BOOLEAN" if isinstance(cell, bool) else "REAL"
        for name, cell in facts.items()
    }
    wanted = {name: Field(kind) for name, kind in kinds.items()} | {
        noted[folded(name)]: each for name, each in fields.items()
    }
    for name, field in wanted.items():
        if folded(name) not in present:
            add_field(database, _LAYER, name, field)
    return list(dict.fromkeys([*(name for name in earlier if folded(name) in present), *facts])), noted


def _update(database: sqlite3.Connection, fid: int, row: Mapping[str, Any]) -> None:
    cells = ", ".join(f"{quoted(column)} = ?" for column in row)
    database.execute(f"UPDATE {_LAYER} SET {cells} WHERE rowid = ?", [*row.values(), fid])
