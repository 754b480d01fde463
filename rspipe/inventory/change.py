"""Which objects are new or gone, and between which dates."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rspipe.core import ground
from rspipe.inventory import absence
from rspipe.inventory.evidence import DRAWN, FIRST_EMPTY_PICTURE, Evidence, Scene
from rspipe.inventory.matching import OFFSET_RANGE_M, nearest
from rspipe.inventory.schema import GONE, NEW, STANDING, UNKNOWN
from rspipe.inventory.table import Table, codes, objects, rows_of

_DRIFT = 0.05
"""The offset between two scenes follows the terrain. It may change by this share of the distance from a turbine."""

_BLADE_SHARE = 0.35  # of the tips' height
_NEIGHBOURS = 4
_USED = ("row", "day", "scene", "sighting", "class", "lon", "lat", "position_error_m", "length_m", "tip_m")


def find_changes(seen: Table, is_trusted: np.ndarray, ids: np.ndarray, evidence: Evidence) -> tuple[Table, Table]:
    """For each of `ids`: its `change`, `built_after` and `removed_before`. And the absences that those dates rest on.

    An absence has the object's `id`, the `scene` and `date` that showed its place empty, the `sighting` that is next
    to it in time, the `lon` and `lat` where that would lie in this scene, and the key of its `picture`.

    Args:
        seen: The sightings. One that the rules rejected still speaks against absence.
        is_trusted: Those that no analyst has called false.
    """
    named = {name: scene for name, scene in absence.covering(evidence).items() if scene.facts.get("date")}
    names, scenes = objects(named), list(named.values())
    days, dates = codes(np.concatenate([seen["date"], objects(scene.facts["date"] for scene in scenes)]))
    seen = seen.but(row=rows_of(ids, seen["id"]), day=days[: seen.size], tip_m=_tip_height_m(seen))
    # Someone drew these because the model had missed them, so its misses say nothing.
    was_drawn = np.isin(np.arange(len(ids)), seen["row"][seen["state"] == DRAWN])
    seen = seen.but(scene=_numbers(seen["scene"], names))
    seen = Table({name: seen[name] for name in _USED}).at(is_trusted & (seen["day"] >= 0) & (seen["state"] != DRAWN))
    looks = _looks(seen, was_drawn, scenes, days[len(days) - len(scenes) :])
    is_weak = absence.is_weakly_seen(looks, scenes)
    first, last = _span([seen, looks.at(is_weak)], len(ids))
    looks = looks.at(~looks["has_twin"] & ((looks["day"] < first[looks["row"]]) | (looks["day"] > last[looks["row"]])))
    empty = looks.at(absence.is_clear(looks, scenes))
    is_later = empty["day"] > last[empty["row"]]
    before, after = _first_of_each(empty.at(~is_later), -1), _first_of_each(empty.at(is_later), 1)
    change = np.where(last > first, STANDING, UNKNOWN).astype(object)
    change[before["row"]], change[after["row"]] = NEW, GONE
    cells = Table(change=change, built_after=np.full(len(ids), None), removed_before=np.full(len(ids), None))
    cells["built_after"][before["row"]] = dates[before["day"]]
    cells["removed_before"][after["row"]] = dates[after["day"]]
    both = Table.joined([before, after])
    absences = Table({name: both[name] for name in ("sighting", "lon", "lat")}, id=ids[both["row"]])
    keys = pd.util.hash_array(names[both["scene"]]) ^ pd.util.hash_array(both["sighting"])
    picture = FIRST_EMPTY_PICTURE + (keys % FIRST_EMPTY_PICTURE).astype(np.int64)
    return cells, absences.but(scene=names[both["scene"]], date=dates[both["day"]], picture=picture)


def _looks(seen: Table, left_out: np.ndarray, scenes: Sequence[Scene], days: np.ndarray) -> Table:
    """Each scene that may have shown an object before its first sighting or after its last, with that sighting."""
    ends = [_first_of_each(seen.at(~left_out[seen["row"]]), way) for way in (1, -1)]
    rows, numbers = absence.within_bounds(np.column_stack([ends[0]["lon"], ends[0]["lat"]]), scenes)
    sides = days[numbers] < ends[0]["day"][rows], days[numbers] > ends[1]["day"][rows]
    looks = Table.joined([end.at(rows[side]).but(other=numbers[side]) for end, side in zip(ends, sides, strict=True)])
    looks = looks.but(own=looks["scene"], scene=looks["other"], day=days[looks["other"]])
    return _tied(absence.with_room(looks.at(_was_sought(looks, scenes)), scenes), seen)


def _was_sought(looks: Table, scenes: Sequence[Scene]) -> np.ndarray:
    """Whether the scene's model knows the object's class."""
    kinds, names = codes(looks["class"])
    classes = (json.loads(scene.facts.get("classes") or "null") for scene in scenes)
    knows = np.array([[not each or name in each for name in (*names, None)] for each in classes], bool)
    return knows.reshape(-1, len(names) + 1)[looks["scene"], kinds]


def _tied(looks: Table, seen: Table) -> Table:
    """Place each look by the nearest object that both its scenes show, which takes less room than their errors.

    A look `has_twin` if within its room lies an object that its `own` scene lacks. That may be the same turbine,
    which matching failed to recognise. It also has one if its neighbour stands so close that their blades would
    meet: then the model has boxed one turbine twice.
    """
    theirs = seen.at(np.isin(seen["scene"], looks["scene"]))
    if not theirs.size:
        return looks.but(has_twin=np.zeros(looks.size, bool))
    found, apart_m = nearest(absence.in_scenes(theirs), absence.in_scenes(looks), _NEIGHBOURS, OFFSET_RANGE_M)
    keys, firsts = np.unique((seen["scene"] << 32) + seen["row"], return_index=True)
    ours = rows_of(keys, ((looks["own"][:, None] << 32) + theirs["row"][found]).ravel()).reshape(found.shape)
    has_twin = np.where(ours < 0, apart_m, np.inf).min(axis=1) <= looks["room_m"]
    apart_m[ours < 0] = np.inf
    tie = np.arange(looks.size), apart_m.argmin(axis=1)
    is_tied, ties, own = np.isfinite(apart_m[tie]), theirs.at(found[tie]), seen.at(firsts[ours[tie]])
    moved = {name: looks[name] + is_tied * (ties[name] - own[name]) for name in ("lon", "lat")}
    gap_m = np.hypot(*ground.east_north_m(*(np.column_stack([each["lon"], each["lat"]]) for each in (moved, ties))).T)
    has_twin |= is_tied & (gap_m < _BLADE_SHARE * np.fmax(looks["tip_m"], ties["tip_m"]))
    room_m = np.minimum(looks["room_m"], absence.LEAST_ROOM_M + _DRIFT * apart_m[tie])
    return looks.but(**moved, room_m=room_m, has_twin=has_twin)


def _numbers(scenes: np.ndarray, names: np.ndarray) -> np.ndarray:
    """A number for each of `scenes`: its place among `names`, or a higher one."""
    return pd.factorize(np.concatenate([names, scenes]))[0][len(names) :]


def _first_of_each(table: Table, way: int) -> Table:
    """For each `row`, the earliest; or with a `way` of -1, the latest."""
    order = np.lexsort([table["scene"], way * table["day"], table["row"]])
    return table.at(order[np.diff(table["row"][order], prepend=-1) > 0])


def _span(tables: Sequence[Table], count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last `day` of each `row`."""
    rows, days = (np.concatenate([table[name] for table in tables]) for name in ("row", "day"))
    first, last = np.full(count, days.max(initial=0)), np.zeros(count, int)
    np.minimum.at(first, rows, days)
    np.maximum.at(last, rows, days)
    return first, last


def _tip_height_m(seen: Table) -> np.ndarray:
    """A rotor that could not be measured is taken to be as wide as its hub is high."""
    hub_m, rotor_m = seen["hub_height_m"], seen["rotor_diameter_m"]
    return hub_m + np.where(np.isnan(rotor_m), hub_m, rotor_m) / 2
