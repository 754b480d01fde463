"""The inventory's side of a comparison."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from rspipe.core.crs import is_on_earth
from rspipe.core.errors import InputError
from rspipe.inventory.computed import as_columns, inventory_of
from rspipe.inventory.evidence import Evidence
from rspipe.inventory.folder import evidence_at, is_up_to_date, join_all
from rspipe.inventory.geopackage.database import connect, quoted, read_table
from rspipe.inventory.geopackage.read import as_input_error, check_input, take_snapshot
from rspipe.inventory.geopackage.scenes import read_scenes
from rspipe.inventory.runs import MERGED_FILE, merged_file
from rspipe.inventory.schema import OURS, is_counted

SHOWN = (
    "id", "review", "change", "confidence", "position_error_m", "hub_height_m", "rotor_diameter_m", "first_date",
    "last_date", "farm", "region",
)  # fmt: skip
"""The columns that go into the comparison, with the analysts'."""

_NEEDED = (*SHOWN, "lon", "lat", "status", "scene", "seen_in")


def read_objects(source: Path, output: Path | None) -> tuple[pd.DataFrame, Evidence]:
    """Those that are neither rejected nor false, and evidence that has the scenes at least."""
    path = source / MERGED_FILE if source.is_dir() and is_up_to_date(source) else source
    if path.is_dir() or not (stored := _as_stored(path)):
        # The ids of a folder's new objects are handed on, so they have to be stored.
        evidence = join_all(evidence_at(source, output=output, for_keeps=bool(merged_file(source))))
        stored = pd.DataFrame(inventory_of(evidence).boxes), evidence
    boxes, evidence = stored
    if not is_on_earth(evidence.crs):
        raise InputError(source, "has no georeferencing, so it cannot be compared with a register")
    return boxes[is_counted(boxes)].dropna(subset=["lon", "lat"]).reset_index(drop=True), evidence


def _as_stored(path: Path) -> tuple[pd.DataFrame, Evidence] | None:
    """The layer `detections`, unless it has been edited or needs merging. That is far quicker than computing it."""
    check_input(path)
    with as_input_error(path), connect(path) as database:
        database.execute("BEGIN")
        header, names, found, evidence, _, is_whole = take_snapshot(database, path, ids=())
        if not evidence or is_whole or found.edits.ids or found.spare:
            return None
        scenes, columns = read_scenes(database, header, evidence.crs, 0)[0], names.columns["detections"]
        if not (header.is_merged or len(scenes) == 1):
            return None
        types = {name: object if OURS[name].dtype == "str" else float for name in _NEEDED if name in columns}
        types |= {name: object for name in names.fields if name in columns}
        query = f"SELECT {', '.join(quoted(columns[name]) for name in types)} FROM detections ORDER BY id"
        table = read_table(database.execute(query), types)
    return pd.DataFrame(as_columns(table)), replace(evidence, scenes=scenes)
