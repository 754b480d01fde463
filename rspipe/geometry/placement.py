"""A camera placed over its terrain: its footprint, its map grid, and how well it is placed."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from rspipe.core.camera import Camera
from rspipe.core.crs import LONLAT, metres_per_unit, near_longitude, parse_crs, transformer, utm_zone
from rspipe.core.errors import InputError, SettingError
from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.terrain import Terrain, scene_bounds
from rspipe.core.wrapper import Described
from rspipe.geometry.accuracy import ground_points, position_errors
from rspipe.geometry.alignment import align_camera
from rspipe.geometry.correction import Correction
from rspipe.geometry.dem import BUILT_IN, load_terrain
from rspipe.geometry.gcps import correct_by_points
from rspipe.geometry.orthoimage import Ortho
from rspipe.settings.preprocessing import OrthoSettings

log = logging.getLogger(__name__)

_MOST_ERROR_M = 200.0
_EDGE_POINTS = 256
_ROUND_SIZES = (1, 1.25, 1.5, 2, 2.4, 3.2, 4, 5, 6.4, 8)


@dataclass(frozen=True)
class Placement:
    """What all the images of one scene share on their way to the map."""

    terrain: Terrain
    crs: CRS
    correction: Correction
    facts: Mapping[str, Any]
    """Fields of the acquisition."""

    def ortho(self, source: Image, resolution_m: float | None) -> Ortho:
        """`source`, which has a camera, on a grid of whole pixels. By default their size is its own, rounded."""
        camera = source.acquisition.camera
        assert camera
        pixel_m = camera.pixel_size_m(self.terrain.middle_height_m)
        camera = self.correction.applied_to(camera, pixel_m)
        footprint = self._footprint(camera, pixel_m)
        notes = {"TERRAIN_SOURCE": self.terrain.source, **self.correction.notes}
        placed = Described(source, notes, camera=camera, terrain=self.terrain, **self.facts)
        return Ortho(placed, map_grid(footprint, self.crs, resolution_m or _round_size(pixel_m)), footprint)

    def _footprint(self, camera: Camera, pixel_m: float) -> shapely.Polygon:
        """The image's edge on the terrain, widened for the hills between the points that trace it."""
        spacing_px = max(camera.width, camera.height) / _EDGE_POINTS
        edge = shapely.box(0, 0, camera.width, camera.height).segmentize(spacing_px)
        lon, lat, _ = self.terrain.intersect(camera, *shapely.get_coordinates(edge).T)
        x, y = transformer(LONLAT, self.crs)(lon, lat)
        pixel = pixel_m / metres_per_unit(self.crs)
        if np.isfinite([x, y]).all():
            outline = shapely.Polygon(zip(near_longitude(x, lon) if self.crs.is_geographic else x, y, strict=True))
            if 0.2 < outline.length / (edge.length * pixel) < 5:
                margin = pixel * (1 + spacing_px / 25)
                return outline.buffer(2 * margin, join_style="mitre").simplify(margin)
        raise SettingError("--crs does not suit the scene's place on Earth; leave it out to get the UTM zone")


def place(source: Image, settings: OrthoSettings) -> Placement:
    """Load the terrain under a scene, correct its camera, and choose the CRS.

    `source` is the scene's finest image, as delivered: with a camera, and named after the scene.
    """
    camera = source.acquisition.camera
    assert camera
    chosen = parse_crs(settings.crs) if settings.crs else None
    terrain = _with_coverage(load_terrain(settings, scene_bounds(camera)), camera)
    lon, lat, height_m = terrain.centre(camera)
    as_delivered = Placement(terrain, utm_zone(lon, lat), Correction(camera.error_m), {})
    correction = correct_by_points(source.name, camera, terrain, Path(settings.gcps)) if settings.gcps else None
    if settings.align_to and not correction:
        correction = align_camera(as_delivered.ortho(source, None), Path(settings.align_to))
    correction = correction or as_delivered.correction
    error_m, errors = position_errors(camera, terrain, correction)
    _check_error(source.name, error_m, correction, settings)
    facts = {"position_error_m": error_m, "position_errors": errors, **view_of(camera, height_m)}
    return Placement(terrain, chosen or as_delivered.crs, correction, facts)


def view_of(camera: Camera, height_m: float) -> dict[str, float]:
    """The fields of an acquisition that give the view. They are rounded as a file stores them."""
    zenith_deg, azimuth_deg = camera.view_angles_deg(height_m)
    return {"view_zenith_deg": round(zenith_deg, 3), "view_azimuth_deg": round(azimuth_deg, 3)}


def map_grid(footprint: shapely.Geometry, crs: CRS, resolution_m: float) -> Grid:
    """The north-up grid around a footprint, on whole pixels so that scenes mosaic without resampling."""
    return Grid.covering(footprint.bounds, crs, resolution_m / metres_per_unit(crs))


def _with_coverage(terrain: Terrain, camera: Camera) -> Terrain:
    """`terrain`, whose source owns up to how much of the scene it had no heights for."""
    if terrain.known.all():
        return terrain
    cols, rows = (np.rint(axis).astype(int) for axis in terrain.to_pixels(*ground_points(camera, terrain)))
    share = terrain.known[rows.clip(0, terrain.grid.height - 1), cols.clip(0, terrain.grid.width - 1)].mean()
    if share > 0.99:
        return terrain
    log.info("The DEM has heights for %.0f%% of the scene; the rest is filled from the %s.", 100 * share, BUILT_IN)
    return replace(terrain, source=f"{terrain.source}, {1 - share:.0%} filled")


def _check_error(scene: str, error_m: float, correction: Correction, settings: OrthoSettings) -> None:
    if error_m <= _MOST_ERROR_M or settings.dem == "builtin":
        return
    cause = f"its positions could be {error_m:.0f} m out, and the limit is {_MOST_ERROR_M:.0f} m"
    if "GCP_COUNT" in correction.notes and correction.error_m > error_m / math.sqrt(2):
        raise InputError(scene, f"{cause}; its control points are too few, or disagree: check them, and add more")
    ways = "--dem copernicus, or a DEM file that covers it; --dem builtin accepts the error"
    raise InputError(scene, f"{cause}, for want of the ground's heights; give {ways}")


def _round_size(pixel_m: float) -> float:
    """The nominal size that a pixel has grown from, by being seen off nadir: 0.8 for 0.86, 3.2 for 3.45."""
    decade = 10.0 ** math.floor(math.log10(pixel_m * 1.05))
    return round(max(size for size in _ROUND_SIZES if size * decade <= pixel_m * 1.05) * decade, 6)
