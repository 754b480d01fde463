"""A file that is read while it is still being written from start to end."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from rspipe.core.errors import InputError
from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.wrapper import Described
from rspipe.io.raster import open_raster
from rspipe.io.raster_file import open_dataset

_HEADER_BYTES = 2**20  # enough for the directory of a TIFF of 100,000 rows
_BUFFER_BYTES = 2**16  # that a reader may fetch beyond what it is asked for
_RIM_PX = 32  # that resampling may reach beyond a window


class GrowingFile:
    """A new file. From the first write it has its whole `size`, with zeros where the writer has not yet come."""

    def __init__(self, path: Path, size: int) -> None:
        self.path, self.size = path, size
        self._file, self._written, self._change = path.open("wb", buffering=0), 0, threading.Condition()

    def write(self, content: bytes) -> None:
        """Add to the file. Raises ValueError once any thread has closed it."""
        with self._change:
            if not self._written:
                self._file.truncate(self.size)
            while content:
                count = self._file.write(content)
                self._written, content = self._written + count, content[count:]
            self._change.notify_all()

    def close(self) -> None:
        """The writer has finished, or failed."""
        with self._change:
            self._file.close()
            self._change.notify_all()

    def wait_for(self, count: int) -> None:
        """Return once the first `count` bytes are there."""
        with self._change:
            self._change.wait_for(lambda: self._written >= count or self._file.closed)
            if self._written < min(count, self.size):
                raise InputError(self.path, "was not written to its end")


@contextmanager
def open_growing(file: GrowingFile) -> Iterator[Image]:
    """An image whose reads wait for their rows. It must be one uncompressed band, and say first where they will lie."""
    file.wait_for(_HEADER_BYTES)
    with open_raster(file.path) as image, open_dataset(file.path) as tiff:
        rows = tiff.block_shapes[0][0]
        starts = [tiff.get_tag_item(f"BLOCK_OFFSET_0_{at}", "TIFF", 1) for at in range(-(-tiff.height // rows))]
        if not (image.is_stored_in_rows and tiff.count == 1 and all(starts)):
            raise InputError(file.path, "cannot be read before it is whole")
        ends = np.maximum.accumulate(np.array(starts, np.int64)) + rows * tiff.width * np.dtype(tiff.dtypes[0]).itemsize
        yield _Waiting(image, file, ends.repeat(rows))


class _Waiting(Described):
    def __init__(self, image: Image, file: GrowingFile, ends: np.ndarray) -> None:
        super().__init__(image)
        self._file, self._ends = file, ends

    def read(self, grid: Grid) -> np.ndarray:
        last = self.grid.to_pixels(grid.to_map(np.array([0, grid.height])))[1] + _RIM_PX
        self._file.wait_for(self._ends.take(int(last), mode="clip") + _BUFFER_BYTES)
        return self.inner.read(grid)
