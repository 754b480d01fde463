"""Where the turbines in an image are: screen all of it, and verify the peaks."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
import shapely
from scipy.special import expit, logit

from rspipe.core.errors import InputError, SettingError
from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.parallel import ordered_map
from rspipe.core.progress import track
from rspipe.detection import windows
from rspipe.detection.blocks import SharedBlocks
from rspipe.detection.detector import Detector
from rspipe.detection.normalise import normaliser
from rspipe.detection.scale import model_grid
from rspipe.io.raster import Raster
from rspipe.settings.detection import DetectSettings
from rspipe.turbines.key_points import FOOT
from rspipe.turbines.screen import FAINTEST, STRIDE, Network, screen
from rspipe.turbines.verifier import Verdict, Verifier, one_per_foot

log = logging.getLogger(__name__)

_WEAKEST = 0.05  # a confidence
_OVERLAP_PX = 96
_SMALL_M, _AROUND_SMALL_M = 11, 120
_FEWEST_VERIFIED = 384  # fainter peaks make up this number, so that the time goes where a small image can use it
_SPARE_ODDS = -1.5  # a logit: far fewer of those are turbines
_SAME_WAY = 0.95  # a cosine


@dataclass(frozen=True)
class Search:
    """A turbine model pointed at an image. Places are in the pixels of `grid`, whose side is `pixel_m`."""

    image: Image
    grid: Grid
    pixel_m: float
    normalise: Callable[[np.ndarray], np.ndarray]
    detector: Detector
    networks: tuple[Network, ...]
    settings: DetectSettings

    @classmethod
    def of(cls, image: Image, detector: Detector, settings: DetectSettings) -> Self:
        spec = detector.spec
        image = image.only(spec.bands) if isinstance(image, Raster) else image
        grid, pixel_m = model_grid(image, spec.resolution_m, settings.resolution_m)
        networks = tuple(session.run_all for session in detector.stages)
        return cls(image, grid, pixel_m or 1, normaliser(image, "display", spec.bands), detector, networks, settings)

    def run(self) -> tuple[list[Verdict], list[Verdict]]:
        """One verdict on each turbine; and the weak sightings elsewhere, which fall short of the confidence."""
        spec = self.detector.spec
        peaks = self._screen((spec.screen_resolution_m or 1) / self.pixel_m, self.image.footprint)
        if peaks is None and self.image.radiometry != "display":  # a black picture just shows nothing
            raise InputError(self.image.name, "has no valid pixels; check its nodata value")
        if peaks is None:
            return [], []
        strong = (peaks[:, 2] >= (spec.screen_confidence or 0)).sum()
        spare = np.vstack([peaks[strong:], self._along_the_sun(peaks)])
        most = None if self.settings.exhaustive else max(_FEWEST_VERIFIED - strong, 0)
        spare = spare[np.argsort(-spare[:, 2], kind="stable")[:most]]
        verdicts = self._verify(peaks[:strong]) + self._verify(spare, _SPARE_ODDS)

        # Small turbines stand in close rows, which the screen blurs together.
        small = np.reshape(
            [each.points[FOOT] for each in verdicts if each.spread_m < _SMALL_M and each.logit > 2], (-1, 2)
        )
        around = shapely.multipoints(small).buffer(_AROUND_SMALL_M / self.pixel_m)
        area = self.image.footprint if self.settings.exhaustive else shapely.transform(around, self.grid.to_map)
        if (peaks := self._screen(1, area)) is not None:
            verdicts += self._verify(peaks[shapely.contains_xy(area, *self.grid.to_map(peaks[:, :2]).T)])
        least = logit(self.settings.confidence)
        weak = [each for each in one_per_foot(verdicts, self.pixel_m) if each.logit < least]
        return one_per_foot([each for each in verdicts if each.logit >= least], self.pixel_m), weak

    def _along_the_sun(self, peaks: np.ndarray) -> np.ndarray:
        """The peaks whose shadow seems to contradict the sun, turned to fit it. Clutter can mislead the screen."""
        if (azimuth_deg := self.image.acquisition.sun_azimuth_deg) is None:
            return peaks[:0]
        away = -np.array([np.sin(np.radians(azimuth_deg)), np.cos(np.radians(azimuth_deg))])  # the map's north will do
        away = np.diff(self.grid.to_pixels(np.array([0 * away, away])), axis=0)[0]
        away /= np.linalg.norm(away)
        turned = peaks[peaks[:, 3:] @ away < _SAME_WAY * np.linalg.norm(peaks[:, 3:], axis=1)]
        turned[:, 3:] = away
        return turned

    def _screen(self, factor: float, area: shapely.Geometry) -> np.ndarray | None:
        """The rows of `screen`, the highest first, from pixels `factor` times as large; None if `area` has no data."""
        grid, side = self.grid.coarsened(factor), self.detector.spec.tile_size
        overlap = -(-(self.settings.overlap or min(_OVERLAP_PX, side // 4)) // STRIDE) * STRIDE
        if overlap > side // 2:
            raise SettingError(f"--overlap can be at most half of a tile, which is {side // 2} pixels")
        tiles = windows.tiles(grid, area, (side, side), overlap)
        # A peak belongs to the tile in which it lies furthest from the edge.
        cores = windows.views(tiles, grid) + overlap / 2 * np.array([1, 1, -1, -1])
        blocks = SharedBlocks(lambda window: self._grey(grid.within(window)), tiles)

        def peaks_in(index: int) -> np.ndarray | None:
            if not (grey := blocks.read(tiles[index])[0]).any():
                return None
            rows = screen(self.networks[0], grey, FAINTEST) + np.r_[tiles[index, :2], 0, 0, 0]
            return rows[((rows[:, :2] >= cores[index, :2]) & (rows[:, :2] < cores[index, 2:])).all(axis=1)]

        results = track(ordered_map(peaks_in, range(len(tiles)), self.settings.threads), "Screening", len(tiles))
        found = [rows for rows in results if rows is not None]
        if not found:
            return None
        peaks = np.vstack(found) * (factor, factor, 1, 1, 1)
        return peaks[np.argsort(-peaks[:, 2], kind="stable")]

    def _verify(self, peaks: np.ndarray, log_odds: float = 0) -> list[Verdict]:
        """The verdicts on `peaks` that are at least weak sightings, once `log_odds` is added to their logits."""
        verifier = Verifier(self.networks[1], self._colours, self.pixel_m)
        peaks = peaks[np.lexsort((peaks[:, 0], peaks[:, 1] // 512))]  # as files are stored
        log.debug("verifying %d peaks", len(peaks))
        results = ordered_map(lambda row: verifier.verify(row[:2], row[3:]), peaks, self.settings.threads)
        verdicts = (replace(each, logit=each.logit + log_odds) for each in track(results, "Verifying", len(peaks)))
        return [each for each in verdicts if expit(each.logit) >= min(self.settings.confidence, _WEAKEST)]

    def _colours(self, extent: np.ndarray) -> np.ndarray:
        return cv2.merge(list(self.normalise(self.image.read(self.grid.within(extent)))))

    def _grey(self, grid: Grid) -> np.ndarray:
        return cv2.cvtColor(cv2.merge(list(self.normalise(self.image.read(grid)))), cv2.COLOR_RGB2GRAY)[None]
