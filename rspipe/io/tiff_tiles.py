"""A tiled TIFF whose tiles are compressed on any thread and stored in any order.

GDAL's own writer takes 4.7 ns a sample for ZSTD, and this one 2.8, with overviews in the same pass.
GDAL still makes every GeoTIFF tag: they are copied from a template.
"""

import itertools
import math
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import tifffile
import zstandard
from isal import isal_zlib

from rspipe.settings.preprocessing import Compression

_GEOTIFF_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113, 50844)  # place, CRS, metadata, nodata, RPC
_NODATA_TAG = 42113
_RELEASED_BYTES = 2**25
_BIGTIFF_FROM_BYTES = 3_900_000_000
# Images hold few repeats for ZSTD to find, so the smallest table of them is faster and compresses as well.
_ZSTD = zstandard.ZstdCompressionParameters.from_level(1, hash_log=6, min_match=7)


@dataclass(frozen=True)
class Level:
    """The full image or an overview: its (band, row, col) and the side of its tiles."""

    shape: tuple[int, int, int]
    tile: int

    @property
    def tiles(self) -> tuple[int, int, int]:
        """How many tiles there are along (band, row, col)."""
        return self.shape[0], math.ceil(self.shape[1] / self.tile), math.ceil(self.shape[2] / self.tile)


Tile = tuple[int, tuple[int, int, int], bytes]
"""The index of a level, a (band, row, col) among its tiles, and the stored bytes."""


def encode(pixels: np.ndarray, compress: Compression) -> bytes:
    """One band of a tile, as TIFF stores it."""
    pixels = np.ascontiguousarray(pixels)
    if _has_predictor(pixels.dtype, compress):
        pixels = _differences(pixels)
    data = pixels.data.cast("B")
    if compress == "zstd":
        return zstandard.ZstdCompressor(compression_params=_ZSTD).compress(data)
    return isal_zlib.compress(data, 1) if compress == "deflate" else bytes(data)


def _differences(pixels: np.ndarray) -> np.ndarray:
    """TIFF's horizontal predictor. NumPy is twice as quick over the whole array as along each of its rows."""
    result = np.empty_like(pixels)
    np.subtract(pixels.ravel()[1:], pixels.ravel()[:-1], out=result.ravel()[1:])
    result[:, 0] = pixels[:, 0]
    return result


def write_tiles(path: Path, template: bytes, levels: list[Level], tiles: Iterable[Tile], compress: Compression) -> None:
    """Write a TIFF with the type and tags of the TIFF `template`. A tile that never comes is read as 0."""
    _write_directories(path, template, levels, compress)
    offsets, counts = ([np.zeros(level.tiles, np.int64) for level in levels] for _ in range(2))
    with path.open("ab") as file:
        end = file.tell()
        for level, place, data in tiles:
            offsets[level][place], counts[level][place] = end, file.write(data)
            end += len(data)
            if sys.platform == "linux" and end % _RELEASED_BYTES < len(data):
                # This sends pages to the disk now, and frees those that have arrived. Using them again takes half the
                # time of filling new ones, and the kernel never has a backlog to make us wait for.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for page, starts, sizes in zip(list(tiff.pages), offsets, counts, strict=True):
            page.aspage().tags["TileOffsets"].overwrite(starts.ravel().tolist())
            page.aspage().tags["TileByteCounts"].overwrite(sizes.ravel().tolist(), dtype="I")


def _write_directories(path: Path, template: bytes, levels: list[Level], compress: Compression) -> None:
    with tifffile.TiffFile(BytesIO(template)) as source:
        page = source.pages.first
        tags = [_copy_of(tag) for tag in page.tags if tag.code in _GEOTIFF_TAGS]
    nodata = [tag for tag in tags if tag[0] == _NODATA_TAG]
    assert page.dtype
    size = sum(math.prod(level.tiles) * level.tile**2 for level in levels) * page.dtype.itemsize
    with tifffile.TiffWriter(path, bigtiff=size > _BIGTIFF_FROM_BYTES) as tiff:
        for index, level in enumerate(levels):
            several = level.shape[0] > 1
            tiff.write(
                _nothing(level), shape=level.shape if several else level.shape[1:], dtype=page.dtype,
                tile=(level.tile, level.tile), planarconfig="separate" if several else None,
                photometric=page.photometric, extrasamples=page.extrasamples or None,
                compression=compress, predictor=_has_predictor(page.dtype, compress),
                subfiletype=int(index > 0), extratags=nodata if index else tags, metadata=None, software=False,
            )  # fmt: skip


def _copy_of(tag: tifffile.TiffTag) -> tuple:
    code, kind, count, value, _ = tag.astuple()
    return code, kind, count, value.rstrip(b"\0") if kind == tifffile.DATATYPE.ASCII else value, True


def _nothing(level: Level) -> Iterator[bytes]:
    return itertools.repeat(b"", math.prod(level.tiles))


def _has_predictor(dtype: np.dtype, compress: Compression) -> bool:
    return compress != "none" and dtype.kind != "f"
