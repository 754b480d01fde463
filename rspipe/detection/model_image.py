"""An image as a model sees it: at the model's resolution, in its bands and in 8 bits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rspipe.core.errors import InputError
from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.detection.detector import Detector
from rspipe.detection.normalise import normaliser
from rspipe.detection.scale import model_grid
from rspipe.detection.spec import STAGED, ModelSpec
from rspipe.io.raster import Raster
from rspipe.settings.detection import DetectSettings


@dataclass(frozen=True)
class ModelImage:
    """`image` on the `grid` that is scanned.

    Attributes:
        pixel_m: The size of the grid's pixels on the ground, if it is known.
        normalise: From the image's pixels to the model's.
    """

    image: Image
    grid: Grid
    pixel_m: float | None
    normalise: Callable[[np.ndarray], np.ndarray]

    def read(self, window: np.ndarray) -> np.ndarray:
        """The model's pixels (band, row, col) in a window (left, top, right, bottom)."""
        return self.normalise(self.image.read(self.grid.within(window)))

    @property
    def away_from_sun(self) -> np.ndarray | None:
        """A unit vector in the grid's pixels, if the sun is known."""
        if (azimuth_deg := self.image.acquisition.sun_azimuth_deg) is None:
            return None
        away = -np.array([np.sin(np.radians(azimuth_deg)), np.cos(np.radians(azimuth_deg))])  # the map's north will do
        step = np.diff(self.grid.to_pixels(np.array([0 * away, away])), axis=0)[0]
        return step / np.linalg.norm(step)

    def check_empty(self) -> None:
        """Refuse an image in which no data was found, unless it is a picture: a black one just shows nothing."""
        if self.image.radiometry != "display":
            raise InputError(self.image.name, "has no valid pixels; check its nodata value")

    def facts(self, detector: Detector, settings: DetectSettings) -> dict[str, Any]:
        """What a scene's row says of the scan."""
        return {
            "model": settings.model_path.name,
            "device": detector.device,
            "confidence": settings.confidence,
            "scan": "screened" if detector.spec.layout == STAGED and not settings.exhaustive else "exhaustive",
            "resolution_m": self.pixel_m and round(self.pixel_m * self.image.grid.resolution / self.grid.resolution, 4),
        }


def model_image(image: Image, spec: ModelSpec, settings: DetectSettings) -> ModelImage:
    """`image` for the model that `spec` describes."""
    image = image.only(spec.bands) if isinstance(image, Raster) else image
    grid, pixel_m = model_grid(image, spec.resolution_m, settings.resolution_m)
    return ModelImage(image, grid, pixel_m, normaliser(image, spec.normalisation, spec.bands))
