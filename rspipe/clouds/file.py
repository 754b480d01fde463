"""A mask as a GeoTIFF, on the pixels of its image."""

import warnings
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from rspipe.core import progress
from rspipe.core.cloud_mask import CLEAR, CLOUD, NO_DATA, SHADOW, CloudMask
from rspipe.core.errors import InputError
from rspipe.core.grid import PLAIN
from rspipe.core.image import Image
from rspipe.core.parallel import ordered_map
from rspipe.core.version import __version__
from rspipe.io.output import writing
from rspipe.io.raster_file import CACHE_BYTES

_BLOCK = 1024
_COLOURS = {NO_DATA: (0, 0, 0), CLEAR: (102, 166, 92), CLOUD: (255, 255, 255), SHADOW: (64, 64, 96)}


def write_mask(mask: CloudMask, image: Image, path: Path, threads: int | None) -> np.ndarray:
    """Write the label of each pixel of `image`, and return how many pixels have each label."""
    mask, grid, counts = mask.to_the_edge(), image.grid, np.zeros(len(_COLOURS), int)

    def labels_in(block: Window) -> tuple[Window, np.ndarray]:
        return block, mask.on(grid.window(block)) * image.valid(image.read(grid.window(block)))

    blocks = [block for block in grid.blocks(_BLOCK) if image.footprint.intersects(grid.window(block).outline)]
    place = {"crs": grid.crs, "transform": None if grid.crs is None and grid.transform == PLAIN else grid.transform}
    layout = {"dtype": "uint8", "nodata": NO_DATA, "tiled": True, "compress": "deflate"}
    with (
        writing(path) as draft,
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES),
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.open(draft, "w", "GTiff", grid.width, grid.height, 1, **place, **layout) as file,
    ):
        file.write_colormap(1, _COLOURS)
        file.descriptions = ["0 no data, 1 clear, 2 cloud, 3 its shadow"]
        file.update_tags(RSPIPE_VERSION=__version__)
        for block, labels in progress.track(ordered_map(labels_in, blocks, threads), path.name, len(blocks)):
            file.write(labels, 1, block)
            counts += [np.count_nonzero(labels == label) for label in _COLOURS]
        if not counts[CLEAR:].any():
            raise InputError(image.name, "has no data here; check its nodata value, and --aoi")
    return counts
