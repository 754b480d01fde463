"""An image reduced to cells of about 25 m, each with its colour and with how much fine detail it shows."""

import math

import cv2
import numpy as np
from rasterio.windows import Window

from rspipe.clouds.arrays import narrowed
from rspipe.core.grid import Grid
from rspipe.core.image import COLOURS, Image
from rspipe.core.parallel import ordered_map
from rspipe.core.pixels import valid_mask
from rspipe.core.wrapper import Wrapper
from rspipe.geometry.orthoimage import Ortho
from rspipe.io.resampling import reduce

CELL_M = 25.6
PIXELS_A_CELL = 8
"""Along its side. Detail is judged at this scale, which is that of GF-2's multispectral pixels."""

_MOST_CELLS = 9_000_000
_STRIP_PX = 1_000_000


def cell_grid(grid: Grid, pixel_m: float) -> Grid:
    """`grid` with cells of whole pixels. Those of a very large image are larger."""
    factor = max(round(CELL_M / pixel_m), math.ceil(math.sqrt(grid.width * grid.height / _MOST_CELLS)))
    return grid.coarsened(factor if factor < 1.5 * PIXELS_A_CELL else PIXELS_A_CELL * round(factor / PIXELS_A_CELL))


def read_cells(image: Image, grid: Grid, threads: int | None) -> np.ndarray:
    """Blue, green, red, NIR and NIR's detail on `grid`, as (5, row, col) in the image's units."""
    if isinstance(image, Ortho):  # only the cells are put on the map, and not every pixel
        return Ortho(_Cells(image.inner, threads), grid, image.footprint).read(grid)
    return _Cells(image, threads).read(grid)


class _Cells(Wrapper):
    def __init__(self, image: Image, threads: int | None) -> None:
        super().__init__(image)
        self.bands, self.dtype = (*COLOURS, "detail"), np.dtype(np.float32)
        self._colours, self._threads = [image.bands.index(colour) for colour in COLOURS], threads

    def read(self, grid: Grid) -> np.ndarray:
        side = round(grid.resolution / self.grid.resolution)
        side = side if side < 1.5 * PIXELS_A_CELL else PIXELS_A_CELL
        rows = max(4, _STRIP_PX // (grid.width * side**2))
        tops = range(0, grid.height, rows)
        strips = (grid.window(Window(0, top, grid.width, min(rows, grid.height - top))) for top in tops)
        return np.hstack(list(ordered_map(lambda strip: self._strip(strip, side), strips, self._threads)))

    def _strip(self, grid: Grid, side: int) -> np.ndarray:
        pixels = self.inner.read(grid.coarsened(1 / side))
        means, nir = reduce(pixels, side)[self._colours], pixels[self._colours[-1]].astype(np.float32)
        # Of the four bands NIR saturates last, and haze dims it least.
        detail = np.abs(cv2.Laplacian(nir, -1, scale=0.25))
        if (valid := valid_mask(pixels)) is not None:
            detail *= narrowed(valid, 1)
        detail = cv2.resize(detail, grid.shape[::-1], interpolation=cv2.INTER_AREA)
        return np.concatenate([means, [detail * self.valid(means)]], dtype=np.float32)
