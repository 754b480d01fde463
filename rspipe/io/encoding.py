"""What the pixels of one raster file are, and how to fetch them with 0 for no data."""

import copy
import logging
import re
from collections.abc import Sequence
from typing import Any, Self, cast, get_args

import cv2
import numpy as np
import PIL.Image
from rasterio.enums import ColorInterp, Interleaving, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window

from rspipe.core.errors import InputError
from rspipe.core.image import COLOURS, Radiometry
from rspipe.io.fill import Fill, fills_of, impossible, lift_black
from rspipe.io.raster_file import DAMAGED, crs_of, reading, reads_directly

log = logging.getLogger(__name__)

FORMAT = 1
"""The newest RSPIPE_FORMAT tag that this version reads."""

_SYNONYMS = {
    "r": "red", "g": "green", "b": "blue", "n": "nir", "nearinfrared": "nir", "nearir": "nir", "nir1": "nir",
    "panchromatic": "pan",
}  # fmt: skip
_KEPT_TYPES = ("uint8", "uint16", "int16")  # OpenCV resamples these; any other is read as float32
_BRIGHTEST_REFLECTANCE = 2.0
_WHOLE_PICTURE_PX = 80_000_000


def whole_picture(dataset: DatasetReader) -> np.ndarray | None:
    """The pixels of an ordinary RGB JPEG or PNG, which GDAL would decode more slowly, and again for each thread."""
    ordinary = dataset.dtypes == ("uint8",) * 3 and dataset.mask_flag_enums[0] == [MaskFlags.all_valid]
    ordinary &= crs_of(dataset) is None  # one on a map may have a white collar
    if not (ordinary and dataset.driver in ("JPEG", "PNG") and dataset.width * dataset.height <= _WHOLE_PICTURE_PX):
        return None
    try:
        with PIL.Image.open(dataset.name) as picture:
            bands = (picture if picture.mode == "RGB" else picture.convert("RGB")).split()
            pixels = np.stack([np.asarray(band) for band in bands])
    except (OSError, SyntaxError) as error:
        raise InputError(dataset.name, DAMAGED) from error
    whole = Window(0, 0, dataset.width, dataset.height)
    lift_black(pixels, Fill(0, dataset.shape).within(pixels, whole, lambda _: pixels))
    return pixels


class Encoding:
    """How a file stores its pixels. `bands`, `dtype`, `radiometry` and `scale` are those of `Image`."""

    def __init__(self, dataset: DatasetReader, bands: Sequence[str] | None = None) -> None:
        tags = dataset.tags()
        if tags.get("RSPIPE_FORMAT", "1") not in map(str, range(1, FORMAT + 1)):
            raise InputError(dataset.name, "was written by a newer version of rspipe; upgrade rspipe")
        self._alpha = dataset.count if len(bands or ()) != dataset.count and _has_alpha(dataset) else None
        self._indexes = [index for index in dataset.indexes if index != self._alpha]
        self._palette = _palette(dataset)
        self._fills: dict[str, list[Fill]] = {}  # by file: the tiles of a scene share an encoding
        self._offset = dataset.offsets[0] / dataset.scales[0] if dataset.scales[0] else 0.0
        kept = dataset.dtypes[0] in _KEPT_TYPES and not self._offset
        self._stored = np.dtype(dataset.dtypes[0] if kept else np.float32)
        self.dtype = self._stored if self._palette is None else np.dtype(np.uint8)
        self.bands = self._band_names(dataset, bands)
        self.radiometry = self._radiometry(dataset, tags.get("RADIOMETRY"))
        self.scale = dataset.scales[0] if self.radiometry in ("sr", "toa") else 1.0

    def only(self, bands: Sequence[str]) -> Self:
        """For fetching only some of the bands."""
        subset = copy.copy(self)
        subset.bands, subset._indexes = tuple(bands), [self._indexes[self.bands.index(band)] for band in bands]
        return subset

    def fetch(self, dataset: DatasetReader, window: Window, factor: int = 1) -> np.ndarray:
        """The pixels in a window that lies inside the file, averaged over squares of `factor` pixels."""
        with reading(dataset):
            fills = self._fills_of(dataset)
            # GDAL's average leaves out only what is declared.
            mixes = self._palette is not None or any(fill.inland is not None for fill in fills)
            how = {
                "window": window,
                "out_shape": (window.height // factor, window.width // factor),
                "resampling": Resampling.nearest if mixes else Resampling.average,
            }
            pixels = self._read(dataset, **how)
            masks = [impossible(pixels)]
            if self._alpha:
                masks.append(dataset.read(self._alpha, **how) == 0)
            elif dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
                masks.append(dataset.read_masks(1, **how) == 0)
            elif fills and factor == 1:
                masks += [fill.within(pixels, window, lambda wider: self._read(dataset, wider)) for fill in fills]
            else:
                values = [fill.value for fill in fills] or [dataset.nodata] * bool(dataset.nodata or self._offset)
                masks += [(pixels == value).all(axis=0) for value in values]
        found = [mask for mask in masks if mask is not None]
        absent = np.logical_or.reduce(found) if found else None
        if self._palette is not None:
            pixels = self._palette.take(pixels[0], axis=1, mode="clip")
        elif self._offset:
            pixels += np.float32(self._offset)
        if pixels.dtype == np.uint8 and dataset.nodata != 0:
            lift_black(pixels, absent)
        if absent is not None:
            np.copyto(pixels, 0, where=absent)
        return pixels

    def _read(self, dataset: DatasetReader, window: Window, **how: Any) -> np.ndarray:
        if dataset.interleaving == Interleaving.pixel and reads_directly(dataset):  # six times as fast this way
            stored = np.empty((*how.pop("out_shape", (window.height, window.width)), len(self._indexes)), self._stored)
            dataset.read(self._indexes, stored.transpose(2, 0, 1), window, **how)
            pixels = np.empty((stored.shape[2], *stored.shape[:2]), self._stored)
            cv2.split(stored, list(pixels))
            return pixels
        return dataset.read(self._indexes, window=window, out_dtype=self._stored, **how)

    def _fills_of(self, dataset: DatasetReader) -> list[Fill]:
        if dataset.name not in self._fills:
            self._fills[dataset.name] = [] if self._palette is not None else fills_of(dataset, self._indexes)
        return self._fills[dataset.name]

    def _band_names(self, dataset: DatasetReader, given: Sequence[str] | None) -> tuple[str, ...]:
        count = len(self._indexes) if self._palette is None else 3
        described = tuple(_band_name(text or "") for text in dataset.descriptions[:count])
        is_described = len(set(described)) == count and {*COLOURS, "pan"} & set(described) and all(described)
        if given:
            if len(given) != count:
                raise InputError(dataset.name, f"has {count} bands, but --bands names {len(given)}")
            names = tuple(map(_band_name, given))
            if is_described and names != described:
                cause = f"calls its bands {', '.join(described)}, and --bands says {', '.join(names)}"
                if "RSPIPE_FORMAT" in dataset.tags():  # those names are certain
                    raise InputError(dataset.name, f"{cause}; leave out --bands")
                log.warning("%s %s; taking --bands, as asked", dataset.name, cause)
            return names
        if is_described:
            return described
        if count == 1:
            return ("pan",)
        colours = tuple(colour.name for colour in dataset.colorinterp[:count])
        if set(colours) >= set(COLOURS[:3]):
            other = "nir" if count == 4 else None
            return tuple(name if name in COLOURS else other or f"band{n}" for n, name in enumerate(colours, 1))
        if count == 3:
            return "red", "green", "blue"
        if count == 4:  # aerial pictures come as RGBN, satellites' bands in order of wavelength
            names = ("red", "green", "blue", "nir") if self.dtype == np.uint8 else COLOURS
            log.info("%s does not name its bands; taking them as %s", dataset.name, ", ".join(names))
            return names
        return tuple(f"band{number}" for number in self._indexes)

    def _radiometry(self, dataset: DatasetReader, tagged: str | None) -> Radiometry:
        if tagged in get_args(Radiometry):
            return cast(Radiometry, tagged)
        if self.dtype == np.uint8:
            return "display"
        if self.dtype.kind != "f" and dataset.scales[0] == 1:
            return "dn"
        pixels = self.fetch(dataset, _middle_rows(dataset))
        values = pixels[pixels != 0] * dataset.scales[0]
        return "sr" if values.size and np.percentile(values, 99) < _BRIGHTEST_REFLECTANCE else "dn"


def _band_name(text: str) -> str:
    name = re.sub(r"[\s_-]|band(?![\s_-]*\d)", "", text.lower())
    return _SYNONYMS.get(name, name)


def _has_alpha(dataset: DatasetReader) -> bool:
    """Whether the last band is transparency. Many RGBN orthophotos call their near infrared band alpha."""
    if dataset.count == 1 or dataset.colorinterp[-1] != ColorInterp.alpha:
        return False
    if dataset.count != 4 or dataset.driver == "PNG":
        return True
    with reading(dataset):
        values = dataset.read(dataset.count, window=_middle_rows(dataset))
    return len(np.unique(values)) <= 2 or (values == values.max()).sum() > np.count_nonzero(values) / 2


def _palette(dataset: DatasetReader) -> np.ndarray | None:
    """Red, green and blue (3, n) for each value of a file with a colour table."""
    if dataset.colorinterp[0] != ColorInterp.palette:
        return None
    return np.array(list(dataset.colormap(1).values()), np.uint8).T[:3]


def _middle_rows(dataset: DatasetReader) -> Window:
    rows = min(dataset.height, 64)
    return Window(0, (dataset.height - rows) // 2, dataset.width, rows)
