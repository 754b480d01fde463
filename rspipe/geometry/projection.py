"""Where each pixel of a map grid lies in a sensor's image.

The RPC and the map projection are smooth, so they are evaluated only at sparse nodes. The terrain is not: it is
sampled at dense nodes, each of which moves by its height above the sparse ones times the parallax. Pixels are
interpolated between those. All nodes hang on a lattice that is fixed to the scene, never to the window.
"""

import math

import numpy as np
from affine import Affine

from rspipe.core.camera import Camera
from rspipe.core.crs import LONLAT, transformer
from rspipe.core.grid import Grid
from rspipe.core.pixels import Part, enlarged
from rspipe.core.terrain import Terrain

_SPARSE_M = 150.0
_SPARSE_PX = 128
_DENSE_PER_HEIGHT = 3  # dense nodes from one of the terrain's heights to the next, at least
_PHASES = 4096  # a lattice's offset is rounded to this part of a pixel, so that all its windows agree on it


class Projection:
    """From the windows of any grid with the CRS, pixel size and orientation of `like` into a camera's image.

    Attributes:
        level: From the map into the image, roughly: for level ground in the middle of the scene.
        scale: The side of a grid pixel, in image pixels.
    """

    def __init__(self, camera: Camera, terrain: Terrain, like: Grid) -> None:
        self._camera, self._terrain = camera, terrain
        self._to_lonlat = transformer(like.crs, LONLAT)
        height_m = terrain.middle_height_m
        lon, lat = camera.centre(height_m)
        self._lattice = Affine.translation(*transformer(LONLAT, like.crs)(lon, lat)) @ Affine(*axes_of(like))
        self._to_lattice = ~self._lattice
        x, y = self._lattice @ np.array([[0, 1, 0], [0, 0, 1]])
        steps = np.array(camera.to_pixels(*self._to_lonlat(x, y), height_m))
        (a, b), (d, e) = steps[:, 1:] - steps[:, :1]
        self.level = Affine(a, b, steps[0, 0], d, e, steps[1, 0]) @ self._to_lattice
        self.scale = math.sqrt(abs(a * e - b * d))
        pixel_m = self.scale * camera.pixel_size_m(height_m)
        self._sparse = _power_of_two(min(_SPARSE_M / pixel_m, _SPARSE_PX))
        self._dense = _power_of_two(min(terrain.spacing_m / _DENSE_PER_HEIGHT / pixel_m, self._sparse))

    def nodes(self, grid: Grid) -> tuple[np.ndarray, int, Part]:
        """Image coordinates (col or row, rows, cols) at the dense nodes around `grid`, as float32.

        Also the factor by which to enlarge them, and the part of the result that is `grid`.
        """
        col, row = self._to_lattice @ (grid.transform.c, grid.transform.f)
        cols, dense_cols, own_cols = self._along(col, grid.width)
        rows, dense_rows, own_rows = self._along(row, grid.height)
        a, b, c, d, e, f = self._lattice[:6]
        sparse = self._exact(*self._to_lonlat(a * cols + b * rows[:, None] + c, d * cols + e * rows[:, None] + f))
        fields = (enlarged(field, self._sparse // self._dense, (dense_rows, dense_cols)) for field in sparse)
        col, row, col_per_m, row_per_m, height_m, dem_col, dem_row = fields
        rise_m = self._terrain.at_pixels(dem_col, dem_row) - height_m
        return np.array([col + col_per_m * rise_m, row + row_per_m * rise_m]), self._dense, (own_rows, own_cols)

    def _along(self, corner: float, length: int) -> tuple[np.ndarray, slice, slice]:
        """For a range of the lattice's pixels: the sparse nodes around it, its dense ones among those, and itself."""
        start, phase = divmod(round(corner * _PHASES), _PHASES)
        sparse, dense = (_cells(start, start + length, side) for side in (self._sparse, self._dense))
        skipped, own = dense.start - sparse.start * (self._sparse // self._dense), start - dense.start * self._dense
        nodes = (np.arange(sparse.start, sparse.stop) + 0.5) * self._sparse + phase / _PHASES
        return nodes, slice(skipped, skipped + len(dense)), slice(own, own + length)

    def _exact(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """Seven fields: image position, its change with height, the height, and position in the terrain."""
        in_terrain = self._terrain.to_pixels(lon, lat)
        height_m = self._terrain.at_pixels(*in_terrain).astype(float)
        col, row = self._camera.to_pixels(lon, lat, np.stack([height_m, height_m + 1]))
        return np.array([col[0], row[0], col[1] - col[0], row[1] - row[0], height_m, *in_terrain], np.float32)


def axes_of(grid: Grid) -> tuple[float, ...]:
    """The terms of a grid's transform without its origin: what all of its windows share."""
    own = grid.transform
    return own.a, own.b, 0, own.d, own.e, 0


def _power_of_two(most: float) -> int:
    return 2 ** max(0, math.floor(math.log2(most)))


def _cells(start: int, stop: int, side: int) -> range:
    """The cells of `side` pixels whose centres surround a range of pixels."""
    return range(start // side - 1, -(-stop // side) + 1)
