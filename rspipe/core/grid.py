"""A grid of pixels on the map.

Pixel coordinates are GDAL's: (0, 0) is the top left corner of the first pixel, and (0.5, 0.5) its centre.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

PLAIN = Affine(1, 0, 0, 0, -1, 0)
"""Where QGIS draws an image without georeferencing: at (column, -row)."""


@dataclass(frozen=True)
class Grid:
    """`width` by `height` pixels, placed by `transform` in `crs` (None for a plain image).

    A world file or a local CRS gives a `transform` and no `crs`; `unit_m` is then the length of that map's unit.
    """

    crs: CRS | None
    transform: Affine
    width: int
    height: int
    unit_m: float = 1.0

    @classmethod
    def covering(cls, bounds: tuple[float, float, float, float], crs: CRS | None, resolution: float) -> Self:
        """The north-up grid around (west, south, east, north) whose edges are multiples of `resolution`."""
        west, south = (math.floor(edge / resolution) for edge in bounds[:2])
        east, north = (math.ceil(edge / resolution) for edge in bounds[2:])
        transform = Affine(resolution, 0, west * resolution, 0, -resolution, north * resolution)
        return cls(crs, transform, east - west, north - south)

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns), as NumPy has them."""
        return self.height, self.width

    @property
    def resolution(self) -> float:
        """The side of a square with a pixel's area, in the units of the CRS."""
        return math.sqrt(abs(self.transform.determinant))

    @property
    def outline(self) -> shapely.Polygon:
        """The grid's edge, in map coordinates."""
        corners = [(0, 0), (0, self.height), (self.width, self.height), (self.width, 0)]
        return shapely.Polygon(self.to_map(np.array(corners)))

    def to_map(self, col_row: np.ndarray) -> np.ndarray:
        """Map coordinates of pixel coordinates; both have shape (..., 2)."""
        return _apply(self.transform, col_row)

    def to_pixels(self, xy: np.ndarray) -> np.ndarray:
        """Pixel coordinates of map coordinates; both have shape (..., 2)."""
        return _apply(~self.transform, xy)

    def window(self, window: Window) -> Self:
        """A part of this grid, which may reach beyond its edges."""
        own, col, row = self.transform, window.col_off, window.row_off  # an Affine's operators take twice as long
        x, y = own.a * col + own.b * row + own.c, own.d * col + own.e * row + own.f
        transform = Affine(own.a, own.b, x, own.d, own.e, y)
        return replace(self, transform=transform, width=int(window.width), height=int(window.height))

    def within(self, extent: Iterable[float]) -> Self:
        """The same as `window`, for an extent (left, top, right, bottom) of whole pixels."""
        left, top, right, bottom = map(int, extent)
        return self.window(Window(left, top, right - left, bottom - top))

    def padded(self, pixels: int) -> Self:
        """This grid with a rim on every side."""
        return self.window(Window(-pixels, -pixels, self.width + 2 * pixels, self.height + 2 * pixels))

    def coarsened(self, factor: float) -> Self:
        """The grid with the same origin and pixels `factor` times as large that covers this one."""
        if factor == 1:
            return self
        width, height = (math.ceil(round(side / factor, 6)) for side in (self.width, self.height))
        return replace(self, transform=self.transform @ Affine.scale(factor), width=width, height=height)

    def blocks(self, size: int, rows: int | None = None) -> Iterator[Window]:
        """Windows of at most `size` pixels a side, or else `rows` high, that cover the grid once, row by row."""
        rows = rows or size
        for row in range(0, self.height, rows):
            for col in range(0, self.width, size):
                yield Window(col, row, min(size, self.width - col), min(rows, self.height - row))


def _apply(transform: Affine, points: np.ndarray) -> np.ndarray:
    x, y, moved = points[..., 0], points[..., 1], np.empty(points.shape)
    moved[..., 0] = x * transform.a + y * transform.b + transform.c
    moved[..., 1] = x * transform.d + y * transform.e + transform.f
    return moved
