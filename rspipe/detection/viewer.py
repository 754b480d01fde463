"""A detector pointed at one image on one grid."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rspipe.core.parallel import ordered_map, thread_count
from rspipe.core.progress import track
from rspipe.detection import windows as where
from rspipe.detection.blocks import SharedBlocks
from rspipe.detection.candidates import CANDIDATE, candidates
from rspipe.detection.detector import Detector
from rspipe.detection.model_image import ModelImage

log = logging.getLogger(__name__)

Read = Callable[[np.ndarray], np.ndarray]

_SECOND_LOOK_PX = (384, 512, 768, 1024, 1536, 2048)  # few, so that windows can share batches
_SMALLEST_SPLIT = 0.4  # of a tile, which allows two halvings


class Merger(NamedTuple):
    """How to tell which candidates show the same object, and to keep one for each."""

    within_window: Callable[[np.ndarray, "Viewer"], np.ndarray]
    across_windows: Callable[[np.ndarray, np.ndarray, "Viewer"], np.ndarray]
    """Takes the candidates and the windows that were looked at."""


@dataclass(frozen=True)
class Viewer(ModelImage):
    """Reads windows of `grid`, runs the detector on them on several threads, and returns what each saw.

    Attributes:
        overlap: What neighbouring tiles share, in pixels.
        threshold: The lowest confidence to report.
        iou: Boxes that overlap by more are one object, if the `merger` goes by that.
    """

    detector: Detector
    overlap: int
    threshold: float
    iou: float
    merger: Merger
    threads: int | None

    def tiles(self) -> np.ndarray:
        """The windows that cover the image."""
        shape = self.detector.fixed_shape or (self.detector.spec.tile_size,) * 2
        return where.tiles(self.grid, self.image.footprint, shape, self.overlap)

    def around(self, extents: np.ndarray, context: float) -> np.ndarray:
        """Windows that show each extent with `context` pixels around it, as far as the model's input can."""
        fixed = self.detector.fixed_shape
        sizes = np.array([fixed[::-1]] if fixed else [(side, side) for side in _SECOND_LOOK_PX])
        wanted = extents + context * np.array([-1, -1, 1, 1])
        return where.around(wanted, self.grid, sizes, self.detector.spec.stride)

    def scan(self, tiles: np.ndarray, what: str) -> tuple[np.ndarray, np.ndarray]:
        """Like `look`, for windows that overlap much."""
        return self._look(tiles, what, SharedBlocks(self.read, tiles).read)

    def look(self, windows: np.ndarray, what: str) -> tuple[np.ndarray, np.ndarray]:
        """The candidates in `windows`, and the windows as they were seen: any with too many boxes is split."""
        return self._look(windows, what, self.read)

    def _look(self, windows: np.ndarray, what: str, read: Read) -> tuple[np.ndarray, np.ndarray]:
        started, batches = time.perf_counter(), self.detector.batches((windows[:, 2:] - windows[:, :2])[:, ::-1])
        workers = max(thread_count(self.threads), 1 if self.detector.device == "cpu" else 2)  # one reads ahead
        results = ordered_map(lambda batch: list(self._see(windows[batch], read)), batches, workers)
        pairs = [pair for result in track(results, what, len(batches)) for pair in result]
        pairs.sort(key=lambda pair: pair[0][[1, 0, 3, 2]].tolist())  # the order of batches must not break ties
        seen = np.concatenate([np.empty(0, CANDIDATE), *(seen for _, seen in pairs)])
        log.debug("%s: %d windows, %d boxes, %.2f s", what, len(pairs), len(seen), time.perf_counter() - started)
        return seen, np.array([window for window, _ in pairs], int).reshape(-1, 4)

    def _see(self, windows: np.ndarray, read: Read) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each window that has data, with its candidates."""
        tiles = {index: tile for index, tile in enumerate(map(read, windows)) if tile.any()}
        found = self.detector.find(list(tiles.values()), self.threshold)
        for window, rows in zip(windows[list(tiles)], found, strict=True):
            size = window[2:] - window[:2]
            if len(rows) == self.detector.most_boxes:
                if size.max() > _SMALLEST_SPLIT * self.detector.spec.tile_size:
                    overlap = min(self.overlap, size.max() // 4)
                    yield from self._see(
                        where.split(window, ((size.max() + overlap + 1) // 2,) * 2, overlap), self.read
                    )
                    continue
                log.warning(
                    "more than the model's %d boxes lie near pixel %s; export it without NMS", len(rows), window[:2]
                )
            yield window, self._objects(rows, window)

    def _objects(self, rows: np.ndarray, window: np.ndarray) -> np.ndarray:
        """One candidate of each object in a window, and none that lies wholly in the padding."""
        seen = candidates(rows, window[:2], where.views(window, self.grid))
        reaches = (seen["extent"][:, :2] < window[2:]) & (seen["extent"][:, 2:] > window[:2])
        seen = seen[(reaches & (rows[:, 2:4] > 0)).all(axis=1)]
        return self.merger.within_window(seen, self)
