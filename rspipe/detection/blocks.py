"""Overlapping tiles, put together from blocks so that each pixel is read only once."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable

import numpy as np

Block = tuple[int, int, int, int]

SQUARE = (512, 512)
"""The (rows, columns) of a block in rspipe's own GeoTIFFs."""

WHOLE_ROWS = (64, 2**31)
"""For a file that stores one row after another, each of which costs a system call whatever its length."""


class SharedBlocks:
    """Reads each of `windows` once, from any thread. A block is kept until the last window that needs it is read."""

    def __init__(
        self, read: Callable[[np.ndarray], np.ndarray], windows: np.ndarray, shape: tuple[int, int] = SQUARE
    ) -> None:
        self._read, self._shape = read, shape
        self._first, self._last = windows[:, :2].min(axis=0, initial=2**31), windows[:, 2:].max(axis=0, initial=0)
        self._uses = Counter(block for window in windows for block in self._blocks(window))
        self._locks = {block: threading.Lock() for block in self._uses}
        self._pixels: dict[Block, np.ndarray] = {}

    def read(self, window: np.ndarray) -> np.ndarray:
        """The pixels (band, row, col) in a window (left, top, right, bottom)."""
        left, top, right, bottom = window
        # Blocks that another thread is busy with come last, by when it will have finished.
        waiting, parts = self._blocks(window), {}
        while waiting:
            block = next((block for block in waiting if not self._locks[block].locked()), waiting[0])
            waiting.remove(block)
            parts[block] = self._take(block)
        tile = np.empty((len(parts[block]), bottom - top, right - left), parts[block].dtype)
        for (col, row, _, _), pixels in parts.items():
            part = pixels[:, max(top - row, 0) : bottom - row, max(left - col, 0) : right - col]
            tile[:, max(row - top, 0) :, max(col - left, 0) :][:, : part.shape[1], : part.shape[2]] = part
        return tile

    def _take(self, block: Block) -> np.ndarray:
        with self._locks[block]:
            if block not in self._pixels:
                self._pixels[block] = self._read(np.array(block))
            self._uses[block] -= 1
            return self._pixels[block] if self._uses[block] else self._pixels.pop(block)

    def _blocks(self, window: np.ndarray) -> list[Block]:
        """Those that a window needs, cut to the extent of all windows."""
        cols, rows = (
            [(max(start, first), min(start + side, last)) for start in range(low - low % side, high, side)]
            for low, high, first, last, side in np.c_[
                window[:2], window[2:], self._first, self._last, self._shape[::-1]
            ].tolist()
        )
        return [(left, top, right, bottom) for (top, bottom), (left, right) in itertools.product(rows, cols)]
