"""The ground that a scene saw clear, and whether a turbine that it does not show there is absent."""

from rspipe.core.crs import is_on_earth
from rspipe.core.detections import Detections
from rspipe.core.image import Image
from rspipe.detection.scale import model_grid

_COARSEST = 2.1
"""In pixels of the model. On coarser images it misses too many turbines for a miss to mean anything."""


def with_coverage(found: Detections, image: Image, model_m: float | None) -> Detections:
    """Without a cloud mask only an 8-bit orthophoto proves absence, since those are flown under a clear sky."""
    if not is_on_earth(image.grid.crs):
        return found
    pixel_m = model_grid(image, None, None)[1]
    is_fine = not (model_m and pixel_m) or pixel_m <= _COARSEST * model_m
    return found.with_coverage(image.footprint, proves_absence=is_fine and image.radiometry == "display")
