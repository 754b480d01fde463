"""What share of an area has been seen clear. It is counted at points: a union of 1,000 cloudy scenes takes minutes."""

import numpy as np
import shapely

from rspipe.core.crs import near_longitude
from rspipe.inventory.absence import coverages, covering, within_bounds
from rspipe.inventory.evidence import Evidence
from rspipe.inventory.table import objects

_POINTS, _IN_EACH = 500_000, (4000, 100_000)

_STEP = 1 / 1.324717957244746 ** np.array([1, 2])
"""Multiples of it fill a square evenly, and fall in line with no straight edge (the R2 sequence of M. Roberts)."""


def seen_shares(areas: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Of each of `areas`, which are in degrees, the share that scenes have seen well enough to prove absence."""
    scenes = [each for each in covering(evidence).values() if each.coverage and each.coverage.proves_absence]
    footprints = objects(shapely.envelope(scene.footprint) for scene in scenes)
    turned = shapely.transform(footprints, lambda xy: xy - (360, 0))  # those that reach beyond the antimeridian
    touched = np.unique(shapely.STRtree(areas).query(np.concatenate([footprints, turned]))[1])
    count = int(np.clip(_POINTS / max(len(touched), 1), *_IN_EACH))
    samples = [_points_in(area, count) for area in areas[touched]]
    lonlat, owners = np.concatenate([np.empty((0, 2)), *samples]), np.repeat(touched, [len(each) for each in samples])
    rows, numbers = within_bounds(lonlat, scenes)
    is_seen = np.zeros(len(lonlat), bool)
    starts = np.searchsorted(numbers, range(len(scenes) + 1))
    for (clear, *_), start, end in zip(coverages(scenes), starts, starts[1:], strict=False):
        within = rows[start:end][~is_seen[rows[start:end]]]
        if len(within) and clear is not None:
            lon, lat = lonlat[within].T
            is_seen[within] = shapely.contains_xy(clear, near_longitude(lon, clear.bounds[0]), lat)
    weights = np.cos(np.radians(lonlat[:, 1]))
    seen, whole = (np.bincount(owners, each, len(areas)) for each in (weights * is_seen, weights))
    return (seen / whole.clip(1e-9)).round(3)


def _points_in(area: shapely.Geometry, count: int) -> np.ndarray:
    """About `count` points, evenly spread. Each part has its own, since islands may lie far apart."""
    parts = shapely.get_parts(area)
    corners = shapely.bounds(parts).reshape(-1, 2, 2)
    sides = corners[:, 1] - corners[:, 0]
    boxes = np.cumsum(sides.prod(axis=1))
    count = int(count * min(boxes[-1] / area.area, 10))
    which = np.searchsorted(boxes, (np.arange(count) + 0.5) / count * boxes[-1])
    points = corners[which, 0] + sides[which] * (np.arange(count)[:, None] * _STEP % 1)
    shapely.prepare(parts)
    return points[shapely.contains_xy(parts[which], *points.T)]
