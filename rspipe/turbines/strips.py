"""The verifier's view of a candidate: a strip along the shadow, sharpest at the foot and ever coarser away from it.

So one small, fixed shape holds both a 20 m turbine and a shadow of 500 m. Positions in a strip are metres *along*
the shadow and *across* it, from the candidate.
"""

from collections.abc import Callable

import cv2
import numpy as np

from rspipe.turbines.screen import has_data

SHAPE = (192, 96)
CELL = 4
"""The side of a cell of the verifier's heat maps, in a strip's pixels."""

FIRST_M, LAST_M = np.array([-60.0, -75.0]), np.array([520.0, 75.0])

_EVEN_M = np.array([50.0, 45.0])  # the distance up to which pixels keep about their size
_START, _END = np.arcsinh(FIRST_M / _EVEN_M), np.arcsinh(LAST_M / _EVEN_M)
_SUBROWS = 3  # samples in each row, so that a thin shadow cannot slip between the far rows
_NEAR_ROWS = 128


def cell_to_metres(cells: np.ndarray) -> np.ndarray:
    """(along, across) of the heat maps' (row, col), where a cell's centre is a whole number."""
    return _EVEN_M * np.sinh(_START + (cells + 0.5) * CELL / SHAPE * (_END - _START))


def metres_to_cell(metres: np.ndarray) -> np.ndarray:
    """The inverse of `cell_to_metres`."""
    return (np.arcsinh(metres / _EVEN_M) - _START) / (_END - _START) * SHAPE / CELL - 0.5


def axes(direction: np.ndarray, resolution_m: float, mirrored: bool = False) -> np.ndarray:
    """The matrix that turns rows of (along, across) into an image's pixels, for a shadow towards `direction`."""
    x, y = direction / np.linalg.norm(direction) / resolution_m
    return np.array([(x, y), (y, -x) if mirrored else (-y, x)])


def cut_strip(pixels: np.ndarray, origin: np.ndarray, to_pixels: np.ndarray) -> np.ndarray:
    """The strip from `origin` in `pixels` (row, col, band) with the `axes` `to_pixels`; 0 beyond their edge."""
    places = cv2.transform(_SAMPLES_M, np.column_stack([to_pixels.T, origin - 0.5]))
    fine = cv2.remap(pixels, places, None, cv2.INTER_LINEAR)
    return cv2.resize(fine, SHAPE[::-1], interpolation=cv2.INTER_AREA)


def read_strip(
    read: Callable[[np.ndarray], np.ndarray], origin: np.ndarray, to_pixels: np.ndarray, reach_m: float
) -> np.ndarray:
    """`cut_strip` of the pixels that `read` gives within (left, top, right, bottom), as far along it as `reach_m`."""
    ends = np.array([FIRST_M, np.minimum(LAST_M, (reach_m, np.inf))])
    corners = origin + np.vstack([ends, ends * (1, -1)]) @ to_pixels
    low, high = np.floor(corners.min(axis=0)) - 1, np.ceil(corners.max(axis=0)) + 1
    return cut_strip(read(np.hstack([low, high]).astype(int)), origin - low, to_pixels)


def standardised(strip: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    """What the verifier takes: float32 without the ground's colour and contrast, and 0 where nothing is `known`."""
    known = has_data(cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY)) if known is None else known
    mean, deviation = cv2.meanStdDev(strip[:_NEAR_ROWS], mask=known[:_NEAR_ROWS])
    gain = 1 / (deviation.mean() + 0.06 * mean.mean() + 1)
    values = cv2.transform(strip.astype(np.float32), np.column_stack([np.eye(3), -mean]) * gain)
    return cv2.copyTo(values, known)


_SAMPLES = np.indices((SHAPE[0] * _SUBROWS, SHAPE[1])).transpose(1, 2, 0) + 0.5
_SAMPLES_M = cell_to_metres(_SAMPLES / (CELL * _SUBROWS, CELL) - 0.5).astype(np.float32, order="C")
