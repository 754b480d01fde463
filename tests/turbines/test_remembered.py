from unittest.mock import patch

import numpy as np

from rspipe.core.grid import Grid
from rspipe.turbines.remembered import Remembered
from tests.support.inventory import ArrayImage


def test_only_a_window_inside_a_kept_or_recent_one_is_not_read_again():
    grid = Grid.covering((0, 0, 100, 100), None, 1)
    image = ArrayImage(grid, np.random.default_rng(0).integers(1, 999, (4, 100, 100), np.uint16))
    first, inside, across = (10, 20, 50, 50), (15, 30, 50, 45), (9, 20, 49, 50)
    wrapped, expected = Remembered(image), {each: image.read(grid.within(each)) for each in (first, inside, across)}

    def reads_for(*extents):
        with patch.object(image, "read", wraps=image.read) as read:
            for extent in extents:
                given = wrapped.read(grid.within(extent))
                assert (given == expected[extent]).all()
                given[:] = 0
        return read.call_count

    assert reads_for(first, inside, first) == 1
    wrapped.settle(keep=True)
    assert reads_for(across, inside, across) == 1
    wrapped.settle(keep=False)
    assert reads_for(across, inside) == 1
