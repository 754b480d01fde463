from unittest.mock import patch

import numpy as np

from rspipe.core.grid import Grid
from rspipe.scene import remembered
from rspipe.scene.remembered import Remembered
from tests.support.inventory import ArrayImage


def test_only_a_window_inside_a_recent_one_is_not_read_again(monkeypatch):
    grid = Grid.covering((0, 0, 100, 100), None, 1)
    image = ArrayImage(grid, np.random.default_rng(0).integers(1, 999, (4, 100, 100), np.uint16))
    monkeypatch.setattr(remembered, "_MOST_BYTES", 8 * 50 * 50)
    first, inside, across = (10, 20, 50, 50), (15, 30, 50, 45), (9, 20, 49, 50)
    wrapped, extents = Remembered(image), [first, inside, across, first, (60, 60, 99, 99), inside]
    expected = [image.read(grid.within(extent)) for extent in extents]
    with patch.object(image, "read", wraps=image.read) as read:
        for extent, pixels, count in zip(extents, expected, (1, 1, 2, 2, 3, 4), strict=True):
            given = wrapped.read(grid.within(extent))
            assert (given == pixels).all()
            assert read.call_count == count
            given[:] = 0
