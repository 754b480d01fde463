"""An image that remembers its last reads. A turbine's pixels serve the verifier, its measurements and its picture."""

import threading
from collections import deque

import numpy as np

from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.wrapper import Wrapper
from rspipe.io.resampling import window_in

_MOST_BYTES = 500 * 2**20


class Remembered(Wrapper):
    """For pixels that are costly to make, in small windows of the image's own grid."""

    def __init__(self, image: Image) -> None:
        super().__init__(image)
        self.pan_counts = image.pan_counts
        self._kept: deque[tuple[int, int, np.ndarray]] = deque()
        self._bytes, self._lock = 0, threading.Lock()

    def read(self, grid: Grid) -> np.ndarray:
        if (window := window_in(self.grid, grid)) is None:
            return self.inner.read(grid)
        col, row, width, height = window.flatten()
        with self._lock:
            for left, top, pixels in self._kept:
                if 0 <= col - left <= pixels.shape[2] - width and 0 <= row - top <= pixels.shape[1] - height:
                    return pixels[:, row - top :, col - left :][:, :height, :width].copy()
        pixels = self.inner.read(grid)
        with self._lock:
            self._kept.append((col, row, pixels))
            self._bytes += pixels.nbytes
            while self._bytes > _MOST_BYTES:
                self._bytes -= self._kept.popleft()[2].nbytes
        return pixels.copy()
