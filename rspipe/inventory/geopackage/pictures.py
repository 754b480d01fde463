"""The picture of each sighting. Together they can take gigabytes, so they go from file to file a few at a time."""

import functools
import json
import logging
import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from rspipe.core.errors import InputError
from rspipe.inventory.evidence import FIRST_EMPTY_PICTURE, Evidence, Pictures
from rspipe.inventory.geopackage.database import AMONG, as_rows, columns_of, connect
from rspipe.inventory.table import Table, without

log = logging.getLogger(__name__)

_CHUNK = 1000


def read_pictures(path: str | Path, sightings: Iterable[int]) -> dict[int, bytes]:
    """The JPEG of each of these sightings that has one."""
    if not Path(path).is_file():
        raise InputError(path, "no such file")
    try:
        with connect(Path(path)) as database:
            if not columns_of(database, "rspipe_pictures"):
                return {}
            query = f"SELECT sighting, jpeg FROM rspipe_pictures WHERE sighting {AMONG}"
            return dict(database.execute(query, [json.dumps(list(map(int, sightings)))]))
    except sqlite3.Error as error:
        raise InputError(path, f"its pictures cannot be read: {error}") from error


def pictures_in(database: sqlite3.Connection, path: Path, sightings: np.ndarray) -> Pictures:
    """Those of these sightings, and all of empty places."""
    query = f"SELECT sighting FROM rspipe_pictures WHERE sighting >= {FIRST_EMPTY_PICTURE}"
    listed = database.execute(query) if columns_of(database, "rspipe_pictures") else []
    keys = np.concatenate([sightings, np.fromiter((key for (key,) in listed), np.int64)])
    return Pictures(keys, functools.partial(read_pictures, path.absolute()), path.absolute())


def add_pictures(path: Path, pictures: Mapping[int, bytes]) -> Pictures:
    """Store pictures of empty places by their keys. Returns all such that the file then has."""
    with connect(path) as database:
        database.executemany("INSERT OR REPLACE INTO rspipe_pictures VALUES (?, ?)", pictures.items())
        return pictures_in(database, path, np.empty(0, np.int64))


def write_pictures(database: sqlite3.Connection, evidence: Evidence, absences: Table | None, path: Path) -> None:
    """Fetch those that the file lacks, and drop those that nothing shows any more."""
    wanted = evidence.sightings["sighting"][evidence.shown]
    wanted = wanted if absences is None else np.concatenate([wanted, absences["picture"]])
    listed = database.execute("SELECT sighting FROM rspipe_pictures INDEXED BY rspipe_pictures_by_sighting")
    present = np.fromiter((key for (key,) in listed), np.int64)
    database.executemany("DELETE FROM rspipe_pictures WHERE sighting = ?", as_rows([without(present, wanted)]))
    missing = set(without(wanted, present).tolist())
    for source in (source for source in evidence.pictures if source.path != path):
        keys = sorted(missing.intersection(source.keys.tolist()))
        try:
            for start in range(0, len(keys), _CHUNK):
                found = source.read(keys[start : start + _CHUNK])
                database.executemany("INSERT INTO rspipe_pictures VALUES (?, ?)", found.items())
                missing -= found.keys()
        except InputError as error:
            log.warning("%s", error)
