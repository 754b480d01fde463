"""Groups of neighbouring turbines. A turbine keeps its farm, also when a later one links that farm to another."""

import numpy as np
import pandas as pd

from rspipe.core import ground
from rspipe.inventory.matching import nearest
from rspipe.inventory.table import Table, codes

LINK_M = 2000.0
"""The widest gap within a farm. The rows of a large one stand a kilometre or more apart."""

_CELL_M = 200.0


def assign_farms(cells: Table, is_counted: np.ndarray, last: float) -> np.ndarray:
    """Each object's `farm`, with one for those that have none yet. New farms are numbered after `last`.

    Only what `is_counted` can make or link a farm. Any other box belongs to one that it lies in.
    """
    farms, xyz = cells["farm"].copy(), ground.geocentric_m(np.column_stack([cells["lon"], cells["lat"]]))
    kinds, names = codes(cells["class"])
    is_turbine = np.append([("turbine" in name.lower()) for name in names], True).astype(bool)[kinds]
    is_turbine &= np.isfinite(xyz[:, 0])
    is_member = is_turbine & is_counted
    if len(new := np.flatnonzero(is_member & np.isnan(farms))):
        old, groups = np.flatnonzero(is_member & ~np.isnan(farms)), _linked(xyz[new])
        found, apart_m = nearest(xyz[old], xyz[new], 1, np.inf)
        joins = np.isin(groups, groups[apart_m[:, 0] <= LINK_M])
        farms[new[joins]] = farms[old[found[joins, 0]]]
        farms[new[~joins]] = np.nanmax(farms, initial=last) + 1 + pd.factorize(groups[~joins])[0]
    if len(others := np.flatnonzero(is_turbine & np.isnan(farms))):
        found, apart_m = nearest(xyz[is_member], xyz[others], 1, LINK_M)
        is_near = np.isfinite(apart_m[:, 0])
        farms[others[is_near]] = farms[is_member][found[is_near, 0]]
    return farms


def _linked(xyz: np.ndarray) -> np.ndarray:
    """A number for each chain of neighbours. One point stands for a cell, since small turbines stand by thousands."""
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    _, firsts, cells = np.unique(xyz // _CELL_M, axis=0, return_index=True, return_inverse=True)
    pairs = KDTree(xyz[firsts]).query_pairs(LINK_M, output_type="ndarray")
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(firsts),) * 2)
    return csgraph.connected_components(links, directed=False)[1][cells]
