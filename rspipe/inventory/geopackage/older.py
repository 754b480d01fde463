"""Files that have no journal: those of format 1, and copies that hold only the layers.

Format 1 kept the boxes as they were last written in `rspipe_baseline`, with an analyst's values already in them, and
listed those cells in `rspipe_edits`.
"""

import sqlite3
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rspipe.inventory.evidence import Evidence
from rspipe.inventory.found import evidence_of
from rspipe.inventory.geopackage.baseline import Comparison, layer_rows, status_in
from rspipe.inventory.geopackage.database import columns_of, quoted, read_table
from rspipe.inventory.geopackage.header import Header, last_change_us
from rspipe.inventory.geopackage.layers import crs_in
from rspipe.inventory.geopackage.names import BASELINE, Names
from rspipe.inventory.geopackage.scenes import read_scenes
from rspipe.inventory.journal import LONG_AGO, as_text
from rspipe.inventory.schema import OURS, folded
from rspipe.inventory.table import Table, objects

_RPC_ERROR_M, _LEFT_OUT_M = 30.0, 40.0  # It allowed 30 m for an RPC without control points; together these make 50.


def read_format_1(database: sqlite3.Connection, header: Header, names: Names) -> Evidence:
    """What the file held when it was written."""
    crs, columns, time = crs_in(database, "detections"), names.columns[BASELINE], as_text(header.written_us)
    query = f"SELECT {', '.join(map(quoted, columns.values()))} FROM {BASELINE}"
    boxes, edits = read_table(database.execute(query), dict.fromkeys(columns, object)), {}
    for id_, column, was_made_here in database.execute("SELECT * FROM rspipe_edits"):
        name = column if column == "geometry" else names.renamed.get(folded(column), column)
        edits[id_, name] = time if was_made_here or not header.is_merged else LONG_AGO
    chips = dict(database.execute("SELECT * FROM rspipe_chips")) if columns_of(database, "rspipe_chips") else {}
    scenes, noted = read_scenes(database, header, crs, _made_us(header, header.written_us))
    how: dict[str, Any] = {
        "origin": (sorted(scenes), time),
        "time": time,
        "fields": names.fields,
        "is_merged": header.is_merged,
    }
    errors_m = boxes.get("position_error_m", np.zeros(boxes.size)).astype(float)
    boxes["unstated_error_m"] = _LEFT_OUT_M * (errors_m >= _RPC_ERROR_M)
    evidence = evidence_of(boxes, crs, scenes, chips=chips, edits=edits, **how)
    return replace(evidence, ids=_issued(boxes["id"], header.written_us), scene_fields=noted, format=1)


def read_layers(database: sqlite3.Connection, path: Path, header: Header, names: Names) -> tuple[Evidence, Comparison]:
    """Without a baseline, only verdicts, added columns and the lack of a confidence show an analyst's work."""
    crs, time_us = crs_in(database, "detections"), last_change_us(database, path, header)
    rows = {
        (layer, fid): row | {"status": status_in(layer, row)}
        for layer in names.layers
        for fid, row in layer_rows(database, names, layer, _fids(database, layer), crs).items()
    }
    given = [
        int(id_) if isinstance(id_ := row.get("id"), int | float) and 0 < id_ < 2**53 else 0 for row in rows.values()
    ]
    found, last = Comparison(), max(given, default=0)
    for feature, id_ in zip(rows, given, strict=True):  # QGIS copies a feature's id with it.
        found.features[id_ if id_ and id_ not in found.features else (last := last + 1)] = feature
    boxes = Table.of_rows(list(rows.values()), [*OURS, *names.fields, "geometry"]).but(id=objects(found.features))
    scenes = read_scenes(database, header, crs, _made_us(header, time_us))[0]
    how: dict[str, Any] = {"origin": (sorted(scenes), time_us), "time": as_text(time_us), "is_merged": header.is_merged}
    evidence = evidence_of(boxes, crs, scenes, fields=names.fields, **how)
    return replace(evidence, ids=_issued(boxes["id"], time_us)), found


def _made_us(header: Header, time_us: int) -> int:
    """See `Scene.is_second_hand`."""
    return time_us // 10**6 + 1 if header.is_merged else time_us


def _issued(ids: np.ndarray, time_us: int) -> Table:
    return Table(id=ids.astype(np.int64), issued_us=np.full(len(ids), time_us), former=np.zeros(len(ids), np.int64))


def _fids(database: sqlite3.Connection, layer: str) -> list[int]:
    return [fid for (fid,) in database.execute(f"SELECT rowid FROM {layer}")]
