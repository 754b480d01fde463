"""From whatever `--dem` names to a `Terrain`."""

import logging
import math
from pathlib import Path

import cv2
import numpy as np
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.warp import reproject

from rspipe.core.crs import LONLAT, transformer
from rspipe.core.errors import InputError
from rspipe.core.grid import Grid
from rspipe.core.pixels import inpainted
from rspipe.core.terrain import Bounds, Terrain
from rspipe.geometry import copernicus
from rspipe.geometry.dem_check import Survey, is_side_layer, without_outdone
from rspipe.geometry.dem_files import (
    DemTile,
    NotHeightsError,
    describe,
    find_files,
    mask_voids,
    spacing_m,
    window_around,
)
from rspipe.geometry.world import COARSE_SPACING_M, coarse_altitude_m, coarse_error_m, geoid_m
from rspipe.settings.preprocessing import TerrainSettings

log = logging.getLogger(__name__)

BUILT_IN = "built-in world terrain (5 arc minutes)"
_MOST_PIXELS = 4096**2
_NODES = 128  # a side, for what is smooth
_DEM_ERROR_M = 8.0  # nine times in ten on level ground: between GLO-30's and SRTM's
_VOID_WIDTHS = 4  # a filled height is as good as one of a DEM whose spacing is so many times its way to the rim
_MOST_NAMES = 8


def load_terrain(settings: TerrainSettings, bounds: Bounds) -> Terrain:
    """The terrain within `bounds`, in degrees. The built-in one fills whatever the DEM lacks."""
    if settings.dem == "builtin":
        return _coarse_terrain(bounds)
    if settings.dem and settings.dem != "copernicus":
        path = Path(settings.dem).expanduser()
        paths, name = (find_files(path), path.absolute().name) if path.is_dir() else ([path], "")
        if terrain := _from_files(paths, name, bounds, settings):
            return terrain
        place = f"longitude {(bounds[0] + bounds[2]) / 2:.2f}, latitude {(bounds[1] + bounds[3]) / 2:.2f}"
        raise InputError(settings.dem, f"has no heights under the scene ({place}); give a DEM of that place")
    paths = copernicus.find_tiles(copernicus.corners_in(bounds), download=bool(settings.dem))
    if terrain := _from_files(paths, "Copernicus GLO-30", bounds, TerrainSettings()):
        return terrain
    if settings.dem:
        log.info("Copernicus GLO-30 has no tiles here: using the %s.", BUILT_IN)
    else:
        log.info("No --dem: using the %s. A DEM places hills much better.", BUILT_IN)
    return _coarse_terrain(bounds)


def _coarse_terrain(bounds: Bounds) -> Terrain:
    grid = Grid.covering(bounds, CRS.from_string(LONLAT), 1 / 120).padded(1)
    lon, lat = _nodes(grid)
    heights = _between_nodes(geoid_m(lon, lat) + coarse_altitude_m(lon, lat), grid)
    return Terrain(grid, heights, spacing_m(grid), BUILT_IN, coarse_error_m(lon, lat), np.ones(grid.shape, bool))


def _from_files(paths: list[Path], collection: str, bounds: Bounds, settings: TerrainSettings) -> Terrain | None:
    """None if they have no heights there. A file that is named by itself belongs to no `collection`."""
    if not (surveys := _choose(paths, collection, bounds, settings)):
        return None
    doubt_m = 0.0 if settings.dem_unit == "m" else max(survey.doubt_m() for survey in surveys)
    tiles = [survey.tile for survey in surveys]
    grid = tiles[0].grid.window(window_around(bounds, tiles[0].grid, 2))  # so that heights are interpolated only once
    grid = grid.coarsened(math.ceil(math.sqrt(grid.width * grid.height / _MOST_PIXELS)))
    lon, lat = _nodes(grid)
    geoid, coarse = _between_nodes(geoid_m(lon, lat), grid), _between_nodes(coarse_altitude_m(lon, lat), grid)
    heights, used = _mosaic(tiles, bounds, grid, geoid)
    if not used:
        return None
    if (void := np.isnan(heights)).any():
        # What the DEM adds to the coarse terrain is carried into the voids, so they join it without a step.
        heights[void] = (inpainted(heights - geoid - coarse) + geoid + coarse)[void]
    source = f"{collection} ({_names(used)})" if collection else used[0].name
    if collection:
        log.info("Heights are from %s.", source)
    if doubt_m:
        log.info("%s is %.0f m from the %s. The stated error allows for that; --dem-unit m says that it is right.",
                 source, doubt_m, BUILT_IN)  # fmt: skip
    errors_m = np.hypot(_errors_m(void, spacing_m(grid), coarse_error_m(lon, lat)), doubt_m)
    return Terrain(grid, heights, spacing_m(grid), f"{source}, above the {tiles[0].heights}", errors_m, ~void)


def _choose(paths: list[Path], collection: str, bounds: Bounds, settings: TerrainSettings) -> list[Survey]:
    """The files that hold heights within `bounds`, finest first."""
    tiles, others = [], []
    for path in paths:
        try:
            if collection and is_side_layer(path):
                others.append(path)
            else:
                tiles.append(describe(path, bounds, settings))
        except NotHeightsError:
            if not collection:
                raise
            others.append(path)
    surveys = [Survey.of(tile, bounds) for tile in tiles if tile.overlaps(bounds)]
    kept = without_outdone(surveys)
    others += {survey.tile.path for survey in surveys} - {survey.tile.path for survey in kept}
    if others:
        log.info("Passed over, as not heights: %s.", _names(sorted(others)))
    return sorted(kept, key=lambda survey: spacing_m(survey.tile.grid))


def _mosaic(tiles: list[DemTile], bounds: Bounds, grid: Grid, geoid: np.ndarray) -> tuple[np.ndarray, list[Path]]:
    """Heights above the ellipsoid, from the first tile that has each and NaN where none does; and the files used."""
    heights, used = np.full(grid.shape, np.nan, np.float32), []
    for tile in tiles:
        own, stored = tile.read(bounds, 2 * _MOST_PIXELS)
        mask_voids(stored, spacing_m(own))  # before warping, which would mix them into their neighbours
        if np.fmax.reduce(np.abs(stored), None) == 0 and _is_high_ground(own):
            continue
        values = np.empty_like(heights)
        source = {"src_crs": own.crs, "src_transform": own.transform, "src_nodata": np.nan}
        target = {"dst_crs": grid.crs, "dst_transform": grid.transform, "dst_nodata": np.nan}
        reproject(stored, values, **source, **target, resampling=Resampling.bilinear)
        if (new := np.isnan(heights) & ~np.isnan(values)).any():
            np.copyto(heights, values + geoid if tile.heights == "geoid" else values, where=new)
            used.append(tile.path)
    return heights, used


def _is_high_ground(grid: Grid) -> bool:
    """Whether nothing but zeros must be a void here, and cannot be the sea."""
    lon, lat = _nodes(grid)
    return bool(np.median(np.abs(coarse_altitude_m(lon, lat)) / coarse_error_m(lon, lat)) > 1)


def _errors_m(void: np.ndarray, spacing_m: float, coarse_errors_m: np.ndarray) -> np.ndarray:
    """What a DEM misses grows with the root of its spacing, as on a Brownian surface, up to the built-in one's."""
    gaps_m = spacing_m * (1 + _VOID_WIDTHS * cv2.distanceTransform(void.view(np.uint8), cv2.DIST_L2, 3))
    shares = cv2.resize(np.minimum(gaps_m / COARSE_SPACING_M, 1), (_NODES, _NODES), interpolation=cv2.INTER_AREA)
    return np.hypot(_DEM_ERROR_M, coarse_errors_m * np.sqrt(shares))


def _nodes(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The longitude and latitude of points that are spread evenly over a grid."""
    col, row = ((np.arange(_NODES) + 0.5) * side / _NODES for side in (grid.width, grid.height))
    return transformer(grid.crs, LONLAT)(*np.moveaxis(grid.to_map(np.stack(np.meshgrid(col, row), -1)), -1, 0))


def _between_nodes(at_nodes: np.ndarray, grid: Grid) -> np.ndarray:
    return cv2.resize(at_nodes.astype(np.float32), grid.shape[::-1])


def _names(paths: list[Path]) -> str:
    rest = len(paths) - _MOST_NAMES
    return ", ".join(path.name for path in paths[:_MOST_NAMES]) + (f" and {rest} more" if rest > 0 else "")
