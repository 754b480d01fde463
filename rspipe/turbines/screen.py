"""The screen: a small network that marks every place where a turbine's foot may be, on one grey band.

It sees only local contrast, so any brightness, haze or bit depth will do: a picture's grey, or PAN in counts.
"""

from collections.abc import Callable

import cv2
import numpy as np

Network = Callable[[np.ndarray], list[np.ndarray]]
"""Takes a float32 batch (image, band, row, col), and gives its outputs."""

CELL = 4
"""The side of a cell of the screen's heat map, in its pixels."""

STRIDE = 16
"""The sides of the screen's input are multiples of this."""

FAINTEST = 0.25
"""Below this score, peaks are only the texture of the ground."""

_COARSE, _SMOOTHING = 8, (9, 9)
_HOLE, _HOLE_WITH_RIM = np.ones((5, 5), np.uint8), np.ones((9, 9), np.uint8)


def has_data(grey: np.ndarray) -> np.ndarray:
    """A uint8 mask without the areas of 0 and their blurred rims. A thin black shadow is no such area."""
    if cv2.countNonZero(grey) == grey.size:
        return np.ones(grey.shape, np.uint8)
    holes = cv2.dilate(cv2.erode((grey == 0).view(np.uint8), _HOLE), _HOLE_WITH_RIM)
    return (holes == 0).view(np.uint8)


def local_contrast(grey: np.ndarray, known: np.ndarray) -> np.ndarray:
    """What the screen takes: each pixel less the mean around it, over the usual difference there; 0 if not `known`."""
    size = grey.shape[::-1]

    def around(values: np.ndarray) -> np.ndarray:
        coarse = cv2.resize(values, (size[0] // _COARSE, size[1] // _COARSE), interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(coarse, _SMOOTHING, 2.5)

    mask = None if cv2.countNonZero(known) == known.size else known  # without one, it takes half the time
    values = (grey if mask is None else cv2.copyTo(grey, mask)).astype(np.float32)
    share = np.float32(1e-3) + (1 if mask is None else around(mask * np.uint8(255)) * np.float32(1 / 255))
    mean = around(values) / share
    enlarged = cv2.resize(mean, size)
    difference = cv2.subtract(values, enlarged, values, mask)
    usual = around(np.abs(difference, out=enlarged)) / share + 0.04 * mean + 1e-3
    return cv2.multiply(difference, cv2.resize(0.5 / usual, size, enlarged), difference)


def screen_input(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The network's batch for `grey`, which is filled up to the stride; and which of its pixels have data."""
    rims = (0, -len(grey) % STRIDE, 0, -grey.shape[1] % STRIDE)
    grey, known = (cv2.copyMakeBorder(plane, *rims, cv2.BORDER_CONSTANT) for plane in (grey, has_data(grey)))
    return local_contrast(grey, known)[None, None], known


def screen(network: Network, grey: np.ndarray, lowest_score: float) -> np.ndarray:
    """The peaks in `grey`, as rows of (x, y, score, and x and y of the shadow's likely direction)."""
    contrast, known = screen_input(grey)
    if not known.any():
        return np.empty((0, 5))
    logits, *direction = network(contrast)[0][0]
    highest = np.maximum(cv2.dilate(logits, np.ones((3, 3))), np.log(lowest_score / (1 - lowest_score)))
    near_data = cv2.dilate(known[::CELL, ::CELL], np.ones((5, 5))) > 0
    row, col = np.nonzero((logits >= highest) & near_data)
    score = 1 / (1 + np.exp(-logits[row, col]))
    return np.column_stack([(col + 0.5) * CELL, (row + 0.5) * CELL, score, *(part[row, col] for part in direction)])
