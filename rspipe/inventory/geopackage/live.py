"""Small changes to a file that others have open: one act, or the edits that another program has saved."""

import os
import secrets
import sqlite3
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from rspipe.core.detections import REVIEWS
from rspipe.core.errors import InputError, SettingError
from rspipe.inventory.computed import Inventory, inventory_of
from rspipe.inventory.edits import with_acts
from rspipe.inventory.evidence import Evidence, Field
from rspipe.inventory.geopackage.database import connect, stamp
from rspipe.inventory.geopackage.header import FORMAT, read_header
from rspipe.inventory.geopackage.names import BASELINE
from rspipe.inventory.geopackage.read import (
    Snapshot,
    as_input_error,
    check_holds_boxes,
    check_input,
    read_file,
    take_snapshot,
)
from rspipe.inventory.geopackage.save import save, save_some
from rspipe.inventory.geopackage.write import as_write_error
from rspipe.inventory.journal import DELETED, now_us
from rspipe.inventory.rows import Rows, compute_rows
from rspipe.inventory.schema import CHANGES, folded

_CHOICES = {"review": (*REVIEWS, DELETED), "change": (*CHANGES, None)}


def record(path: str | Path, id: int, values: Mapping[str, str | None], *, author: str | None = None) -> Inventory:
    """Give an object a `review`, a `note` or a `change`, now. It is on disk, and in the layers, when this returns.

    A `change` of None goes back to the one that is computed. Returns the object.
    """
    path = Path(path)
    if not values or any(name != "note" and value not in _CHOICES.get(name, ()) for name, value in values.items()):
        choices = (f"a {name} that is one of {', '.join(filter(None, each))}" for name, each in _CHOICES.items())
        raise SettingError(f"an act sets a note, {', or '.join(choices)}")
    check_input(path)
    with as_write_error(path), connect(path) as database:
        database.execute("BEGIN IMMEDIATE")
        with as_input_error(path):
            was = check_holds_boxes(take_snapshot(database, path, {id}), path)
        evidence = was.evidence
        assert evidence
        if id not in was.found.features and id not in was.found.edits.ids:
            raise InputError(path, f"has no object with the id {id}")
        if "change" in values and not evidence.is_merged:
            raise InputError(path, "is not a merged file, so its boxes have no change")
        if "note" in values and "note" not in map(folded, evidence.fields):
            evidence = replace(evidence, fields={**evidence.fields, "note": Field("TEXT")})
        evidence = with_acts(evidence, {id: dict(values)}, secrets.token_hex(), now_us(), author)
        rows = save_any(database, path, was, evidence)
    if rows.cells.size == 1:
        return inventory_of(evidence, rows, revision=was.header.revision + 1)
    return inventory_of(replace(evidence, context=rows.context).of_objects([id]), revision=was.header.revision + 1)


def collect(path: Path, *, migrate: bool = False) -> None:
    """Enter the edits that were saved in a file into its journal. With `migrate`, bring it to this format anyhow."""

    def is_due(snapshot: Snapshot) -> bool:
        return bool(snapshot.found.edits.ids) or (migrate and snapshot.header.version != FORMAT)

    if is_due(read_file(path, ())):
        with as_write_error(path), connect(path) as database:
            database.execute("BEGIN IMMEDIATE")
            with as_input_error(path):
                was = take_snapshot(database, path, ())
            if was.evidence and is_due(was):
                save_any(database, path, was, was.evidence)


def read_collected(path: Path) -> tuple[Evidence, str]:
    """A file's evidence, for merging into another, and its stamp from before it was read.

    Its edits are entered in it first. Otherwise one that is taken back later would leave no difference to find.
    """
    check_input(path)
    before, snapshot = stamp(path), read_file(path)
    if snapshot.found.edits.ids and is_writable(path):
        collect(path)
        before, snapshot = stamp(path), read_file(path)
    assert snapshot.evidence
    return snapshot.evidence, before


def changed_since(path: str | Path, revision: int) -> tuple[int, list[int] | None]:
    """The file's revision once its edits are collected, and the objects that changed after `revision`; None for all."""
    path = Path(path)
    collect(path)
    with as_input_error(path), connect(path) as database:
        database.execute("BEGIN")
        header = read_header(database, path)
        if header.version != FORMAT or not header.rewritten <= revision <= header.revision:
            return header.revision, None
        rows = database.execute(f"SELECT id FROM {BASELINE} WHERE rspipe_revision > ?", [revision])
        return header.revision, [id_ for (id_,) in rows]


def is_writable(path: Path) -> bool:
    """SQLite also needs to make its log beside the file."""
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def save_any(database: sqlite3.Connection, path: Path, was: Snapshot, evidence: Evidence) -> Rows:
    """Write as much of a file as the snapshot is of."""
    rows = compute_rows(evidence)
    if was.is_whole:
        save(database, path, was, evidence, rows)
    else:
        save_some(database, was, evidence, rows)
    return rows
