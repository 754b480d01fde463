"""Reading a GeoPackage of detections, with everything that an analyst has done to it."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rspipe.core.errors import InputError
from rspipe.inventory.computed import Inventory, inventory_of
from rspipe.inventory.edits import with_edits
from rspipe.inventory.evidence import Evidence
from rspipe.inventory.geopackage import baseline, older, tables
from rspipe.inventory.geopackage.baseline import Comparison
from rspipe.inventory.geopackage.database import REGIONS, DamagedError, connect, is_export
from rspipe.inventory.geopackage.header import FORMAT, Header, last_change_us, read_header
from rspipe.inventory.geopackage.names import Names
from rspipe.inventory.geopackage.pictures import pictures_in
from rspipe.inventory.geopackage.regions import read_regions
from rspipe.inventory.geopackage.scenes import read_scenes
from rspipe.inventory.schema import COLUMNS
from rspipe.inventory.shapes import crs_of
from rspipe.io.vector_path import check_vector_path


class Snapshot(NamedTuple):
    """A file at one moment.

    Attributes:
        evidence: With the edits that were found. None if the file holds no detections.
        stored: What its tables hold, if they are of this format.
        is_whole: If not, both are of some objects only, and have no scenes.
    """

    header: Header
    names: Names
    found: Comparison
    evidence: Evidence | None = None
    stored: Evidence | None = None
    is_whole: bool = True


def read_geopackage(path: str | Path, *, ids: Iterable[int] | None = None) -> Inventory:
    """The boxes, scenes and pictures in a file that rspipe wrote, or only the objects with these `ids`.

    A feature that an analyst added gets an id, a size and a position. One that they deleted comes back as
    rejected and false, so that no later run brings it into the inventory again. The file is not changed.
    """
    wanted = None if ids is None else set(map(int, ids))
    snapshot = read_file(Path(path), wanted)
    assert snapshot.evidence
    evidence = snapshot.evidence if wanted is None else snapshot.evidence.of_objects(wanted)
    return inventory_of(evidence, revision=snapshot.header.revision)


def read_file(path: Path, ids: Collection[int] | None = None) -> Snapshot:
    """That of a file which holds detections."""
    check_input(path)
    with as_input_error(path), connect(path) as database:
        database.execute("BEGIN")
        return check_holds_boxes(take_snapshot(database, path, ids), path)


def take_snapshot(database: sqlite3.Connection, path: Path, ids: Collection[int] | None = None) -> Snapshot:
    """Within a transaction. With `ids`, it may be of no more than those objects and the ones that were edited."""
    header = read_header(database, path)
    if header.version is None and is_export(database):
        raise InputError(path, "is an export, not an inventory; name another file")
    names = Names.of(database, header)
    if header.version != FORMAT and not {"class", "confidence"} <= names.columns.get("detections", {}).keys():
        return Snapshot(header._replace(version=None), names, Comparison())
    if header.version is None:
        evidence, found = older.read_layers(database, path, header, names)
        return Snapshot(header, names, found, evidence)
    is_whole = ids is None or not _is_as_defined(header, names)
    if header.version == FORMAT:
        found = baseline.untouched(database, names, ids) if ids and not is_whole else None  # type: ignore[assignment]
        found = found or baseline.compare(database, names, crs_of(header.crs), tables.last_id(database))
        evidence = stored = _stored(
            database, path, header, names, None if is_whole else {*(ids or ()), *found.edits.ids}
        )
    else:
        evidence, stored = older.read_format_1(database, header, names), None
        found = baseline.compare(database, names, evidence.crs, int(evidence.ids["id"].max(initial=0)))
    if found.edits.ids:
        evidence = with_edits(evidence, found.edits, header.written_us, last_change_us(database, path, header))
    return Snapshot(header, names, found, evidence, stored, is_whole)


def check_input(path: Path) -> None:
    """SQLite would make a file that is not there."""
    if not path.is_file():
        raise InputError(path, "is a folder; name a GeoPackage" if path.is_dir() else "no such file")
    check_vector_path(path)


def check_holds_boxes(snapshot: Snapshot, path: Path) -> Snapshot:
    """Refuse some other GeoPackage."""
    if snapshot.evidence is None:
        raise InputError(path, "has no layer 'detections' with class and confidence; give a result of detect or run")
    return snapshot


@contextmanager
def as_input_error(path: Path) -> Iterator[None]:
    """Report what goes wrong in reading a file as one line about it."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise InputError(path, f"cannot be read: {error}") from error
    except sqlite3.DatabaseError as error:
        raise DamagedError(path, f"is not a GeoPackage, or is damaged ({error})") from error
    except ValueError as error:
        raise InputError(path, f"a column holds the wrong kind of value ({error})") from error


def _is_as_defined(header: Header, names: Names) -> bool:
    """Whether single rows can be written without first mending the layers."""
    has_columns = all(COLUMNS.keys() <= names.columns.get(layer, {}).keys() for layer in ("detections", "rejected"))
    return header.version == FORMAT and has_columns and not names.renamed


def _stored(
    database: sqlite3.Connection, path: Path, header: Header, names: Names, ids: Collection[int] | None
) -> Evidence:
    crs = crs_of(header.crs)
    sightings, journal, issued = tables.read(database, ids, lambda column: names.in_journal(column, header))
    scenes, noted = read_scenes(database, header, crs, 0) if ids is None else ({}, {})
    pictures = pictures_in(database, path, sightings["sighting"])
    evidence = Evidence(crs, sightings, scenes, journal, issued, names.fields, noted, [pictures], header.is_merged)
    evidence = replace(
        evidence, sources=header.sources, failures=header.failures, damaged=header.damaged, format=FORMAT
    )
    regions = read_regions(database) if ids is None and REGIONS in header.layers else None
    return replace(evidence, regions=regions, context=tables.read_context(database, ids), is_whole=ids is None)
