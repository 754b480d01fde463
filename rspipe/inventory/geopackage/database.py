"""A GeoPackage as the SQLite database that it is.

No file that is open here may also be opened by GDAL, or by `open`: closing that would drop this process's locks.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rspipe.core.errors import InputError
from rspipe.inventory.geopackage import blobs
from rspipe.inventory.schema import OURS, folded
from rspipe.inventory.table import Table, objects

BOX_LAYERS = ("detections", "rejected")
COVERAGE, REGIONS = "coverage", "regions"
LAYERS = (*BOX_LAYERS, "scenes", COVERAGE)
"""Those whose names are rspipe's in every file. `REGIONS` is only where it has been asked for."""

EXPORTED = "Exported by rspipe"
"""The description of a layer for handing over. Merged back, its points would pass for an analyst's edits."""

WAIT_S = 60
"""For another program's transaction to end."""

AMONG = "IN (SELECT value FROM json_each(?))"
"""Takes a JSON list, of any length."""

_CHUNK = 300
"""Rows at a time. So few are freed before they set off the garbage collector."""


class DamagedError(InputError):
    """A file is no database, or SQLite finds it corrupt."""


@contextmanager
def connect(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that commits when the block ends well, and always closes."""
    with closing(sqlite3.connect(path, timeout=WAIT_S)) as database, database:
        for name, function in blobs.INDEX_FUNCTIONS.items():
            database.create_function(name, 1, function, deterministic=True)
        yield database


def stamp(path: str | Path) -> str:
    """Changes whenever the file does, also while the change is still in its write-ahead log."""
    file, log = Path(path).stat(), _log(Path(path))
    return f"{file.st_size} {file.st_mtime_ns} {file.st_ctime_ns} {log and (log.st_size, log.st_mtime_ns)}"


def modified_us(path: Path) -> int:
    """When the file or its log was last written."""
    return max(status.st_mtime_ns for status in (path.stat(), _log(path)) if status) // 1000


def quoted(name: str) -> str:
    """A table's or column's name, as SQL."""
    return '"' + name.replace('"', '""') + '"'


def columns_of(database: sqlite3.Connection, table: str) -> dict[str, str]:
    """The declared type of each column but the key; empty if there is no such table.

    SQLite ignores case, and some programs change it, so the names of our own columns are given in ours.
    """
    columns = database.execute("SELECT name, type FROM pragma_table_info(?) WHERE NOT pk", [table])
    return {folded(name) if folded(name) in OURS else name: kind for name, kind in columns}


def geometry_columns(database: sqlite3.Connection) -> dict[str, str]:
    """The geometry column of each vector layer."""
    if not columns_of(database, "gpkg_geometry_columns"):
        return {}
    return dict(database.execute("SELECT table_name, column_name FROM gpkg_geometry_columns"))


def is_export(database: sqlite3.Connection) -> bool:
    """Whether a layer has the description `EXPORTED`."""
    query = "SELECT 1 FROM gpkg_contents WHERE description = ?"
    return bool(columns_of(database, "gpkg_contents") and database.execute(query, [EXPORTED]).fetchone())


def records(database: sqlite3.Connection, query: str, values: Sequence[Any] = ()) -> list[dict[str, Any]]:
    """The rows of a query, by column."""
    rows = database.execute(query, values)
    names = [column[0] for column in rows.description]
    return [dict(zip(names, row, strict=True)) for row in rows]


def read_table(rows: sqlite3.Cursor, types: Mapping[str, type]) -> Table:
    """The rows of a query whose columns are `types`. In chunks, since Python's values take four times the room."""
    parts = [Table({name: np.empty(0, kind) for name, kind in types.items()})]
    while chunk := rows.fetchmany(_CHUNK):
        columns = zip(types.items(), zip(*chunk, strict=True), strict=True)
        parts.append(
            Table({n: objects(cells) if kind is object else np.array(cells, kind) for (n, kind), cells in columns})
        )
    table = Table.joined(parts) if len(parts) != 2 else parts[1]
    return table.but(geometry=blobs.decode(table["geometry"])) if "geometry" in table else table


def as_rows(columns: Sequence[np.ndarray]) -> Iterator[tuple[Any, ...]]:
    """For `executemany`. SQLite stores NaN as NULL."""
    for start in range(0, len(columns[0]), _CHUNK):
        yield from zip(*(values[start : start + _CHUNK].tolist() for values in columns), strict=True)


def insert(database: sqlite3.Connection, table: str, rows: Iterable[Mapping[str, Any]], clash: str = "REPLACE") -> None:
    """A few rows, by column."""
    for row in rows:
        columns, marks = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
        database.execute(f"INSERT OR {clash} INTO {table} ({columns}) VALUES ({marks})", list(row.values()))


def _log(path: Path) -> Any:
    """Merely opening a file makes an empty one."""
    try:
        status = path.with_name(path.name + "-wal").stat()
    except FileNotFoundError:
        return None
    return status if status.st_size else None
