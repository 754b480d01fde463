"""Where the turbines in an image are: screen all of it, and verify the peaks."""

import logging
from dataclasses import replace

import cv2
import numpy as np
import shapely
from scipy.special import expit, logit

from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.parallel import ordered_map
from rspipe.core.progress import track
from rspipe.core.wrapper import Wrapper
from rspipe.detection.detector import Detector
from rspipe.detection.model_image import ModelImage, model_image
from rspipe.settings.detection import DetectSettings
from rspipe.turbines.key_points import FOOT
from rspipe.turbines.pan import Pan
from rspipe.turbines.remembered import Remembered
from rspipe.turbines.screening import Screening
from rspipe.turbines.verifier import Verdict, Verifier, one_per_foot

log = logging.getLogger(__name__)

_WEAKEST = 0.05  # a confidence
_SMALL_BLADE_M, _AROUND_SMALL_M, _SMALL_TILE_PX = 20, 120, 320
_FEWEST_VERIFIED = 384  # fainter peaks make up this number, so that the time goes where a small image can use it
_SPARE_ODDS = -1.5  # a logit: far fewer of those are turbines
_SAME_WAY = 0.95  # a cosine


class Search:
    """A turbine model pointed at an image. Places are in the pixels of `grid`, whose side is `pixel_m`.

    `screening` may have been begun ahead, on the image's `pan_counts`.
    """

    def __init__(
        self, image: Image, detector: Detector, settings: DetectSettings, screening: Screening | None = None
    ) -> None:
        self.view = model_image(image, replace(detector.spec, normalisation="display"), settings)
        self.image, self.grid, self.pixel_m = image, self.view.grid, self.view.pixel_m or 1
        self.detector, self.settings = detector, settings
        self._screening = screening or Screening(detector, settings)
        self._pan = image.pan_counts and Pan(image.pan_counts, self.grid, self.pixel_m)

    def run(self) -> tuple[list[Verdict], list[Verdict]]:
        """One verdict on each turbine; and the weak sightings elsewhere, which fall short of the confidence."""
        spec = self.detector.spec
        if (peaks := self._screen(self._screening, spec.screen_resolution_m or 1, self.image.footprint)) is None:
            self.view.check_empty()
            return [], []
        strong = (peaks[:, 2] >= (spec.screen_confidence or 0)).sum()
        verdicts = self._verify(peaks[:strong])
        spare = self._unexplained(np.vstack([peaks[strong:], self._along_the_sun(peaks)]), verdicts)
        most = None if self.settings.exhaustive else max(_FEWEST_VERIFIED - strong, 0)
        verdicts += self._verify(spare[np.argsort(-spare[:, 2], kind="stable")[:most]], _SPARE_ODDS)
        verdicts += self._verify(self._unexplained(self._finer_peaks(verdicts), verdicts))
        least = logit(self.settings.confidence)
        weak = [each for each in one_per_foot(verdicts, self.pixel_m) if each.logit < least]
        return one_per_foot([each for each in verdicts if each.logit >= least], self.pixel_m), weak

    def _finer_peaks(self, verdicts: list[Verdict]) -> np.ndarray:
        """From the verifier's resolution. Small turbines stand in close rows, which coarser pixels blur together."""
        screening, area = self._screening, self.image.footprint
        if not self.settings.exhaustive:
            small = [each.points[FOOT] for each in verdicts if each.least_blade_m < _SMALL_BLADE_M and each.logit > 2]
            around = shapely.multipoints(np.reshape(small, (-1, 2))).buffer(_AROUND_SMALL_M / self.pixel_m)
            screening = Screening(self.detector, self.settings, _SMALL_TILE_PX)
            area = shapely.transform(around, self.grid.to_map)
        if not area.area or (peaks := self._screen(screening, self.pixel_m, area)) is None:
            return np.empty((0, 5))
        return peaks[shapely.contains_xy(area, *self.grid.to_map(peaks[:, :2]).T)]

    def _unexplained(self, peaks: np.ndarray, verdicts: list[Verdict]) -> np.ndarray:
        """The peaks that are not at the foot of a turbine that is certain already."""
        certain = [each for each in verdicts if each.is_certain]
        feet = shapely.points(np.reshape([each.points[FOOT] for each in certain], (-1, 2)))
        radii = np.array([each.radius_m for each in certain]) / self.pixel_m
        return np.delete(peaks, shapely.STRtree(shapely.points(peaks[:, :2])).query(feet, "dwithin", radii)[1], axis=0)

    def _along_the_sun(self, peaks: np.ndarray) -> np.ndarray:
        """The peaks whose shadow seems to contradict the sun, turned to fit it. Clutter can mislead the screen."""
        if (away := self.view.away_from_sun) is None:
            return peaks[:0]
        turned = peaks[peaks[:, 3:] @ away < _SAME_WAY * np.linalg.norm(peaks[:, 3:], axis=1)]
        turned[:, 3:] = away
        return turned

    def _screen(self, screening: Screening, resolution_m: float, area: shapely.Geometry) -> np.ndarray | None:
        """The rows of `screen` from pixels of this size, the highest first; None if `area` has no data."""
        factor = resolution_m / self.pixel_m
        if self._pan:
            peaks = self._pan.peaks(screening, resolution_m, area)
        elif (peaks := screening.peaks(_Grey(self.view), self.grid.coarsened(factor), area)) is not None:
            peaks[:, :2] *= factor
        return None if peaks is None else peaks[np.argsort(-peaks[:, 2], kind="stable")]

    def _verify(self, peaks: np.ndarray, log_odds: float = 0) -> list[Verdict]:
        """The verdicts on `peaks` that are at least weak sightings, once `log_odds` is added to their logits."""
        grey_strip = self._pan.strip if self._pan else None
        verifier = Verifier(self.detector.stages[1].run_all, self._colours, self.pixel_m, grey_strip)
        peaks = peaks[np.lexsort((peaks[:, 0], peaks[:, 1] // 512))]  # as files are stored
        log.debug("verifying %d peaks", len(peaks))

        def verify(peak: np.ndarray) -> Verdict:
            verdict = verifier.verify(peak[:2], peak[3:])
            verdict = replace(verdict, logit=verdict.logit + log_odds)
            if isinstance(self.image, Remembered):
                self.image.settle(keep=expit(verdict.logit) >= self.settings.confidence)
            return verdict

        # One peak can take ten times as long as the next, so the other threads must be able to run far ahead.
        verdicts = track(ordered_map(verify, peaks, self.settings.threads, spare=64), "Verifying", len(peaks))
        return [each for each in verdicts if expit(each.logit) >= min(self.settings.confidence, _WEAKEST)]

    def _colours(self, extent: np.ndarray) -> np.ndarray:
        return cv2.merge(list(self.view.read(extent)))


class _Grey(Wrapper):
    """What the screen takes of an image that is on the map."""

    def __init__(self, view: ModelImage) -> None:
        super().__init__(view.image)
        self._normalise, self.bands, self.dtype = view.normalise, ("pan",), np.dtype(np.uint8)

    def read(self, grid: Grid) -> np.ndarray:
        return cv2.cvtColor(cv2.merge(list(self._normalise(self.inner.read(grid)))), cv2.COLOR_RGB2GRAY)[None]
