"""The clear ground of a mask as polygons, small enough to keep for thousands of scenes."""

import cv2
import numpy as np
import shapely
from rasterio.features import geometry_mask, shapes

from rspipe.clouds.arrays import narrowed
from rspipe.core.cloud_mask import CLEAR, NO_DATA, CloudMask
from rspipe.core.grid import Grid

_MOST_VERTICES = 5000
_EDGES_A_VERTEX = 5  # of cells, along a simplified outline
_TOLERANCE = 0.75  # of a cell, which turns steps into straight lines


def clear_ground(mask: CloudMask, footprint: shapely.Geometry) -> shapely.MultiPolygon:
    """`footprint` without what the mask hides. Broken cloud is drawn in larger cells, at the cost of clear ground."""
    hidden, grid = mask.to_the_edge().labels > CLEAR, mask.grid
    inside = geometry_mask([footprint], grid.shape, grid.transform, invert=True)
    gaps = mask.labels == NO_DATA
    # The cells along the footprint's edge lack data because it cuts them, and that outline is the better one.
    if (gaps & narrowed(np.pad(inside, 1), 2)[1:-1, 1:-1]).any():
        hidden |= gaps & inside
    hidden, grid = _coarse_enough(hidden, grid)
    # Cloud that reaches the grid's edge goes on beyond it, or simplifying would leave slivers there.
    hidden, grid = np.pad(hidden, 2, "edge"), grid.padded(2)
    outlines = [
        shapely.geometry.shape(each) for each, _ in shapes(hidden.view(np.uint8), hidden, transform=grid.transform)
    ]
    simple = shapely.simplify(shapely.MultiPolygon(outlines), _TOLERANCE * grid.resolution)
    parts = shapely.get_parts(footprint - shapely.make_valid(simple, method="structure"))
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 4 * grid.resolution**2]) if outlines else list(parts))


def _coarse_enough(hidden: np.ndarray, grid: Grid) -> tuple[np.ndarray, Grid]:
    """A larger cell is hidden if any part of it is."""
    coarse, factor = hidden, 1
    while sum(np.count_nonzero(np.diff(coarse, axis=axis)) for axis in (0, 1)) > _EDGES_A_VERTEX * _MOST_VERTICES:
        factor += 1
        block = np.ones((factor, factor), np.uint8)
        coarse = cv2.dilate(hidden.view(np.uint8), block, anchor=(0, 0))[::factor, ::factor].view(bool)
    return coarse, grid.coarsened(factor)
