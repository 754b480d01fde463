"""Sites: the pieces of an image around what is marked in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rspipe.core import boxes
from rspipe.core.image import Image
from rspipe.datasets.labels.sets import CUT, FALSE, TURBINE, UNREVIEWED
from rspipe.detection.model_image import ModelImage
from rspipe.detection.normalise import normaliser
from rspipe.detection.scale import model_grid

_CELL_M, _MARGIN_M = 800, 250
_BANDS = ("red", "green", "blue")


class Marks(NamedTuple):
    """What is known of places in one image.

    Attributes:
        outlines: (n, 4, 2). A point has four equal corners.
        verdicts: `TURBINE`, `FALSE`, `UNREVIEWED`, or `CUT`.
        names: The same for one object in every image.
        is_correction: Whether the model is known to have been wrong there.
    """

    outlines: np.ndarray
    verdicts: np.ndarray
    names: np.ndarray
    is_correction: np.ndarray

    def at(self, rows: np.ndarray) -> "Marks":
        return Marks(*(column[rows] for column in self))


@dataclass(frozen=True, eq=False)
class Site:
    """A picture as the turbine model sees it, with marks in its pixels.

    Attributes:
        pixels: uint8 (row, col, band) in red, green and blue.
        marks: Those that belong to a neighbouring site are `CUT`.
        empty: The extent (left, top, right, bottom) in which there is no turbine but those marked, if there is one.
        shadow: The unit vector away from the sun, if that is known.
    """

    pixels: np.ndarray
    resolution_m: float
    marks: Marks
    empty: np.ndarray | None = None
    shadow: np.ndarray | None = None

    def outlines(self, *verdicts: str) -> np.ndarray:
        """Of the marks with any of `verdicts`."""
        return self.marks.outlines[np.isin(self.marks.verdicts, verdicts)]


def cut_sites(image: Image, marks: Marks, model_m: float, given_m: float | None, is_complete: bool) -> Iterator[Site]:
    """Around the verdicts among `marks`, which are on the image's map; corrections first.

    If `is_complete`, the rest of the image follows, in random order. `given_m` serves without georeferencing.
    """
    grid, pixel_m = model_grid(image, model_m, None if image.grid.crs else given_m)
    pixel_m = pixel_m or model_m
    seen = ModelImage(image, grid, pixel_m, normaliser(image, "display", _BANDS))
    marks = marks._replace(outlines=grid.to_pixels(marks.outlines))
    size, centres, extents = np.array(grid.shape[::-1]), marks.outlines.mean(axis=1), boxes.extents(marks.outlines)
    counts = np.maximum(np.rint(size * pixel_m / _CELL_M), 1).astype(int)
    cells = (centres // (size / counts)) @ (1, counts[0])
    cells[((centres < 0) | (centres >= size)).any(axis=1)] = -1
    is_verdict = np.isin(marks.verdicts, (TURBINE, FALSE)) & (cells >= 0)

    order = np.random.default_rng(0).permutation(counts.prod())
    rank = np.isin(order, cells[is_verdict]).astype(int) + np.isin(order, cells[is_verdict & marks.is_correction])
    for cell in order[np.argsort(-rank, kind="stable")][: None if is_complete else np.count_nonzero(rank)]:
        own = is_verdict & (cells == cell)
        core = (np.tile(np.divmod(cell, counts[0])[::-1], 2) + np.array([0, 0, 1, 1])) * np.tile(size / counts, 2)
        inner = core if is_complete else boxes.extents(marks.outlines[own].reshape(1, -1, 2))[0]
        window = boxes.whole(inner + _MARGIN_M / pixel_m * np.array([-1, -1, 1, 1])).clip(0, np.tile(size, 2))
        pixels = cv2.merge(list(seen.read(window)))
        if pixels.any():
            verdicts = np.where(own | (marks.verdicts == UNREVIEWED), marks.verdicts, CUT)
            shown = ((extents[:, :2] < window[2:]) & (extents[:, 2:] > window[:2])).all(axis=1) | own
            local = marks._replace(outlines=marks.outlines - window[:2], verdicts=verdicts).at(shown)
            empty = core - np.tile(window[:2], 2) if is_complete else None
            yield Site(pixels, pixel_m, local, empty, seen.away_from_sun)
