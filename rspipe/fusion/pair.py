"""A panchromatic and a multispectral image, compared at the multispectral resolution."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.windows import Window

from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.sampling import evenly_spaced

USUAL_MTF = 0.3
"""Of a multispectral sensor at its Nyquist frequency (Aiazzi et al. 2006, MTF-tailored multiscale fusion)."""

_TRUNCATE = 2.4  # standard deviations
_SAMPLE_SIDES_PX = (96, 64, 32, 16)
_SAMPLES_ACROSS = 5


@dataclass(frozen=True)
class Scale:
    """How a fine grid relates to the coarse one on which the images are compared.

    Attributes:
        ratio: The side of a multispectral pixel, in fine pixels.
        mtf: The contrast that the multispectral image keeps at its Nyquist frequency, against PAN's.
    """

    ratio: float
    mtf: float = USUAL_MTF

    @property
    def factor(self) -> int:
        """The side of a coarse pixel: the power of two that is nearest below `ratio`, give or take a tenth."""
        return 2 ** max(0, math.floor(math.log2(self.ratio * 1.1)))

    @property
    def reach(self) -> int:
        """How many coarse pixels away `degrade` looks."""
        return math.ceil(_TRUNCATE * self._sigma)

    @property
    def enlarging_blur(self) -> float:
        """The share of a coarse pixel that linear enlarging gives to each neighbour."""
        return 0.125 if self.factor > 1 else 0.0

    def degrade(self, fine: np.ndarray) -> np.ndarray:
        """A float32 band as the multispectral sensor would have seen it, on the coarse grid."""
        steps = min(self.factor, 2)  # the blur is as good at twice the coarse resolution as at the full one
        for _ in range(self.factor.bit_length() - 2):
            fine = _halved(fine)
        size = 2 * math.ceil(_TRUNCATE * self._sigma * steps) + 1
        fine = cv2.GaussianBlur(fine, (size, size), self._sigma * steps)
        return _halved(fine) if steps == 2 else fine

    @property
    def _sigma(self) -> float:
        """Of the Gaussian with this MTF, in coarse pixels, less the blur of averaging over one of them."""
        return math.sqrt(-2 * math.log(self.mtf) * (self.ratio / self.factor / math.pi) ** 2 - 1 / 12)


def corner_in(fine: Grid, ms: Grid) -> tuple[int, int]:
    """The column and row of `fine` from which coarse pixels are counted: those nearest to the corner of `ms`.

    Multispectral pixels then need no resampling, which would blur them.
    """
    col, row = ~fine.transform @ (ms.transform.c, ms.transform.f)
    return round(col), round(row)


def sample_pan(pan: Image, ms: Image, factor: int) -> list[tuple[Grid, np.ndarray]]:
    """Coarse windows spread over both images where `pan` has no gaps, each with its fine pixels as float32."""
    footprint, fine_grid = pan.footprint & ms.footprint, pan.grid.window(Window(*corner_in(pan.grid, ms.grid), 1, 1))
    if not footprint.area:
        return []
    coarse = fine_grid.coarsened(factor)
    for side in _SAMPLE_SIDES_PX:
        samples = []
        for window in evenly_spaced(coarse, footprint, side, _SAMPLES_ACROSS):
            fine = pan.read(fine_grid.window(Window(*(factor * value for value in window.flatten()))))
            if pan.valid(fine).mean() > 0.999:
                samples.append((coarse.window(window), fine[0].astype(np.float32)))
        if len(samples) >= 2 * _SAMPLES_ACROSS:
            break
    return samples


def detail_of(coarse: np.ndarray) -> np.ndarray:
    """The finest detail of a coarse band."""
    return coarse - cv2.GaussianBlur(coarse, (3, 3), 0)


def _halved(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
