"""Which boxes of two results show the same object.

Two scenes can lie 50 m off each other, by an amount that changes with the terrain, while turbines stand 150 m
apart. So the offset is first estimated around each box, from the displacement that its neighbours agree on, and
only then are boxes paired, one to one and nearest first.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from rspipe.core import ground
from rspipe.core.crs import is_on_earth
from rspipe.inventory.evidence import WITHDRAWN
from rspipe.inventory.table import Table
from rspipe.settings.rules import TURBINE

FOOT_REACH_M = 75.0
"""How far two sightings of a tower's foot may lie apart once the offset is out: half the closest spacing."""

SAME_SCENE_REACH_M = 30.0
"""The most for two results from one scene, which differ only by the model."""

OFFSET_RANGE_M = 2000.0
"""How far from the boxes that measure it an offset holds."""

_CANDIDATES, _NEIGHBOURS, _MEDIAN_OF = 4, 8, 5
_MOST_VOTERS, _MOST_DENSE = 20_000, 5_000


@dataclass(frozen=True)
class Places:
    """What matching needs to know of each box. Positions are geocentric metres, or a plain image's pixels.

    Attributes:
        reach: How far from it another scene's box of the same object may lie.
        close: The same for another result from its own scene.
    """

    xyz: np.ndarray
    reach: np.ndarray
    close: np.ndarray
    error_m: np.ndarray
    kind: np.ndarray
    rejected: np.ndarray
    withdrawn: np.ndarray

    @classmethod
    def of(cls, boxes: Table, crs: CRS | None) -> Self:
        """The places of a table of boxes. A box with no position matches nothing."""
        if is_on_earth(crs):
            xyz = ground.geocentric_m(np.column_stack([boxes["lon"], boxes["lat"]]))
            reach = np.where(boxes["class"] == TURBINE, FOOT_REACH_M, 0.75 * boxes["width_m"])
            # Small turbines stand as little as 20 m apart, and one must not be taken for its neighbour.
            close = np.fmin(reach, np.fmin(SAME_SCENE_REACH_M, np.maximum(0.3 * boxes["length_m"], 10)))
        else:
            bounds = shapely.bounds(boxes["geometry"])
            # All plain images cover the same coordinates, so each gets a plane of its own.
            xyz = np.column_stack([(bounds[:, :2] + bounds[:, 2:]) / 2, _hashed(boxes["scene"]) % 10**9 * 1e4])
            reach = 0.75 * np.sqrt(shapely.area(boxes["geometry"]) / boxes["aspect"])
            close = np.fmin(reach, SAME_SCENE_REACH_M)
        error_m, rejected = np.nan_to_num(boxes["position_error_m"]), boxes["status"] == "rejected"
        withdrawn = boxes["state"] == WITHDRAWN if "state" in boxes else np.zeros(boxes.size, bool)
        return cls(xyz, reach, close, error_m, _hashed(boxes["class"]), rejected, withdrawn)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.xyz)


def local_offsets(first: Places, second: Places) -> tuple[np.ndarray, Places]:
    """For each box of `second`, the shift (n, 3) that takes its surroundings onto `first`; 0 where none is known.

    Also returns `second`, in which a box whose shift is known reaches no farther than halfway to its neighbour.
    """
    offsets = np.zeros_like(second.xyz)
    if not len(first) or len(second) < 2:
        return offsets, second
    spacing = nearest(second.xyz, second.xyz, 2, np.inf)[1][:, 1]
    # Among turbines that stand closer than the scenes lie off each other, the partner is not one of the nearest few.
    more = 4 if (spacing < second.reach).sum() > 1 and len(second) <= _MOST_DENSE else 1
    where, shifts = _agreed_shifts(first, second, spacing, more * _CANDIDATES)
    found, distance = nearest(where, second.xyz, more * _MEDIAN_OF, OFFSET_RANGE_M)
    known = np.isfinite(distance[:, 0])
    # Where there are fewer, the nearest takes the empty places.
    offsets[known] = np.median(shifts[np.where(np.isfinite(distance), found, found[:, :1])[known]], axis=1)
    return offsets, replace(
        second, reach=np.where(known, np.clip(spacing / 2, second.close, second.reach), second.reach)
    )


def pair(first: Places, second: Places, offsets: Any = 0, *, same_scene: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `first` and of `second`, one to one and nearest first, after `second` is shifted by `offsets`.

    In the `same_scene`, boxes of two classes are paired if they lie on top of each other.
    """
    reaches = [places.close if same_scene else places.reach for places in (first, second)]
    found, distance = nearest(first.xyz, second.xyz + offsets, _CANDIDATES, np.nanmax(reaches[1], initial=1))
    others, slot = np.nonzero(np.isfinite(distance))
    ones, distance = found[others, slot], distance[others, slot]
    reach = np.minimum(reaches[0][ones], reaches[1][others])
    alike = (first.kind[ones] == second.kind[others]) | (same_scene & (distance < 0.1 * reach))
    # A rejected or withdrawn box beside a turbine must not take that turbine's partner.
    is_unlike = (first.rejected[ones] != second.rejected[others]) & (not same_scene)
    cost = distance + reach * (is_unlike + 0.5 * (first.withdrawn[ones] | second.withdrawn[others]))
    allowed = np.flatnonzero(alike & (distance <= reach))
    order = allowed[np.argsort(cost[allowed], kind="stable")]
    return first_come(ones[order], others[order])


def _agreed_shifts(first: Places, second: Places, spacing: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The position and shift of each box of `second` whose neighbours share its shift to a box of `first`."""
    typical_m = float(np.clip(np.hypot(np.median(first.error_m), np.median(second.error_m)), 60, 150))
    found, distance = nearest(first.xyz, second.xyz, count, 3 * typical_m)
    distance[first.kind[found] != second.kind[:, None]] = np.inf
    voters = np.flatnonzero(np.isfinite(distance).any(axis=1))
    voters = voters[:: len(voters) // _MOST_VOTERS + 1]
    where, distance = second.xyz[voters], distance[voters]
    shifts = np.where(np.isfinite(distance)[..., None], first.xyz[found[voters]] - where[:, None], np.nan)
    neighbours, apart_m = nearest(where, where, _NEIGHBOURS + 1, OFFSET_RANGE_M)
    support = _support(shifts, np.fmin(second.reach, spacing)[voters] / 6, neighbours[:, 1:], apart_m[:, 1:])
    # In a regular row of turbines a shift by one spacing finds as much support as the true one: prefer the shorter.
    score = (1 + support) * np.exp(-0.5 * (distance / typical_m) ** 2)
    best = np.arange(len(voters)), score.argmax(axis=1)
    # A box whose partner was missed has only such a false shift to offer, which scores far below its neighbours'.
    rivals = (score[best][neighbours] * np.isfinite(apart_m)).max(axis=1)
    agreed = (support[best] > 0.5) & (score[best] > 0.6 * rivals)
    return where[agreed], shifts[best][agreed]


def _support(shifts: np.ndarray, tolerance: np.ndarray, neighbours: np.ndarray, apart_m: np.ndarray) -> np.ndarray:
    """For each box's candidate shifts (n, candidates, 3), how many of its neighbours have one much like it."""
    support = np.zeros(shifts.shape[:2])
    for neighbour, apart in zip(neighbours.T, apart_m.T, strict=True):
        spread = tolerance * (1 + apart.clip(max=OFFSET_RANGE_M) / OFFSET_RANGE_M) + 1e-9
        squares = ((shifts[:, :, None] - shifts[neighbour][:, None]) ** 2).sum(axis=-1)
        agreement = np.nan_to_num(np.exp(-0.5 * squares / spread[:, None, None] ** 2)).max(axis=2)
        support += agreement * np.isfinite(apart)[:, None]
    return support


def nearest(points: np.ndarray, queries: np.ndarray, count: int, within: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the `count` points nearest to each query, and their distances; infinite where there is none."""
    from scipy.spatial import KDTree

    found, distance = np.zeros((len(queries), count), int), np.full((len(queries), count), np.inf)
    known, asked = (np.flatnonzero(np.isfinite(xyz).all(axis=1)) for xyz in (points, queries))
    if len(known):
        tree = KDTree(points[known], balanced_tree=False)
        distance[asked], rows = tree.query(queries[asked], range(1, count + 1), distance_upper_bound=within)
        found[asked] = known[rows % len(known)]
    return found, distance


def first_come(ones: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of candidate pairs in order of preference, each whose two boxes are both still free."""
    taken, free = np.zeros(len(ones), bool), np.arange(len(ones))
    while len(free):
        firsts = free[~pd.Index(ones[free]).duplicated() & ~pd.Index(others[free]).duplicated()]
        taken[firsts] = True
        free = free[~np.isin(ones[free], ones[firsts]) & ~np.isin(others[free], others[firsts])]
    return ones[taken], others[taken]


def _hashed(texts: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(np.where(pd.isna(texts), "", texts))
