"""The evidence in tables beside the layers. They are unlisted, so that QGIS does not offer them."""

import json
import sqlite3
from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd

from rspipe.inventory.evidence import ALIGNED, CONTEXT_TYPES, SIGHTING_TYPES, Evidence, no_context, no_ids
from rspipe.inventory.geopackage import blobs
from rspipe.inventory.geopackage.database import AMONG, as_rows, columns_of, quoted, read_table
from rspipe.inventory.journal import Entry
from rspipe.inventory.table import Table, rows_of, without

_TABLES = {
    "rspipe_sightings": "sighting INTEGER PRIMARY KEY, id INTEGER",
    "rspipe_journal": 'name TEXT, time TEXT, author TEXT, "column" TEXT, value, previous, in_merged BOOLEAN, '
    "sighting INTEGER, PRIMARY KEY (name, sighting)",
    "rspipe_ids": "id INTEGER PRIMARY KEY, issued_us INTEGER, former INTEGER",
    "rspipe_scenes": "scene TEXT PRIMARY KEY, made_us INTEGER",
    "rspipe_pictures": "sighting INTEGER PRIMARY KEY, jpeg BLOB",
    "rspipe_context": f"id INTEGER PRIMARY KEY, {', '.join(name for name in CONTEXT_TYPES if name != 'id')}",
}
# The last lists the pictures without reading them.
_INDEXES = {"rspipe_sightings": "id", "rspipe_journal": "sighting", "rspipe_pictures": "sighting"}

_MAY_CHANGE = ("id", "state", "status", "reason", *ALIGNED)


def create(database: sqlite3.Connection, *, afresh: bool) -> None:
    """Add what is missing. `afresh`, first drop what an earlier format, or a partial copy, has left."""
    for table in ("rspipe_baseline", "rspipe_edits", "rspipe_chips", *_TABLES) if afresh else ():
        database.execute(f"DROP TABLE IF EXISTS {table}")
    for table, definition in _TABLES.items():
        database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({definition})")
    for table, column in _INDEXES.items():
        database.execute(f"CREATE INDEX IF NOT EXISTS {table}_by_{column} ON {table} ({column})")
    present = {"sighting", *columns_of(database, "rspipe_sightings")}
    for name in (name for name in SIGHTING_TYPES if name not in present):
        database.execute(f"ALTER TABLE rspipe_sightings ADD COLUMN {quoted(name)}")


def read(
    database: sqlite3.Connection, ids: Collection[int] | None, our_name: Callable[[str], str]
) -> tuple[Table, dict[str, Entry], Table]:
    """The sightings, the journal and the table of ids: of these objects, or of all."""
    where, values = _among(ids)
    present = {"sighting", *columns_of(database, "rspipe_sightings")}
    columns = ", ".join(quoted(name) if name in present else "NULL" for name in SIGHTING_TYPES)
    sightings = read_table(database.execute(f"SELECT {columns} FROM rspipe_sightings {where}", values), SIGHTING_TYPES)
    issued = read_table(
        database.execute(f"SELECT * FROM rspipe_ids {where}", values), dict.fromkeys(no_ids(), np.int64)
    )
    where = where and f"WHERE sighting IN (SELECT sighting FROM rspipe_sightings {where})"
    journal: dict[str, Entry] = {}
    query = f"SELECT * FROM rspipe_journal {where} ORDER BY name, sighting"
    for name, time, author, column, value, previous, in_merged, key in database.execute(query, values):
        keys = (*journal[name].sightings, key) if name in journal else (key,)
        journal[name] = Entry(name, time, author, our_name(column), value, previous, bool(in_merged), keys)
    return sightings, journal, issued


def read_context(database: sqlite3.Connection, ids: Collection[int] | None) -> Table:
    """That of these objects, or of all."""
    if not columns_of(database, "rspipe_context"):
        return no_context()
    where, values = _among(ids)
    query = f"SELECT {', '.join(CONTEXT_TYPES)} FROM rspipe_context {where}"
    return read_table(database.execute(query, values), CONTEXT_TYPES)


def write_context(database: sqlite3.Connection, context: Table, stored: Evidence | None) -> None:
    """An object that has left the inventory keeps its row, so that its farm's number is not given again."""
    _replace(database, "rspipe_context", _changed(context, stored.context, "id", context) if stored else context)


def last_id(database: sqlite3.Connection) -> int:
    """The highest that was ever given."""
    return database.execute("SELECT max(id) FROM rspipe_ids").fetchone()[0] or 0


def write(database: sqlite3.Connection, evidence: Evidence, stored: Evidence | None) -> None:
    """Write what differs from what is `stored`, which may be that of some objects only."""
    seen = evidence.sightings
    if stored:
        gone = without(stored.sightings["sighting"], seen["sighting"])
        database.executemany("DELETE FROM rspipe_sightings WHERE sighting = ?", as_rows([gone]))
        if stored.crs == evidence.crs:
            seen = _changed(seen, stored.sightings, "sighting", _MAY_CHANGE)
    _replace(database, "rspipe_sightings", seen.but(geometry=blobs.encode(seen["geometry"], 0)))
    _replace(database, "rspipe_ids", _changed(evidence.ids, stored.ids, "id", evidence.ids) if stored else evidence.ids)
    _write_journal(database, evidence.journal, stored.journal if stored else {})


def _among(ids: Collection[int] | None) -> tuple[str, list[str]]:
    return ("", []) if ids is None else (f"WHERE id {AMONG}", [json.dumps(list(ids))])


def _write_journal(database: sqlite3.Connection, journal: Mapping[str, Entry], stored: Mapping[str, Entry]) -> None:
    entries = [entry for name, entry in journal.items() if stored.get(name) != entry]
    database.executemany("DELETE FROM rspipe_journal WHERE name = ?", ([entry.name] for entry in entries))
    rows = ((*entry[:-1], key) for entry in entries for key in entry.sightings)
    database.executemany("INSERT INTO rspipe_journal VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _changed(table: Table, stored: Table, key: str, names: Collection[str]) -> Table:
    rows = rows_of(stored[key], table[key])
    changed = rows < 0
    for name in names if stored.size else ():
        now, was = table[name], stored[name][rows]
        changed |= (now != was) & ~(pd.isna(now) & pd.isna(was))
    return table.at(changed)


def _replace(database: sqlite3.Connection, table: str, rows: Table) -> None:
    columns, marks = ", ".join(map(quoted, rows)), ", ".join("?" * len(rows))
    database.executemany(f"INSERT OR REPLACE INTO {table} ({columns}) VALUES ({marks})", as_rows(list(rows.values())))
