"""Writing a GeoPackage of detections. One that exists is changed in place, in a single transaction.

So a program that has it open loses nothing, whether it keeps a write-ahead log or not, and a run that is killed
leaves the file as it was.
"""

import itertools
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pyogrio.errors import DataLayerError, DataSourceError

from rspipe.core.detections import Detections
from rspipe.core.errors import DiskFullError, OutputError
from rspipe.inventory.computed import Inventory, inventory_of
from rspipe.inventory.evidence import Evidence
from rspipe.inventory.geopackage.database import DamagedError, connect
from rspipe.inventory.geopackage.pictures import pictures_in
from rspipe.inventory.geopackage.read import as_input_error, check_input, take_snapshot
from rspipe.inventory.geopackage.save import save
from rspipe.inventory.given import evidence_in
from rspipe.inventory.journal import Conflict
from rspipe.inventory.merge import join
from rspipe.inventory.rows import compute_rows
from rspipe.io.output import as_output_error, check_output, writing
from rspipe.io.vector_path import check_vector_path

log = logging.getLogger(__name__)

Change = Callable[[Evidence | None], Evidence]
"""From what a file holds, if anything, to what it is to hold. It may be called twice."""

_LOGS = ("-wal", "-shm", "-journal")
_MOST_LISTED = 20


def check_geopackage(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Like `check_output`, for a GeoPackage: it must also be named as one."""
    check_vector_path(path, OutputError)
    check_output(path, overwrite=overwrite, inputs=inputs)
    if path.suffix.lower() != ".gpkg":
        raise OutputError(path, "a GeoPackage's name must end in .gpkg")


def write_geopackage(
    detections: Detections, path: str | Path, *, layers_from: str | Path | None = None, extend: bool = False
) -> Inventory:
    """Write the layers `detections`, `rejected` and `scenes`, with their styles and pictures.

    If `path` exists, its ids and all of an analyst's work in it are kept: verdicts, edits, deletions, and added
    columns, features, layers and styles.

    Args:
        layers_from: A GeoPackage to start from, if `path` does not exist.
        extend: Keep the file's boxes of a scene that lie outside that scene's footprint in `detections`.

    Returns:
        What was written.
    """
    evidence = evidence_in(detections)
    return write_joined([evidence], Path(path), across_scenes=evidence.is_merged, start=layers_from, extend=extend)


def write_joined(
    inputs: list[Evidence],
    path: Path,
    *,
    across_scenes: bool,
    start: str | Path | None = None,
    extend: bool = False,
    then: Callable[[Evidence], Evidence] = lambda evidence: evidence,
) -> Inventory:
    """Join `inputs` into a file. What comes of it is `then` changed."""

    def change(base: Evidence | None) -> Evidence:
        if base and (base.crs is None) != (inputs[0].crs is None):
            if base.journal:
                raise OutputError(path, "holds an analyst's work on an unrelated image; name another output with -o")
            base = replace(base.of_objects(()), crs=inputs[0].crs, scenes={})
        return then(join(inputs, base, across_scenes=across_scenes, extend=extend))

    return update(path, change, start and Path(start))


def update(path: Path, change: Change, start: Path | str | None = None) -> Inventory:
    """Change a file, or make it. A new one starts as a copy of `start`."""
    check_geopackage(path, overwrite=True)
    with as_write_error(path):
        if path.is_file():
            try:
                return _update(path, path, change)
            except DamagedError as error:
                if error.path != path:
                    raise
                _set_aside(path)
    with new_geopackage(path) as draft:
        if start:
            _copy(Path(start), draft)
        return _update(draft, path, change)


@contextmanager
def new_geopackage(path: Path) -> Iterator[Path]:
    """Like `writing`, for a GeoPackage."""
    with as_write_error(path), writing(path) as draft:
        yield draft
        for ending in _LOGS:  # SQLite would replay a deleted file's into this one.
            path.with_name(path.name + ending).unlink(missing_ok=True)


@contextmanager
def as_write_error(path: Path) -> Iterator[None]:
    """Report what goes wrong in writing a file as one line about it."""
    try:
        with as_output_error(path):
            yield
    except (sqlite3.Error, DataSourceError, DataLayerError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_FULL":
            raise DiskFullError(path) from error
        if name.startswith("SQLITE_BUSY"):
            raise OutputError(path, "is locked by another program; let that finish saving, and run again") from error
        raise OutputError(path, f"cannot be written: {error}") from error


def _update(file: Path, path: Path, change: Change) -> Inventory:
    """The work is done before the file is locked, and again under the lock only if someone saved an edit meanwhile."""
    with connect(file) as database:
        with as_input_error(path):
            database.execute("BEGIN")
            was, version = take_snapshot(database, file), _version(database)
            database.commit()
        evidence = change(was.evidence)
        rows = compute_rows(evidence)
        database.execute("BEGIN IMMEDIATE")
        if _version(database) != version:
            del was, evidence, rows
            with as_input_error(path):
                was = take_snapshot(database, file)
            evidence = change(was.evidence)
            rows = compute_rows(evidence)
        try:
            changes = save(database, file, was, evidence, rows)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT"):
                raise DamagedError(path, f"is damaged ({error})") from error
            raise
        pictures = pictures_in(database, path, evidence.sightings["sighting"])
    evidence = replace(evidence, pictures=[pictures], context=rows.context)
    written = inventory_of(evidence, rows, revision=was.header.revision + 1, changes=changes)
    known = was.stored.journal if was.stored else {}
    tell_conflicts(
        path, [each for each in written.conflicts if not {each.kept.name, each.overruled.name} <= known.keys()]
    )
    return written


def _version(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA data_version").fetchone()[0]


def tell_conflicts(path: Path, conflicts: list[Conflict]) -> None:
    """Warn of the first few."""
    for conflict in conflicts[:_MOST_LISTED]:
        log.warning("%s: conflict at %s", path.name, conflict)
    if len(conflicts) > _MOST_LISTED:
        log.warning("%s: %d more conflicts; `rspipe report` lists them all", path.name, len(conflicts) - _MOST_LISTED)


def _set_aside(path: Path) -> None:
    """A damaged file may still hold someone's work."""
    names = (path.with_name(f"{path.name}.damaged{number or ''}") for number in itertools.count())
    aside = path.replace(next(name for name in names if not name.exists()))
    for ending in _LOGS:
        if (file := path.with_name(path.name + ending)).exists():
            file.replace(aside.with_name(aside.name + ending))
    log.warning("%s was damaged, so nothing is carried over from it; it is now %s", path, aside.name)


def _copy(source: Path, draft: Path) -> None:
    check_input(source)
    with connect(source) as original, connect(draft) as copy:
        original.execute("SELECT 1 FROM gpkg_contents")  # Fails on a locked file, where backup would wait for ever.
        original.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
