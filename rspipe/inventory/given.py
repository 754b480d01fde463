"""Detections that a stage or a Python program hands over, as evidence."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from rspipe.core.detections import Detections, in_crs
from rspipe.core.errors import SettingError
from rspipe.inventory.computed import Inventory, scene_table, shown_scenes
from rspipe.inventory.edits import Edits, with_edits
from rspipe.inventory.evidence import Coverage, Evidence, Field, Scene
from rspipe.inventory.found import evidence_of
from rspipe.inventory.journal import as_text, now_us
from rspipe.inventory.rows import compute_rows
from rspipe.inventory.schema import OURS, added_columns, folded
from rspipe.inventory.table import Table, objects, rows_of

_KINDS = {"i": "INTEGER", "u": "INTEGER", "f": "REAL", "b": "BOOLEAN", "M": "DATETIME"}


def evidence_in(detections: Detections) -> Evidence:
    """A new result's boxes are sightings. In an inventory that was read, whatever a program changed is an act."""
    boxes, time_us = detections.boxes, now_us()
    fields = {name: Field(_KINDS.get(boxes[name].dtype.kind, "TEXT")) for name in added_columns(boxes)}
    if clashes := [name for name in fields if folded(name) in (*OURS, "fid", "geom")]:
        raise SettingError(f"the boxes have an added column {clashes[0]!r}, which is a name of rspipe's; rename it")
    table = Table({name: _cells(boxes[name]) for name in boxes})
    if isinstance(detections, Inventory):
        return _as_changed(detections, table, fields, time_us)
    if "id" not in table or not (boxes["id"].is_unique and (table["id"] > 0).all()):
        table["id"] = np.arange(1, len(boxes) + 1)
    scenes = _with_coverage(scenes_in(detections.scenes, time_us), detections)
    origin, time = (sorted(scenes), time_us), as_text(time_us)
    how: dict[str, Any] = {"fields": fields, "chips": detections.chips, "is_merged": "seen_in" in table}
    return evidence_of(table, boxes.crs, scenes, origin=origin, time=time, **how)


def scenes_in(table: GeoDataFrame, made_us: int, noted: Mapping[str, Field] | None = None) -> dict[str, Scene]:
    """The rows of a table of scenes. `noted` are an analyst's columns."""
    cells, scenes, noted = Table({name: _cells(table[name]) for name in table}), dict[str, Scene](), noted or {}
    for row in map(cells.row, range(len(table))):
        name, footprint = row.pop("scene"), row.pop("geometry")
        if name in scenes:
            scenes[name] = scenes[name]._replace(footprint=shapely.union_all([scenes[name].footprint, footprint]))
        elif name is not None:
            facts = {column: value for column, value in row.items() if column not in noted}
            scenes[name] = Scene(made_us, footprint, facts, {column: row[column] for column in noted if column in row})
    return scenes


def _with_coverage(scenes: dict[str, Scene], found: Detections) -> dict[str, Scene]:
    if found.coverage is None:
        return scenes
    weak = pd.DataFrame(columns=["scene", "lon", "lat"]) if found.weak is None else found.weak
    lonlat, rows = weak[["lon", "lat"]].to_numpy(float), weak.groupby("scene").indices
    table = in_crs(found.coverage, found.boxes.crs)
    for name, clear, proves in zip(table["scene"], table.geometry, table["proves_absence"], strict=True):
        if name in scenes:
            scenes[name] = scenes[name]._replace(coverage=Coverage(clear, bool(proves), lonlat[rows.get(name, [])]))
    return scenes


def _as_changed(inventory: Inventory, now: Table, fields: dict[str, Field], time_us: int) -> Evidence:
    evidence = inventory.evidence.to_crs(inventory.boxes.crs)
    was = compute_rows(evidence)
    if not scene_table(shown_scenes(evidence, was), evidence).equals(inventory.scenes):
        evidence = evidence.with_scenes(scenes_in(inventory.scenes, time_us, evidence.scene_fields))
    evidence = replace(evidence, fields={name: evidence.fields.get(name, field) for name, field in fields.items()})
    ids = np.nan_to_num(now["id"]).astype(np.int64)
    rows = np.where(pd.Index(ids).duplicated(), -1, rows_of(was.cells["id"], ids))
    known, before = now.at(rows >= 0), was.cells.at(rows[rows >= 0])
    differs = np.zeros(known.size, bool)
    for name, values in known.items():
        earlier = before.get(name, np.full(known.size, None))
        if name == "geometry":
            differs |= ~shapely.equals_exact(values, earlier)
        else:
            differs |= (values != earlier) & ~(pd.isna(values) & pd.isna(earlier))
    last = int(evidence.ids["id"].max(initial=0))
    edits = Edits(
        changed=[(before.row(row), known.row(row)) for row in np.flatnonzero(differs).tolist()],
        drawn=[now.row(row) | {"id": id_} for id_, row in enumerate(np.flatnonzero(rows < 0).tolist(), last + 1)],
    )
    left_out = np.setdiff1d(was.cells["id"], before["id"])
    evidence = evidence.only(~np.isin(evidence.sightings["id"], left_out))
    return with_edits(evidence, edits, time_us, time_us)


def _cells(column: pd.Series) -> np.ndarray:
    """As SQLite can hold them."""
    if column.name == "geometry":
        return np.array(column.to_numpy(), object)
    if column.name in OURS and OURS[str(column.name)].dtype != "str":
        return column.to_numpy(float, na_value=np.nan)
    return objects(
        None if empty else _plain(value) for value, empty in zip(column.tolist(), column.isna(), strict=True)
    )


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | float | bytes):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
