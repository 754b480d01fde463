"""The rational polynomial camera (RPC00B), over whole arrays.

Heights are metres above the WGS 84 ellipsoid. Pixel coordinates are GDAL's, half a pixel from the RPC's own.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyproj
from affine import Affine
from numpy.typing import ArrayLike
from rasterio.rpc import RPC

from rspipe.core.errors import InputError

_WGS84 = pyproj.Geod(ellps="WGS84")
_UNADJUSTED = Affine.identity()
_NEWTON_STEPS = 5
_MOST_STRETCH = 4  # of a pixel's length on the ground, from one edge of the image to another
_MOST_ZENITH_DEG = 75

# The powers of (longitude, latitude, height) in each of the 20 terms, in the order of RPC00B.
_POWERS = np.array([
    (0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1), (2, 0, 0), (0, 2, 0), (0, 0, 2),
    (1, 1, 1), (3, 0, 0), (1, 2, 0), (1, 0, 2), (2, 1, 0), (0, 3, 0), (0, 1, 2), (2, 0, 1), (0, 2, 1), (0, 0, 3),
]).T  # fmt: skip


@dataclass(frozen=True)
class Camera:
    """An image of `width` by `height` pixels, and the RPC that ties it to the ground."""

    rpc: RPC
    width: int
    height: int
    adjustment: Affine = _UNADJUSTED
    """From where the RPC puts a point to where control points or registration show it to be."""
    error_m: float = 50.0
    """How far the RPC is out on the ground at most, nine times in ten. The default is for an unknown sensor."""

    def checked(self, image: Path) -> Self:
        """This camera, if it gives the image a shape on the ground that a sensor's could have."""
        cols, rows = np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]]) * [[self.width], [self.height]]
        with np.errstate(all="ignore"):
            lon, lat = self.to_ground(cols, rows, self.rpc.height_off)
            miss_px = np.abs(np.subtract(self.to_pixels(lon, lat, self.rpc.height_off), (cols, rows))).max()
            pixel_m = _WGS84.line_lengths(lon, lat) / np.array([self.width, self.height] * 2)
            zenith_deg, _ = self.view_angles_deg(self.rpc.height_off)
        if not (miss_px < 0.1 and pixel_m.max() < _MOST_STRETCH * pixel_m.min() and zenith_deg < _MOST_ZENITH_DEG):
            raise InputError(image, "its RPCs are garbled: no camera sees the ground so; download its RPB again")
        return self

    def to_pixels(self, lon: ArrayLike, lat: ArrayLike, height_m: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The column and row at which ground points appear."""
        rpc = self.rpc
        east = (np.subtract(lon, rpc.long_off) + 180) % 360 - 180  # the short way round, across the antimeridian
        north, up = np.subtract(lat, rpc.lat_off), np.subtract(height_m, rpc.height_off)
        powers = np.ones((3, 4, *np.broadcast(east, north, up).shape))
        powers[0, 1], powers[1, 1], powers[2, 1] = east / rpc.long_scale, north / rpc.lat_scale, up / rpc.height_scale
        powers[:, 2] = powers[:, 1] * powers[:, 1]
        powers[:, 3] = powers[:, 2] * powers[:, 1]
        terms = powers[0, _POWERS[0]] * powers[1, _POWERS[1]] * powers[2, _POWERS[2]]
        # Not a matrix product: BLAS rounds a point differently according to its place in the array.
        sums = np.einsum("pt,t...->p...", self._coefficients, terms)
        return self.adjustment @ (
            sums[0] / sums[1] * rpc.samp_scale + rpc.samp_off + 0.5,
            sums[2] / sums[3] * rpc.line_scale + rpc.line_off + 0.5,
        )

    @cached_property
    def _coefficients(self) -> np.ndarray:
        rpc = self.rpc
        return np.array([rpc.samp_num_coeff, rpc.samp_den_coeff, rpc.line_num_coeff, rpc.line_den_coeff])

    def to_ground(self, col: ArrayLike, row: ArrayLike, height_m: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The longitude and latitude that pixels see at a height. Across the antimeridian, longitudes pass 180."""
        shape = np.broadcast(col, row, height_m).shape
        lon, lat = np.full(shape, float(self.rpc.long_off)), np.full(shape, float(self.rpc.lat_off))
        step_deg = 1e-5
        for _ in range(_NEWTON_STEPS):
            seen = np.array(self.to_pixels([lon, lon + step_deg, lon], [lat, lat, lat + step_deg], height_m))
            here = seen[:, 0]
            east, north = (seen[:, 1] - here) / step_deg, (seen[:, 2] - here) / step_deg
            cols, rows = col - here[0], row - here[1]
            determinant = east[0] * north[1] - east[1] * north[0]
            lon = lon + (cols * north[1] - rows * north[0]) / determinant
            lat = lat + (rows * east[0] - cols * east[1]) / determinant
        return lon, lat

    def centre(self, height_m: float) -> tuple[float, float]:
        """The longitude and latitude of the middle of the image."""
        lon, lat = self.to_ground(self.width / 2, self.height / 2, height_m)
        return float(lon), float(lat)

    def view_angles_deg(self, height_m: float) -> tuple[float, float]:
        """Zenith, and azimuth from true north, of the line from the middle of the scene towards the satellite."""
        rise_m = 100.0
        azimuth, _, run_m = _WGS84.inv(*self.centre(height_m), *self.centre(height_m + rise_m))
        return math.degrees(math.atan2(run_m, rise_m)), azimuth % 360

    def pixel_size_m(self, height_m: float) -> float:
        """The side of a square with the ground area of the middle pixel."""
        cols, rows = np.array([0, 1, 1, 0]) + self.width / 2, np.array([0, 0, 1, 1]) + self.height / 2
        lon, lat = self.to_ground(cols, rows, height_m)
        east_m, north_m = _WGS84.line_lengths([lon[0], lon[0] + 1e-3, lon[0] + 1e-3], [lat[0], lat[0], lat[0] + 1e-3])
        area = (lon[1] - lon[0]) * (lat[3] - lat[0]) - (lon[3] - lon[0]) * (lat[1] - lat[0])
        return math.sqrt(abs(area) * east_m * north_m * 1e6)

    def adjusted(self, change: Affine) -> Self:
        """This camera with every ground point moved in the image."""
        return replace(self, adjustment=change @ self.adjustment)
