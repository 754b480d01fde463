"""Puts tiles that are made block by block into the order of a cloud-optimised GeoTIFF, without compressing them again.

GDAL's COG driver would decode and encode the whole raster, which takes longer than all of `preprocess`.
"""

from collections.abc import Generator, Iterable
from pathlib import Path

import numpy as np

from rspipe.io.tiff_tiles import Layout, Tile, encode


def in_cog_order(pieces: Iterable[Tile], layout: Layout, sides: list[int], spool: Path) -> Generator[Tile, None, None]:
    """Every tile of `layout`, row by row from the smallest overview. The `pieces` wait in the file `spool`.

    At each level they have the side in `sides`: they are finished tiles, or else smaller and not compressed.
    """
    places = {}
    with spool.open("w+b") as file:
        for index, (_, row, col), data in pieces:
            places[index, row, col] = file.tell(), file.write(data)

        def piece(index: int, row: int, col: int) -> bytes:
            start, size = places.get((index, row, col), (0, 0))
            file.seek(start)
            return file.read(size)

        for index, level in reversed(list(enumerate(layout.levels))):
            side, count = sides[index], level.tile // sides[index]
            shape = (level.tile, level.tile, level.shape[0])
            empty = encode(np.zeros(shape, layout.dtype), layout.compress)  # not every reader knows sparse files
            for _, row, col in np.ndindex(layout.tiles(level)):
                if count == 1:
                    yield index, (0, row, col), piece(index, row, col) or empty
                    continue
                tile = np.zeros((count, side, count, side, shape[2]), layout.dtype)
                for down, across in np.ndindex(count, count):
                    if data := piece(index, row * count + down, col * count + across):
                        tile[down, :, across] = np.frombuffer(data, layout.dtype).reshape(side, side, -1)
                yield index, (0, row, col), encode(tile.reshape(shape), layout.compress)
