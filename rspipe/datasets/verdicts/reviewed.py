"""The verdicts in an inventory, scene by scene. Each scene gets the boxes as they lay in its own pixels."""

import logging
from collections.abc import Generator
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from rspipe.core import boxes
from rspipe.core.crs import LONLAT, is_on_earth, transform
from rspipe.core.errors import InputError
from rspipe.core.image import Image
from rspipe.core.progress import track
from rspipe.datasets.labels.sets import CUT, FALSE, TURBINE, UNREVIEWED
from rspipe.datasets.labels.table import listed
from rspipe.datasets.verdicts.imagery import Imagery
from rspipe.datasets.verdicts.sites import Marks, Site, cut_sites
from rspipe.inventory.computed import Inventory
from rspipe.inventory.evidence import DRAWN
from rspipe.inventory.folder import read_inventory
from rspipe.settings.training import TrainSettings

log = logging.getLogger(__name__)

_COLUMNS = ["id", "scene", "class", "review", "geometry", "lon", "lat", "image_col", "image_row"]


def reviewed_sites(settings: TrainSettings, model_m: float) -> Generator[Site, None, None]:
    """Those of the inventory `settings.data`, from the scene with the most corrections on."""
    inventory = read_inventory(settings.data)
    table, scenes = _verdicts(inventory, settings.data), inventory.evidence.scenes
    judged = table[table["verdict"].isin([TURBINE, FALSE])]
    names = list(judged.groupby("scene")["is_correction"].sum().sort_values(ascending=False, kind="stable").index)
    if not names:
        raise InputError(settings.data, "holds no verdicts; confirm boxes or mark them false, with rspipe review")
    names += [name for name in inventory.scenes["scene"] if settings.complete and name not in names]
    imagery = Imagery(settings.data, settings.images, settings.bands, len(scenes))
    for name in track(names, "Reading scenes", len(names)):
        rows, facts = table[table["scene"] == name], scenes[name].facts
        if is_on_earth(inventory.boxes.crs):  # an object of another date may or may not stand on this one
            others = table[~table["id"].isin(rows["id"])].drop_duplicates("id")
            others = others[shapely.intersects(others["geometry"].to_numpy(), scenes[name].footprint)]
            rows = pd.concat([rows, others.assign(verdict=CUT, image_col=np.nan)])
        with imagery.open(name, facts) as (image, lost):
            outlines = _in_image(rows, inventory, image, lost)
            marks = Marks(outlines, *(rows[column].to_numpy() for column in ("verdict", "id", "is_correction")))
            given_m = settings.resolution_m or facts.get("resolution_m")
            yield from cut_sites(image, marks, model_m, given_m, settings.complete)


def _verdicts(inventory: Inventory, path: Path) -> pd.DataFrame:
    """A row for each sighting, and for each shape that an analyst drew or moved, which needs no other verdict."""
    placed = inventory.evidence.cells.get("geometry", {}).keys()
    shapes = pd.DataFrame(inventory.boxes[inventory.boxes["id"].isin(placed)])[_COLUMNS].assign(image_col=np.nan)
    shapes = shapes[shapely.get_num_coordinates(shapes["geometry"].to_numpy()) > 0]
    shapes["scene"] = [_scene_of(row.scene, row.geometry, inventory) for row in shapes.itertuples()]
    if len(homeless := shapes["id"][shapes["scene"].isna()]):
        log.warning("Left out, because they lie in no scene or their `scene` is empty: id %s", listed(homeless))
    seen = inventory.sightings[inventory.sightings["state"] != DRAWN][_COLUMNS]
    table = pd.concat([shapes, seen]).drop_duplicates(["id", "scene"])
    table = table[table["scene"].isin(inventory.evidence.scenes)]
    if table["class"].nunique() > 1:
        table = table[table["class"].isna() | table["class"].str.contains("turbine", case=False)]
        if table.empty:
            raise InputError(path, "holds no turbines; for other objects, make a training set with rspipe tile")
    is_false, is_placed = (table["review"] == FALSE).to_numpy(bool), table["id"].isin(placed).to_numpy()
    is_turbine = (table["review"] == "confirmed").to_numpy(bool) | is_placed
    verdict = np.select([is_false, is_turbine], [FALSE, TURBINE], UNREVIEWED)
    return table.assign(verdict=verdict, is_correction=is_false | is_placed)


def _scene_of(stated: object, shape: shapely.Geometry, inventory: Inventory) -> str | None:
    """A turbine that was drawn in a merged file stands in the latest scene there, if in any."""
    scenes = inventory.scenes
    if stated in set(scenes["scene"].dropna()):
        return str(stated)
    under = scenes[scenes.intersects(shape)]
    if under.empty or (len(under) > 1 and scenes.crs is None):
        return None
    return under.reindex(columns=["scene", "date"]).sort_values("date", na_position="first")["scene"].iloc[-1]


def _in_image(rows: pd.DataFrame, inventory: Inventory, image: Image, lost: list[str]) -> np.ndarray:
    """Outlines on the image's map. If a product is placed otherwise now, each moves with the nearest sighting."""
    shapes, crs = rows["geometry"].to_numpy(), inventory.boxes.crs
    if (crs is None) != (image.grid.crs is None):
        raise InputError(image.name, "is not the image that was searched: only one of them has georeferencing")
    outlines = np.repeat(shapely.get_coordinates(shapely.centroid(shapes))[:, None], 4, axis=1)
    has_area = shapely.area(shapes) > 0
    outlines[has_area] = boxes.enclosing(shapes[has_area])
    outlines = transform(outlines, crs, image.grid.crs) if is_on_earth(crs) else outlines

    camera, terrain = image.acquisition.camera, image.acquisition.terrain
    seen = rows[["lon", "lat", "image_col", "image_row"]].dropna().to_numpy(float)
    if camera and terrain and len(seen):
        lonlat = seen[:, :2]
        for _ in range(8):
            lonlat = np.column_stack(camera.to_ground(seen[:, 2], seen[:, 3], terrain.height_m(*lonlat.T)))
        then, now = (transform(each, LONLAT, image.grid.crs) for each in (seen[:, :2], lonlat))
        return outlines + (now - then)[KDTree(then).query(outlines.mean(axis=1))[1], None]
    if lost:
        cause = f"was placed with a {' and '.join(lost)} that cannot be found"
        raise InputError(image.name, f"{cause}; preprocess it with that, and name the raster with --images")
    return outlines
