"""The areas on the page's map: the ground that each scene saw clear, and the regions."""

from typing import Any

import numpy as np
import shapely

from rspipe.core.crs import LONLAT, reproject
from rspipe.inventory.absence import covering
from rspipe.inventory.computed import Inventory
from rspipe.inventory.share import seen_shares
from rspipe.inventory.table import objects
from rspipe.review.places import Rings, is_geographic

_MOST_POINTS = 100_000
"""In the outlines of one kind, which the map draws again whenever it moves."""


def clear_rings(inventory: Inventory, scenes: list[str], rings: Rings) -> list[list[Any]]:
    """For each of `scenes`, those of the ground on which it proves absence."""
    found = {name: scene.coverage for name, scene in covering(inventory.evidence).items()}
    shapes = objects(each.clear if (each := found.get(name)) and each.proves_absence else None for name in scenes)
    return list(map(rings, _simplified(shapes)))


def region_data(inventory: Inventory, rings: Rings) -> dict[str, Any]:
    """The `regions`, and the share that was seen clear of all of them; or without any, of the scenes' footprints."""
    if regions := inventory.evidence.regions:
        each = zip(regions.names, _simplified(regions.shapes), regions.seen_share, strict=True)
        rows = [{"name": name, "rings": rings(shape), "seen_share": share} for name, shape, share in each]
        areas = shapely.area(regions.shapes) * np.cos(np.radians(shapely.get_y(shapely.centroid(regions.shapes))))
        return {"regions": rows, "since": regions.since, "seen_share": np.average(regions.seen_share, weights=areas)}
    share = None
    if is_geographic(inventory.boxes) and inventory.coverage is not None:
        footprints = reproject(inventory.scenes.geometry.to_numpy(), inventory.scenes.crs, LONLAT, bend=False)
        share = seen_shares(objects([shapely.union_all(shapely.make_valid(footprints))]), inventory.evidence)[0]
    return {"regions": [], "since": None, "seen_share": share}


def _simplified(shapes: np.ndarray) -> np.ndarray:
    if shapely.get_num_coordinates(shapes).sum() <= _MOST_POINTS:
        return shapes
    return shapely.simplify(shapes, np.nansum(shapely.length(shapes)) / _MOST_POINTS / 2, preserve_topology=False)
