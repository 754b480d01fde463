"""Small drawn scenes of top-of-atmosphere reflectance, in pixels of 3.2 m, with known clouds."""

import numpy as np
from affine import Affine

from rspipe.core.image import COLOURS
from tests.support.detection import write_raster

SIDE = 640
PLACE = {"crs": "EPSG:32646", "transform": Affine(3.2, 0, 500_000, 0, -3.2, 4_700_000)}
STEPPE, SAND, WATER = (0.11, 0.1, 0.1, 0.24), (0.2, 0.25, 0.33, 0.4), (0.09, 0.06, 0.04, 0.02)
SNOW, WHITE = (0.8, 0.76, 0.78, 0.76), (0.55, 0.54, 0.55, 0.57)
_AIR = np.array([0.07, 0.04, 0.025, 0.01])[:, None, None]


def ground(cover=STEPPE, texture=0.08):
    return np.array(cover)[:, None, None] * np.random.default_rng(0).normal(1, texture, (SIDE, SIDE))


def disc(col, row, radius, edge=30):
    """1 inside, and falling to 0 over `edge` pixels around `radius`."""
    rows, cols = np.indices((SIDE, SIDE))
    return ((radius - np.hypot(cols - col, rows - row)) / edge + 0.5).clip(0, 1)


def painted(scene, opacity, colour=WHITE):
    return scene + opacity * (np.array(colour)[:, None, None] - scene)


def shaded(scene, opacity):
    return _AIR + (scene - _AIR) * (1 - 0.8 * opacity)


def cloudy(scene=None):
    """A cloud at column 320 and row 470, and its shadow 300 pixels to the north."""
    return painted(shaded(ground() if scene is None else scene, disc(320, 170, 90)), disc(320, 470, 90))


def write_scene(path, scene, **how):
    """As rspipe stores reflectance, with the sun in the south."""
    how = {"place": PLACE, "descriptions": COLOURS, "scales": [1e-4] * 4} | how
    tags = {"RADIOMETRY": "toa", "SUN_ZENITH_DEG": 45, "SUN_AZIMUTH_DEG": 180}
    return write_raster(path, np.rint(scene * 10_000).astype(np.uint16), tags=tags, **how)
