"""The screen over a whole image, tile by tile."""

from collections import defaultdict
from collections.abc import Generator

import cv2
import numpy as np
import shapely

from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.parallel import ordered_map
from rspipe.core.progress import track
from rspipe.detection import windows
from rspipe.detection.blocks import SQUARE, WHOLE_ROWS, SharedBlocks
from rspipe.detection.detector import Detector
from rspipe.settings.detection import DetectSettings
from rspipe.turbines.screen import FAINTEST, STRIDE, screen

_OVERLAP_PX = 96


class Screening:
    """The screen's peaks in one scene. No tile of a grid is screened twice, so the work can be begun ahead.

    The tiles have one shape, which suits a card, and do not depend on the area that is asked for.
    """

    def __init__(self, detector: Detector, settings: DetectSettings, side: int | None = None) -> None:
        """A `side` is for tiles other than the user's, to suit small areas."""
        self._network, self._threads = detector.stages[0].run_all, settings.threads
        self._side, given = (side, None) if side else (detector.spec.tile_size, settings.overlap)
        overlap = windows.overlap(given, self._side, usual=min(_OVERLAP_PX, self._side // 4))
        self._overlap = overlap + -overlap % STRIDE
        self._done: dict[Grid, dict[tuple[int, ...], np.ndarray | None]] = defaultdict(dict)

    def peaks(self, grey: Image, grid: Grid, area: shapely.Geometry) -> np.ndarray | None:
        """The rows of `screen` on `grid`, from the tiles that reach `area`; None if those have no data."""
        tiles, done = windows.reaching(self._tiles(grid), grid, area), self._done[grid]
        for _ in track(self.steps(grey, grid, self._threads, tiles), "Screening", len(self._left(grid, tiles))):
            pass
        found = [rows for tile in tiles if (rows := done[tuple(tile)]) is not None]
        return np.vstack(found) if found else None

    def steps(
        self, grey: Image, grid: Grid, threads: int | None, tiles: np.ndarray | None = None
    ) -> Generator[None, None, None]:
        """Screen what is left of `tiles`, or of the whole grid, for as long as the caller iterates."""
        tiles, done = self._left(grid, self._tiles(grid) if tiles is None else tiles), self._done[grid]
        is_wide = windows.area(tiles) > len(np.unique(tiles[:, 1])) * self._side * grid.width / 4
        shape = WHOLE_ROWS if grey.is_stored_in_rows and is_wide else SQUARE
        edges = np.array([grid.width, grid.height] * 2)
        blocks = SharedBlocks(lambda window: grey.read(grid.within(window)), np.minimum(tiles, edges), shape)

        def screen_one(tile: np.ndarray) -> None:
            pixels, peaks = blocks.read(np.minimum(tile, edges))[0], None
            if cv2.hasNonZero(pixels):
                right, below = np.maximum(tile - edges, 0)[2:].tolist()
                pixels = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT)
                # A peak belongs to the tile in which it lies furthest from the edge.
                core = windows.views(tile, grid) + self._overlap / 2 * np.array([1, 1, -1, -1])
                rows = screen(self._network, pixels, FAINTEST) + np.r_[tile[:2], 0, 0, 0]
                peaks = rows[((rows[:, :2] >= core[:2]) & (rows[:, :2] < core[2:])).all(axis=1)]
            done[tuple(tile)] = peaks

        yield from ordered_map(screen_one, tiles, threads)

    def forget(self) -> None:
        """Drop what was screened ahead, if that turns out to be of another image."""
        self._done.clear()

    def _tiles(self, grid: Grid) -> np.ndarray:
        return windows.equal_tiles(grid, self._side, self._overlap, STRIDE)

    def _left(self, grid: Grid, tiles: np.ndarray) -> np.ndarray:
        return tiles[np.array([tuple(tile) not in self._done[grid] for tile in tiles], bool)]
