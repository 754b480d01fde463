"""Which row of a register is which turbine, one to one."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from rspipe.core import ground
from rspipe.inventory.comparison.offsets import Turbines, shifts_to
from rspipe.inventory.matching import FOOT_REACH_M, nearest

_ERRORS_REACHED = 1.5
"""A normal error is within 1.5 times its radius of nine in ten 199 times in 200."""

_LEAST_REACH_M = 10
_BATCH = 500


def turbines_of(boxes: pd.DataFrame, register_error_m: float) -> Turbines:
    """What pairing needs to know of an inventory's rows."""
    lonlat = boxes[["lon", "lat"]].to_numpy(float)
    error_m = np.hypot(boxes["position_error_m"].fillna(0).to_numpy(float), register_error_m)
    xyz = ground.geocentric_m(lonlat)
    apart_m = nearest(xyz, xyz, 3, np.inf)[1]
    # A turbine that was found twice is not its own neighbour.
    spacing_m = np.fmax(apart_m[:, 1], np.nan_to_num(apart_m[:, 2], posinf=0) / 2)
    seen_in = pd.factorize(boxes["seen_in" if "seen_in" in boxes else "scene"])[0]
    return Turbines(lonlat, error_m, np.fmax(FOOT_REACH_M, _ERRORS_REACHED * error_m), spacing_m, seen_in)


def pair(turbines: Turbines, register: np.ndarray, offsets: np.ndarray, distance_m: float | None) -> np.ndarray:
    """The register's row for each turbine, or -1. With its offset taken out, it lies within `distance_m` if given."""
    reach_m = np.full(len(offsets), distance_m) if distance_m else turbines.reach_m
    rows, shifts = shifts_to(turbines.lonlat, register, offsets, 6, 1.01 * reach_m.max(initial=1))
    apart_m = np.abs(shifts)
    if not (is_near := apart_m[:, 0] <= reach_m).any():
        return np.full(len(offsets), -1)
    is_close_set = is_near & (turbines.spacing_m < 2 * reach_m)  # only among those does the scatter matter
    scatter_m = max(float(np.median(apart_m[is_close_set if is_close_set.any() else is_near, 0])), 1)
    if not distance_m:  # or a turbine that is not registered would take the row of its missing neighbour
        reach_m = np.fmin(reach_m, np.fmax(turbines.spacing_m / 2, max(3 * scatter_m, _LEAST_REACH_M)))
    own, slots = np.nonzero(apart_m <= reach_m[:, None])

    def cost(metres: np.ndarray) -> np.ndarray:
        """Quadratic within the scatter. Beyond that it flattens, so no close pair is parted to make two far ones."""
        return 1 + np.log1p((metres / scatter_m) ** 2)

    # Each turbine also has a row of its own beyond the register's, which stands for none.
    every = np.arange(len(offsets))
    costs = np.concatenate([cost(apart_m[own, slots]), cost(1.01 * reach_m)])
    places = np.concatenate([own, every]), np.concatenate([rows[own, slots], len(register) + every])
    chosen = _cheapest(csr_array((costs, places)))
    return np.where(chosen < len(register), chosen, -1)


def _cheapest(costs: csr_array) -> np.ndarray:
    """A column for each row. The solver's time is quadratic, so it gets batches of rows that share no column."""
    rivals = connected_components(costs @ costs.T, directed=False)[1]
    batches = (np.cumsum(np.bincount(rivals)) // _BATCH)[rivals]
    chosen = np.empty(len(rivals), int)
    for batch in np.unique(batches):
        part = costs[batches == batch]
        columns, renumbered = np.unique(part.indices, return_inverse=True)
        part = csr_array((part.data, renumbered.astype(np.int32), part.indptr.astype(np.int32)))
        chosen[batches == batch] = columns[min_weight_full_bipartite_matching(part)[1]]
    return chosen
