"""Which pixels have data, and arithmetic on bands that have gaps.

A pixel without data is 0 in every band. Whatever finds pixels invalid sets them to 0, and no other stage has to know.
"""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

Part = tuple[slice, slice]
"""Rows and columns of a band."""

_DEPTHS = {np.uint8: cv2.CV_8U, np.uint16: cv2.CV_16U, np.int16: cv2.CV_16S, np.float32: cv2.CV_32F}
_STRIP_PX = 2**18


def has_data(pixels: np.ndarray) -> np.ndarray:
    """For pixels (band, ...), which are valid."""
    return np.asarray(pixels.any(axis=0))


def valid_mask(pixels: np.ndarray) -> np.ndarray | None:
    """`has_data` of pixels (band, row, col), or None if all have, which is usual and quick to see."""
    return None if cv2.countNonZero(pixels[0]) == pixels[0].size else has_data(pixels)


def spread(band: np.ndarray, valid: np.ndarray) -> None:
    """Carry a float32 band two pixels into its gaps, so that filters do not darken the data beside them."""
    ones = np.ones(5, np.float32)
    weight = cv2.sepFilter2D(valid.astype(np.float32), -1, ones, ones)
    total = cv2.sepFilter2D(band * valid, -1, ones, ones)
    np.divide(total, np.maximum(weight, 1), out=band, where=~valid)


def store(
    values: np.ndarray, out: np.ndarray, plus: np.ndarray | float = 0.0, least: np.ndarray | None = None
) -> np.ndarray:
    """Round a float32 band, or the sum of two, into `out`, within its type's range.

    Nothing ends up below `least`, which has that type; by default, an unsigned one gets at least 1.
    """
    cv2.add(values, plus, out, dtype=_DEPTHS[out.dtype.type])
    if least is not None or out.dtype.kind == "u":
        cv2.max(out, 1 if least is None else least, out)
    return out


def enlarged(values: np.ndarray, factor: int, part: Part, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """A `part` of `values` with pixels `factor` times as small, without work on the rest.

    The interpolation is linear or nearest. Only a power of two gives the same weights in every window.
    """
    rows, cols = part
    top, left = max(rows.start // factor - 1, 0), max(cols.start // factor - 1, 0)
    near = values[top : -(-rows.stop // factor) + 1, left : -(-cols.stop // factor) + 1]
    fine = cv2.resize(near, None, fx=factor, fy=factor, interpolation=interpolation)
    top, left = top * factor, left * factor
    return fine[rows.start - top : rows.stop - top, cols.start - left : cols.stop - left]


def strips(part: Part) -> Iterator[tuple[Part, slice]]:
    """`part` in strips, each with its rows within `part`. Several passes over one stay in the CPU's cache."""
    rows, cols = part
    height = rows.stop - rows.start
    count = min(max(1, height * (cols.stop - cols.start) // _STRIP_PX), height)
    for top, bottom in itertools.pairwise(height * index // count for index in range(count + 1)):
        yield (slice(rows.start + top, rows.start + bottom), cols), slice(top, bottom)


def inpainted(values: np.ndarray) -> np.ndarray:
    """`values` with each NaN taken from ever coarser means of the rest (pull-push interpolation)."""
    void = np.isnan(values)
    if not void.any():
        return values
    with np.errstate(invalid="ignore"):
        means = cv2.pyrDown(np.where(void, 0, values)) / cv2.pyrDown((~void).astype(np.float32))
    return np.where(void, cv2.resize(inpainted(means), values.shape[::-1]), values)
