"""What an inventory is computed from: sightings, scenes, and a journal of what analysts did."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from pyproj import CRS

from rspipe.core.crs import LONLAT, is_on_earth, reproject
from rspipe.inventory.journal import BY_DEFAULT, Entry, by_column, in_order, standing
from rspipe.inventory.schema import COLUMNS
from rspipe.inventory.table import Table, objects, rows_of

CURRENT, WITHDRAWN, DRAWN = "current", "withdrawn", "drawn"
"""The `state` of a sighting: in its scene's latest result; no longer; or a feature that an analyst drew.

None is ever deleted. So an act on it keeps its place, and a box that is found again gets its id back.
"""

ALIGNED = ("x", "y", "z")
"""Where merging took a sighting to lie, with its scene's offset removed. Empty until it has been merged."""

SIGHTING_TYPES: dict[str, type] = {
    **{name: object if column.dtype == "str" else float for name, column in COLUMNS.items() if name != "review"},
    "sighting": np.int64,
    "id": np.int64,
    "state": object,
    "geometry": object,
    **dict.fromkeys(ALIGNED, float),
    "unstated_error_m": float,
}
"""`sighting` is a key that is the same in every file, and `id` is that of the object in this one.

`unstated_error_m` is what a `position_error_m` of release 0.1.0 left out.
"""


CONTEXT_TYPES: dict[str, type] = {
    "id": np.int64,
    "farm": float,
    **dict.fromkeys(("change", "built_after", "removed_before", "region"), object),
}

FIRST_EMPTY_PICTURE = 2**62
"""Pictures of empty places have the keys from here on. Those of sightings are lower."""


class Coverage(NamedTuple):
    """What a scene says of the places where it has no sighting. See `Detections`; `weak` is (n, 2) in degrees."""

    clear: shapely.Geometry | None
    proves_absence: bool
    weak: np.ndarray


class Regions(NamedTuple):
    """Areas in degrees, each with a name of its own. Their table counts the changes `since` a date."""

    names: np.ndarray
    shapes: np.ndarray
    seen_share: np.ndarray
    since: str | None


class Scene(NamedTuple):
    """A row of the layer `scenes`.

    Attributes:
        made_us: When its result was made; 0 once the scene has been taken out.
        facts, notes: The cells of rspipe's columns, and of an analyst's.
        coverage: None for a result of release 0.1.0, which knew no clouds.
    """

    made_us: int
    footprint: shapely.Geometry | None = None
    facts: Mapping[str, Any] = {}
    notes: Mapping[str, Any] = {}
    coverage: Coverage | None = None

    @property
    def is_second_hand(self) -> bool:
        """Whether its sightings were taken from the rows of a merged file that had no journal, edits and all.

        Such a scene is dated in seconds, so that any result of its own goes before it.
        """
        return 0 < self.made_us < 10**12


class Field(NamedTuple):
    """How an analyst declared a column.

    Attributes:
        kind, default: As SQL.
        described, domain: Its row of `gpkg_data_columns`, which has the alias, and those of its constraint.
    """

    kind: str
    default: str | None = None
    described: Mapping[str, Any] = {}
    domain: Sequence[Mapping[str, Any]] = ()


class Pictures(NamedTuple):
    """Where the pictures of some sightings are. They are fetched as they are needed, since they can take gigabytes."""

    keys: np.ndarray
    read: Callable[[Sequence[int]], Mapping[int, bytes]]
    path: Path | None = None


def no_ids() -> Table:
    """For each `id` that was ever given: when (`issued_us`), and its object's `former` one or 0."""
    return Table({name: np.empty(0, np.int64) for name in ("id", "issued_us", "former")})


def no_context() -> Table:
    """For each `id`, what `context.py` last computed."""
    return Table({name: np.empty(0, kind) for name, kind in CONTEXT_TYPES.items()})


@dataclass(frozen=True)
class Evidence:
    """All that a GeoPackage keeps.

    Attributes:
        sightings: `SIGHTING_TYPES`, as the model and the rules gave them. No act changes them.
        ids: See `no_ids`. Empty for a result that no file has held.
        fields, scene_fields: The columns that analysts added to the boxes, and to the scenes.
        is_merged: Whether the sightings of different scenes are matched.
        sources: For a run's folder, the stamp of each scene's file when it was last merged.
        failures, damaged: A line for each scene of that folder that failed, and for each file that cannot be read.
        format: That of the file which it was read from.
        context: See `no_context`. It is computed anew, but for the farms, if the evidence `is_whole`.
        is_whole: If not, it holds some of an inventory's objects only.
    """

    crs: CRS | None
    sightings: Table
    scenes: Mapping[str, Scene]
    journal: Mapping[str, Entry] = field(default_factory=dict)
    ids: Table = field(default_factory=no_ids)
    fields: Mapping[str, Field] = field(default_factory=dict)
    scene_fields: Mapping[str, Field] = field(default_factory=dict)
    pictures: Sequence[Pictures] = ()
    is_merged: bool = False
    sources: Mapping[str, str] = field(default_factory=dict)
    failures: Sequence[str] = ()
    damaged: Sequence[str] = ()
    format: int | None = None
    regions: Regions | None = None
    context: Table = field(default_factory=no_context)
    is_whole: bool = True

    @functools.cached_property
    def acts(self) -> dict[int, list[Entry]]:
        """The entries on each object that has any, oldest first."""
        links = [(key, entry) for entry in in_order(self.journal.values()) for key in entry.sightings]
        ids = self.sightings["id"][rows_of(self.sightings["sighting"], [key for key, _ in links])]
        acts = defaultdict[int, list[Entry]](list)
        for id_, (_, entry) in zip(ids.tolist(), links, strict=True):
            if not acts[id_] or acts[id_][-1] is not entry:
                acts[id_].append(entry)
        return dict(acts)

    @functools.cached_property
    def cells(self) -> dict[str, dict[int, Entry]]:
        """By a column's folded name, and by object, the entry that stands."""
        cells = defaultdict[str, dict[int, Entry]](dict)
        for id_, acts in self.acts.items():
            for column, entries in by_column(acts).items():
                cells[column][id_] = standing(entries)
        return dict(cells)

    @functools.cached_property
    def shown(self) -> np.ndarray:
        """Which sightings count at all: those that are not withdrawn, and those of objects that were worked on."""
        worked_on = [id_ for id_, acts in self.acts.items() if acts[-1].time != BY_DEFAULT]
        return (self.sightings["state"] != WITHDRAWN) | np.isin(self.sightings["id"], worked_on)

    def only(self, rows: np.ndarray) -> Self:
        """With these sightings, and what the journal says of them."""
        sightings = self.sightings.at(rows)
        keys = set(sightings["sighting"].tolist())
        journal = {
            name: entry._replace(sightings=tuple(key for key in entry.sightings if key in keys))
            for name, entry in self.journal.items()
            if not keys.isdisjoint(entry.sightings)
        }
        return replace(self, sightings=sightings, journal=journal, is_whole=False)

    def of_objects(self, ids: Collection[int]) -> Self:
        """With the sightings of these objects."""
        return self.only(np.isin(self.sightings["id"], list(ids)))

    def with_scenes(self, scenes: Mapping[str, Scene]) -> Self:
        """With these rows of the layer `scenes`. Each keeps its coverage."""
        known = {name: scene.coverage for name, scene in self.scenes.items()}
        renewed = {name: scene._replace(coverage=known.get(name)) for name, scene in scenes.items()}
        return replace(self, scenes={**self.scenes, **renewed})

    def to_crs(self, crs: CRS | None) -> Self:
        """The same on another map."""
        if self.crs == crs:
            return self
        areas = objects(
            area for each in self.scenes.values() for area in (each.footprint, each.coverage and each.coverage.clear)
        )
        shapes = reproject(np.concatenate([areas, self.sightings["geometry"]]), self.crs, crs, bend=False)
        scenes = {
            name: scene._replace(footprint=footprint, coverage=scene.coverage and scene.coverage._replace(clear=clear))
            for (name, scene), (footprint, clear) in zip(
                self.scenes.items(), shapes[: len(areas)].reshape(-1, 2), strict=True
            )
        }
        return replace(self, crs=crs, sightings=self.sightings.but(geometry=shapes[len(areas) :]), scenes=scenes)

    def in_degrees(self) -> Self:
        """In EPSG:4326, unless it is of plain images."""
        return self.to_crs(CRS(LONLAT)) if is_on_earth(self.crs) else self
