"""A tiled TIFF whose tiles are compressed on any thread and stored in any order.

GDAL's own writer takes 4.7 ns a sample for ZSTD, and this one 2.8, with overviews in the same pass.
GDAL still makes every GeoTIFF tag: they are copied from a template.
"""

import itertools
import math
import os
import sys
from collections.abc import Iterable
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
# The "header ghost area" of gdal.org/drivers/raster/cog.html. Its last space leaves room for a YES.
_COG_PROMISES = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)
# Images hold few repeats for ZSTD to find, so the smallest table of them is faster and compresses as well.
_ZSTD = zstandard.ZstdCompressionParameters.from_level(1, hash_log=6, min_match=7)


@dataclass(frozen=True)
class Level:
    """The full image or an overview: its (band, row, col) and the side of its tiles."""

    shape: tuple[int, int, int]
    tile: int


@dataclass(frozen=True)
class Layout:
    """How a file stores its pixels. A cloud-optimised one has all bands in each tile, and any other only one."""

    levels: list[Level]
    dtype: np.dtype
    compress: Compression
    is_cog: bool

    def tiles(self, level: Level) -> tuple[int, int, int]:
        """How many tiles there are along (band, row, col)."""
        bands, rows, cols = level.shape
        return 1 if self.is_cog else bands, math.ceil(rows / level.tile), math.ceil(cols / level.tile)


Tile = tuple[int, tuple[int, int, int], bytes]
"""The index of a level, a (band, row, col) among its tiles, and the stored bytes."""


def encode(pixels: np.ndarray, compress: Compression) -> bytes:
    """A tile of (row, col) or (row, col, band), as TIFF stores it."""
    pixels = np.ascontiguousarray(pixels)
    if _has_predictor(pixels.dtype, compress):
        pixels = _differences(pixels)
    data = pixels.data.cast("B")
    if compress == "zstd":
        return zstandard.ZstdCompressor(compression_params=_ZSTD).compress(data)
    return isal_zlib.compress(data, 1) if compress == "deflate" else bytes(data)


def _differences(pixels: np.ndarray) -> np.ndarray:
    """TIFF's horizontal predictor. NumPy is twice as quick over the whole array as along each of its rows."""
    result, bands = np.empty_like(pixels), pixels[0, 0].size
    np.subtract(pixels.ravel()[bands:], pixels.ravel()[:-bands], out=result.ravel()[bands:])
    result[:, 0] = pixels[:, 0]
    return result


def write_tiles(path: Path, template: bytes, layout: Layout, tiles: Iterable[Tile]) -> None:
    """Write a TIFF with the tags of the TIFF `template`. A tile that never comes is read as 0."""
    _write_directories(path, template, layout)
    offsets, counts = ([np.zeros(layout.tiles(level), np.int64) for level in layout.levels] for _ in range(2))
    with path.open("ab") as file:
        end = released = file.tell()
        for level, place, data in tiles:
            leader, trailer = (len(data).to_bytes(4, "little"), data[-4:]) if layout.is_cog else (b"", b"")
            offsets[level][place], counts[level][place] = end + len(leader), len(data)
            end += sum(map(file.write, (leader, data, trailer)))
            if sys.platform == "linux" and end - released > _RELEASED_BYTES:
                # This sends pages to the disk now, and frees those that have arrived. Using them again takes half the
                # time of filling new ones, and the kernel never has a backlog to make us wait for.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                released = end
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for page, starts, sizes in zip(list(tiff.pages), offsets, counts, strict=True):
            page.aspage().tags["TileOffsets"].overwrite(starts.ravel().tolist())
            page.aspage().tags["TileByteCounts"].overwrite(sizes.ravel().tolist(), dtype="I")


def _write_directories(path: Path, template: bytes, layout: Layout) -> None:
    with tifffile.TiffFile(BytesIO(template)) as source:
        page = source.pages.first
        tags = [_copy_of(tag) for tag in page.tags if tag.code in _GEOTIFF_TAGS]
    nodata = [tag for tag in tags if tag[0] == _NODATA_TAG]
    samples = sum(level.shape[0] * math.prod(layout.tiles(level)[1:]) * level.tile**2 for level in layout.levels)
    with tifffile.TiffWriter(path, bigtiff=samples * layout.dtype.itemsize > _BIGTIFF_FROM_BYTES) as tiff:
        if layout.is_cog:
            tiff.filehandle.write(b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n" % len(_COG_PROMISES) + _COG_PROMISES)
        for index, level in enumerate(layout.levels):
            bands, *size = level.shape
            shape, planar = ((*size, bands), "contig") if layout.is_cog else (level.shape, "separate")
            tiff.write(
                itertools.repeat(b"", math.prod(layout.tiles(level))), shape=shape if bands > 1 else size,
                dtype=layout.dtype, tile=(level.tile, level.tile), planarconfig=planar if bands > 1 else None,
                photometric=page.photometric, extrasamples=page.extrasamples or None,
                compression=layout.compress, predictor=_has_predictor(layout.dtype, layout.compress),
                subfiletype=int(index > 0), extratags=nodata if index else tags, metadata=None, software=False,
            )  # fmt: skip


def _copy_of(tag: tifffile.TiffTag) -> tuple:
    code, kind, count, value, _ = tag.astuple()
    return code, kind, count, value.rstrip(b"\0") if kind == tifffile.DATATYPE.ASCII else value, True


def _has_predictor(dtype: np.dtype, compress: Compression) -> bool:
    return compress != "none" and dtype.kind != "f"
