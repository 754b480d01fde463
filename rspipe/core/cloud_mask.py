"""Where a scene saw the ground."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from rspipe.core.grid import Grid

NO_DATA, CLEAR, CLOUD, SHADOW = range(4)


@dataclass(frozen=True, eq=False)
class CloudMask:
    """One of `NO_DATA`, `CLEAR`, `CLOUD` and `SHADOW` for each cell (row, col) of a grid."""

    grid: Grid
    labels: np.ndarray

    def to_the_edge(self) -> Self:
        """With a label in every cell: one that the edge of the data cuts takes the worst beside it."""
        beside = cv2.dilate(self.labels, np.ones((3, 3), np.uint8)).clip(CLEAR)
        return replace(self, labels=np.where(self.labels == NO_DATA, beside, self.labels))

    def at(self, xy: np.ndarray) -> np.ndarray:
        """The labels at map coordinates (..., 2). Beyond the grid they are those of its edge."""
        col, row = np.moveaxis(self.grid.to_pixels(xy).astype(int), -1, 0)
        return self.labels[row.clip(0, self.grid.height - 1), col.clip(0, self.grid.width - 1)]

    def on(self, grid: Grid) -> np.ndarray:
        """The label of each pixel of a finer grid whose rows run along those of this one."""
        diagonal = self.grid.to_pixels(grid.to_map(np.arange(max(grid.shape))[:, None] + np.full(2, 0.5))).astype(int)
        rows = self.labels.take(diagonal[: grid.height, 1], axis=0, mode="clip")
        return rows.take(diagonal[: grid.width, 0], axis=1, mode="clip")
