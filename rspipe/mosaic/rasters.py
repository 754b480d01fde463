"""Rasters and tiles as one raster: a cloud-optimised GeoTIFF, or a VRT that points to them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from rasterio.windows import Window, intersect

from rspipe.core.acquisition import Acquisition
from rspipe.core.crs import reproject
from rspipe.core.errors import InputError
from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.pixels import valid_mask
from rspipe.core.progress import track
from rspipe.io.geotiff import write_geotiff
from rspipe.io.output import check_output
from rspipe.io.raster import open_raster, open_rasters
from rspipe.io.raster_folder import TILE_TAG, RasterFiles, find_scenes
from rspipe.mosaic.layout import lattices, mosaic_grid, window_around
from rspipe.mosaic.vrt import write_vrt
from rspipe.settings.mosaic import MosaicSettings
from rspipe.settings.preprocessing import WriteSettings


def mosaic_rasters(
    inputs: Sequence[Path], output: Path, settings: MosaicSettings, *, threads: int | None, overwrite: bool
) -> Grid:
    """Join rasters, and folders of them, into `output`, and return its grid.

    Where several have data, the last one given shows. Rasters whose pixels line up with the mosaic's are copied
    unchanged, and others are resampled.
    """
    scenes = [scene for path in track(inputs, "Reading headers", len(inputs)) for scene in find_scenes(path)]
    check_output(output, overwrite=overwrite, inputs=[file for scene in scenes for file in scene.files])
    parts = lattices(scenes)
    grid = mosaic_grid(parts, settings.crs, settings.resolution)
    footprint, tags = _survey(scenes, grid)
    with open_rasters(parts) as images:
        image = _Mosaic(images, grid, tags.get("SCENE", output.stem), footprint, tags)
        if output.suffix.lower() == ".vrt":
            write_vrt(image, parts, output)
        else:
            write_geotiff(image, output, WriteSettings(compress=settings.compress, cog=True, threads=threads))
    return grid


def _survey(scenes: list[RasterFiles], grid: Grid) -> tuple[shapely.Geometry, dict[str, str]]:
    """Where the scenes have data, and the tags that all share. Refuses scenes whose values mean different things."""
    footprints, tags, kinds = [], [], []
    for scene in scenes:
        with open_raster(scene) as image:
            footprints.append(reproject(image.footprint, image.grid.crs, grid.crs))
            tags.append(set(image.tags.items()))
            kinds.append(f"{', '.join(image.bands)} as {image.dtype} {image.radiometry} with scale {image.scale:g}")
        if kinds[-1] != kinds[0]:
            cause = f"holds {kinds[-1]}, but {scenes[0].files[0].name} holds {kinds[0]}; mosaic each kind by itself"
            raise InputError(scene.files[0], cause)
    shared = {key: text for key, text in set.intersection(*tags) if key not in (TILE_TAG, "FOOTPRINT_WKT")}
    return shapely.union_all(shapely.make_valid(footprints)), shared


class _Mosaic(Image):
    def __init__(
        self, images: list[Image], grid: Grid, name: str, footprint: shapely.Geometry, tags: dict[str, str]
    ) -> None:
        self.name, self.grid, self.footprint = name, grid, footprint
        self.acquisition, self.notes = Acquisition.from_tags(tags), tags
        self.bands, self.dtype = images[0].bands, images[0].dtype
        self.radiometry, self.scale = images[0].radiometry, images[0].scale
        self._images = images
        self._extents = shapely.STRtree([reproject(each.grid.outline, each.grid.crs, grid.crs) for each in images])

    def read(self, grid: Grid) -> np.ndarray:
        pixels = np.zeros((len(self.bands), *grid.shape), self.dtype)
        whole = Window(0, 0, grid.width, grid.height)
        for index in sorted(self._extents.query(reproject(grid.outline, grid.crs, self.grid.crs))):
            extent = reproject(self._extents.geometries[index], self.grid.crs, grid.crs)
            window = window_around(grid, shapely.get_coordinates(extent))
            if intersect(window, whole):  # only there, since a small raster among many is a speck in a block
                window = window.intersection(whole)
                part = self._images[index].read(grid.window(window))
                valid = valid_mask(part)
                np.copyto(pixels[:, *window.toslices()], part, where=True if valid is None else valid)
        return pixels
