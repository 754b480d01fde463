"""A sample of a scene's counts at full resolution, in patches that each have one atmosphere."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from rspipe.core.cloud_mask import CLEAR, CloudMask
from rspipe.core.errors import InputError
from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.sampling import sample

_WINDOWS = 64
_PATCH_PX = 64


@dataclass(frozen=True)
class CountSample:
    """Square patches of a scene.

    Attributes:
        pixels: For each patch, its pixels with data (band, pixel).
        windows: The grid of each patch.
    """

    pixels: list[np.ndarray]
    windows: list[Grid]

    @cached_property
    def xy(self) -> np.ndarray:
        """The patches' centres (patch, 2), in the image's map coordinates."""
        return np.array([window.to_map(np.full(2, _PATCH_PX / 2)) for window in self.windows])

    def in_the_clear(self, clouds: CloudMask | None) -> Self:
        """The patches without cloud or its shadow; or all, if there are none, so that the AOD says why it has none."""
        kept = [n for n, window in enumerate(self.windows) if clouds and clouds.on(window).max() <= CLEAR]
        if not kept:
            return self
        return type(self)([self.pixels[n] for n in kept], [self.windows[n] for n in kept])


def sample_counts(image: Image, grid: Grid, threads: int | None = None) -> CountSample:
    """Up to 256 patches of `image`, spread over its footprint, at the resolution of `grid`."""
    patches, windows = [], []
    for window, pixels in sample(image, grid, 2 * _PATCH_PX, _WINDOWS, threads):
        # Resampling can darken the pixels beside a hole or the edge, and the darkest pixels are the ones that count.
        valid = np.pad(image.valid(pixels), [(0, 2 * _PATCH_PX - side) for side in window.shape])
        valid = cv2.erode(valid.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
        for block in window.blocks(_PATCH_PX):
            kept = pixels[:, *block.toslices()].reshape(len(pixels), -1).compress(valid[block.toslices()].ravel(), 1)
            if kept.size:
                patches.append(kept)
                windows.append(window.window(block))
    if not patches:
        raise InputError(image.name, "has no data: its pixels are 0; download the product again")
    return CountSample(patches, windows)
