"""The lazy image that every raster stage takes and returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Literal

import numpy as np
import shapely

from rspipe.core.acquisition import Acquisition
from rspipe.core.grid import Grid
from rspipe.core.pixels import has_data

COLOURS = ("blue", "green", "red", "nir")
"""The multispectral bands, in the order in which rspipe writes them."""

REFLECTANCE_SCALE = 1e-4
"""The reflectance of one stored unit."""

Radiometry = Literal["sr", "toa", "dn", "display"]
"""Surface reflectance, top-of-atmosphere reflectance, a sensor's counts, or an 8-bit picture made for the eye."""


class Image(ABC):
    """Pixels that are computed or fetched when they are read.

    Attributes:
        name: The scene's name, or the stem of the file.
        grid: The image's own extent and resolution.
        bands: A lower-case name for each band: one of `COLOURS`, "pan", or any other.
        dtype: The type of what `read` returns.
        radiometry: What the values are.
        scale: The reflectance of one stored unit; 1 for counts and pictures.
        footprint: Where there can be data, in map coordinates. Work outside it is skipped.
        acquisition: When and how it was taken. This is what one stage tells the next.
        notes: What the stages record of their work, for people to read (docs/formats.md lists the keys).
        pan_counts: Of a product that is placed on the map: its PAN as delivered, with the camera and the terrain.
        is_stored_in_rows: Whether it is quickest to read in windows of its whole width.
    """

    name: str
    grid: Grid
    bands: tuple[str, ...]
    dtype: np.dtype
    radiometry: Radiometry
    scale: float
    footprint: shapely.Geometry
    acquisition: Acquisition
    notes: Mapping[str, str]
    pan_counts: "Image | None" = None
    is_stored_in_rows = False

    @property
    def tags(self) -> dict[str, str]:
        """The acquisition and the notes, as a GeoTIFF stores them."""
        return {**self.notes, **self.acquisition.tags}

    @abstractmethod
    def read(self, grid: Grid) -> np.ndarray:
        """The pixels (band, row, col) on `grid`: any window, at any resolution, even beyond the image's edge.

        A pixel's value does not depend on the window around it. Several threads may read at once.
        """

    def reading_order(self, xy: np.ndarray) -> np.ndarray:
        """For the middles (n, 2) of windows that come row by row, the indexes in which they are quickest to read."""
        return np.arange(len(xy))

    def valid(self, pixels: np.ndarray) -> np.ndarray:
        """Which of the pixels that `read` returned have data, as (row, col)."""
        return has_data(pixels)
