"""Several results from one scene: which stands, and what becomes of the others' sightings."""

import json
import logging
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from rspipe.inventory.evidence import CURRENT, DRAWN, WITHDRAWN, Coverage, Evidence, Scene
from rspipe.inventory.recognising import Result, same_sightings
from rspipe.inventory.table import Table

log = logging.getLogger(__name__)


class Versions(NamedTuple):
    """The sightings of all parts, one after another.

    Attributes:
        sightings: With the number of the `part` that each came from, and whether it `was_shown` there.
        same_as: For each, the row that stands for it: its own, or that of the same sighting in another part.
    """

    sightings: Table
    same_as: np.ndarray
    scenes: dict[str, Scene]


def latest(parts: Sequence[Evidence], base: int | None, unchanged: Collection[str], extend: bool) -> Versions:
    """Of each scene, the latest result among `parts`, and what earlier ones saw outside its footprint.

    The part `base` is what the output holds. Its sightings are withdrawn unless another part has them, their scene
    is `unchanged`, or with `extend` they lie outside their scene's new footprint.
    """
    numbers = np.repeat(np.arange(len(parts)), [part.sightings.size for part in parts])
    seen = Table.joined([part.sightings for part in parts])
    seen = seen.but(part=numbers, was_shown=np.concatenate([part.shown for part in parts]))
    versions = Versions(seen, np.arange(seen.size), {})
    holders: dict[str, dict[int, Scene]] = {}
    for number, part in enumerate(parts):
        for name, scene in part.scenes.items():
            holders.setdefault(name, {})[number] = scene
    _same_keys(versions, np.flatnonzero(seen["state"] == DRAWN))
    found = np.flatnonzero(seen["state"] != DRAWN)
    by_scene = pd.Series(found).groupby(np.where(pd.isna(seen["scene"]), "", seen["scene"])[found]).indices
    for name, held in holders.items():
        rows = found[by_scene.get(name, found[:0])]
        newest, *others = sorted(held, key=lambda number: (number == base, -held[number].made_us))
        scene, standing = held[newest], rows[numbers[rows] == newest]
        if newest == base and name not in unchanged:
            scene, seen["state"][rows] = scene._replace(made_us=0), WITHDRAWN
        for number in others:
            left = _recognise(versions, standing, rows[numbers[rows] == number], scene, held[number], parts[number])
            sought = left if number == base else _sought(seen, left, standing, scene, held[number])
            was_current = sought[seen["state"][sought] == CURRENT]
            scene = _withdraw(seen, sought, scene, held[number], adds=extend or number != base)
            if number != base and (count := (seen["state"][was_current] == WITHDRAWN).sum()):
                log.warning("Two inputs hold %s. The later result counts, and lacks %d of the other's.", name, count)
            standing = np.concatenate([standing, left])
        versions.scenes[name] = scene
    return versions


def _same_keys(versions: Versions, rows: np.ndarray) -> None:
    """Of these rows, the first with each key stands for the others."""
    _, firsts, which = np.unique(versions.sightings["sighting"][rows], return_index=True, return_inverse=True)
    versions.same_as[rows] = rows[firsts][which]


def _recognise(
    versions: Versions, standing: np.ndarray, older: np.ndarray, new: Scene, old: Scene, part: Evidence
) -> np.ndarray:
    """Look for each of the rows `older` among those `standing`, and return those that are not there."""
    seen, same_as = versions.sightings, versions.same_as
    _same_keys(versions, np.concatenate([standing, older]))
    free, older = np.setdiff1d(standing, same_as[older]), older[same_as[older] == older]
    if len(free) and len(older):
        ones, others = same_sightings(Result(seen.at(free), new), Result(seen.at(older), old), part.crs)
        same_as[older[others]] = free[ones]
    return older[same_as[older] == older]


def _sought(seen: Table, rows: np.ndarray, standing: np.ndarray, new: Scene, old: Scene) -> np.ndarray:
    """Those of another input's rows that the later result could have found: of its classes, on an image of its date."""
    if len({new.facts.get("date"), old.facts.get("date")} - {None}) > 1:
        return rows[:0]
    # Files of format 1 do not list the model's classes.
    classes = json.loads(new.facts.get("classes") or "[]") or seen["class"][standing]
    return rows[pd.Index(seen["class"][rows]).isin(classes)] if len(classes) else rows


def _withdraw(seen: Table, rows: np.ndarray, new: Scene, old: Scene, *, adds: bool) -> Scene:
    """Withdraw what was not found again; if the old result `adds` to the new, only where it was looked for."""
    new = new._replace(notes={**old.notes, **{name: note for name, note in new.notes.items() if note is not None}})
    if not (adds and old.made_us) or new.footprint is None or old.footprint is None:
        seen["state"][rows] = WITHDRAWN
        return new
    seen["state"][rows[shapely.within(seen["geometry"][rows], new.footprint)]] = WITHDRAWN
    if shapely.equals_exact(new.footprint, old.footprint):
        return new
    footprint = shapely.union_all(shapely.make_valid([new.footprint, old.footprint]))
    return new._replace(footprint=footprint, coverage=_joined(new, old))


def _joined(new: Scene, old: Scene) -> Coverage | None:
    """What the new result saw clear, and the old one outside it."""
    if not (new.coverage and old.coverage and new.coverage.proves_absence <= old.coverage.proves_absence):
        return new.coverage
    ours, theirs, footprint = shapely.make_valid([new.coverage.clear, old.coverage.clear, new.footprint])
    parts = shapely.get_parts(shapely.union_all([ours, shapely.difference(theirs, footprint)]))
    weak = np.unique(np.vstack([new.coverage.weak, old.coverage.weak]), axis=0)
    return new.coverage._replace(clear=shapely.multipolygons(parts[shapely.area(parts) > 0]), weak=weak)
