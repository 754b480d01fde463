"""Which cells are cloud: it is white, it hides the ground's fine detail, and its edge is soft."""

import cv2
import numpy as np

from rspipe.clouds.arrays import grown, narrowed, patches, quantile, share_around, wide_parts, widened

# Clear ground lies near a line of blue against red, and cloud above it: the haze-optimised transform of Zhang et al.
# (2002). These are its slope, and heights above it (docs/clouds.md says where each number comes from).
_BLUE_PER_RED = 0.35
_CLEAR, _THIN, _EDGE, _THICK, _MOST_HAZE = 0.1, 0.12, 0.14, 0.17, 0.06
_SAND_RED_PER_BLUE, _BRIGHTEST_SAND_BLUE = 1.25, 0.35
_WATER_NIR = 0.1
_SNOW_DIP = 0.03  # of NIR below red: ice grains absorb NIR, and droplets are too small to
_FRESH_DIP, _FRESH_RED = 0.008, 0.6  # fine grains absorb little; but a cloud as bright is brighter still in NIR
_THROUGH_VAPOUR = 0.93  # fine sensors have a wide NIR band, in which water vapour dims a cloud too
_LOW_SUN_GREEN, _FLAT = 0.92, 0.02
_SMOOTH = 0.016  # detail as a share of NIR
_SNOWY_SHARE = 0.25
_SHARP = 0.022  # detail as a share of an edge's height: a step gives 0.04, and a slope of 15 m about 0.012
_SHARP_SHARE, _FEWEST_SHARP, _LEAST_STEP = 0.7, 4, 0.1
_SMALLEST, _SMALLEST_OVER_SNOW, _FRINGE, _AROUND = 1, 10, 3, 20  # radii, in cells


def cloud_cells(toa: np.ndarray, valid: np.ndarray, detail: np.ndarray | None) -> np.ndarray:
    """From top-of-atmosphere reflectance (band, row, col). Without `detail`, colour alone decides."""
    blue, _, red, nir = toa
    haze = blue - _BLUE_PER_RED * red
    is_sand = (red > _SAND_RED_PER_BLUE * blue) & (blue < _BRIGHTEST_SAND_BLUE)
    dip = cv2.blur(red * (1 if detail is None else _THROUGH_VAPOUR) - nir, (3, 3))
    is_snow = (dip > _SNOW_DIP) | (dip > _FRESH_DIP) & (red > _FRESH_RED) & (detail is None)
    may_be_cloud = valid & (nir > _WATER_NIR) & ~is_sand & ~is_snow
    if detail is None:
        return (share_around(may_be_cloud & (haze > _THIN) & ~_is_snowfield(toa), 1) > 0.4) & valid
    rough = valid & (detail > _SMOOTH * nir)
    if rough.any():  # haze through which the ground shows its detail is no cloud
        haze -= np.clip(quantile(haze[rough], 0.5) - _CLEAR, 0, _MOST_HAZE)
    cores = _cores(may_be_cloud & (haze > _THICK), rough, valid)
    if not cores.any():
        return cores
    cloud = grown(cores, may_be_cloud & (haze > _EDGE), _FRINGE)
    cloud &= ~_sharp_edged(cloud, toa, valid, detail)
    # A cell beside thick cloud holds some of it, though too little to show in its mean.
    return cloud | widened(cloud, 1) & valid & (cv2.blur(haze, (3, 3)) > _EDGE)


def _is_snowfield(toa: np.ndarray) -> np.ndarray:
    """A low sun, whose long way through the ozone dims green, shows a cloud's relief. What stays flat is snow."""
    blue, green, red, nir = toa
    mean = cv2.blur(nir, (_AROUND + 1,) * 2)
    is_flat = cv2.blur(np.square(nir - mean), (_AROUND + 1,) * 2) < np.square(_FLAT * mean)
    return is_flat & (green < _LOW_SUN_GREEN * (blue + red) / 2)


def _cores(white: np.ndarray, rough: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """A cloud shows detail only at its edge. White ground shows it throughout, so there a smooth patch must be wide."""
    smooth, inner = white & ~rough, narrowed(white, 2)
    cores = widened(narrowed(smooth | ~valid, _SMALLEST) & smooth, _SMALLEST) & smooth
    snowy = share_around(inner & rough, _AROUND) > _SNOWY_SHARE * share_around(inner, _AROUND) + 0.01
    if snowy.any():
        cores &= ~snowy | grown(wide_parts(smooth, _SMALLEST_OVER_SNOW), cores, _SMALLEST_OVER_SNOW)
    return cores


def _sharp_edged(cloud: np.ndarray, toa: np.ndarray, valid: np.ndarray, detail: np.ndarray) -> np.ndarray:
    """Those patches that end within a pixel or two, as a roof or a salt pan does.

    The edge is judged near its top, where a cloud already hides the detail of the ground.
    """
    around, (blue, _, _, nir) = np.ones((5, 5), np.uint8), toa
    high = cv2.dilate(blue, around)
    step = high - cv2.erode(blue, around)
    edge = cloud & ~narrowed(cloud, 2) & (blue > high - 0.5 * step) & (blue < high - 0.1 * step)
    height = np.maximum(step, cv2.morphologyEx(nir, cv2.MORPH_GRADIENT, around))
    count, patch = patches(cloud)
    sharp = edge & (step > _LEAST_STEP) & (detail > _SHARP * height)
    cut = cloud & ~narrowed(valid, 2)  # too little of such a patch's outline may show
    edges, sharps, cuts = (np.bincount(patch[each], minlength=count) for each in (edge, sharp, cut))
    return ((sharps >= np.maximum(_SHARP_SHARE * edges, _FEWEST_SHARP)) & (cuts == 0))[patch]
