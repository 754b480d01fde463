"""Images that are made from another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rspipe.core.grid import Grid
from rspipe.core.image import Image


class Wrapper(Image):
    """Starts out described as `image` is. A subclass changes what differs, and reads from `self.inner`."""

    def __init__(self, image: Image) -> None:
        self.inner = image
        self.name, self.grid, self.footprint = image.name, image.grid, image.footprint
        self.acquisition, self.notes = image.acquisition, image.notes
        self.bands, self.dtype, self.radiometry, self.scale = image.bands, image.dtype, image.radiometry, image.scale

    def reading_order(self, xy: np.ndarray) -> np.ndarray:
        return self.inner.reading_order(xy)


class Described(Wrapper):
    """The same pixels, with more `notes`, and with the fields of the acquisition that are given by name."""

    def __init__(self, image: Image, notes: Mapping[str, str] | None = None, **acquisition: Any) -> None:
        super().__init__(image)
        self.acquisition, self.notes = replace(image.acquisition, **acquisition), {**image.notes, **(notes or {})}
        self.is_stored_in_rows = image.is_stored_in_rows

    def read(self, grid: Grid) -> np.ndarray:
        return self.inner.read(grid)
