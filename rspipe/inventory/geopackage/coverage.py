"""The layer `coverage`: for each scene, the ground that it saw clear."""

import json
import sqlite3
from collections.abc import Mapping

import numpy as np
from pyproj import CRS

from rspipe.core.crs import is_on_earth
from rspipe.inventory.evidence import Coverage, Evidence, Scene
from rspipe.inventory.geopackage import layers
from rspipe.inventory.geopackage.database import COVERAGE, insert
from rspipe.inventory.table import objects

_COLUMNS = {"scene": "TEXT", "date": "TEXT", "proves_absence": "BOOLEAN", "weak_sightings": "TEXT"}


def with_coverage(database: sqlite3.Connection, scenes: Mapping[str, Scene], crs: CRS | None) -> dict[str, Scene]:
    """`scenes`, each with its row of the layer."""
    rows = layers.features(database, COVERAGE, ["scene", "proves_absence", "weak_sightings"], crs)
    found = {
        name: Coverage(clear, bool(proves), np.array(json.loads(weak or "[]"), float).reshape(-1, 2))
        for clear, name, proves, weak in rows
    }
    return {name: scene._replace(coverage=found.get(name)) for name, scene in scenes.items()}


def write_coverage(database: sqlite3.Connection, evidence: Evidence, stored: Evidence | None, time_us: int) -> None:
    """Write the rows that are not as `stored`. Together they can take 100 MB."""
    if not is_on_earth(evidence.crs):
        return
    now = {name: scene.coverage for name, scene in evidence.scenes.items() if scene.coverage and scene.made_us}
    shapes = objects(each.clear for each in now.values())
    is_redefined = layers.define(database, COVERAGE, evidence.crs, shapes, _COLUMNS)
    was = {name: scene.coverage for name, scene in stored.scenes.items()} if stored and not is_redefined else {}
    same = [name for name, each in now.items() if was.get(name) is each]
    gone = [*({*was, *evidence.scenes} - set(same))]
    database.execute(f"DELETE FROM {COVERAGE} WHERE scene IN (SELECT value FROM json_each(?))", [json.dumps(gone)])
    layer = layers.layer_of(database, COVERAGE)
    for name in sorted(now.keys() - set(same)):
        clear, proves, weak = now[name]
        cells = name, evidence.scenes[name].facts.get("date"), proves, json.dumps(weak.round(6).tolist())
        row = dict(zip(_COLUMNS, cells, strict=True)) | {layer.column: layer.encode(objects([clear]))[0]}
        insert(database, COVERAGE, [row], "ABORT")
    layers.note_change(database, COVERAGE, time_us, shapes)
