"""A small picture of each box. It is cut while the image is at hand, since `run` keeps no raster."""

import logging
import math

import cv2
import numpy as np
from geopandas import GeoDataFrame
from rasterio.windows import Window

from rspipe.core.boxes import corners_of
from rspipe.core.image import Image
from rspipe.core.parallel import ordered_map
from rspipe.core.progress import track
from rspipe.core.stretch import limits, shown_bands

log = logging.getLogger(__name__)

MAX_CHIPS = 5000
"""In one scene. A harbour or a car park can hold far more boxes than anyone will look at."""

OUTLINE_BGR = (60, 235, 255)
"""The yellow in which boxes are drawn."""

_SMALLEST_SIDE, _LARGEST_SIDE = 96, 224  # pixels
_SURROUNDINGS = 1.25  # the picture's side, in diagonals of the box
_SUBPIXEL_BITS = 4


def cut_chips(image: Image, boxes: GeoDataFrame, threads: int | None) -> dict[int, bytes]:
    """A JPEG in true colour, with the box drawn on it, for each `id`; the least confident if there are too many."""
    if len(boxes) > MAX_CHIPS:
        log.info("%s: pictures are kept of the %d least confident of %d boxes", image.name, MAX_CHIPS, len(boxes))
        boxes = boxes.nsmallest(MAX_CHIPS, "confidence")
    corners = image.grid.to_pixels(corners_of(boxes.geometry))
    chips = track(ordered_map(lambda box: _chip(image, box), corners, threads), "Cutting chips", len(boxes))
    return dict(zip(boxes["id"].tolist(), chips, strict=True))


def _chip(image: Image, corners: np.ndarray) -> bytes:
    side = max(math.ceil(_SURROUNDINGS * math.dist(corners[0], corners[2])), _SMALLEST_SIDE // 2)
    # Whole pixels of the image's own grid, or of a power of two coarser, are the cheapest to read.
    factor = 2 ** max(int(math.log2(side / _LARGEST_SIDE)), 0)
    side = math.ceil(side / factor)
    origin = (corners.mean(axis=0) / factor - side / 2).round().astype(int)
    picture = _true_colour(image, image.read(image.grid.coarsened(factor).window(Window(*origin, side, side))))
    size = min(max(side, _SMALLEST_SIDE), _LARGEST_SIDE)
    picture = cv2.resize(picture, (size, size), interpolation=cv2.INTER_LINEAR)
    outline = (corners / factor - origin) * size / side - 0.5  # OpenCV counts from a pixel's centre
    points = (outline * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    cv2.polylines(picture, [points], True, OUTLINE_BGR, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    return cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 75, cv2.IMWRITE_JPEG_OPTIMIZE, 1))[1].tobytes()


def _true_colour(image: Image, pixels: np.ndarray) -> np.ndarray:
    """(row, col, blue-green-red) in uint8, stretched to the chip's own range so that snow and forest both show."""
    bands = pixels[shown_bands(image)]
    if image.radiometry != "display":
        dark, bright = limits(image, [pixels[:, ::3, ::3]]).astype(np.float32)[..., None, None]
        black = 0.8 * dark
        span = max(1.5 * (bright - black).max(), 1e-6)  # half as much again keeps bright objects from clipping
        shares = ((bands - black) / np.float32(span)).clip(0, 1)
        bands = np.array([255 * cv2.pow(band, 0.7) for band in shares], np.uint8)
    return cv2.merge(list(np.broadcast_to(bands[::-1], (3, *bands.shape[1:]))))
