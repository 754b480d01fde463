"""A table of boxes as evidence: a new result, a feature that an analyst drew, or a file that has no journal."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pyproj import CRS

from rspipe.inventory import shapes
from rspipe.inventory.evidence import CURRENT, DRAWN, SIGHTING_TYPES, Evidence, Field, Pictures, Scene
from rspipe.inventory.journal import DELETED, Entry, digest
from rspipe.inventory.schema import OURS, SEPARATOR
from rspipe.inventory.table import Table, objects

DELETED_REASON, CONFIRMED_REASON = "deleted by the analyst", "confirmed by the analyst"

_NUMBER_BITS = 21


def evidence_of(
    boxes: Table,
    crs: CRS | None,
    scenes: Mapping[str, Scene],
    *,
    origin: Any,
    time: str,
    fields: Mapping[str, Field],
    chips: Mapping[int, bytes] | None = None,
    edits: Mapping[tuple[int, str], str] | None = None,
    drawn: np.ndarray | None = None,
    is_merged: bool = False,
) -> Evidence:
    """Each box as a sighting, with an entry for each verdict, each value in one of `fields` and each drawn shape.

    Args:
        boxes: With unique ids. A row that lists several scenes in `seen_in` becomes a sighting in each.
        origin: What these boxes came from. The same boxes of one origin get the same keys and names.
        time: Of the entries.
        edits: By id and column, further cells that an analyst set, and the time of any that has its own.
        drawn: Which boxes an analyst drew. By default, those without a confidence.
    """
    # An analyst's column may share its name with one that only sightings have, such as `state` or `x`.
    theirs = Table({name: boxes[name] for name in fields if name in boxes})
    boxes = _typed(Table({name: values for name, values in boxes.items() if name not in theirs}))
    drawn = np.isnan(boxes["confidence"]) if drawn is None else drawn
    boxes["state"] = np.where(drawn, DRAWN, CURRENT).astype(object)
    boxes["sighting"] = _keys(origin, boxes["id"])
    _measure(boxes, drawn, crs)
    others = _in_other_scenes(boxes, scenes, origin)
    entries = list(_entries(boxes, crs, theirs, edits or {}, time, is_merged))
    sightings = Table.joined([Table({name: part[name] for name in SIGHTING_TYPES}) for part in (boxes, others)])
    _undo_verdicts(sightings)
    ids, pictures = dict(zip(boxes["sighting"].tolist(), boxes["id"].tolist(), strict=True)), chips or {}

    def read(keys: Any) -> dict[int, bytes]:
        return {key: pictures[ids[key]] for key in keys if ids[key] in pictures}

    made_us = max((scene.made_us for scene in scenes.values()), default=1)
    unlisted = {name or "": Scene(made_us) for name in set(sightings["scene"][sightings["state"] == CURRENT])}
    return Evidence(
        crs,
        sightings,
        unlisted | dict(scenes),
        {entry.name: entry for entry in entries},
        fields=fields,
        pictures=[Pictures(boxes["sighting"], read)],
        is_merged=is_merged,
    )


def cell_value(column: str, value: Any) -> Any:
    """A cell as the inventory takes it. Raises ValueError for text where a number belongs."""
    if column in ("status", "review"):  # as typed where there is no drop-down
        return str(value or "").strip().lower() or {"status": None, "review": "unreviewed"}[column]
    if column == "change":
        return str(value or "").strip().lower() or None
    if column == "reason":
        return str(value or "")
    if column not in OURS or value is None:
        return value
    try:
        return str(value) if OURS[column].dtype == "str" else float(value)
    except ValueError:
        raise ValueError(f"{column} takes numbers, and one cell has {value!r}") from None


def _typed(boxes: Table) -> Table:
    empty, typed = np.full(boxes.size, None), Table(boxes)
    for name, kind in (SIGHTING_TYPES | {"review": object}).items():
        if kind is object and name in OURS:
            typed[name] = objects(cell_value(name, value) for value in boxes.get(name, empty))
        elif name != "sighting":
            typed[name] = boxes.get(name, empty).astype(kind)
    typed["status"][pd.isna(typed["status"])] = "unchecked"
    return typed


def _keys(origin: Any, numbers: np.ndarray) -> np.ndarray:
    """In a run, so that SQLite appends a scene's rows and pictures and does not scatter them."""
    return ((int(digest(origin), 16) % 2**41) << _NUMBER_BITS) + numbers % 2**61


def _measure(boxes: Table, drawn: np.ndarray, crs: CRS | None) -> None:
    """A drawn box has no sizes, or has those of the box that it was copied from."""
    if drawn.any():
        cells = shapes.measured(boxes["geometry"][drawn], crs)
        given = np.column_stack([boxes["lon"][drawn], boxes["lat"][drawn]])
        cells["lon"], cells["lat"] = shapes.standing_in(cells, given).T
        for name, values in cells.items():
            boxes[name][drawn] = np.where(np.isnan(values), boxes[name][drawn], values)


def _in_other_scenes(boxes: Table, scenes: Mapping[str, Scene], origin: Any) -> Table:
    """A merged row is all that is known of the object's other sightings, so copies of it stand in for them."""
    lists = enumerate(zip(boxes.get("seen_in", ()), boxes["scene"], strict=False))
    pairs = [(row, name) for row, (names, own) in lists if names for name in str(names).split(SEPARATOR) if name != own]
    pairs = [(row, name) for row, name in pairs if name]
    others = boxes.at([row for row, _ in pairs])
    return others.but(
        sighting=_keys((origin, "others"), np.arange(len(pairs))),
        state=np.full(len(pairs), CURRENT, object),
        scene=objects(name for _, name in pairs),
        date=objects(scenes[name].facts.get("date") if name in scenes else None for _, name in pairs),
        confidence=others["confidence"] - 1e-9,  # so that the row stays the best
        image_col=np.full(len(pairs), np.nan),
    )


def _entries(
    boxes: Table,
    crs: CRS | None,
    theirs: Table,
    edits: Mapping[tuple[int, str], str],
    time: str,
    is_merged: bool,
) -> Iterator[Entry]:
    filled = {name: pd.notna(values) for name, values in theirs.items()}
    filled |= {"review": boxes["review"] != "unreviewed", "geometry": boxes["state"] == DRAWN}
    filled["change"] = filled["geometry"] & pd.notna(boxes.get("change", np.nan))
    cells = {(int(id_), name): time for name, rows in filled.items() for id_ in boxes["id"][rows]} | dict(edits)
    rows = {id_: row for row, id_ in enumerate(boxes["id"].tolist())}
    for (id_, name), when in cells.items():
        if id_ not in rows or name not in (*theirs, *OURS, "geometry"):
            continue
        row = boxes.row(rows[id_])
        value = (theirs.row(rows[id_]) if name in theirs else row).get(name)
        value = shapes.as_value(value, crs) if name == "geometry" else value
        if row["reason"] == DELETED_REASON and name in ("status", "reason"):
            continue
        if row["reason"] == DELETED_REASON and (name, value) == ("review", "false"):
            value = DELETED
        key = row["sighting"]
        yield Entry(digest(key, name, value), when, None, name, value, None, is_merged and when == time, (key,))


def _undo_verdicts(sightings: Table) -> None:
    """What a verdict did to `status` is the journal's to do, so that it can be taken back."""
    for reason, status in (DELETED_REASON, "unchecked"), (CONFIRMED_REASON, "rejected"):
        rows = sightings["reason"] == reason
        sightings["status"][rows], sightings["reason"][rows] = status, ""
