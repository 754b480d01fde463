"""Any raster that GDAL reads, or a folder of tiles, as an `Image`."""

import copy
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Self

import numpy as np
import rasterio
import shapely
from rasterio.io import DatasetReader
from rasterio.windows import Window

from rspipe.core.errors import InputError
from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.io.encoding import Encoding, whole_picture
from rspipe.io.raster_date import acquisition_of
from rspipe.io.raster_file import CACHE_BYTES, READING, open_dataset, reads_directly
from rspipe.io.raster_folder import TILE_TAG, RasterFiles, find_scenes
from rspipe.io.resampling import reduce, resample

_IDLE_FILES = 64
_OVERVIEWS_FROM = 8  # from this factor GDAL averages, slowly but in little memory and from overviews


@contextmanager
def open_raster(path: str | Path | RasterFiles, *, bands: Sequence[str] | None = None) -> Iterator[Image]:
    """Open a raster file, a folder with the tiles of one scene, or one of the scenes that `find_scenes` found.

    `bands` names the file's bands in order, where it does not do so itself or does so wrongly.
    """
    with open_rasters([path if isinstance(path, RasterFiles) else _only_scene(path)], bands=bands) as (image,):
        yield image


@contextmanager
def open_rasters(scenes: Sequence[RasterFiles], *, bands: Sequence[str] | None = None) -> Iterator[list[Image]]:
    """Open any number of scenes, of which only the latest read keep their files open."""
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), closing(_OpenFiles()) as files:
        yield [Raster(scene, files, bands) for scene in scenes]


def _only_scene(path: str | Path) -> RasterFiles:
    scene, *others = find_scenes(path)
    if others:
        raise InputError(path, f"holds {len(others) + 1} separate images, not the tiles of one; name one of them")
    return scene


class _OpenFiles:
    """Lends each GDAL handle to one thread at a time, and keeps the latest ones open."""

    def __init__(self) -> None:
        self._idle: dict[Path, list[DatasetReader]] = defaultdict(list)
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, path: Path) -> Iterator[DatasetReader]:
        with self._lock:
            dataset = self._idle[path].pop() if self._idle[path] else None
        dataset = dataset or open_dataset(path)
        try:
            # That also keeps a worker thread from printing the warnings of GDAL's decoders.
            with nullcontext() if reads_directly(dataset) else rasterio.Env(**READING):
                yield dataset
        finally:
            with self._lock:
                self._idle[path] = [*self._idle.pop(path, []), dataset]
                while len(self._idle) > _IDLE_FILES:
                    for oldest in self._idle.pop(next(iter(self._idle))):
                        oldest.close()

    def close(self) -> None:
        while self._idle:
            for dataset in self._idle.popitem()[1]:
                dataset.close()


class Raster(Image):
    """What `open_raster` opens."""

    def __init__(self, scene: RasterFiles, files: _OpenFiles, bands: Sequence[str] | None) -> None:
        self._scene, self._files = scene, files
        with files.borrow(scene.files[len(scene.files) // 2]) as dataset:
            self._encoding = encoding = Encoding(dataset, bands)
            tags, self.acquisition = dataset.tags(), acquisition_of(dataset)
            self.is_stored_in_rows = reads_directly(dataset) and dataset.block_shapes[0][1] == dataset.width
        self.notes = {tag: tags[tag] for tag in tags if tag not in self.acquisition.tags}
        self.is_cut_into_tiles = TILE_TAG in tags
        self._picture: np.ndarray | None = None
        self._may_be_picture, self._decoding = len(scene.files) == 1, threading.Lock()
        self.name, self.grid = scene.name, scene.grid
        self.bands, self.dtype = encoding.bands, encoding.dtype
        self.radiometry, self.scale = encoding.radiometry, encoding.scale
        places = np.array([window.flatten() for window in scene.windows], int)
        self._starts, self._ends = places[:, :2], places[:, :2] + places[:, 2:]
        self.footprint = self._footprint()

    def read(self, grid: Grid) -> np.ndarray:
        if (grid.crs is None) != (self.grid.crs is None):
            raise InputError(self.name, "cannot be combined with another image unless both are georeferenced")
        return resample(self._fetch, self.grid, grid)

    def only(self, bands: Sequence[str]) -> Self:
        """This image with just `bands`, if it has those and more: the others need not be decoded."""
        return self.with_bands(bands) if set(bands) < set(self.bands) else self

    def with_bands(self, bands: Sequence[str]) -> Self:
        """This image with some or all of its bands, in that order."""
        subset = copy.copy(self)
        subset.bands, subset._encoding, subset._picture = tuple(bands), self._encoding.only(bands), None
        subset._may_be_picture = False
        return subset

    def _footprint(self) -> shapely.Geometry:
        covered = shapely.union_all(shapely.box(*self._starts.T, *self._ends.T)).simplify(0)
        footprint = shapely.transform(covered, self.grid.to_map) & self.grid.outline
        stated = shapely.from_wkt(self.notes.get("FOOTPRINT_WKT"), on_invalid="ignore")
        if stated is None or not stated.is_valid or not stated.intersects(footprint):
            return footprint  # GDAL copies tags as they are, also when it warps a raster to another CRS
        return footprint & stated

    def _fetch(self, window: Window, factor: int) -> np.ndarray:
        if 1 < factor < _OVERVIEWS_FROM:
            return reduce(self._fetch(Window(*(factor * value for value in window.flatten())), 1), factor)
        start, size = np.array(window.flatten(), int).reshape(2, 2)
        # In pixels of the result, the part that each file covers whole.
        firsts = np.maximum(-(-self._starts // factor), start)
        lasts = np.minimum(np.minimum(self._ends, (self.grid.width, self.grid.height)) // factor, start + size)
        pixels = np.zeros((len(self.bands), window.height, window.width), self.dtype)
        for count, index in enumerate(np.flatnonzero((firsts < lasts).all(axis=1)).tolist()):
            inside = Window(*(firsts[index] * factor - self._starts[index]), *(lasts[index] - firsts[index]) * factor)
            part = self._part(index, inside, factor)
            (left, top), (right, bottom) = firsts[index] - start, lasts[index] - start
            if part.shape == pixels.shape and not count:
                pixels = part
            else:  # one tile's collar must not hide another's data
                np.copyto(pixels[:, top:bottom, left:right], part, where=self.valid(part) if count else True)
        return pixels

    def _part(self, file: int, window: Window, factor: int) -> np.ndarray:
        with self._decoding:
            if self._may_be_picture:  # not on opening, which is often for the header alone
                with self._files.borrow(self._scene.files[file]) as dataset:
                    self._picture, self._may_be_picture = whole_picture(dataset), False
        if self._picture is not None and factor == 1:
            return self._picture[:, *window.toslices()].copy()
        with self._files.borrow(self._scene.files[file]) as dataset:
            return self._encoding.fetch(dataset, window, factor)
