"""Tiles to files: read in order on one thread, which suits GDAL's cache, and compressed on all."""

import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import MemoryFile
from rasterio.windows import Window

from rspipe.core.image import Image
from rspipe.core.parallel import ordered_map
from rspipe.core.progress import track
from rspipe.datasets.labels import Labels, dota_text
from rspipe.datasets.labels.sets import CUT, NOTES
from rspipe.datasets.tiling import yolo
from rspipe.datasets.tiling.layout import Tile
from rspipe.datasets.tiling.objects import on_data
from rspipe.detection.normalise import normaliser, statistics_tags
from rspipe.io.geotiff import describe
from rspipe.io.raster import open_raster
from rspipe.io.raster_folder import TILE_TAG
from rspipe.settings.tiling import TileSettings


class _Read(NamedTuple):
    """A tile with its pixels, the image that they are of, the scene's tags, and for a picture the way to 8 bits."""

    tile: Tile
    pixels: np.ndarray
    image: Image
    tags: dict[str, str]
    normalise: Callable[[np.ndarray], np.ndarray] | None


def write_tiles(
    tiles: list[Tile], folder: Path, settings: TileSettings, threads: int | None, classes: Sequence[str] = ()
) -> list[Tile]:
    """Write the tiles that have data, and their labels. Returns them, with the labels as written."""

    def write(read: _Read) -> Tile | None:
        tile, pixels, image, tags, normalise = read
        has_data = image.valid(pixels)
        if not has_data.any():
            return None
        path = folder / f"{tile.name}.{'png' if normalise else 'tif'}"
        if tile.labels is not None:
            labels = tile.labels if has_data.all() else on_data(tile.labels, has_data)
            path = folder / tile.split / "images" / path.name
            tile = replace(tile, labels=_write_labels(tile, labels, folder / tile.split, settings, classes))
        path.write_bytes(
            yolo.png(normalise(pixels), settings.size) if normalise else _geotiff(tile, pixels, image, tags, settings)
        )
        return tile

    quiet = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
    with quiet, closing(_read(tiles, settings)) as reads:
        return [tile for tile in track(ordered_map(write, reads, threads), "Writing tiles", len(tiles)) if tile]


def _write_labels(tile: Tile, labels: Labels, folder: Path, settings: TileSettings, classes: Sequence[str]) -> Labels:
    notes = tile.notes
    if settings.format == "yolo":
        labels = yolo.within(labels, settings.size)
        cut = labels[labels.difficult]
        notes = Labels.joined([notes, replace(cut, classes=np.full(len(cut), CUT, object))])
    text = yolo.text(labels, classes, settings.size) if settings.format == "yolo" else dota_text(labels)
    (folder / "labels" / f"{tile.name}.txt").write_bytes(text.encode())
    if len(notes):
        (folder / NOTES).mkdir(exist_ok=True)
        (folder / NOTES / f"{tile.name}.txt").write_bytes(dota_text(notes).encode())
    return labels


def _read(tiles: list[Tile], settings: TileSettings) -> Generator[_Read, None, None]:
    for source, own in groupby(tiles, key=lambda tile: tile.source):
        with open_raster(source.path, bands=settings.bands) as image:
            tags = statistics_tags(image) | {"SCENE": source.scene}
            normalise = normaliser(image, "display", yolo.BANDS) if settings.format == "yolo" else None
            for tile in own:
                yield _Read(tile, image.read(source.grid.within(tile.bounds)), image, tags, normalise)


def _geotiff(tile: Tile, pixels: np.ndarray, image: Image, tags: dict[str, str], settings: TileSettings) -> bytes:
    """Made in memory, because GDAL does not report every failure to write a file."""
    whole, (left, top), size = tile.source.grid, tile.bounds[:2], settings.size
    grid = whole.window(Window(left, top, size, size))
    photometric = "RGB" if image.bands[:3] == ("red", "green", "blue") else "MINISBLACK"
    profile = {"crs": grid.crs, "transform": grid.transform, "dtype": pixels.dtype, "nodata": 0}
    profile |= {"photometric": photometric, "interleave": "band", "blockysize": min(size, 256)}
    if settings.compress != "none":
        profile |= {"compress": settings.compress, "predictor": 2, "zstd_level": 1, "zlevel": 1}
    with MemoryFile() as memory:
        with memory.open("GTiff", size, size, len(pixels), **profile) as dataset:
            describe(dataset, image)
            dataset.update_tags(**tags, **{TILE_TAG: f"{left},{top},{whole.width},{whole.height}"})
            dataset.write(pixels, window=Window(0, 0, pixels.shape[2], pixels.shape[1]))
        return memory.read()
