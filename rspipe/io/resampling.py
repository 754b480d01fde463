"""Stored pixels onto another grid, without mixing missing data (0 in every band) into the rest."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from rasterio.warp import transform as reproject_points
from rasterio.windows import Window

from rspipe.core.grid import Grid
from rspipe.core.pixels import has_data, valid_mask

Fetch = Callable[[Window, int], np.ndarray]
"""Pixels (band, row, col) in a window of the source grid coarsened by a whole factor; 0 beyond its edges."""

_TOLERANCE_PX = 1e-3
_NODE_SPACING_PX = 32
_SUBPIXELS = 32  # positions are rounded to this, so that float32 gives the same one in every window
_RIM_PX = 3
_LINEAR_FROM = 1.3  # from this many source pixels a pixel, the blur of linear interpolation is what prevents aliasing


def resample(fetch: Fetch, source: Grid, target: Grid) -> np.ndarray:
    """Pixels on `target`: averaged by the largest whole factor that fits, then interpolated for the rest."""
    if (window := window_in(source, target)) is not None:
        return fetch(window, 1)
    middle = np.array([target.width, target.height]) / 2 + np.array([[0, 0], [1, 0], [0, 1]])
    located = _locate(source, target, middle)
    steps = np.nan_to_num(np.linalg.norm(located[1:] - located[0], axis=1), nan=1.0)
    factor = max(1, math.floor(steps.min() + _TOLERANCE_PX))
    coarse = source.coarsened(factor)
    if (window := window_in(coarse, target)) is not None:
        return fetch(window, factor)
    window, cols, rows = _positions(coarse, target)
    kernel = kernel_for(steps.max() / factor)
    return _filtered(fetch(window, factor), lambda band: cv2.remap(band, cols, rows, kernel))


def kernel_for(source_px: float) -> int:
    """OpenCV's interpolation for a result whose pixels each span `source_px` of the source's."""
    return cv2.INTER_LINEAR if source_px >= _LINEAR_FROM else cv2.INTER_CUBIC


def reduce(pixels: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each square of `factor` pixels, which must divide both sides."""
    size = (pixels.shape[2] // factor, pixels.shape[1] // factor)
    return _filtered(pixels, lambda band: cv2.resize(band, size, interpolation=cv2.INTER_AREA))


def window_in(grid: Grid, part: Grid) -> Window | None:
    """The window that `part` is of `grid`, or None if their pixels do not coincide."""
    if grid.crs is not part.crs and grid.crs != part.crs:
        return None
    move = ~grid.transform @ part.transform
    col, row = round(move.c), round(move.f)
    cols = (0, (move.a - 1) * part.width, move.b * part.height)  # the drift up to three of the corners
    rows = (0, move.d * part.width, (move.e - 1) * part.height)
    misses = [move.c - col + drift for drift in cols] + [move.f - row + drift for drift in rows]
    return Window(col, row, part.width, part.height) if max(map(abs, misses)) < _TOLERANCE_PX else None


def _filtered(pixels: np.ndarray, linear: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply a linear filter to each band, weighing only valid pixels. A result needs half of its weight."""
    result = np.stack([linear(band) for band in pixels])
    if (valid := valid_mask(pixels)) is None:
        return result
    weight = linear(np.multiply(valid, 128, dtype=np.uint8))  # 128 leaves room for a cubic's overshoot
    rows, cols = np.nonzero((weight != 128) & has_data(result))
    share = weight[rows, cols] / 128
    values = result[:, rows, cols] * np.where(share >= 0.5, 1 / np.maximum(share, 0.5), 0)
    if result.dtype.kind != "f":
        values = np.rint(values).clip(np.iinfo(result.dtype).min, np.iinfo(result.dtype).max)
    result[:, rows, cols] = values
    return result


def _locate(source: Grid, target: Grid, col_row: np.ndarray) -> np.ndarray:
    """The source's pixel coordinates (n, 2) of the target's; NaN where its projection does not reach."""
    xy = target.to_map(col_row)
    if source.crs != target.crs:
        xy = np.column_stack(reproject_points(target.crs, source.crs, xy[:, 0], xy[:, 1]))
    return source.to_pixels(np.where(np.isfinite(xy), xy, np.nan))


def _positions(source: Grid, target: Grid) -> tuple[Window, np.ndarray, np.ndarray]:
    """The window of `source` that `target` needs, and where in it each pixel lies, as `cv2.remap` takes that."""
    cols, rows = np.arange(target.width) + 0.5, np.arange(target.height)[:, None] + 0.5
    to_source = ~source.transform @ target.transform
    if source.crs == target.crs and to_source.b == to_source.d == 0:
        positions = [to_source.a * cols + to_source.c, to_source.e * rows + to_source.f]
    else:
        positions = _through_nodes(source, target)
    starts, sizes, maps = [], [], []
    for position, side in zip(positions, (source.width, source.height), strict=True):
        index = np.rint((np.nan_to_num(position, nan=-side) - 0.5) * _SUBPIXELS) / _SUBPIXELS
        index = index.clip(-_RIM_PX, side + _RIM_PX)
        starts.append(math.floor(index.min()) - _RIM_PX)
        sizes.append(math.ceil(index.max()) + _RIM_PX - starts[-1])
        maps.append(np.ascontiguousarray(np.broadcast_to((index - starts[-1]).astype(np.float32), target.shape)))
    return Window(*starts, *sizes), maps[0], maps[1]


def _through_nodes(source: Grid, target: Grid) -> list[np.ndarray]:
    """The source column and row of each pixel's centre: exact at sparse nodes, and linear between them."""
    cols, rows = ((np.arange(side) + 0.5) / _NODE_SPACING_PX for side in (target.width, target.height))
    nodes = np.stack(np.meshgrid(np.arange(int(cols[-1]) + 2), np.arange(int(rows[-1]) + 2)), axis=-1)
    located = _locate(source, target, nodes.reshape(-1, 2) * _NODE_SPACING_PX).reshape(nodes.shape)
    return [_between(_between(values.T, cols).T, rows) for values in np.moveaxis(located, -1, 0)]


def _between(values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Rows of `values`, interpolated at fractional indexes."""
    index = at.astype(int)
    return values[index] + np.diff(values, axis=0)[index] * (at - index)[:, None]
