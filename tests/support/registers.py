"""An inventory and a register from places in UTM zone 46."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

import rspipe
from rspipe.core.crs import LONLAT, transform
from tests.support.inventory import ORIGIN, scene, turbines


def degrees(places):
    return transform(np.reshape(places, (-1, 2)).astype(float), 32646, LONLAT)


def write_inventory(path, feet, error_m=30, clear=None, name="scene", date="2021-06-01"):
    """One scene's file. All within 5 km of the origin was seen clear, unless `clear` says what."""
    found = turbines(feet, image=scene(name, date))
    found = replace(found, boxes=found.boxes.assign(position_error_m=float(error_m)))
    clear = shapely.box(*ORIGIN - 5000, *ORIGIN + 5000) if clear is None else clear
    rspipe.write_geopackage(found.with_coverage(clear, proves_absence=True), path)
    return path


def write_register(path, places):
    lon, lat = degrees(places).T
    pd.DataFrame({"name": [f"T{n}" for n in range(len(lon))], "lon": lon, "lat": lat}).to_csv(path, index=False)
    return path


def pairs(comparison):
    """For each matched row of the register, counted from 0, its turbine, counted from 0."""
    matched = comparison.table.query("result == 'matched'")
    return dict(zip(matched["register_row"] - 2, matched["id"] - 1, strict=True))
