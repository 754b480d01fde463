"""From an image to its mask of cloud and shadow."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rspipe.clouds.arrays import quantile
from rspipe.clouds.cells import cell_grid, read_cells
from rspipe.clouds.cloud import cloud_cells
from rspipe.clouds.shadow import Reach, shadow_cells
from rspipe.core.acquisition import Acquisition
from rspipe.core.cloud_mask import CLEAR, CLOUD, SHADOW, CloudMask
from rspipe.core.crs import LONLAT, transform
from rspipe.core.grid import Grid
from rspipe.core.image import COLOURS, Image

_COARSEST_DETAIL_M = 9.0
_CLEAR_AIR = np.array([0.07, 0.04, 0.025, 0.01], np.float32)
"""The path reflectance of a clear day in each band."""
_HIGHEST_M = 12_000
_USUAL_ZENITH_DEG, _USUAL_VIEW_DEG, _WIND_DEG = 45, 15, 10


class Counts(NamedTuple):
    """What turns an image's counts into top-of-atmosphere reflectance: a line for each band, up to a limit."""

    slope: np.ndarray
    intercept: np.ndarray
    saturated_from: int
    sun_zenith_deg: float
    sun_azimuth_deg: float


def has_colours(image: Image) -> bool:
    """Whether an image has the bands that a mask needs."""
    return set(COLOURS) <= set(image.bands)


def find_clouds(image: Image, pixel_m: float, threads: int | None, units: float | Counts) -> CloudMask:
    """The mask of an image whose pixels are `pixel_m` wide. `units` is the reflectance of one, or their calibration."""
    grid = cell_grid(image.grid, pixel_m)
    cells = read_cells(image, grid, threads)
    valid, taken = image.valid(cells[:4]), image.acquisition
    if isinstance(units, Counts):
        _counts_to_toa(cells, units, [image.bands.index(colour) for colour in COLOURS])
        taken = replace(taken, sun_zenith_deg=units.sun_zenith_deg, sun_azimuth_deg=units.sun_azimuth_deg)
    else:
        cells *= units
        _reflectance_to_toa(cells, valid, image)
    cloud = cloud_cells(cells[:4], valid, cells[4] if _delivered_m(image, pixel_m) < _COARSEST_DETAIL_M else None)
    cell_m = pixel_m * grid.resolution / image.grid.resolution
    shadow = shadow_cells(cells[:4], cloud, valid, _reach(taken, grid, cell_m))
    labels = valid * np.uint8(CLEAR)
    labels[cloud], labels[shadow] = CLOUD, SHADOW
    return CloudMask(grid, labels)


def _delivered_m(image: Image, pixel_m: float) -> float:
    """The size of the pixels that the detail is measured in, whatever grid a product is put on."""
    camera = image.acquisition.camera
    return camera.pixel_size_m(camera.rpc.height_off) if camera else pixel_m


def _counts_to_toa(cells: np.ndarray, counts: Counts, order: list[int]) -> None:
    saturated = cells[:3] >= 0.98 * counts.saturated_from
    cells *= counts.slope.ravel()[[*order, order[-1]], None, None]
    cells[:4] += counts.intercept.ravel()[order, None, None]
    # Under a high sun blue saturates at 0.25, and green and red soon after, so that a cloud would look like sand.
    for band in (1, 0):
        np.maximum(cells[band], cells[band + 1], out=cells[band], where=saturated[band])


def _reflectance_to_toa(cells: np.ndarray, valid: np.ndarray, image: Image) -> None:
    """Few files say which reflectance they hold. But nothing seen through the air is darker than the air itself."""
    darkest = quantile(cells[0][valid], 0.01) if valid.any() else 0
    is_surface = image.notes.get("RADIOMETRY") == "sr" or darkest < 0.8 * _CLEAR_AIR[0]
    if is_surface:
        cells[:4] += _CLEAR_AIR[:, None, None] * (1 - 2 * cells[:4]).clip(0)


def _reach(taken: Acquisition, grid: Grid, cell_m: float) -> Reach:
    """Seen from the side a cloud is displaced too, which turns the line to its shadow away from the sun's."""
    sun = math.tan(math.radians(taken.sun_zenith_deg or _USUAL_ZENITH_DEG))
    view = math.tan(math.radians(taken.view_zenith_deg or _USUAL_VIEW_DEG))
    farthest = _HIGHEST_M * (sun + view) / cell_m
    if taken.sun_azimuth_deg is None or grid.crs is None or view >= sun:
        return Reach(farthest)
    middle = transform(grid.to_map(np.array([[grid.width, grid.height]]) / 2), grid.crs, LONLAT)[0]
    azimuth = math.radians(taken.sun_azimuth_deg)
    step = 1e-3 * np.array([math.sin(azimuth) / math.cos(math.radians(middle[1])), math.cos(azimuth)])
    here, there = grid.to_pixels(transform(np.array([middle, middle - step]), LONLAT, grid.crs))
    col, row = (there - here) / np.hypot(*(there - here))
    return Reach(farthest, (col, row), math.degrees(math.asin(view / sun)) + _WIND_DEG)
