"""Whether a scene that shows no turbine at a place proves that none stood there."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import shapely

from rspipe.core import ground
from rspipe.core.crs import near_longitude
from rspipe.inventory.evidence import Coverage, Evidence, Scene
from rspipe.inventory.matching import FOOT_REACH_M, nearest
from rspipe.inventory.table import Table, objects

LEAST_ROOM_M = 25.0
"""Around a place, however exactly it is known: the model needs to see some ground beside a tower."""

_TIP_HEIGHT_M, _LENGTH_M = 140.0, 120.0  # of a turbine and of its box, where they are not known
_LONGEST_SHADOW_M = 600.0
_OCTAGON = np.radians(np.arange(-67.5, 270, 45))  # its first four corners lie ahead
_SCENES_APART_M = 1e8


def seen_empty(evidence: Evidence, lonlat: np.ndarray, error_m: np.ndarray) -> np.ndarray:
    """For places (n, 2) at which no scene has a turbine, whether any scene proves that there was none."""
    scenes, unknown = list(covering(evidence).values()), np.full(len(lonlat), np.nan)
    places = Table(lon=lonlat[:, 0], lat=lonlat[:, 1], position_error_m=error_m, length_m=unknown, tip_m=unknown)
    rows, numbers = within_bounds(lonlat, scenes)
    looks = with_room(places.at(rows).but(scene=numbers), scenes)
    return np.isin(np.arange(len(lonlat)), rows[is_clear(looks, scenes) & ~is_weakly_seen(looks, scenes)])


def covering(evidence: Evidence) -> dict[str, Scene]:
    """The scenes in the inventory that say what they saw clear, in degrees."""
    scenes = evidence.in_degrees().scenes
    return {name: scene for name, scene in scenes.items() if scene.made_us and scene.coverage}


def coverages(scenes: Sequence[Scene]) -> list[Coverage]:
    """Those of scenes that all have one."""
    return [scene.coverage for scene in scenes if scene.coverage]


def within_bounds(lonlat: np.ndarray, scenes: Sequence[Scene]) -> tuple[np.ndarray, np.ndarray]:
    """The row of a place and the number of a scene, wherever the one lies within the bounds of the other."""
    order = np.argsort(lonlat[:, 1])
    lon, lat = lonlat[order].T
    found = []
    for west, south, east, north in shapely.bounds(objects(scene.footprint for scene in scenes)):
        band = slice(*np.searchsorted(lat, [south, north]))
        found.append(order[band][(lon[band] - west) % 360 <= east - west])
    return np.concatenate([order[:0], *found]), np.repeat(np.arange(len(scenes)), [len(rows) for rows in found])


def with_room(looks: Table, scenes: Sequence[Scene]) -> Table:
    """A look is a place and the number of a `scene`. Its `room_m` is how far from there that scene may show it."""
    errors_m = np.nan_to_num([looks["position_error_m"], _facts(scenes, "position_error_m")[looks["scene"]]])
    return looks.but(room_m=LEAST_ROOM_M + np.hypot(*errors_m))


def in_scenes(places: Table) -> np.ndarray:
    """Points in metres among which only those of one `scene` are near each other."""
    xyz = ground.geocentric_m(np.column_stack([places["lon"], places["lat"]]))
    return np.column_stack([xyz, places["scene"] * _SCENES_APART_M])


def is_weakly_seen(looks: Table, scenes: Sequence[Scene]) -> np.ndarray:
    """Whether the scene has a weak sighting within each look's room, or within the reach of matching."""
    weak = [each.weak for each in coverages(scenes)]
    lon, lat = np.concatenate([np.empty((0, 2)), *weak]).T
    points = in_scenes(Table(lon=lon, lat=lat, scene=np.repeat(np.arange(len(weak)), list(map(len, weak)))))
    reach_m = np.maximum(looks["room_m"], FOOT_REACH_M)
    return nearest(points, in_scenes(looks), 1, reach_m.max(initial=1))[1][:, 0] <= reach_m


def is_clear(looks: Table, scenes: Sequence[Scene]) -> np.ndarray:
    """Whether the scene proves absence on all the ground that a turbine and its shadow might take at each place."""
    clear = objects(each.clear if each.proves_absence else None for each in coverages(scenes))
    west = np.nan_to_num(shapely.bounds(clear)[:, 0])[looks["scene"]]
    lonlat = np.column_stack([near_longitude(looks["lon"], west), looks["lat"]])
    outlines, holds = ground.moved(lonlat[:, None], _outlines_m(looks, scenes)), np.zeros(looks.size, bool)
    for number, rows in pd.Series(holds).groupby(looks["scene"]).indices.items():
        shapely.prepare(clear[number])
        holds[rows] = shapely.contains(clear[number], shapely.polygons(outlines[rows]))
        shapely.destroy_prepared(clear[number])  # Its index is several times as large as a cloudy outline.
    return holds


def _outlines_m(looks: Table, scenes: Sequence[Scene]) -> np.ndarray:
    """East and north (n, 8, 2): the room, drawn out along the shadow. Without a sun, the box may lie to any side."""
    zenith, azimuth = (np.radians(_facts(scenes, f"sun_{name}_deg"))[looks["scene"]] for name in ("zenith", "azimuth"))
    shadow_m = (np.nan_to_num(looks["tip_m"], nan=_TIP_HEIGHT_M) * np.tan(zenith)).clip(0, _LONGEST_SHADOW_M)
    has_sun = np.isfinite(shadow_m + azimuth)
    radius_m = looks["room_m"] + np.where(has_sun, 0, np.nan_to_num(looks["length_m"], nan=_LENGTH_M))
    away = np.where(has_sun, azimuth + np.pi, 0)[:, None]
    ahead_m = np.where(has_sun, shadow_m, 0)[:, None] * (np.arange(8) < 4)
    return np.stack([radius_m[:, None] * part(away + _OCTAGON) + ahead_m * part(away) for part in (np.sin, np.cos)], -1)


def _facts(scenes: Sequence[Scene], name: str) -> np.ndarray:
    return np.array([value if isinstance(value := each.facts.get(name), int | float) else np.nan for each in scenes])
