"""How far a register lies off an inventory: as a whole, and farm by farm.

A row of turbines that stand closer than that offset also fits when slipped by one turbine. Only its ends and its
irregularities tell the two apart, so a shift is judged by a whole farm, and not by a turbine's neighbours as in
`matching`. Shifts are complex numbers: metres east, plus i times metres north, from a turbine to a register's row.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from rspipe.core import ground
from rspipe.inventory.matching import nearest

FARTHEST_M = 1500
"""The largest common offset that is looked for. Baidu's BD-09 lies over a kilometre off."""

_FEWEST = 3
"""So many turbines must agree on a shift."""

_SAMPLES, _SAMPLE_SIZE, _MOST_IN_GROUP = 7, 200, 1000
_PROPOSALS, _MOST_VOTERS = 8, 500
_REGISTER_ERROR_M = 20
_CUBE_M = 1000


class Turbines(NamedTuple):
    """An inventory's turbines.

    Attributes:
        reach_m: How far from each its row may lie, by the stated errors.
        spacing_m: How far it stands from its neighbours.
        seen_in: Equal for those that the same scenes placed.
    """

    lonlat: np.ndarray
    error_m: np.ndarray
    reach_m: np.ndarray
    spacing_m: np.ndarray
    seen_in: np.ndarray

    def at(self, rows: np.ndarray) -> "Turbines":
        """Some of them."""
        return Turbines(*(values[rows] for values in self))


def shifts_to(
    lonlat: np.ndarray, register: np.ndarray, offsets: np.ndarray | complex, count: int, within_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` rows nearest to each place plus its offset, and the shift that is left to each; else infinite."""
    start = moved(lonlat, offsets)
    rows, distance_m = nearest(ground.geocentric_m(register), ground.geocentric_m(start), count, within_m)
    shifts, (own, slots) = np.full(rows.shape, np.inf, complex), np.nonzero(np.isfinite(distance_m))
    shifts[own, slots] = ground.east_north_m(register[rows[own, slots]], start[own]) @ [1, 1j]
    used = slots.max(initial=0) + 1
    return rows[:, :used], shifts[:, :used]


def moved(lonlat: np.ndarray, shifts: np.ndarray | complex) -> np.ndarray:
    """Places in degrees, after a shift."""
    return ground.moved(lonlat, np.stack([np.real(shifts), np.imag(shifts)], axis=-1))


def common_offset(turbines: Turbines, register: np.ndarray) -> complex:
    """The median over a few parts of the inventory, since an offset such as GCJ-02's changes from place to place."""
    xyz = ground.geocentric_m(turbines.lonlat)
    near = np.flatnonzero(np.isfinite(nearest(ground.geocentric_m(register), xyz, 1, FARTHEST_M)[1][:, 0]))
    offsets: list[complex] = []
    while len(near) and len(offsets) < _SAMPLES * _SAMPLE_SIZE:
        seed = near[np.random.default_rng(len(near)).integers(len(near))]
        near = near[np.argpartition(-xyz[near] @ xyz[seed], min(_SAMPLE_SIZE, len(near) - 1))]
        sample, near = turbines.at(near[:_SAMPLE_SIZE]), near[_SAMPLE_SIZE:]
        shifts = shifts_to(sample.lonlat, register, 0, 128, FARTHEST_M)[1]
        offsets += [_best_shift(shifts, sample)] * len(shifts)
    return sorted(offsets, key=abs)[len(offsets) // 2] if offsets else 0j


def farm_offsets(turbines: Turbines, register: np.ndarray, common: complex, distance_m: float | None) -> np.ndarray:
    """The offset at each turbine."""
    offsets = np.full(len(turbines.lonlat), common)
    shifts = shifts_to(turbines.lonlat, register, common, 16, 2 * turbines.reach_m.max(initial=1))[1]
    apart_m = np.abs(shifts)
    shifts[apart_m > 2 * turbines.reach_m[:, None]] = np.inf
    # Where each turbine has one row at most, and that is well within its reach, there is nothing to decide.
    plain_m = np.fmin(turbines.spacing_m / 4, np.fmin(turbines.reach_m, distance_m or np.inf))
    is_open = (np.isfinite(shifts) & (apart_m > plain_m[:, None])).any(axis=1)
    for group in _groups(turbines, is_open):
        offsets[group] += _best_shift(shifts[group] - (offsets[group] - common)[:, None], turbines.at(group))
    return offsets


def _groups(turbines: Turbines, is_open: np.ndarray) -> Iterator[np.ndarray]:
    """The turbines of each farm in which any `is_open`, and then those of each part that other scenes placed."""
    # A farm is the turbines in cubes that touch each other.
    cubes = (ground.geocentric_m(turbines.lonlat) // _CUBE_M).astype(int)
    _, firsts, owners = np.unique(cubes @ [2**40, 2**20, 1], return_index=True, return_inverse=True)
    touching = KDTree(cubes[firsts]).query_pairs(1, p=np.inf, output_type="ndarray")
    links = coo_array((np.ones(len(touching)), touching.T), shape=(len(firsts), len(firsts)))
    farms = connected_components(links, directed=False)[1][owners]
    rows = np.flatnonzero(np.isin(farms, farms[is_open]))
    rows = rows[np.lexsort([turbines.lonlat[rows, 1], farms[rows]])]
    for farm in np.split(rows, np.flatnonzero(np.diff(farms[rows])) + 1):
        parts = [farm[turbines.seen_in[farm] == each] for each in set(turbines.seen_in[farm])]
        for group in [farm, *parts] if len(parts) > 1 else [farm]:
            if len(group) >= _FEWEST:
                yield from np.array_split(group, len(group) // _MOST_IN_GROUP + 1)


def _best_shift(shifts: np.ndarray, turbines: Turbines) -> complex:
    """The shift that brings most turbines onto a row, given the `shifts` (n, k) from each to the rows around it."""
    tolerance_m = float(np.clip(np.median(turbines.spacing_m) / 3, 5, 40))
    shifts = shifts[:, np.isfinite(shifts).any(axis=0)]
    if not shifts.size:
        return 0j
    proposals = _proposals(shifts[np.isfinite(shifts)], tolerance_m)
    for _ in range(3):  # each moves to the middle of the shifts that agree with it
        left = shifts - proposals[:, None, None]
        left = np.take_along_axis(left, np.abs(left).argmin(axis=2)[..., None], 2)[..., 0]
        count = (agrees := np.abs(left) < tolerance_m).sum(axis=1)
        left = np.where(agrees, left, 0)
        proposals = proposals + left.sum(axis=1) / count.clip(1) * (count >= _FEWEST)
    # In turbines: a tight fit is worth up to two more, and a shift that the stated errors do not explain costs one.
    scatter = np.sqrt((np.abs(left) ** 2).sum(axis=1) / count.clip(1)) / tolerance_m
    expected_m = np.hypot(turbines.error_m.mean(), _REGISTER_ERROR_M)
    score = count + 2 * (1 - scatter) * (count > 0)
    # Planned turbines often continue a row of standing ones, so a long shift has to fit twice as well.
    is_long = np.abs(proposals) > 2 * turbines.reach_m.mean()
    score = score / (1 + is_long) - np.log1p(np.abs(proposals / expected_m) ** 2).clip(max=1.25)
    is_possible = (count >= np.where(is_long, max(_FEWEST, len(shifts) / 3), _FEWEST)) | (proposals == 0)
    return complex(proposals[np.where(is_possible, score, -np.inf).argmax()])


def _proposals(shifts: np.ndarray, tolerance_m: float) -> np.ndarray:
    """No shift, and the commonest few that differ from each other."""
    voters = shifts[np.argsort(np.abs(shifts))][:: len(shifts) // _MOST_VOTERS + 1]
    tree = KDTree(shifts.view(float).reshape(-1, 2))
    votes = tree.query_ball_point(voters.copy().view(float).reshape(-1, 2), tolerance_m, return_length=True)
    proposals = [0j]
    while votes.max() >= _FEWEST and len(proposals) <= _PROPOSALS:
        proposals.append(voters[votes.argmax()])
        votes[np.abs(voters - proposals[-1]) < 1.5 * tolerance_m] = 0
    return np.array(proposals)
