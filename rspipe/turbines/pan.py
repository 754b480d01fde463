"""A product's PAN counts in the sensor's own geometry, which cost a tenth of sharpened pixels on the map.

They serve the screen, and the verifier's first look.
"""

import math

import cv2
import numpy as np
import shapely

from rspipe.core.crs import LONLAT, near_longitude, transform, transformer
from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.detection.normalise import normaliser
from rspipe.turbines import strips
from rspipe.turbines.screening import Screening

_NEAR_ENOUGH = 0.2  # the logarithm of a change of scale that is not worth interpolating for
_STEPS_PX = 32 * np.array([(0, 0), (1, 0), (0, 1)])  # long enough to smooth the terrain as a shadow does
_SPACING_PX, _RIM_PX = 128, 16


def averaged(grid: Grid, pixel_m: float, wanted_m: float) -> Grid:
    """A sensor's grid with pixels of about `wanted_m`: whole squares of its own if that comes near."""
    factor = wanted_m / pixel_m
    whole = max(round(factor), 1)
    factor = whole if abs(math.log(factor / whole)) < _NEAR_ENOUGH else max(round(factor, 1), 0.1)
    return grid.coarsened(factor).within((0, 0, max(grid.width / factor, 1), max(grid.height / factor, 1)))


class Pan:
    """`counts`, which have a camera and a terrain, for a search that gives places in the pixels of the map's `grid`."""

    def __init__(self, counts: Image, grid: Grid, pixel_m: float) -> None:
        assert counts.acquisition.camera and counts.acquisition.terrain
        self._counts, self._grid = counts, grid
        self._camera, self._terrain = counts.acquisition.camera, counts.acquisition.terrain
        self._own_m = self._camera.pixel_size_m(self._camera.rpc.height_off)
        self._factor = max(math.floor(pixel_m / self._own_m + _NEAR_ENOUGH), 1)
        self._normalise = normaliser(counts, "display", counts.bands)

    def peaks(self, screening: Screening, resolution_m: float, area: shapely.Geometry) -> np.ndarray | None:
        """The screen's rows in and near an `area` on the map; None if it has no data."""
        own, coarse = self._counts.grid, averaged(self._counts.grid, self._own_m, resolution_m)
        area = shapely.transform(area, self._grid.to_pixels).buffer(_RIM_PX)
        seen = shapely.transform(area.segmentize(_SPACING_PX), self._to_sensor).buffer(_RIM_PX)
        if (rows := screening.peaks(self._counts, coarse, shapely.transform(seen, own.to_map))) is None:
            return None
        col, row = own.to_pixels(coarse.to_map(rows[:, :2])).T
        lon, lat, height_m = self._terrain.intersect(self._camera, col, row)
        places = self._to_grid(lon, lat)
        ends = self._to_grid(*self._camera.to_ground(col + rows[:, 3], row + rows[:, 4], height_m))
        return np.column_stack([places, rows[:, 2], ends - places])[shapely.contains_xy(area, *places.T)]

    def strip(self, origin: np.ndarray, axes: np.ndarray, reach_m: float) -> np.ndarray:
        """A grey `strips.read_strip`, over ground that is taken as a plane."""
        start, *ends = self._to_sensor(origin + _STEPS_PX) / self._factor
        return strips.read_strip(self._read, start, axes @ (ends - start) / _STEPS_PX.max(), reach_m)

    def _read(self, extent: np.ndarray) -> np.ndarray:
        counts = self._counts.read(self._counts.grid.coarsened(self._factor).within(extent))
        return cv2.cvtColor(self._normalise(counts)[0], cv2.COLOR_GRAY2RGB)

    def _to_grid(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        x, y = transformer(LONLAT, crs := self._grid.crs)(lon, lat)
        return self._grid.to_pixels(np.column_stack([near_longitude(x, lon) if crs and crs.is_geographic else x, y]))

    def _to_sensor(self, places: np.ndarray) -> np.ndarray:
        lon, lat = transform(self._grid.to_map(places), self._grid.crs, LONLAT).T
        return np.column_stack(self._camera.to_pixels(lon, lat, self._terrain.height_m(lon, lat)))
