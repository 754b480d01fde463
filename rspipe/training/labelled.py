"""Training samples from labelled images: mosaics of crops that are turned, flipped, zoomed and recoloured."""

import cv2
import numpy as np

from rspipe.training.dataset import LabelledImage
from rspipe.training.recipe import LabelledData
from rspipe.training.sample import Sample, view_matrix, visible_share, warp

_NEAR_AN_OBJECT = 0.8
_VISIBLE_SHARE = 0.6  # of an object's upright envelope; with less in the crop, it is ignored
_MOST_RARITY = 2.5  # a class with a handful of examples would only be learnt by heart
_EMPTY_IMAGE = 0.5  # how often an image without objects is drawn, beside one with a common class


class LabelledTiles:
    """Endless samples, with rare classes more often than they occur. Beyond its image, a crop is nodata."""

    def __init__(self, images: list[LabelledImage], changes: LabelledData) -> None:
        self._images, self._changes = images, changes
        present = [np.unique(image.classes) for image in images]
        images_with = np.bincount(np.concatenate(present), minlength=1)
        self._rarity = np.sqrt(max(images_with.max(), 1) / np.maximum(images_with, 1)).clip(max=_MOST_RARITY)
        chances = np.array([self._rarity[classes].max(initial=_EMPTY_IMAGE) for classes in present])
        chances *= [image.weight for image in images]
        self._chances = chances / chances.sum()

    def sample(self, rng: np.random.Generator, size: int) -> Sample:
        if rng.random() >= self._changes.mosaic:
            return self._crop(rng, size, size)
        left, top = (size * rng.uniform(0.3, 0.7, 2)).astype(int)
        cells = [(x, y, w, h) for y, h in ((0, top), (top, size - top)) for x, w in ((0, left), (left, size - left))]
        crops = [self._crop(rng, width, height) for _, _, width, height in cells]
        shifted = list(zip(crops, (np.array(cell[:2]) for cell in cells), strict=True))
        return Sample(
            np.vstack([np.hstack([crop.pixels for crop in row]) for row in (crops[:2], crops[2:])]),
            np.concatenate([crop.corners + shift for crop, shift in shifted]),
            np.concatenate([crop.classes for crop in crops]),
            np.concatenate([crop.ignored + shift for crop, shift in shifted]),
        )

    def _crop(self, rng: np.random.Generator, width: int, height: int) -> Sample:
        image, changes = self._images[rng.choice(len(self._images), p=self._chances)], self._changes
        pixels = np.load(image.array, mmap_mode="r")
        zoom, extent = np.exp(rng.uniform(*np.log(changes.zoom))), np.array([width, height])
        if len(image.classes) and rng.random() < _NEAR_AN_OBJECT:
            chances = self._rarity[image.classes] / np.bincount(image.classes)[image.classes]
            corners = image.corners[rng.choice(len(chances), p=chances / chances.sum())]
            centre = corners.mean(axis=0) + rng.uniform(-0.35, 0.35, 2) * extent / zoom
        else:
            centre = np.array(pixels.shape[1::-1]) * rng.uniform(0.1, 0.9, 2)
        angle = np.radians(rng.uniform(-1, 1) * changes.rotation_deg)
        matrix = view_matrix(centre, extent, zoom, angle, flipped=changes.flip and rng.random() < 0.5)
        crop = warp(pixels, matrix, (width, height), cv2.BORDER_CONSTANT).reshape(height, width, -1)

        corners = image.corners @ matrix[:, :2].T + matrix[:, 2]
        visible = visible_share(corners, extent)
        counted = (visible >= _VISIBLE_SHARE) & ~image.difficult
        whole = corners[counted]
        ignored = corners[(visible > 0) & ~counted].clip(0, extent)
        return Sample(_recoloured(rng, crop, changes.colour), whole, image.classes[counted], ignored)


def _recoloured(rng: np.random.Generator, pixels: np.ndarray, strength: float) -> np.ndarray:
    """Another brightness, cast and saturation. Nodata stays 0."""
    bands = pixels.shape[2]
    gains = np.exp(strength * (rng.uniform(-1, 1) + rng.uniform(-0.25, 0.25, (bands, 1))))
    greyness = 2 * strength * rng.uniform(-1, 1)
    return cv2.transform(pixels, gains * (np.eye(bands) * (1 - greyness) + greyness / bands)).reshape(pixels.shape)
