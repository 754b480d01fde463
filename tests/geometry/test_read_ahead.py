from types import SimpleNamespace

import numpy as np
import pytest
from affine import Affine
from rasterio.windows import Window

from rspipe.core.grid import PLAIN, Grid
from rspipe.geometry.read_ahead import ReadAhead

PAN_WIDTH, PAN_HEIGHT = 29_200, 14_000


@pytest.mark.parametrize("is_stored_in_rows", [True, False])
@pytest.mark.parametrize(("bands", "factor", "map_pixel"), [(1, 1, 1), (4, 1, 1), (1, 2, 2), (4, 1, 4)])
def test_a_scan_down_the_rows_at_an_orbits_angle_reads_each_pixel_once(bands, factor, map_pixel, is_stored_in_rows):
    """`map_pixel` is the side of the scan's pixel in PAN pixels."""
    grid, asked = Grid(None, PLAIN, PAN_WIDTH // bands, PAN_HEIGHT // bands), []

    def read(piece):
        asked.append(piece)
        return np.broadcast_to(np.uint8(1), (bands, *piece.shape))

    image = ReadAhead(
        SimpleNamespace(grid=grid, bands="x" * bands, dtype=np.uint8, is_stored_in_rows=is_stored_in_rows, read=read)
    )
    turned = Affine.rotation(14) @ Affine.translation(0, -8000) @ Affine.scale(map_pixel)
    scan = Grid(None, Affine.scale(1 / bands / factor) @ turned, 33_000 // map_pixel, 23_000 // map_pixel)
    outlines = [scan.window(block).padded(32).outline for block in scan.blocks(1024, 2048)]
    for outline in sorted(outlines, key=lambda outline: outline.centroid.y):
        first, last = np.reshape(outline.bounds, (2, 2)).clip(0, np.array([grid.width, grid.height]) // factor)
        if (last - first).min() * bands >= 1001:
            image.read(Window(*first.astype(int), *(last - first).astype(int)), factor)
    assert sum(piece.outline.area for piece in asked) == pytest.approx(grid.outline.area, rel=0.02)
