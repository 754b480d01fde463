"""A training set as labelling tools take it: 8-bit pictures, YOLO-OBB labels and data.yaml.

Such a label lies within its picture, and cannot be difficult.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import yaml

from rspipe.core import boxes
from rspipe.datasets.labels import Labels
from rspipe.datasets.tiling.splits import SPLITS

DESCRIPTION = "data.yaml"
BANDS = ("red", "green", "blue")

_LEAST_LEFT = 0.55  # of a box, so that what is left still matches the whole
_ROUNDING = 1e-6


def data_yaml(classes: Sequence[str]) -> str:
    """Without a `path`, so that the folder can be moved."""
    table = {split: f"{split}/images" for split in SPLITS} | {"names": dict(enumerate(classes))}
    return yaml.safe_dump(table, allow_unicode=True, sort_keys=False)


def png(planes: np.ndarray, size: int) -> bytes:
    """From uint8 `BANDS` as (band, row, col), filled up with black to a square."""
    pixels = cv2.merge(list(planes[::-1]))
    rims = (0, size - pixels.shape[0], 0, size - pixels.shape[1])
    return cv2.imencode(".png", cv2.copyMakeBorder(pixels, *rims, cv2.BORDER_CONSTANT))[1].tobytes()


def text(labels: Labels, classes: Sequence[str], size: int) -> str:
    """The lines of those `labels` that are not difficult."""
    labels = labels[~labels.difficult]
    rows = zip(labels.classes, (labels.corners / size).clip(0, 1).reshape(-1, 8).tolist(), strict=True)
    return "".join(("{}" + " {:.6f}" * 8 + "\n").format(classes.index(name), *shares) for name, shares in rows)


def within(labels: Labels, size: int) -> Labels:
    """With each box that overhangs its tile shortened to fit, or else made difficult."""
    corners, difficult = labels.corners.copy(), labels.difficult.copy()
    for row in np.flatnonzero((_overhang(corners, size).max(axis=1, initial=0) > _ROUNDING) & ~difficult):
        shortened = _shortened(corners[row], size)
        before, after = boxes.area(np.array([corners[row], shortened]))
        if after >= _LEAST_LEFT * before and _overhang(shortened, size).max() <= _ROUNDING:
            corners[row] = shortened
        else:
            difficult[row] = True
    return replace(labels, corners=corners, difficult=difficult)


def _overhang(corners: np.ndarray, size: int) -> np.ndarray:
    return np.abs(corners - corners.clip(0, size)).max(axis=-1)


def _shortened(corners: np.ndarray, size: int) -> np.ndarray:
    """Sides slide inwards, so a rectangle stays one. Of the two at a corner, that slides which loses less."""
    corners = corners.copy()
    for _ in range(4):
        out = int(_overhang(corners, size).argmax())
        after, opposite, before = ((out + step) % 4 for step in (1, 2, 3))
        wanted = corners[out].clip(0, size) - corners[out]
        if np.abs(wanted).max() <= _ROUNDING:
            break
        axis, steps = np.abs(wanted).argmax(), corners[[before, after]] - corners[out]
        shares = np.divide(wanted[axis], steps[:, axis], out=np.ones(2), where=steps[:, axis] * wanted[axis] > 0)
        towards, partner = (before, after) if shares[0] < shares[1] else (after, before)
        corners[[out, partner]] += shares.min().clip(0, 1) * (corners[[towards, opposite]] - corners[[out, partner]])
    return corners
