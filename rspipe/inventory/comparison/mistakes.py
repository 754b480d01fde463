"""Coordinates that can be read, but are not what they claim to be."""

import logging
from pathlib import Path

import numpy as np

from rspipe.core import ground
from rspipe.core.errors import InputError
from rspipe.inventory.comparison.offsets import FARTHEST_M, Turbines
from rspipe.inventory.matching import nearest

log = logging.getLogger(__name__)

_USUAL_M = 100
_MOST_M = 200
"""No scene that `run` accepts lies farther out, and nor do China's datums of 1954 and 1980."""

_CHINA = (73, 18), (135, 54)


def check_axes(path: Path, register: np.ndarray, lonlat: np.ndarray) -> None:
    """West of 90° E a longitude passes for a latitude. So refuse a register that meets more turbines when swapped."""
    xyz = ground.geocentric_m(lonlat)
    as_given, swapped = (
        np.isfinite(nearest(xyz, ground.geocentric_m(each), 1, FARTHEST_M)[1]).sum()
        for each in (register, register[np.abs(register[:, 0]) <= 90, ::-1])
    )
    if swapped > as_given:
        raise InputError(path, "longitude and latitude are swapped, to judge by the turbines' places; exchange them")
    if len(lonlat) and not as_given:
        lon, lat = np.median(register, axis=0)
        log.warning("%s: no row lies near a turbine. Is %.3f, %.3f the right place?", path.name, lon, lat)


def checked_offset(path: Path, offset: complex, turbines: Turbines, distance_m: float | None) -> complex:
    """As much of a common offset as may be taken out. A long one is refused unless `distance_m` is given."""
    if abs(offset) <= max(_USUAL_M, np.median(turbines.reach_m) if offset else 0):
        return offset
    place = np.median(turbines.lonlat, axis=0)
    is_in_china = (_CHINA[0] < place).all() and (place < _CHINA[1]).all()
    cause = "GCJ-02 or BD-09 from a web map, or another datum" if is_in_china else "another datum"
    finding = f"its rows all lie about {abs(offset):.0f} m from their turbines, which looks like {cause}"
    is_allowed = abs(offset) <= max(_MOST_M, np.median(turbines.reach_m), distance_m or 0)
    if not (is_allowed or distance_m):
        enough_m = 100 * np.ceil(1.2 * abs(offset) / 100)
        raise InputError(
            path, f"{finding}; give it in WGS 84 or CGCS2000, or accept that with --distance {enough_m:.0f}"
        )
    log.warning("%s: %s. That offset is %s", path.name, finding, "taken out" if is_allowed else "beyond --distance")
    return offset if is_allowed else 0j
