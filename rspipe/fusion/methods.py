"""The two ways to fuse. Each works on the coarse grid, and gives the terms of

sharp band = enlarged(gain) * PAN + enlarged(offset)

The offset is the band less the gain times what PAN would be at its resolution. It holds only what PAN does not explain,
so linear enlarging serves for both, as in the fast guided filter (He and Sun 2015).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from rspipe.core.pixels import has_data
from rspipe.fusion.pair import Scale, detail_of
from rspipe.settings.preprocessing import Fusion

REACH_PX = 3
"""How far from a coarse pixel a method may look."""

_HAZE_SHARE = 0.9  # of the darkest pixels' value, which is taken as what the air adds
_PRIOR_WEIGHT = 1.0  # of the proportional gain, against a neighbourhood with the scene's average texture
_BOOST = 1.1  # PAN has a blur of its own, so its detail understates the ground's
_DEGRADING_BLUR = 0.1  # undoing it is a back-projection, done beforehand

Terms = Iterator[tuple[np.ndarray, np.ndarray]]
"""Each band's gain and offset."""


@dataclass(frozen=True)
class Statistics:
    """What fusion needs to know of the whole scene. Arrays run over the bands, with PAN last."""

    haze: list[float]
    floor: list[float]
    """A tenth of the mean above the haze. It keeps the ratio of two dark pixels steady."""
    black: list[float]
    """Darker than nearly all of the scene, and than a tenth of its mean. PAN has none."""
    texture: float
    """The variance of PAN's detail."""
    weights: list[float]
    """The least-squares sum of the bands that gives PAN; the last is the constant."""

    @classmethod
    def of(cls, samples: np.ndarray) -> Self:
        """From (sample, band, row, col) coarse pixels; those without data in the other bands are left out."""
        by_band = np.moveaxis(samples, 1, 0)
        values = by_band[:, has_data(by_band[:-1])].astype(float)
        darkest = np.percentile(values, 0.1, axis=1)
        haze, black = _HAZE_SHARE * darkest, np.minimum(darkest, values.mean(axis=1) / 10)[:-1]
        floor = np.maximum((values.mean(axis=1) - haze) / 10, 1e-6)
        texture = np.mean([detail_of(sample[-1]).var() for sample in samples]) + (floor[-1] / 100) ** 2
        terms = np.vstack([values[:-1], np.ones(values.shape[1])])
        weights = np.linalg.lstsq(terms @ terms.T, terms @ values[-1], rcond=None)[0]
        return cls(haze.tolist(), floor.tolist(), black.tolist(), float(texture), weights.tolist())

    def above_haze(self, values: np.ndarray, band: int) -> np.ndarray:
        return cv2.max(values, self.haze[band]) + (self.floor[band] - self.haze[band])


def mtf_matched(ms: np.ndarray, pan: np.ndarray, scene: Statistics, scale: Scale) -> Terms:
    """Add the detail that the multispectral sensor's blur took from PAN (Aiazzi et al. 2006).

    A band's gain is the local regression of its detail on PAN's. Where there is little detail, it tends to the
    ratio of the two above their haze (Lolli et al. 2017). `pan` is degraded as the bands were.
    """
    detail, prior = detail_of(pan), _PRIOR_WEIGHT * scene.texture
    per_variance = _BOOST / (_local_mean(detail * detail) + prior)
    per_pan = prior / scene.above_haze(pan, -1)
    blur = scale.enlarging_blur + _DEGRADING_BLUR
    restored = _restored(pan, blur)
    for index, band in enumerate(ms):
        gain = (_local_mean(detail * detail_of(band)) + scene.above_haze(band, index) * per_pan) * per_variance
        yield gain, _restored(band, blur) - gain * restored


def component_substitution(ms: np.ndarray, _pan: np.ndarray, scene: Statistics, scale: Scale) -> Terms:
    """Put PAN in the place of the least-squares sum of the bands, each of which changes in proportion."""
    intensity = np.full(ms.shape[1:], scene.weights[-1], np.float32)
    for band, weight in zip(ms, scene.weights, strict=False):
        intensity += band * weight
    level, restored = scene.above_haze(intensity, -1), _restored(intensity, scale.enlarging_blur)
    for index, band in enumerate(ms):
        gain = scene.above_haze(band, index) / level
        yield gain, _restored(band, scale.enlarging_blur) - gain * restored


METHODS: dict[Fusion, Callable[[np.ndarray, np.ndarray, Statistics, Scale], Terms]] = {
    "mtf": mtf_matched,
    "pansharp": component_substitution,
}


def _local_mean(values: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(values, (5, 5), 0)


def _restored(values: np.ndarray, blur: float) -> np.ndarray:
    """Sharpened, against a later blur that gives this share of a pixel to each neighbour."""
    kernel = np.array([-blur, 1 + 2 * blur, -blur], np.float32)
    return cv2.sepFilter2D(values, -1, kernel, kernel)
