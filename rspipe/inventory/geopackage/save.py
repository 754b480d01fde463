"""Bringing a file into line with new evidence, inside a transaction."""

import sqlite3
from pathlib import Path

import numpy as np

from rspipe.core import ground
from rspipe.inventory.computed import Changes, shown_scenes
from rspipe.inventory.evidence import Evidence
from rspipe.inventory.geopackage import boxes, layers, styles, tables
from rspipe.inventory.geopackage.coverage import write_coverage
from rspipe.inventory.geopackage.database import BOX_LAYERS, LAYERS, REGIONS, read_table
from rspipe.inventory.geopackage.header import FORMAT, write_header
from rspipe.inventory.geopackage.names import BASELINE, give_way
from rspipe.inventory.geopackage.pictures import write_pictures
from rspipe.inventory.geopackage.read import Snapshot
from rspipe.inventory.geopackage.regions import recount, write_regions
from rspipe.inventory.geopackage.scenes import write_scenes
from rspipe.inventory.journal import now_us
from rspipe.inventory.rows import Rows
from rspipe.inventory.schema import OURS
from rspipe.inventory.shapes import name_of
from rspipe.inventory.table import rows_of

_MOVED_M = 1.0


def save(database: sqlite3.Connection, path: Path, was: Snapshot, evidence: Evidence, rows: Rows) -> Changes:
    """Write all that differs from the whole snapshot `was`. Other layers, and an analyst's styles, are left alone."""
    header, time_us = was.header, _after(was.header.written_us)
    changes = _changes(database, was, rows)
    ours = (*LAYERS, REGIONS) if evidence.regions else LAYERS
    give_way(database, was.names, header, ours)
    # Until it is rewritten, the journal names a column as it was called then.
    stored = was.stored if set(header.columns) == set(OURS) else None
    tables.create(database, afresh=header.version != FORMAT)
    if was.stored and not stored:
        database.execute("DELETE FROM rspipe_sightings")
    shapes = {layer: rows.cells["geometry"][chosen] for layer, chosen in boxes.by_layer(rows).items()}
    stale = [layer for layer in BOX_LAYERS if layers.define(database, layer, evidence.crs, shapes[layer])]
    boxes.add_columns(database, rows, evidence.fields)
    tables.write(database, evidence, stored)
    tables.write_context(database, rows.context, was.stored)
    write_pictures(database, evidence, rows.absences, path.absolute())
    boxes.write_boxes(database, rows, was.found, stale, header.revision + 1)
    boxes.prune(database, rows)
    for layer in BOX_LAYERS:
        layers.note_change(database, layer, time_us, shapes[layer])
    scene_columns = write_scenes(database, evidence, shown_scenes(evidence, rows), header.scene_columns, time_us)
    write_coverage(database, evidence, was.stored, time_us)
    write_regions(database, evidence, rows.cells, time_us)
    header = header._replace(
        layers=ours, written_us=time_us, revision=header.revision + 1, rewritten=header.revision + 1
    )
    header = header._replace(crs=name_of(evidence.crs), is_merged=evidence.is_merged, scene_columns=scene_columns)
    write_header(
        database, header._replace(sources=dict(evidence.sources), failures=evidence.failures, damaged=evidence.damaged)
    )
    styles.record(database, ours)
    return changes


def save_some(database: sqlite3.Connection, was: Snapshot, evidence: Evidence, rows: Rows) -> None:
    """Write the few objects of a snapshot that is not whole."""
    header, found = was.header._replace(revision=was.header.revision + 1), was.found
    ids = set(evidence.sightings["id"].tolist())
    found.features = {id_: feature for id_, feature in found.features.items() if id_ in ids}
    boxes.add_columns(database, rows, evidence.fields)
    tables.write(database, evidence, was.stored)
    counted = ids if REGIONS in header.layers else ()
    recount(database, counted, -1)
    boxes.write_boxes(database, rows, found, (), header.revision)
    recount(database, counted, 1)
    if found.edits.ids:  # Then every edit was found, and any later one is against a new baseline.
        header = header._replace(written_us=_after(header.written_us))
        for layer in BOX_LAYERS:
            layers.note_change(database, layer, header.written_us)
    write_header(database, header)


def _after(written_us: int) -> int:
    return max(now_us(), written_us + 1)


def _changes(database: sqlite3.Connection, was: Snapshot, rows: Rows) -> Changes:
    now = rows.cells.at(boxes.by_layer(rows)["detections"])
    if not was.header.version:
        return Changes(added=len(set(now["id"].tolist()) - was.found.features.keys()))
    query = f"SELECT id, lon, lat FROM {BASELINE} WHERE status IS NOT 'rejected'"
    before = read_table(database.execute(query), {"id": np.int64, "lon": float, "lat": float})
    found = rows_of(before["id"], now["id"])
    places = [
        np.column_stack([each["lon"], each["lat"]]) for each in (now.at(found >= 0), before.at(found[found >= 0]))
    ]
    moved = np.hypot(*ground.east_north_m(*places).T) > _MOVED_M
    return Changes(int((found < 0).sum()), before.size - len(moved), int(moved.sum()))
