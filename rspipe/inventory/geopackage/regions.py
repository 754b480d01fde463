"""The layer `regions`: their outlines, and the table that counts their objects."""

import json
import sqlite3
from collections.abc import Collection

import numpy as np
import pandas as pd
import shapely

from rspipe.core.crs import LONLAT
from rspipe.inventory.evidence import Evidence, Regions
from rspipe.inventory.geopackage import layers
from rspipe.inventory.geopackage.database import AMONG, REGIONS, columns_of, quoted, read_table
from rspipe.inventory.geopackage.names import BASELINE
from rspipe.inventory.regions import COUNTED_BY, COUNTS, region_table, tally
from rspipe.inventory.shapes import crs_of
from rspipe.inventory.table import Table, objects

_COLUMNS = {"region": "TEXT", **dict.fromkeys(COUNTS, "INTEGER"), "seen_share": "REAL", "since": "TEXT"}


def read_regions(database: sqlite3.Connection) -> Regions | None:
    """None if an analyst has deleted the layer."""
    rows = layers.features(database, REGIONS, ["region", "seen_share", "since"], crs_of(LONLAT))
    rows = list({row[1]: row for row in rows if row[1] is not None and shapely.area(row[0]) > 0}.values())
    if not rows:
        return None
    shapes, names, shares, since = map(objects, zip(*rows, strict=True))
    return Regions(names, shapes, np.nan_to_num(shares.astype(float)), since[0])


def write_regions(database: sqlite3.Connection, evidence: Evidence, cells: Table, time_us: int) -> None:
    """Rows are changed in place, so that a column which an analyst has added keeps its values."""
    if not (regions := evidence.regions):
        return
    layers.define(database, REGIONS, crs_of(LONLAT), regions.shapes, _COLUMNS)
    layer, names = layers.layer_of(database, REGIONS), json.dumps(regions.names.tolist())
    database.execute(f"DELETE FROM {REGIONS} WHERE region NOT {AMONG}", [names])
    fids = dict(database.execute(f"SELECT region, rowid FROM {REGIONS}"))
    table = region_table(cells, regions).astype(object)
    columns, marks = ", ".join(map(quoted, [*table, layer.column])), ", ".join("?" * (table.shape[1] + 1))
    for row, blob in zip(
        table.where(pd.notna(table), None).to_numpy().tolist(), layer.encode(regions.shapes), strict=True
    ):
        if row[0] in fids:
            database.execute(
                f"UPDATE {REGIONS} SET ({columns}) = ({marks}) WHERE rowid = ?", [*row, blob, fids[row[0]]]
            )
        else:
            database.execute(f"INSERT INTO {REGIONS} ({columns}) VALUES ({marks})", [*row, blob])
    layers.note_change(database, REGIONS, time_us, regions.shapes)


def recount(database: sqlite3.Connection, ids: Collection[int], sign: int) -> None:
    """Take these objects, as the baseline has them, out of the counts or into them."""
    if not (ids and _COLUMNS.keys() <= columns_of(database, REGIONS).keys()):
        return
    query = f"SELECT {', '.join(COUNTED_BY)} FROM {BASELINE} WHERE id {AMONG} AND region NOT NULL"
    cells = read_table(database.execute(query, [json.dumps(list(ids))]), dict.fromkeys(COUNTED_BY, object))
    names, (since,) = np.unique(cells["region"]), database.execute(f"SELECT max(since) FROM {REGIONS}").fetchone()
    sums = ", ".join(f"{quoted(name)} = {quoted(name)} + ?" for name in COUNTS)
    for name, counts in zip(names, (sign * tally(cells, names, since)).tolist(), strict=True):
        database.execute(f"UPDATE {REGIONS} SET {sums} WHERE region = ?", [*counts, name])
