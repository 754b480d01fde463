"""An `Image` as a tiled GeoTIFF with overviews and a QGIS style, in one threaded pass."""

import math
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import shapely
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetWriter, MemoryFile
from rasterio.rpc import RPC
from rasterio.windows import Window

from rspipe.core import progress
from rspipe.core.errors import InputError, OutputError
from rspipe.core.grid import PLAIN
from rspipe.core.image import COLOURS, Image
from rspipe.core.parallel import ordered_map
from rspipe.core.version import __version__
from rspipe.io.cog import in_cog_order
from rspipe.io.encoding import FORMAT
from rspipe.io.output import writing
from rspipe.io.raster_style import write_style
from rspipe.io.resampling import reduce
from rspipe.io.tiff_tiles import Layout, Level, Tile, encode, write_tiles
from rspipe.settings.preprocessing import Compression, WriteSettings

MOST_PIXELS = 10**11
"""The largest grid that is written: about 80 GF-2 scenes."""

_BLOCK = 1024
_BLOCK_ROWS = 2 * _BLOCK  # two squares share the fixed cost of a read, and four were no quicker
_TILE = 512
_OVERVIEWS = (2, 4, 8, 16, 32, 64)  # a block gives each of them whole tiles, which TIFF wants at least 16 pixels wide
_SAMPLE_PIXELS = 500_000
_WAITING_BLOCKS = 8  # done, and not yet written: a disk may pause for that long without holding up a thread


def write_geotiff(image: Image, path: str | Path, how: WriteSettings | None = None, *, rpc: RPC | None = None) -> None:
    """Write `image` to `path`, and beside it a .qml that gives it true colour and a stretch in QGIS.

    `rpc` is kept with an image that is still in its sensor's geometry.
    """
    path, grid, how = Path(path), image.grid, how or WriteSettings()
    if grid.width * grid.height > MOST_PIXELS:
        size = f"{grid.width:,} by {grid.height:,} pixels"
        raise OutputError(path, f"would be {size}, and the limit is {MOST_PIXELS:,}; choose a coarser --resolution")
    # The two largest overviews would add a third to the writing, and QGIS pans quickly without them.
    overviews = _OVERVIEWS if how.cog else _OVERVIEWS[2:]
    factors = [1, *(factor for factor in overviews if max(grid.shape) > factor * _TILE // 2)]
    shapes = [(len(image.bands), math.ceil(grid.height / factor), math.ceil(grid.width / factor)) for factor in factors]
    sides = [min(_TILE, _BLOCK // factor) for factor in factors]
    levels = [Level(shape, _TILE if how.cog else side) for shape, side in zip(shapes, sides, strict=True)]
    layout = Layout(levels, image.dtype, how.compress, how.cog)
    samples: list[np.ndarray] = []
    with writing(path) as draft:
        # Closed, so that after a failure no thread still reads files that are about to be removed.
        with (
            closing(_tiles(image, factors, how, samples, path.name)) as tiles,
            closing(in_cog_order(tiles, layout, sides, draft.with_name(f"tiles-{draft.name}"))) as ordered,
        ):
            write_tiles(draft, _template(image, rpc), layout, ordered if how.cog else tiles)
        write_style(path, image, samples)
        for suffix in (".aux.xml", ".ovr"):  # QGIS's statistics and overviews of a file that this one replaces
            path.with_name(path.name + suffix).unlink(missing_ok=True)


def describe(dataset: DatasetWriter, image: Image) -> None:
    """Give a new file the band names, colours, scale and tags of `image`."""
    dataset.descriptions = image.bands
    dataset.scales = [image.scale] * len(image.bands)
    other = ColorInterp.gray if len(image.bands) == 1 else ColorInterp.undefined
    dataset.colorinterp = [ColorInterp[band] if band in COLOURS[:3] else other for band in image.bands]
    tags = {"SCENE": image.name, **image.tags, "RADIOMETRY": image.radiometry}
    tags["FOOTPRINT_WKT"] = shapely.to_wkt(image.footprint, rounding_precision=8)
    dataset.update_tags(**tags | {"RSPIPE_FORMAT": FORMAT, "RSPIPE_VERSION": __version__})


def _template(image: Image, rpc: RPC | None) -> bytes:
    """A GeoTIFF of one pixel with all the tags of the whole."""
    grid = image.grid
    transform = None if grid.crs is None and grid.transform == PLAIN else grid.transform
    photometric = "RGB" if image.bands[:3] == ("red", "green", "blue") else "MINISBLACK"
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), MemoryFile() as memory:
        profile = {"crs": grid.crs, "transform": transform, "dtype": image.dtype, "nodata": 0, "rpcs": rpc}
        with memory.open("GTiff", 1, 1, len(image.bands), photometric=photometric, **profile) as dataset:
            describe(dataset, image)
        return memory.read()


def _tiles(
    image: Image, factors: list[int], how: WriteSettings, samples: list[np.ndarray], name: str
) -> Generator[Tile, None, None]:
    """Every tile that holds data. A thin sample of each block's pixels is added to `samples`."""
    grid = image.grid
    blocks = _blocks(image)
    stride = math.ceil(math.sqrt(grid.width * grid.height / _SAMPLE_PIXELS))

    def work(block: Window) -> tuple[list[Tile], np.ndarray]:
        pixels = _read_block(image, block)
        return list(_pyramid(pixels, block, factors, how)), pixels[:, ::stride, ::stride].copy()

    count = 0
    for tiles, sample in progress.track(ordered_map(work, blocks, how.threads, _WAITING_BLOCKS), name, len(blocks)):
        samples.append(sample)
        count += len(tiles)
        yield from tiles
    if not count:
        raise InputError(image.name, "has no data here: every pixel would be 0; check it, --aoi and --resolution")


def _blocks(image: Image) -> list[Window]:
    """Those that reach into the footprint, in the order in which they are quickest to read."""
    blocks = list(image.grid.blocks(_BLOCK, _BLOCK_ROWS))
    outlines = np.array([image.grid.window(block).outline for block in blocks])
    inside = shapely.area(shapely.intersection(image.footprint, outlines)) > 0
    order = image.reading_order(shapely.get_coordinates(shapely.centroid(outlines)))
    return [blocks[index] for index in order if inside[index]]


def _read_block(image: Image, block: Window) -> np.ndarray:
    """A block, filled up to whole squares. Only the part around the footprint is computed."""
    grid = image.grid.window(block)
    corners = grid.to_pixels(shapely.get_coordinates(image.footprint & grid.outline))
    left, top = np.floor(corners.min(axis=0)).astype(int).clip(0, (grid.width - 1, grid.height - 1))
    right, bottom = np.ceil(corners.max(axis=0)).astype(int).clip((left + 1, top + 1), (grid.width, grid.height))
    pixels = image.read(grid.within((left, top, right, bottom)))
    height = math.ceil(grid.height / _BLOCK) * _BLOCK
    if pixels.shape[1:] == (height, _BLOCK):
        return pixels
    return np.pad(pixels, [(0, 0), (top, height - bottom), (left, _BLOCK - right)])


def _pyramid(pixels: np.ndarray, block: Window, factors: list[int], how: WriteSettings) -> Iterator[Tile]:
    """The tiles of one block at each level. An overview's pixel is the mean of four from the level before."""
    for level, factor in enumerate(factors):
        if step := pixels.shape[2] * factor // _BLOCK // 2:
            pixels = reduce(np.ascontiguousarray(pixels[:, step // 2 :: step, step // 2 :: step]), 2)
        side = min(_TILE, _BLOCK // factor)
        top, left = block.row_off // factor // side, block.col_off // factor // side
        compress: Compression = "none" if how.cog and side < _TILE else how.compress  # several will make one tile
        for row, col in np.ndindex(pixels.shape[1] // side, pixels.shape[2] // side):
            bands = pixels[:, row * side : (row + 1) * side, col * side : (col + 1) * side]
            for band, tile in enumerate([np.dstack(list(bands))] if how.cog else bands):
                if tile.flat[0] or tile.any():
                    yield level, (band, top + row, left + col), encode(tile, compress)
