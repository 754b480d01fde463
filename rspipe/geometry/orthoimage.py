"""A sensor's image, resampled onto the map as it is read."""

import copy
import math

import cv2
import numpy as np
import shapely
import shapely.affinity
from affine import Affine
from rasterio.windows import Window

from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.pixels import enlarged, spread, store, strips, valid_mask
from rspipe.core.wrapper import Described, Wrapper
from rspipe.geometry.projection import Projection, axes_of
from rspipe.geometry.read_ahead import ReadAhead
from rspipe.io.resampling import kernel_for

_RIM_PX = 5  # the cubic's reach, and that of the fill around gaps
_BORDER_PX = 2
_NEARLY = 0.2  # a grid pixel of 1.8 image pixels is served from averages of 2


class Ortho(Wrapper):
    """`source` on the map, through the camera and over the terrain of its acquisition.

    Cubic; coarser grids are averaged first.
    """

    def __init__(self, source: Image, grid: Grid, footprint: shapely.Geometry) -> None:
        super().__init__(source)
        assert source.acquisition.camera and source.acquisition.terrain
        self._camera, self._terrain = source.acquisition.camera, source.acquisition.terrain
        self._reader, self.grid, self.footprint = ReadAhead(source), grid, footprint
        self._projections: dict[object, Projection] = {}

    def read(self, grid: Grid) -> np.ndarray:
        if max(grid.shape) <= 4:  # OpenCV would take such an array for a scalar, and not write the result in place
            return self.read(grid.padded(2))[:, 2:-2, 2:-2].copy()
        projection = self._projection(grid)
        factor = max(1, math.floor(projection.scale + _NEARLY))
        nodes, step, part = projection.nodes(grid)
        nodes = nodes / factor - 0.5  # OpenCV counts from the middle of the first pixel
        size = np.array([self._camera.width, self._camera.height]) // factor
        least, most = nodes.min(axis=(1, 2)), nodes.max(axis=(1, 2))
        start, stop = np.maximum(np.floor(least) - _RIM_PX, 0), np.minimum(np.ceil(most) + _RIM_PX, size)
        if not (start < stop).all():
            return np.zeros((len(self.bands), *grid.shape), self.dtype)

        window = Window(*start.astype(int).tolist(), *(stop - start).astype(int).tolist())
        border = _BORDER_PX if (least < _BORDER_PX).any() or (most > size - 1 - _BORDER_PX).any() else 0
        source = _Source(self._reader.read(window, factor), border, kernel_for(projection.scale / factor))
        pixels = np.empty((len(self.bands), *grid.shape), self.dtype)
        nodes += _BORDER_PX
        for strip, own_rows in strips(part):
            # The window's origin is taken off last, and is never negative: float32 then rounds alike in every window.
            cols, rows = (enlarged(axis, step, strip) for axis in nodes)
            cv2.subtract(cols, window.col_off + _BORDER_PX - border, cols)
            cv2.subtract(rows, window.row_off + _BORDER_PX - border, rows)
            source.remap(cols, rows, pixels[:, own_rows])
        return pixels

    def reading_order(self, xy: np.ndarray) -> np.ndarray:
        return np.argsort((self._projection(self.grid).level @ xy.T)[1])  # down the sensor's rows

    def unrounded(self) -> "Ortho":
        """This image as float32, which spares the next stage two conversions."""
        image = copy.copy(self)
        image.dtype = np.dtype(np.float32)
        return image

    def moved(self, move: Affine) -> "Ortho":
        """This image moved a little on the map by adjusting its camera, so that each pixel meets its own ground."""
        level = self._projection(self.grid).level
        camera = self._camera.adjusted(level @ ~move @ ~level)
        footprint = shapely.affinity.affine_transform(self.footprint, move.to_shapely())
        return Ortho(Described(self.inner, camera=camera), self.grid, footprint)

    def _projection(self, grid: Grid) -> Projection:
        key = (grid.crs is self.grid.crs or grid.crs, axes_of(grid))
        if key not in self._projections:
            self._projections[key] = Projection(self._camera, self._terrain, grid)
        return self._projections[key]


class _Source:
    """A float32 window of the sensor's image, with its gaps bridged and its edge repeated into a `border`.

    OpenCV could repeat it, but then takes three times as long for every pixel beyond the edge.
    """

    def __init__(self, pixels: np.ndarray, border: int, kernel: int) -> None:
        self._shape, self._valid, self._border, self._kernel = pixels.shape[1:], valid_mask(pixels), border, kernel
        if self._valid is not None:
            for band in pixels:
                spread(band, self._valid)
        sides = border, border, border, border
        self._bands = [cv2.copyMakeBorder(band, *sides, cv2.BORDER_REPLICATE) if border else band for band in pixels]

    def remap(self, cols: np.ndarray, rows: np.ndarray, pixels: np.ndarray) -> None:
        """Fill `pixels` with the values at positions that count from outside the border."""
        for band, out in zip(self._bands, pixels, strict=True):
            if out.dtype == np.float32:
                cv2.remap(band, cols, rows, self._kernel, out)
            else:
                store(cv2.remap(band, cols, rows, self._kernel), out)
        if border := self._border:
            for positions, side in zip((rows, cols), self._shape, strict=True):
                pixels *= (positions >= border - 0.5) & (positions < border + side - 0.5)
        if self._valid is not None:  # OpenCV would round a half to the even pixel, which depends on the window
            cols, rows = (np.floor(positions + (0.5 - border)) for positions in (cols, rows))
            pixels *= cv2.remap(self._valid.view(np.uint8), cols, rows, cv2.INTER_NEAREST).view(bool)
