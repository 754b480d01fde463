"""One place on several dates, as scenes that know what they saw clear."""

from dataclasses import replace

import geopandas
import numpy as np
import pandas as pd
import shapely

from rspipe.inventory.geopackage import write_geopackage
from tests.support.inventory import ORIGIN, row_of, scene, turbines
from tests.support.review import chip

FEET = row_of(6, 400)


def seen(year, which=range(6), *, cloud=None, weak=(), shift=(0, 0), proves=True, feet=FEET, name=None, **sun):
    """A scene of 1 June that shows `which` of the `feet`. `cloud` is a shape, and `weak` are more of the feet."""
    image = scene(name or f"y{year}", f"{year}-06-01", **sun)
    found = turbines(feet[list(which)] + shift, image=image).with_facts({"recipe": {}})
    found = replace(found, chips=dict.fromkeys(found.boxes["id"], chip(year % 256)))
    clear = image.footprint if cloud is None else image.footprint - cloud
    return found.with_coverage(clear, proves_absence=proves).with_weak(feet[list(weak)] + shift)


def into(folder, *results):
    """Write each as `run` would."""
    folder.mkdir(exist_ok=True)
    for found in results:
        write_geopackage(found, folder / f"{found.scenes['scene'].iloc[0]}.gpkg")
    return folder


def over(foot, radius_m=200):
    return shapely.Point(foot).buffer(radius_m)


def west_to_east(boxes, column="change"):
    return [None if pd.isna(each) else each for each in boxes.sort_values("lon")[column].astype(object)]


def counties(names=("西县", "东县"), **columns):
    """Two areas of 10 by 10 km. The border runs between the third turbine and the fourth. Scenes see 60% and 40%."""
    x, y = ORIGIN + np.array([1000, 0])
    shapes = [shapely.box(west, y - 5000, west + 10_000, y + 5000) for west in (x - 10_000, x)]
    return geopandas.GeoDataFrame({"name": names, **columns}, geometry=shapes, crs=32646)
