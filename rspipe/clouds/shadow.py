"""Which cells are a cloud's shadow: they are dark, and a cloud stands between them and the sun.

The clouds' heights are unknown, so their outlines are moved until they fit the dark ground (as in Fmask, Zhu and
Woodcock 2012): first all together, which gives the direction, and then each along that direction.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from rspipe.clouds.arrays import grown, patches, quantile, share_around, wide_parts, widened

_DEEP, _DARK, _DIM = 0.07, 0.25, 0.7  # of sunlit ground's NIR, the band in which the sky gives the least light
_SUNLIT_QUANTILE = 0.7  # on a cloudy day half of the ground that shows may be shaded
_WATER_NIR, _WATER_NIR_PER_RED, _MOST_AIR_NIR = 0.06, 0.6, 0.05
_LEAST_FIT, _CLEARLY_BETTER = 0.1, 0.2  # in mean darkness
_CLOUDY_SHARE, _OVERCAST_SHARE = 0.02, 0.7
_SHADED_SHARE = 0.4
_SEARCH_SIDE, _MOST_POINTS, _MOST_STEPS = 256, 20_000, 120
_FRINGE, _LONGER, _AROUND = 1, 12, 30  # radii, in cells
_PART = 128  # cells: the parts of a wide cloud may be at different heights


@dataclass(frozen=True)
class Reach:
    """Where a cloud's shadow can lie, in cells: up to `farthest` away, and within `spread_deg` of `away` (col, row)."""

    farthest: float
    away: tuple[float, float] = (1, 0)
    spread_deg: float = 180


def shadow_cells(toa: np.ndarray, cloud: np.ndarray, valid: np.ndarray, reach: Reach) -> np.ndarray:
    """From top-of-atmosphere reflectance (band, row, col), and the cells of cloud."""
    (red, nir), ground = toa[2:], valid & ~cloud
    lit = ground & (nir > _WATER_NIR)
    if not (cloud.any() and lit.any()):
        return np.zeros_like(cloud)
    land = lit | ground & (nir > _WATER_NIR_PER_RED * red)
    air = min(quantile(nir[ground], 0.01), _MOST_AIR_NIR)
    light = (nir - air) / (quantile(nir[lit], _SUNLIT_QUANTILE) - air)
    darkness = land * (1.5 - 1.5 * light).clip(0, 1)
    # Against the ground around it, or a cloud would fit any lake or forest that is wide enough.
    darkness -= land * cv2.blur(darkness, (2 * _AROUND + 1,) * 2) / share_around(land, _AROUND).clip(1e-3)
    offset = _common_offset(cloud, land, darkness, reach)
    dark, cloud_share = land & (light < _DARK), np.count_nonzero(cloud) / np.count_nonzero(valid)
    if offset is None:  # under an overcast sky the gaps are too few to fit anything to
        return dark & (cloud_share > _OVERCAST_SHARE)
    cast = _cast(cloud, darkness, offset, reach.farthest)
    # On a cloudy day there is more cloud beyond the edge, so near that any wide dark patch may be its shadow.
    unknown = ~_moved(valid, offset) & (cloud_share > _CLOUDY_SHARE)
    dark &= ~_dark_anyway(dark, widened(cast, _FRINGE) | unknown)
    shadow = grown(cast & ground & (light < _DIM) | unknown & wide_parts(dark, 1), dark, _FRINGE)
    # A tall cloud casts a longer shadow than its outline.
    shadow = grown(shadow, dark & (light < _DEEP), _LONGER)
    return (shadow | (share_around(shadow, 1) > 0.5)) & ground


def _common_offset(cloud: np.ndarray, ground: np.ndarray, darkness: np.ndarray, reach: Reach) -> np.ndarray | None:
    """The (col, row) by which all the cloud is best moved onto dark ground; None if no move fits."""
    step = math.ceil(max(cloud.shape) / _SEARCH_SIDE)
    size = [math.ceil(side / step) for side in cloud.shape[::-1]]
    small = [
        cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA) for each in (cloud, ground, darkness)
    ]
    shape = (2 * size[1], 2 * size[0])
    clouds, *others = np.fft.rfft2(small, shape)
    covered, total = np.fft.irfft2(clouds.conj() * others, shape)
    rows, cols = np.meshgrid(*(np.fft.fftfreq(side, 1 / side) * step for side in shape), indexing="ij", sparse=True)
    distance, along = np.hypot(cols, rows), cols * reach.away[0] + rows * reach.away[1]
    allowed = (distance <= reach.farthest) & (along >= distance * math.cos(math.radians(reach.spread_deg)) - 1e-6)
    allowed &= covered > 0.5
    best = np.where(allowed, total / np.sqrt(covered.clip(0.5)), -np.inf).argmax()
    if not allowed.flat[best] or total.flat[best] < _LEAST_FIT * covered.flat[best]:
        return None
    row, col = np.unravel_index(best, shape)
    return np.array([cols[0, col], rows[row, 0]])


def _cast(cloud: np.ndarray, darkness: np.ndarray, offset: np.ndarray, farthest: float) -> np.ndarray:
    """Each cloud moved along `offset`, by that much unless another distance fits it clearly better."""
    rows, cols = np.nonzero(cloud)
    number = patches(cloud)[1][rows, cols].astype(np.int64)
    _, part = np.unique((number << 20) + (rows // _PART << 10) + cols // _PART, return_inverse=True)
    length = max(1, np.hypot(*offset))
    farthest = min(farthest, 4 * length)
    distances = np.linspace(0, farthest, min(_MOST_STEPS, math.ceil(farthest)) + 1)[1:]
    moves = np.rint(np.outer([length, *distances], offset / length)).astype(int)
    some, rim = slice(None, None, len(rows) // _MOST_POINTS + 1), np.abs(moves).max()
    padded, fits = np.pad(darkness, rim), []
    places = np.ravel_multi_index((rows[some] + rim, cols[some] + rim), padded.shape)
    for col, row in moves:
        fits.append(np.bincount(part[some], padded.take(places + row * padded.shape[1] + col), part.max() + 1))
    fits[0] = fits[0] + _CLEARLY_BETTER * np.bincount(part[some], minlength=part.max() + 1)
    col, row = moves[np.argmax(fits, axis=0)][part].T
    cast = np.zeros(padded.shape, bool)
    cast[rows + row + rim, cols + col + rim] = True
    return cast[rim:, rim:][: cloud.shape[0], : cloud.shape[1]]


def _dark_anyway(dark: np.ndarray, shaded: np.ndarray) -> np.ndarray:
    """The dark patches that clouds shade little of: lakes, forest and the shade of hills."""
    count, patch = patches(wide_parts(dark, 1))
    return (np.bincount(patch[dark], shaded[dark] - _SHADED_SHARE, count) < 0)[patch]


def _moved(mask: np.ndarray, offset: np.ndarray) -> np.ndarray:
    move = np.column_stack([np.eye(2), offset])
    return cv2.warpAffine(mask.view(np.uint8), move, mask.shape[::-1], flags=cv2.INTER_NEAREST).view(bool)
