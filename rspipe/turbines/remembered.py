"""The pixels in which the verifier saw a turbine, kept for its measurements and its picture."""

import threading
from collections import deque

import numpy as np

from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.wrapper import Wrapper
from rspipe.io.resampling import window_in

_MOST_BYTES = 500 * 2**20


class _Recent(threading.local):
    def __init__(self) -> None:
        self.reads: deque[tuple[int, int, np.ndarray]] = deque(maxlen=2)


class Remembered(Wrapper):
    """An image whose pixels are costly. A window inside one that is kept, or that this thread has just read, is not."""

    def __init__(self, image: Image) -> None:
        super().__init__(image)
        self.pan_counts = image.pan_counts
        self._recent, self._kept = _Recent(), list[tuple[int, int, np.ndarray]]()

    def read(self, grid: Grid) -> np.ndarray:
        if (window := window_in(self.grid, grid)) is None:
            return self.inner.read(grid)
        col, row, width, height = window.flatten()
        for left, top, pixels in (*self._recent.reads, *self._kept):
            if 0 <= col - left <= pixels.shape[2] - width and 0 <= row - top <= pixels.shape[1] - height:
                return pixels[:, row - top :, col - left :][:, :height, :width].copy()
        self._recent.reads.append((col, row, pixels := self.inner.read(grid)))
        return pixels.copy()

    def settle(self, keep: bool) -> None:
        """Keep this thread's last reads while there is room, or drop them."""
        if keep and sum(pixels.nbytes for _, _, pixels in self._kept) < _MOST_BYTES:
            self._kept += self._recent.reads
        self._recent.reads.clear()
