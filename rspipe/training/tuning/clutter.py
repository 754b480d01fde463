"""Pictures as busy as towns, harbours and airports, which a user's wind farms seldom show.

They are a dead-leaves model (Lee, Mumford and Huang, 2001) of roofs, roads and masts that cast shadows.
"""

import cv2
import numpy as np

from rspipe.core import boxes
from rspipe.training.turbines.photos import Photo

_SIDE, _SUBPIXELS = 448, 4  # the second in bits


def clutter(rng: np.random.Generator) -> Photo:
    """Nothing in it is meant as a turbine, nor said to be none."""
    count, ground = int(rng.integers(150, 1200)), rng.uniform(50, 170)
    lengths = np.sort(np.minimum(rng.uniform(4, 9) * (1 + rng.pareto(1.1, count)), 400))[::-1]
    widths = np.maximum(lengths * rng.choice([0.04, 0.12, 0.5, 1], count) * rng.uniform(0.4, 1, count), 1)
    angles = rng.uniform(0, np.pi) + np.where(rng.random(count) < 0.7, np.pi / 2, rng.random(count)) * np.arange(count)
    centres = rng.uniform(0, _SIDE, (count, 2))
    is_crossed = np.r_[False, rng.random(count - 1) < 0.15]  # as an aircraft's wings lie on its body
    centres[is_crossed] = centres[np.flatnonzero(is_crossed) - 1]
    greys = np.where(rng.random(count) < 0.25, rng.uniform(190, 255, count), ground + rng.normal(0, 35, count))
    colours = (greys[:, None] + rng.normal(0, rng.uniform(2, 18), (count, 3))).clip(5, 255)
    sun = np.exp(2j * np.pi * rng.random())
    shadows = (rng.exponential(4, count) * (rng.random(count) < 0.6))[:, None] * (sun.real, sun.imag)

    pixels, shade = np.full((_SIDE, _SIDE, 3), ground, np.uint8), (ground * rng.uniform(0.15, 0.6),) * 3
    outlines = boxes.to_corners(np.column_stack([centres, lengths, widths, angles]))
    for corners, shadow, colour in zip(outlines, shadows, colours.tolist(), strict=True):
        for points, paint in ((np.vstack([corners, corners + shadow]), shade), (corners, colour)):
            hull = cv2.convexHull((points * 2**_SUBPIXELS).astype(np.int32))
            cv2.fillConvexPoly(pixels, hull, paint, cv2.LINE_AA, _SUBPIXELS)
    grain = cv2.GaussianBlur(rng.normal(0, rng.uniform(4, 25), (_SIDE, _SIDE)), (0, 0), rng.uniform(0.7, 2))
    blurred = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 0.9))
    return Photo((blurred + grain[..., None]).clip(1, 255).astype(np.uint8), 0.8)
