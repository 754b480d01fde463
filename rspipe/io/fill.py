"""Which stored values are fill and not data, where a file declares it wrongly or not at all.

White, black and a type's highest value are also what real ground saturates to. Fill is told from that by its shape:
it lies in wide patches, and unless the file declares it, those reach the edge.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from rspipe.core.pixels import valid_mask
from rspipe.io.raster_file import crs_of

_WHITE = 255
_WIDE_PX = 33  # 10 m in the finest orthophotos: wider than a turbine, or the shadow of one
_USUAL_FILLS = (-1, -99, 9999, 32767, 65535)
_LOWEST, _HIGHEST = -999, 1e9  # no image holds values beyond these, so they are fill wherever they lie
_NEARLY_WHITE = 230
_COARSE_PX = 512

Read = Callable[[Window], np.ndarray]
"""The stored pixels (band, row, col) in a window that lies inside the file."""


def impossible(pixels: np.ndarray) -> np.ndarray | None:
    """Where any band holds NaN, -9999, -3.4e38 or the like; None if nowhere."""
    if pixels.dtype.kind == "u" or (pixels.min() > _LOWEST and pixels.max() < _HIGHEST):
        return None
    return np.asarray(~((pixels > _LOWEST) & (pixels < _HIGHEST)).all(axis=0))


@dataclass(frozen=True)
class Fill:
    """A value that is fill only in wide patches.

    Attributes:
        shape: The file's rows and columns.
        inland: On a coarse grid over the file, patches that do not reach its edge, and so are data after all.
    """

    value: float
    shape: tuple[int, int]
    inland: np.ndarray | None = None

    @classmethod
    def undeclared(cls, dataset: DatasetReader, indexes: list[int]) -> Self | None:
        """The usual value for fill that runs along a file's first or last row, or lies in two corners, if any.

        Only then is the whole file looked at, coarsely, which takes time unless it has overviews.
        """
        rows = np.hstack(
            [dataset.read(indexes, window=Window(0, row, dataset.width, 1)) for row in (0, dataset.height - 1)]
        )
        is_picture = rows.dtype == np.uint8
        usual = (_WHITE,) if is_picture else _USUAL_FILLS
        if (value := next((value for value in usual if _is_collar(_equal(rows, value))), None)) is None:
            return None
        coarse = dataset.read(indexes, out_shape=tuple(min(side, _COARSE_PX) for side in dataset.shape))
        patches = cv2.connectedComponents(np.pad(_equal(coarse, value), 1, constant_values=True).view(np.uint8))[1]
        collar, inland = (patches == patches[0, 0])[1:-1, 1:-1], (patches > patches[0, 0])[1:-1, 1:-1]
        shore = coarse[:, _widened(collar) & ~collar]
        if is_picture and shore.size and np.median(shore) > _NEARLY_WHITE:  # snow fades into white, and fill does not
            return None
        return cls(value, dataset.shape, _widened(inland))

    def within(self, pixels: np.ndarray, window: Window, read: Read) -> np.ndarray | None:
        """Which of a window's `pixels` are fill; None if none. Where it may hold some, its surroundings are `read`."""
        if not (pixels[0] == self.value).any() or not _equal(pixels, self.value).any():
            return None
        rows, cols = (np.arange(axis.start - _WIDE_PX, axis.stop + _WIDE_PX) for axis in window.toslices())
        inner_rows, inner_cols = (
            (axis >= 0) & (axis < side) for axis, side in zip((rows, cols), self.shape, strict=True)
        )
        around = Window(cols[inner_cols][0], rows[inner_rows][0], inner_cols.sum(), inner_rows.sum())
        equal = np.ones((len(rows), len(cols)), np.uint8)  # also beyond the edge, so that a thin collar counts as wide
        equal[np.ix_(inner_rows, inner_cols)] = _equal(pixels if around == window else read(around), self.value)
        wide = cv2.morphologyEx(equal, cv2.MORPH_OPEN, np.ones((_WIDE_PX, _WIDE_PX), np.uint8)).view(bool)
        if self.inland is not None:
            scale = np.divide(self.inland.shape, self.shape)
            cells = (
                axis.clip(0, side - 1) * by for axis, side, by in zip((rows, cols), self.shape, scale, strict=True)
            )
            wide &= ~self.inland[np.ix_(*(axis.astype(int) for axis in cells))]
        return wide[_WIDE_PX:-_WIDE_PX, _WIDE_PX:-_WIDE_PX]


def fills_of(dataset: DatasetReader, indexes: list[int]) -> list[Fill]:
    """The values that are fill in some places of a file and data in others."""
    is_picture = dataset.dtypes[0] == "uint8"
    if dataset.mask_flag_enums[0] != [MaskFlags.all_valid]:
        return [Fill(_WHITE, dataset.shape)] if is_picture and dataset.nodata == _WHITE else []
    found = Fill.undeclared(dataset, indexes) if crs_of(dataset) or not is_picture else None
    return [fill for fill in (found, Fill(0, dataset.shape) if is_picture else None) if fill]


def lift_black(pixels: np.ndarray, fill: np.ndarray | None) -> None:
    """Keep the black pixels of a picture that are not `fill`, such as deep shadows, from being taken for no data."""
    if valid_mask(pixels) is not None:
        black = _equal(pixels, 0)
        np.copyto(pixels, 1, where=black if fill is None else black & ~fill)


def _is_collar(rows: np.ndarray) -> bool:
    runs = cv2.erode(rows.view(np.uint8), np.ones((1, _WIDE_PX), np.uint8))
    return bool(runs.any() or rows[:, [0, -1]].sum() >= 2)


def _equal(pixels: np.ndarray, value: float) -> np.ndarray:
    return np.asarray((pixels == value).all(axis=0))


def _widened(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
