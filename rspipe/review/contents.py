"""What the page's scripts work on: the boxes as columns, doubtful ones first, with their sightings and scenes."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from rspipe.core.crs import LONLAT
from rspipe.core.detections import in_crs
from rspipe.inventory.computed import Inventory
from rspipe.inventory.schema import HEADINGS
from rspipe.review.areas import clear_rings, region_data
from rspipe.review.places import is_geographic, locate
from rspipe.turbines.bounds import PAPER_FEATURES

_PLOTTED = tuple(feature.column for feature in PAPER_FEATURES)
"""The features of the turbine paper. Any other that has thresholds is plotted too."""

_ALWAYS_SENT = ("id", "class", "status", "review")
_NEVER_SENT = ("geometry", "scene", "seen_in")  # Long names, which the sightings give.
_OF_SCENES = ("date", "aod", "aod_source", "pan_ms_shift_px", "terrain_source")
_OF_SIGHTINGS = ("row", "scene", "confidence", "status", "reason", "best")


def page_data(inventory: Inventory) -> tuple[dict[str, Any], pd.DataFrame]:
    """The data for `as_json`, and the sightings in the page's order: by the `row` of their box, from the earliest."""
    boxes = _by_doubt(inventory.boxes)
    footprints = inventory.scenes.dropna(subset="scene").drop_duplicates("scene")
    footprints = in_crs(footprints, LONLAT) if is_geographic(boxes) else footprints
    places, rings = locate(boxes, footprints)
    clear = clear_rings(inventory, footprints["scene"].tolist(), rings)
    scenes = list(map(_scene, footprints.to_dict("records"), map(rings, footprints.geometry), clear))
    sightings = _sightings(inventory, boxes["id"], footprints["scene"])
    bounded = [name for scene in scenes for limits in scene["thresholds"].values() for name in limits]
    features = [name for name in dict.fromkeys([*_PLOTTED, *bounded]) if name in sightings and sightings[name].count()]
    data = {
        "boxes": _columns(boxes),
        "places": places,
        **_acts(inventory),
        "geographic": is_geographic(boxes),
        "sightings": {name: _shortened(sightings[name]) for name in [*_OF_SIGHTINGS, *features]},
        "scenes": scenes,
        **region_data(inventory, rings),
        "features": features,
        "failures": inventory.failures,
        "headings": HEADINGS,
    }
    return data, sightings


def changed_data(changed: Inventory) -> dict[str, Any]:
    """The parts of the data that an analyst can change, for a few boxes."""
    places, _ = locate(changed.boxes, changed.scenes[:0])
    return {"boxes": _columns(changed.boxes), "places": places, **_acts(changed)}


def as_json(value: Any) -> str:
    """Text that is safe inside a <script> element.

    pandas writes a column several times as fast as `json` writes a list, and with null for what is not finite.
    """
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(str(name))}:{as_json(each)}" for name, each in value.items()) + "}"
    text = value.to_json(orient="values", double_precision=6) if isinstance(value, pd.Series) else json.dumps(value)
    return text.replace("<", "\\u003c")


def _by_doubt(boxes: GeoDataFrame) -> GeoDataFrame:
    """Kept boxes from the least confident, then rejected ones from the most, then references."""
    is_rejected = boxes["status"] == "rejected"
    doubt = boxes["confidence"].mask(is_rejected, -boxes["confidence"])
    return boxes.iloc[np.lexsort([boxes["id"], doubt, is_rejected, boxes["status"] == "reference"])]


def _columns(boxes: GeoDataFrame) -> dict[str, pd.Series]:
    return {
        "note" if name.lower() == "note" else name: _shortened(column)  # SQLite ignores case.
        for name, column in pd.DataFrame(boxes).items()
        if name in _ALWAYS_SENT or (name not in _NEVER_SENT and column.count())
    }


def _shortened(column: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(column):
        return column if column.name in ("lon", "lat") else column.round(4)
    if column.dtype == bool:
        return column.astype(int)
    return column.map(str, na_action="ignore") if column.dtype == object else column  # An analyst's can hold anything.


def _sightings(inventory: Inventory, ids: pd.Series, scenes: pd.Series) -> pd.DataFrame:
    """With the absences, whose status is "empty". `scene` becomes a row of `scenes`, or -1."""
    seen = inventory.sightings[inventory.sightings["state"] != "drawn"]
    if len(empty := inventory.absences):
        empty = empty[["id", "scene", "date"]].assign(sighting=empty["picture"], status="empty", best=False)
        seen = pd.concat([seen, empty], ignore_index=True)
    seen = seen.assign(
        row=pd.Index(ids).get_indexer(seen["id"]),
        scene=pd.Index(scenes).get_indexer(seen["scene"]),
        status=seen["status"].mask(seen["state"] == "withdrawn", "no longer found"),
    )
    return seen.sort_values(["row", "date", "scene"], ignore_index=True)


def _acts(inventory: Inventory) -> dict[str, dict[int, Any]]:
    """By id: who gave a box's verdict and when, and what was overruled."""
    signatures = {id_: [entry.author, entry.time] for id_, entry in inventory.verdicts.items()}
    conflicts = defaultdict(list)
    for conflict in inventory.conflicts:
        conflicts[conflict.id].append(str(conflict))
    return {"signatures": signatures, "conflicts": conflicts}


def _scene(row: dict[str, Any], rings: list[Any], clear: list[Any]) -> dict[str, Any]:
    """`thresholds` holds, by class and by feature, the lowest and highest value that passes; None for an open side."""
    facts = {name: str(row[name]) for name in _OF_SCENES if pd.notna(row.get(name))}
    stored: dict[str, Any] = {
        name: json.loads(row[name], parse_constant=lambda infinity: None) if isinstance(row.get(name), str) else {}
        for name in ("thresholds", "timings")
    }
    return {"name": row["scene"], "rings": rings, "clear": clear, **facts, **stored}
