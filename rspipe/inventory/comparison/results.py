"""The table of a comparison: a row for each turbine that is present, and for each other row of the register."""

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from rspipe.core import ground
from rspipe.core.columns import Column
from rspipe.core.crs import LONLAT
from rspipe.inventory.comparison.objects import SHOWN
from rspipe.inventory.comparison.register import Register
from rspipe.inventory.schema import added_columns, folded

RESULTS = MATCHED, UNREGISTERED, MISSING, UNSEEN = "matched", "unregistered", "missing", "unseen"

COLUMNS = (
    Column("result", "Result", ", ".join(f"`{name}`" for name in RESULTS), dtype="str"),
    Column("distance_m", "Distance", "From the turbine to its row, with no offset taken out", "m"),
    Column("register_row", "Register's row", "As a spreadsheet counts it; a vector file's from 1", dtype="Int64"),
)

_CAN_BE_EMPTY = {"i": "Int64", "u": "Int64", "b": "boolean"}
_OF_FORMATS = ("fid", "geom", "geometry", "wkt")


def tabulate(
    boxes: pd.DataFrame, is_present: np.ndarray, register: Register, partners: np.ndarray, was_seen: np.ndarray
) -> GeoDataFrame:
    """In the register's order, and then the unregistered turbines.

    Args:
        partners: For each of `boxes`, its row of the register or -1.
        was_seen: For each row of the register, whether its ground was seen clear.
    """
    owners = np.full(len(register.rows), -1)
    owners[partners[partners >= 0]] = np.flatnonzero(partners >= 0)
    unregistered = np.flatnonzero(is_present & (partners < 0))
    turbines = np.concatenate([owners, unregistered])
    rows = np.concatenate([np.arange(len(owners)), np.full(len(unregistered), -1)])
    stands, is_missing = np.append(is_present, False)[turbines], was_seen[rows] | (turbines >= 0)
    feet = np.vstack([boxes[["lon", "lat"]].to_numpy(float), [np.nan, np.nan]])[turbines]
    listed = np.vstack([register.lonlat, [np.nan, np.nan]])[rows]
    lonlat = np.where(stands[:, None], feet, listed).round(8)
    ours = {
        "result": np.select([rows < 0, stands, is_missing], [UNREGISTERED, MATCHED, MISSING], UNSEEN),
        "distance_m": np.hypot(*ground.east_north_m(listed, feet).T).round(1),
        "register_row": pd.Series(register.rows, dtype="Int64").array.take(rows, allow_fill=True),
        "lon": lonlat[:, 0],
        "lat": lonlat[:, 1],
    }
    cells = boxes[[name for name in SHOWN if name in boxes]]
    cells = cells.assign(**{name: pd.array(boxes[name].tolist()) for name in added_columns(boxes)})
    table = pd.DataFrame(ours)
    for prefix, part, numbers in (("inventory_", cells, turbines), ("register_", register.table, rows)):
        part = part.astype({name: _CAN_BE_EMPTY[kind] for name in part if (kind := part[name].dtype.kind) in "iub"})
        for name, values in part.reindex(numbers).items():
            while folded(name) in (*map(folded, table), *_OF_FORMATS):
                name = prefix + name
            table[name] = values.array
    return GeoDataFrame(table, geometry=shapely.points(lonlat), crs=LONLAT)
