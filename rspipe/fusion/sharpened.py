"""A multispectral image with the detail of a panchromatic one, fused as it is read."""

import logging
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from rasterio.windows import Window

from rspipe.core.errors import InputError
from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.pixels import Part, enlarged, spread, store, strips, valid_mask
from rspipe.core.wrapper import Wrapper
from rspipe.fusion.methods import METHODS, REACH_PX, Statistics
from rspipe.fusion.pair import Scale, corner_in, sample_pan
from rspipe.fusion.registration import measure_mtf, register
from rspipe.geometry.orthoimage import Ortho
from rspipe.io.resampling import resample
from rspipe.settings.preprocessing import Fusion

log = logging.getLogger(__name__)

LEAST_RATIO = 1.2
"""With fewer fine pixels than this across a multispectral one, PAN has nothing to add."""

_RIM_PX = REACH_PX + 3  # 2 to fill gaps, 1 to enlarge the gains


def sharpen(
    pan: Image,
    ms: Image,
    method: Fusion,
    grid: Grid,
    *,
    correct: Callable[[Image], Image] | None = None,
    must_register: bool = False,
) -> Image:
    """`ms` registered to `pan`, passed through `correct` and fused, on `grid`. All three must be in one CRS.

    Where the shift cannot be measured `ms` stays put, unless `must_register` says that it may be far out.
    """
    pan = pan.unrounded() if isinstance(pan, Ortho) else pan
    scale = Scale(ms.grid.resolution / pan.grid.resolution)
    samples = sample_pan(pan, ms, scale.factor)
    if not samples:
        raise InputError(ms.name, "has no data, or next to none, that PAN and MS share")
    ms, shift = register([(window, scale.degrade(fine)) for window, fine in samples], ms)
    if shift is None and must_register:
        raise InputError(ms.name, "lacks an RPB, and has too little texture to be placed without; add the RPB")
    if shift is None:
        log.info("PAN and MS share too little texture to measure a shift between them, so none is removed.")
    ms = correct(ms) if correct else ms

    pans, bands = [fine for _, fine in samples], [ms.read(window).astype(np.float32) for window, _ in samples]
    if not np.any(bands):
        raise InputError(ms.name, "has no multispectral data under the panchromatic image")
    if shift is not None:
        scale = replace(scale, mtf=measure_mtf(pans, bands, scale.ratio))
    scene = Statistics.of(np.array([[*coarse, scale.degrade(fine)] for coarse, fine in zip(bands, pans, strict=True)]))
    image = _Sharpened(pan, ms, grid, method, scene, scale.mtf)
    measured = "not measured" if shift is None else "{:.2f},{:.2f}".format(*shift * scale.factor)
    image.notes = {**ms.notes, "FUSION": method, "PAN_MS_SHIFT_PX": measured, "MS_MTF": str(scale.mtf)}
    log.debug("PAN-MS shift in PAN columns and rows: %s. MTF of MS: %s", measured, scale.mtf)
    return image


class _Sharpened(Wrapper):
    def __init__(self, pan: Image, ms: Image, grid: Grid, method: Fusion, scene: Statistics, mtf: float) -> None:
        super().__init__(ms)
        self._pan, self._method, self._scene, self._mtf = pan, METHODS[method], scene, mtf
        self.grid, self.footprint = grid, pan.footprint & ms.footprint

    def read(self, grid: Grid) -> np.ndarray:
        return resample(self._fetch, self.grid, grid)

    def _fetch(self, window: Window, coarsening: int) -> np.ndarray:
        whole = self.grid.coarsened(coarsening)
        scale = Scale(self.inner.grid.resolution / whole.resolution, self._mtf)
        if scale.ratio < LEAST_RATIO:
            return self.inner.read(whole.window(window))
        corner_col, corner_row = corner_in(whole, self.inner.grid)
        left, width = _around(window.col_off, window.width, corner_col, scale)
        top, height = _around(window.row_off, window.height, corner_row, scale)
        width += -width % (8 * scale.factor)  # OpenCV's filters round differently what vectors leave over in a row
        fine = whole.window(Window(left, top, width, height))
        part = Window(window.col_off - left, window.row_off - top, window.width, window.height).toslices()
        return self._fuse(self._pan.read(fine), self.inner.read(fine.coarsened(scale.factor)), scale, part)

    def _fuse(self, pan: np.ndarray, ms: np.ndarray, scale: Scale, part: Part) -> np.ndarray:
        pan_valid, ms_valid = valid_mask(pan), valid_mask(ms)
        fine, bands = pan[0].astype(np.float32, copy=False), ms.astype(np.float32)
        degraded = scale.degrade(fine)
        if pan_valid is not None or ms_valid is not None:
            share = np.ones_like(degraded) if pan_valid is None else scale.degrade(pan_valid.astype(np.float32))
            np.divide(degraded, share, out=degraded, where=(share > 0.5) & (share < 0.9999))
            both = (share > 0.5) & self.inner.valid(ms)
            for band in (degraded, *bands):  # all alike, or their difference would be taken for detail
                spread(band, both)

        pixels = np.empty((len(ms), *fine[part].shape), self.dtype)
        terms = self._method(bands, degraded, self._scene, scale)
        for (gain, offset), band, black, out in zip(terms, bands, self._scene.black, pixels, strict=True):
            # Detail may darken a pixel to black and no further: beyond that it is ringing, which has wild colours.
            least = store(cv2.min(band, black), np.empty(band.shape, self.dtype))
            for strip, rows in strips(part):
                scaled = enlarged(gain, scale.factor, strip)
                cv2.multiply(scaled, fine[strip], scaled)
                store(scaled, out[rows], enlarged(offset, scale.factor, strip), enlarged(least, scale.factor, strip))
        if pan_valid is not None:
            pixels *= pan_valid[part]
        if ms_valid is not None:
            pixels *= enlarged(ms_valid.view(np.uint8), scale.factor, part, cv2.INTER_NEAREST).view(bool)
        return pixels


def _around(start: int, length: int, corner: int, scale: Scale) -> tuple[int, int]:
    """Along one axis, the start and length of the whole coarse pixels that fusing a range of fine ones looks at."""
    rim = scale.reach + _RIM_PX
    first = ((start - corner) // scale.factor - rim) * scale.factor + corner
    return first, (rim - (first - start - length) // scale.factor) * scale.factor
