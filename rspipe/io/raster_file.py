"""Opening one raster file, and where it lies."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio.crs import CRS
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from rspipe.core.crs import is_on_earth
from rspipe.core.errors import InputError
from rspipe.core.grid import PLAIN, Grid
from rspipe.io import envi
from rspipe.io.control_points import fitted_grid
from rspipe.io.text import read_text

CACHE_BYTES = 256 * 2**20
"""For GDAL, whose own default grows with the machine's memory."""

READING = {"GDAL_PNG_WHOLE_IMAGE_OPTIM": False}
"""GDAL's options while a file is opened or read: that shortcut would overlook a truncated file."""

DAMAGED = "is truncated or damaged; copy or download it again"
_opening = threading.Lock()  # the filters of `warnings` are shared by all threads


def open_dataset(path: Path) -> DatasetReader:
    """Open a file with GDAL, or say in one line why it cannot be opened."""
    if not path.exists():
        raise InputError(path, "no such file")
    path = envi.pixel_file(path)
    try:
        with _opening, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            with rasterio.Env(**READING):
                dataset = rasterio.open(path.absolute())
            if reads_directly(dataset):
                dataset.close()
                with rasterio.Env(GTIFF_DIRECT_IO=True):
                    dataset = rasterio.open(path.absolute())
    except RasterioError as error:
        raise InputError(path, "cannot be read as a raster: it is damaged, or another kind of file") from error
    except UnicodeEncodeError as error:  # as after unzipping, on Linux, what a Chinese Windows has packed
        raise InputError(path, "its path is not UTF-8, which GDAL needs; rename the file or its folder") from error
    if not dataset.count:
        dataset.close()
        raise InputError(path, "has no bands of its own; extract a raster from it with gdal_translate")
    end_of_pixels = {"GTiff": _end_of_pixels, "ENVI": envi.expected_bytes}.get(dataset.driver)
    if end_of_pixels and end_of_pixels(dataset) > path.stat().st_size:  # direct reading would give zeros
        dataset.close()
        raise InputError(path, DAMAGED)
    return dataset


@contextmanager
def reading(dataset: DatasetReader) -> Iterator[None]:
    """Report a failure to read pixels, inside this block, as one line about the file."""
    try:
        yield
    except RasterioError as error:
        raise InputError(dataset.name, DAMAGED) from error


def grid_of(dataset: DatasetReader) -> Grid:
    """A file's grid. One without georeferencing is placed where QGIS draws it."""
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        return fitted_grid(dataset) or Grid(None, PLAIN, dataset.width, dataset.height)
    crs = crs_of(dataset)
    if crs and not is_on_earth(crs):
        return Grid(None, dataset.transform, dataset.width, dataset.height, crs.units_factor[1])
    return Grid(crs, dataset.transform, dataset.width, dataset.height)


def crs_of(dataset: DatasetReader) -> CRS | None:
    """A file's own CRS, or else that of its .prj."""
    if not (prj := prj_of(dataset)):
        return dataset.crs or None
    try:
        with rasterio.Env():  # or GDAL prints an error of its own
            return CRS.from_wkt(read_text(prj, errors="replace"))
    except CRSError as error:
        raise InputError(prj, "is not a coordinate system in WKT; save it again from QGIS, or remove it") from error


def prj_of(dataset: DatasetReader) -> Path | None:
    """The .prj beside a picture that has a world file and no CRS, which GDAL passes over. A shapefile's is not it."""
    if dataset.crs or dataset.transform.is_identity:
        return None
    prj, shapefile = (
        next(filter(Path.is_file, map(Path(dataset.name).with_suffix, (suffix, suffix.upper()))), None)
        for suffix in (".prj", ".shp")
    )
    return None if shapefile else prj


def reads_directly(dataset: DatasetReader) -> bool:
    """Whether to bypass GDAL's cache, which fetches a TIFF's whole rows for every window. It is quick with bytes."""
    return dataset.driver == "GTiff" and not dataset.compression and dataset.dtypes[0] != "uint8"


def _end_of_pixels(tiff: DatasetReader) -> int:
    """The byte at which the last block of the last band ends."""
    rows, cols = tiff.block_shapes[-1]
    block = f"{(tiff.width - 1) // cols}_{(tiff.height - 1) // rows}"
    return sum(int(tiff.get_tag_item(f"BLOCK_{part}_{block}", "TIFF", tiff.count) or 0) for part in ("OFFSET", "SIZE"))
