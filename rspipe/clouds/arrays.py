"""Morphology and statistics on arrays of cells. Sizes are in cells."""

import cv2
import numpy as np


def widened(mask: np.ndarray, radius: int) -> np.ndarray:
    """`mask` and everything within `radius` of it."""
    return cv2.dilate(mask.view(np.uint8), _disc(radius)).view(bool)


def narrowed(mask: np.ndarray, radius: int) -> np.ndarray:
    """`mask` without what lies within `radius` of its edge."""
    return ~widened(~mask, radius)


def wide_parts(mask: np.ndarray, radius: int) -> np.ndarray:
    """The parts of `mask` that a disc fits into."""
    return widened(narrowed(mask, radius), radius)


def grown(seeds: np.ndarray, through: np.ndarray, steps: int) -> np.ndarray:
    """`seeds`, and what can be reached from them in so many steps `through` a mask."""
    for _ in range(steps):
        seeds = seeds | widened(seeds, 1) & through
    return seeds


def share_around(mask: np.ndarray, radius: int) -> np.ndarray:
    """The share of the square around each cell that `mask` covers."""
    return cv2.boxFilter(mask.view(np.uint8), cv2.CV_32F, (2 * radius + 1,) * 2)


def patches(mask: np.ndarray) -> tuple[int, np.ndarray]:
    """How many connected patches there are, and each cell's. All that is outside `mask` is patch 0."""
    return cv2.connectedComponents(mask.view(np.uint8))


def quantile(values: np.ndarray, share: float) -> float:
    """Of an even sample of the values, which is close enough and far quicker."""
    return float(np.quantile(values[:: len(values) // 10_000 + 1], share))


def _disc(radius: int) -> np.ndarray:
    return (np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) < radius + 0.5).view(np.uint8)
