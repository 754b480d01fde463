"""The ground that a scene saw clear, and whether a turbine that it does not show there is absent."""

from dataclasses import replace

import numpy as np
import shapely

from rspipe.clouds.boxes import HIDDEN, hidden_shares
from rspipe.clouds.cells import cell_grid
from rspipe.clouds.mask import find_clouds, has_colours
from rspipe.clouds.polygons import clear_ground
from rspipe.core.boxes import corners_of
from rspipe.core.cloud_mask import CLEAR, CloudMask
from rspipe.core.crs import is_on_earth, reproject, transform
from rspipe.core.detections import Detections
from rspipe.core.image import Image
from rspipe.geometry.references import pixel_size_m

_COARSEST = 2.6
"""In pixels of the model: 2 m for `turbines`. On coarser images it misses too many for a miss to mean anything."""


def with_coverage(found: Detections, image: Image, model_m: float | None, threads: int | None) -> Detections:
    """`found`, with the ground that `image` saw clear and the share of each box that it did not.

    Without a cloud mask only an 8-bit orthophoto proves absence, since those are flown under a clear sky.
    """
    crs = image.grid.crs
    if not is_on_earth(crs):
        return found
    pixel_m, mask = pixel_size_m(image.grid), image.acquisition.clouds
    if not mask and has_colours(image) and image.radiometry in ("sr", "toa"):
        mask = find_clouds(image, pixel_m, threads, image.scale)
    if mask:
        corners = corners_of(found.boxes.geometry)
        shares = hidden_shares(mask, transform(corners, crs, mask.grid.crs))
        found = replace(found, boxes=found.boxes.assign(**{HIDDEN.name: shares}))
    elif image.radiometry == "display":  # a collar or a hole proves nothing
        cells = cell_grid(image.grid, pixel_m)
        mask = CloudMask(cells, image.valid(image.read(cells)) * np.uint8(CLEAR))
    else:
        return found.with_coverage(image.footprint, proves_absence=False)
    clear = reproject(clear_ground(mask, reproject(image.footprint, crs, mask.grid.crs)), mask.grid.crs, crs)
    is_fine = not model_m or pixel_m <= _COARSEST * model_m
    return found.with_coverage(shapely.make_valid(clear, method="structure"), proves_absence=is_fine)
