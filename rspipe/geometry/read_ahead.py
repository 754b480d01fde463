"""A sensor's image, fetched in wide pieces that neighbouring windows share."""

import functools
import itertools
import math

import numpy as np
from rasterio.windows import Window

from rspipe.core.image import Image

_STRIP_ROWS = 64
_TILED_PIECE = 256, 4096
_SCANNING_FROM = 1000  # values in a row; narrower windows are samples and second looks, which have no neighbours
_KEPT_ROWS = 3328  # across the whole image: what a turned block spans, and those that other threads are at


class ReadAhead:
    """Products store one row after another, and each row of a window costs a system call whatever its length.

    Whole rows come in one call, six times as quickly, and a disk can see them coming. A scan that goes down the
    image's rows reads each of them once. Of a tiled image, the pieces spare each thread decoding the same tiles.
    """

    def __init__(self, image: Image) -> None:
        self._image = image
        self._high, self._wide = (_STRIP_ROWS, image.grid.width) if image.is_stored_in_rows else _TILED_PIECE
        kept = _KEPT_ROWS // self._high * math.ceil(image.grid.width / self._wide)
        self._piece = functools.lru_cache(kept)(functools.partial(_read, image))

    def read(self, window: Window, factor: int) -> np.ndarray:
        """The pixels in a window that lies inside the image's grid, coarsened by `factor`, as float32."""
        bands, (height, width) = len(self._image.bands), (side // factor for side in self._image.grid.shape)
        if window.width * bands < _SCANNING_FROM or window.width == width:
            return _read(self._image, window, factor).astype(np.float32, copy=False)
        high, wide = self._high, max(self._wide // factor, 1)
        pixels = np.empty((bands, window.height, window.width), np.float32)
        for (top, rows, own_rows), (left, cols, own_cols) in itertools.product(
            _cuts(window.row_off, window.height, high), _cuts(window.col_off, window.width, wide)
        ):
            piece = Window(left, top, min(wide, width - left), min(high, height - top))
            pixels[:, rows, cols] = self._piece(piece, factor)[:, own_rows, own_cols]
        return pixels


def _read(image: Image, window: Window, factor: int) -> np.ndarray:
    return image.read(image.grid.coarsened(factor).window(window))


def _cuts(start: int, length: int, side: int) -> list[tuple[int, slice, slice]]:
    """Along one axis: where each piece starts, and its part of the range, counted in the range and in the piece."""
    cuts = []
    for piece in range(start // side * side, start + length, side):
        first, last = max(start, piece), min(start + length, piece + side)
        cuts.append((piece, slice(first - start, last - start), slice(first - piece, last - piece)))
    return cuts
