"""The inventory as the rest of rspipe, and Python programs, see it."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rspipe.core.detections import Detections
from rspipe.inventory.evidence import ALIGNED, WITHDRAWN, Evidence, Scene
from rspipe.inventory.journal import Conflict, Entry, by_column, overruled, standing
from rspipe.inventory.regions import region_table
from rspipe.inventory.rows import Rows, compute_rows
from rspipe.inventory.schema import GONE, NEW, OURS, is_counted
from rspipe.inventory.table import Table, objects, rows_of


class Changes(NamedTuple):
    """How many objects came into the layer `detections`, left it, and lie over a metre from where they were."""

    added: int = 0
    dropped: int = 0
    moved: int = 0

    def __str__(self) -> str:
        return f"{self.added} added, {self.dropped} dropped, {self.moved} moved"


@dataclass(frozen=True, kw_only=True)
class Inventory(Detections):
    """Detections in which a row of `boxes` is an object, with what they were computed from.

    Attributes:
        revision: How often its file had been written.
        changes: What writing it did to that file.
    """

    evidence: Evidence = field(repr=False)
    rows: Rows = field(repr=False)
    revision: int = 0
    changes: Changes | None = None

    @property
    def acts(self) -> dict[int, list[Entry]]:
        """The entries on each object that has any, oldest first."""
        return self.evidence.acts

    @property
    def verdicts(self) -> dict[int, Entry]:
        """The entry that gives each reviewed object its `review`."""
        return self.evidence.cells.get("review", {})

    @property
    def counted(self) -> GeoDataFrame:
        """The objects that are neither rejected nor false."""
        return self.boxes[is_counted(self.boxes)]

    @property
    def present(self) -> GeoDataFrame:
        """Those of them that are not gone."""
        return self.boxes[is_counted(self.boxes) & (self.boxes.get("change") != GONE)]

    @functools.cached_property
    def regions(self) -> pd.DataFrame | None:
        """The table by region, if it has regions."""
        return region_table(self.rows.cells, self.evidence.regions) if self.evidence.regions else None

    @property
    def failures(self) -> list[str]:
        """A line for each scene that failed, or whose file is damaged."""
        return [*self.evidence.failures, *self.evidence.damaged]

    @property
    def summary(self) -> str:
        """Its counts in a line."""
        false = int((self.kept["review"] == "false").sum())
        counts = f"{len(self.kept) - false} kept, {f'{false} false, ' * bool(false)}{len(self.rejected)} rejected"
        is_in, change = is_counted(self.rows.cells), self.rows.cells.get("change")
        changed = [f"{count} {name}" for name in (NEW, GONE) if (count := (is_in & (change == name)).sum())]
        counts += f"; of those kept, {' and '.join(changed)}" if changed else ""
        return f"{counts}; {self.changes}" if self.changes else counts

    @functools.cached_property
    def conflicts(self) -> list[Conflict]:
        """In order of their ids."""
        cells = ((id_, each) for id_, acts in sorted(self.acts.items()) for each in by_column(acts).values())
        losers = ((id_, entries, overruled(entries)) for id_, entries in cells if len(entries) > 1)
        return [Conflict(id_, loser.column, standing(entries), loser) for id_, entries, loser in losers if loser]

    @functools.cached_property
    def sightings(self) -> pd.DataFrame:
        """Those of every object, with their own `review`, and which is the `best`. A withdrawn one only if it is."""
        seen, cells = self.evidence.sightings, self.rows.cells
        seen = seen.but(best=np.isin(seen["sighting"], self.rows.best))
        seen = seen.at(seen["best"] | (seen["state"] != WITHDRAWN))
        seen["review"] = cells["review"][rows_of(cells["id"], seen["id"])]
        seen["review"][np.isin(seen["sighting"], self.rows.doubted)] = "false"
        return pd.DataFrame(as_columns(Table({name: seen[name] for name in seen if name not in ALIGNED})))

    @functools.cached_property
    def absences(self) -> pd.DataFrame:
        """The `scene` and `date` that show a place empty before its object was built, or after it was removed."""
        found = self.rows.absences or {name: np.empty(0, int) for name in ("id", "scene", "date", "picture")}
        return pd.DataFrame(found)

    def pictures(self, sightings: Iterable[int]) -> dict[int, bytes]:
        """The JPEG of each of these sightings that has one."""
        return pictures_of(self.evidence, sightings)


def inventory_of(evidence: Evidence, rows: Rows | None = None, **more: Any) -> Inventory:
    """`rows` are those of `evidence`, where they have been computed already."""
    rows = rows or compute_rows(evidence)
    names = [*(name for name in OURS if name in rows.cells), *evidence.fields]
    columns = as_columns(Table({name: rows.cells[name] for name in names}))
    boxes = GeoDataFrame(columns | {"geometry": GeometryArray(rows.cells["geometry"].copy(), evidence.crs)})
    scenes = scene_table(shown_scenes(evidence, rows), evidence)
    return Inventory(boxes, scenes, _Chips(evidence, rows), _coverage(evidence), evidence=evidence, rows=rows, **more)


def _coverage(evidence: Evidence) -> GeoDataFrame | None:
    rows = [
        (name, scene.facts.get("date"), scene.coverage.proves_absence, scene.coverage.clear)
        for name, scene in sorted(evidence.scenes.items())
        if scene.coverage and scene.made_us
    ]
    columns = ["scene", "date", "proves_absence", "geometry"]
    return GeoDataFrame(rows, columns=columns, crs=evidence.crs) if rows else None


def shown_scenes(evidence: Evidence, rows: Rows) -> dict[str, Scene]:
    """Those that are in the inventory, and those that were taken out but gave a box that an analyst worked on."""
    shown = set(rows.cells["scene"].tolist())
    scenes = {name: scene for name, scene in sorted(evidence.scenes.items()) if scene.made_us or name in shown}
    return {name: scene for name, scene in scenes.items() if scene.facts or scene.footprint is not None}


def scene_table(scenes: Mapping[str, Scene], evidence: Evidence) -> GeoDataFrame:
    """`scenes` as `Detections` has them."""
    records = [{"scene": name, **scene.facts, **scene.notes} for name, scene in scenes.items()]
    footprints = GeometryArray(objects(scene.footprint for scene in scenes.values()), evidence.crs)
    return GeoDataFrame(records or {"scene": pd.array([], "str")}, geometry=footprints)


def as_columns(table: Table) -> dict[str, Any]:
    """rspipe's columns in their declared types. An analyst's values stay as SQLite has them."""
    return {
        name: pd.array(values, OURS[name].dtype) if name in OURS else pd.Series(values, dtype=values.dtype)
        for name, values in table.items()
    }


def pictures_of(evidence: Evidence, sightings: Iterable[int]) -> dict[int, bytes]:
    """From wherever they are."""
    wanted, found = np.fromiter(sightings, np.int64), dict[int, bytes]()
    for source in evidence.pictures:
        if len(keys := source.keys[np.isin(source.keys, wanted)]):
            found |= source.read([key for key in keys.tolist() if key not in found])
    return found


class _Chips(Mapping[int, bytes]):
    """The picture of each object's best sighting. All are read when the first is asked for."""

    def __init__(self, evidence: Evidence, rows: Rows) -> None:
        self._evidence, self._rows = evidence, rows

    @functools.cached_property
    def _by_id(self) -> dict[int, bytes]:
        keys: Sequence[int] = self._rows.best.tolist()
        found = pictures_of(self._evidence, keys)
        return {id_: found[key] for id_, key in zip(self._rows.cells["id"].tolist(), keys, strict=True) if key in found}

    def __getitem__(self, id_: int) -> bytes:
        return self._by_id[id_]

    def __iter__(self) -> Iterator[int]:
        return iter(self._by_id)

    def __len__(self) -> int:
        return len(self._by_id)
