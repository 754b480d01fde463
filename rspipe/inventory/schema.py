"""All the columns of a GeoPackage of boxes, gathered from the stages that declare them."""

import functools
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from rspipe.core.columns import Column
from rspipe.core.crs import LONLAT
from rspipe.core.detections import Detections
from rspipe.core.errors import SettingError
from rspipe.scene.columns import SCENE_COLUMNS

COLUMNS = {column.name: column for column in SCENE_COLUMNS}
"""Those of every file."""

CHANGES = NEW, GONE, STANDING, UNKNOWN = "new", "gone", "standing", "unknown"

MERGED_COLUMNS = {
    column.name: column
    for column in (
        Column("sightings", "Sightings", "In a merged file: the number of scenes that saw the object", dtype="Int64"),
        Column("first_date", "First seen", "The earliest of their dates", dtype="str"),
        Column("last_date", "Last seen", "The latest", dtype="str"),
        Column("seen_in", "Seen in", "Their names", dtype="str"),
        Column("change", "Change", "Over the dates: " + ", ".join(f"`{name}`" for name in CHANGES), dtype="str"),
        Column("built_after", "Built after", "The last date on which its place was seen empty before", dtype="str"),
        Column("built_before", "Built before", "The date on which it was then first seen", dtype="str"),
        Column("removed_after", "Removed after", "The date on which one that is gone was last seen", dtype="str"),
        Column("removed_before", "Removed before", "The first on which its place was then seen empty", dtype="str"),
        Column("farm", "Farm", "The number of its group of turbines, which it keeps", dtype="Int64"),
        Column("region", "Region", "With `--regions`: the one that it stands in", dtype="str"),
        Column("former_id", "Former id", "The id that it had until two inventories were joined", dtype="Int64"),
    )
}
"""What merging adds."""

OURS = COLUMNS | MERGED_COLUMNS
"""Any other column is an analyst's."""

HEADINGS = {name: column.heading for name, column in OURS.items()}

SEPARATOR = "; "
"""Between the names in `seen_in`."""


def is_counted(cells: Any) -> Any:
    """Which rows of a table of boxes are in the inventory: those that are neither rejected nor false."""
    return (cells["status"] != "rejected") & (cells["review"] != "false")


@functools.cache
def folded(name: str) -> str:
    """A name as SQLite compares it: without regard to the case of ASCII letters."""
    return name.encode().lower().decode()


def set_aside(name: str, taken: Container[str]) -> str:
    """What an analyst's column or layer is called once rspipe takes its name. `taken` holds folded names."""
    name += "_analyst"
    return set_aside(name, taken) if folded(name) in taken else name


def conform(table: GeoDataFrame) -> GeoDataFrame:
    """`table` with all of `COLUMNS` first, in their order and types, and rows counted from 0."""
    ours = COLUMNS | {name: column for name, column in MERGED_COLUMNS.items() if name in table}
    # One array at a time, because geopandas takes milliseconds over each step on a table.
    found = dict(pd.DataFrame(table).reset_index(drop=True).items())
    empty = pd.Series(np.nan, range(len(table)))
    columns = {name: found.get(name, empty).astype(column.dtype) for name, column in ours.items()}
    return GeoDataFrame(columns | {name: found[name] for name in [*added_columns(table), "geometry"]}, crs=table.crs)


def added_columns(table: pd.DataFrame) -> list[str]:
    """The columns that an analyst added to a table of boxes."""
    return [name for name in table if name not in OURS and name != "geometry"]


def concatenate(results: Sequence[Detections]) -> Detections:
    """All boxes of one or more results, numbered from 1, and each scene once; in EPSG:4326 if their CRSs differ."""
    if any(result.boxes.crs != results[0].boxes.crs for result in results):
        if any(result.boxes.crs is None for result in results):
            raise SettingError("images with and without georeferencing cannot share one result; take them separately")
        results = [result.to_crs(LONLAT) for result in results]
    scenes = pd.concat([result.scenes for result in results], ignore_index=True)
    repeated = pd.DataFrame({"scene": scenes["scene"], "where": scenes.geometry.to_wkb()}).duplicated()
    boxes = pd.concat([result.boxes for result in results])
    pictures = [result.chips.get(id_) for result in results for id_ in result.boxes["id"]]
    return Detections(
        boxes=conform(boxes.assign(id=np.arange(1, len(boxes) + 1))),
        scenes=scenes[~repeated].reset_index(drop=True),
        chips={id_: picture for id_, picture in enumerate(pictures, 1) if picture},
        coverage=_stacked([result.coverage for result in results]),
        weak=_stacked([result.weak for result in results]),
    )


def _stacked(tables: Sequence[pd.DataFrame | None]) -> pd.DataFrame | None:
    given = [table for table in tables if table is not None]
    return pd.concat(given, ignore_index=True) if given else None
