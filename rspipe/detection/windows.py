"""Where to look: rows (left, top, right, bottom) of whole pixels, inside a grid of some (rows, columns)."""

import numpy as np
import shapely

from rspipe.core.errors import SettingError
from rspipe.core.grid import Grid


def overlap(given: int | None, side: int, usual: int) -> int:
    """What neighbouring tiles with this `side` share: what the user has `given`, or else the `usual`, if that fits."""
    if given and given > side // 2:
        raise SettingError(f"--overlap can be at most half of a tile, which is {side // 2} pixels")
    return given or min(usual, side // 2)


def tiles(grid: Grid, footprint: shapely.Geometry, shape: tuple[int, int], overlap: int) -> np.ndarray:
    """Overlapping tiles, row by row, over the part of the grid that `footprint` (on the map) reaches."""
    return reaching(split(np.array([0, 0, grid.width, grid.height]), shape, overlap), grid, footprint)


def equal_tiles(grid: Grid, side: int, overlap: int, stride: int) -> np.ndarray:
    """As many tiles as `tiles` needs for the whole grid, but all of one shape. The last may reach beyond its edges."""
    lengths = np.maximum(np.subtract(grid.shape, overlap), 1)
    steps = (np.ceil(lengths / np.ceil(lengths / (side - overlap)) / stride) * stride).astype(int)
    height, width = np.ceil(lengths / steps).astype(int) * steps + overlap
    return split(np.array([0, 0, width, height]), tuple(steps + overlap), overlap)


def reaching(windows: np.ndarray, grid: Grid, area: shapely.Geometry) -> np.ndarray:
    """The windows that meet an `area` on the map."""
    inside = shapely.transform(area, grid.to_pixels)
    shapely.prepare(inside)
    return windows[shapely.intersects(inside, shapely.box(*windows.T))]


def split(window: np.ndarray, shape: tuple[int, int], overlap: int) -> np.ndarray:
    """Windows of `shape` that cover `window`; the last of each row and column is cut short."""
    left, top, right, bottom = window
    lefts = np.arange(left, max(right - overlap, left + 1), shape[1] - overlap)
    tops = np.arange(top, max(bottom - overlap, top + 1), shape[0] - overlap)
    starts = np.stack(np.meshgrid(lefts, tops), axis=-1).reshape(-1, 2)
    return np.hstack([starts, np.minimum(starts + shape[::-1], (right, bottom))])


def around(extents: np.ndarray, grid: Grid, choices: np.ndarray, stride: int) -> np.ndarray:
    """A window centred on each extent, unless an earlier one holds that already.

    Its width and its height are each the least of `choices`, rows of (columns, rows), that will do, or else the last.
    Windows start at multiples of `stride`, as tiles do, so that a network's cells fall on the same ground in both.
    """
    limit = np.array([grid.width, grid.height])
    starts = np.clip(extents[:, :2], 0, limit - 1) // stride * stride
    ends = -(-np.clip(extents[:, 2:], 1, limit) // stride) * stride
    sizes = np.take_along_axis(choices, ((ends - starts)[:, None] > choices[:-1]).sum(axis=1), axis=0)
    lefts = np.clip((starts + ends - sizes) / 2, 0, np.maximum(limit - sizes + stride - 1, 0)) // stride * stride
    windows = np.hstack([lefts, np.minimum(lefts + sizes, limit)]).astype(int)
    needs = shapely.box(*np.clip(extents, 0, np.tile(limit, 2)).T)
    holder, held = shapely.STRtree(needs).query(shapely.box(*windows.T), "covers")
    wanted = np.ones(len(windows), bool)
    for first, later in zip(holder[holder < held].tolist(), held[holder < held].tolist(), strict=True):
        if wanted[first]:
            wanted[later] = False
    return np.unique(windows[wanted][:, [1, 0, 3, 2]], axis=0)[:, [1, 0, 3, 2]]  # row by row, as files are stored


def views(windows: np.ndarray, grid: Grid) -> np.ndarray:
    """The windows, reaching to infinity on each side where they end with the grid."""
    outwards = np.array([-1, -1, 1, 1])
    return np.where(windows * outwards >= (0, 0, grid.width, grid.height), outwards * np.inf, windows)


def area(windows: np.ndarray) -> int:
    """The pixels in all windows together."""
    return int(np.prod(windows[:, 2:] - windows[:, :2], axis=1).sum())
