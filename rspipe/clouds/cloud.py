"""Which cells are cloud: it is white, and it hides the ground's fine detail."""

import cv2
import numpy as np

from rspipe.clouds.shapes import grown, narrowed, share_around, wide_parts

# Clear ground lies near a line of blue against red, and cloud above it: the haze-optimised transform of Zhang et al.
# (2002). The slope and the height of thin cloud were fitted to Landsat tiles (docs/clouds.md).
_BLUE_PER_RED, _THIN, _THICK = 0.35, 0.12, 0.17
_SAND_RED_PER_BLUE, _BRIGHTEST_SAND_BLUE = 1.25, 0.35
_WATER_NIR = 0.1
_SNOW_NIR_PER_RED = 0.93  # ice absorbs NIR, and droplets are too small to
_SMOOTH = 0.012  # detail as a share of NIR; about three times a sensor's noise
_SNOWY_SHARE = 0.25
# Radii, in cells.
_SMALLEST, _SMALLEST_OVER_SNOW, _FRINGE, _NEIGHBOURHOOD = 1, 10, 4, 20


def cloud_cells(toa: np.ndarray, valid: np.ndarray, detail: np.ndarray | None) -> np.ndarray:
    """From top-of-atmosphere reflectance (band, row, col). Without `detail`, colour alone decides."""
    blue, _, red, nir = toa
    haze = blue - _BLUE_PER_RED * red
    is_sand = (red > _SAND_RED_PER_BLUE * blue) & (blue < _BRIGHTEST_SAND_BLUE)
    is_snow = cv2.blur(nir, (3, 3)) < _SNOW_NIR_PER_RED * cv2.blur(red, (3, 3))
    thin = valid & (haze > _THIN) & (nir > _WATER_NIR) & ~is_sand & ~is_snow
    if detail is None:
        return (share_around(thin, 1) > 0.4) & valid
    white, rough = thin & (haze > _THICK), detail > _SMOOTH * nir
    smooth = white & ~rough
    cores = wide_parts(smooth, _SMALLEST)
    # A cloud shows detail only at its edge. White ground shows it throughout, with smooth patches in between.
    inner = narrowed(white | is_snow, 2)
    snowy = share_around(inner & rough, _NEIGHBOURHOOD) > _SNOWY_SHARE * share_around(inner, _NEIGHBOURHOOD) + 0.01
    if snowy.any():
        cores &= ~snowy | wide_parts(smooth | ~valid, _SMALLEST_OVER_SNOW)
    return grown(cores, thin, _FRINGE)
