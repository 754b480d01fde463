"""A mosaic as a GDAL virtual raster, which holds no pixels of its own."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

import rasterio.shutil
import shapely
from rasterio.enums import MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader, MemoryFile
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from rspipe.core.crs import reproject
from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.sampling import sample
from rspipe.io.output import writing
from rspipe.io.raster_file import grid_of, open_dataset
from rspipe.io.raster_folder import RasterFiles
from rspipe.io.raster_style import write_style
from rspipe.io.resampling import window_in
from rspipe.mosaic.layout import window_around

_SAMPLES, _SAMPLE_SIDE = 32, 128


def write_vrt(image: Image, parts: Sequence[RasterFiles], path: Path) -> None:
    """Write the VRT of `image`, the mosaic of the files in `parts`, and its QGIS style."""
    with open_dataset(parts[0].files[0]) as dataset:
        root = _header(dataset, image)
    for part in parts:
        offset = window_in(image.grid, part.grid)
        for file, window in zip(part.files, part.windows, strict=True):
            with open_dataset(file) as dataset:
                if offset is None:
                    name, place = _warped(dataset, image.grid, _relative(file, path))
                else:
                    name = _relative(file, path)
                    place = Window(
                        offset.col_off + window.col_off, offset.row_off + window.row_off, *dataset.shape[::-1]
                    )
                for band in root.iter("VRTRasterBand"):
                    _add_source(band, dataset, name, place)
    indent(root)
    with writing(path) as draft:
        draft.write_text(tostring(root, "unicode"), encoding="utf-8")
        write_style(path, image, [pixels for _, pixels in sample(image, image.grid, _SAMPLE_SIDE, _SAMPLES)])


def _header(dataset: DatasetReader, image: Image) -> Element:
    """A VRT without sources, on the mosaic's grid, whose bands are described as those of `dataset` are."""
    grid = image.grid
    root = Element("VRTDataset", rasterXSize=str(grid.width), rasterYSize=str(grid.height))
    if grid.crs:
        SubElement(root, "SRS").text = grid.crs.to_wkt()
        SubElement(root, "GeoTransform").text = ", ".join(str(float(term)) for term in grid.transform.to_gdal())
    metadata = SubElement(root, "Metadata")
    for key, text in sorted(image.tags.items()):
        SubElement(metadata, "MDI", key=key).text = text
    for model in _as_vrt(dataset).findall("VRTRasterBand"):
        band = SubElement(root, "VRTRasterBand", dataType=model.attrib["dataType"], band=model.attrib["band"])
        band.extend(
            each for each in model if each.tag in ("Description", "Scale", "Offset", "ColorInterp", "ColorTable")
        )
        SubElement(band, "NoDataValue").text = str(dataset.nodata or 0)
    return root


def _add_source(band: Element, dataset: DatasetReader, name: str, place: Window) -> None:
    source, is_warped = SubElement(band, "ComplexSource"), name.startswith("<")
    _refer(SubElement(source, "SourceFilename"), name)
    SubElement(source, "SourceBand").text = band.get("band")
    size = {"xSize": str(place.width), "ySize": str(place.height)}
    SubElement(source, "SrcRect", size, xOff="0", yOff="0")
    SubElement(source, "DstRect", size, xOff=str(place.col_off), yOff=str(place.row_off))
    if MaskFlags.per_dataset in dataset.mask_flag_enums[0] and dataset.count == 3 and not is_warped:
        SubElement(source, "UseMaskBand").text = "true"
    else:
        SubElement(source, "NODATA").text = str(dataset.nodata or 0)


def _warped(dataset: DatasetReader, grid: Grid, name: str) -> tuple[str, Window]:
    """The file `name` resampled onto a window of `grid`. GDAL takes the XML of that in place of a file's name."""
    own = grid_of(dataset)
    window = window_around(grid, shapely.get_coordinates(reproject(own.outline, own.crs, grid.crs)))
    part, nodata = grid.window(window), dataset.nodata or 0
    with WarpedVRT(
        dataset, src_crs=own.crs, crs=part.crs, transform=part.transform, width=part.width, height=part.height,
        src_nodata=nodata, nodata=nodata, resampling=Resampling.cubic,
    ) as warped:  # fmt: skip
        root = _as_vrt(warped)
    (source,) = root.iter("SourceDataset")
    _refer(source, name)
    return tostring(root, "unicode"), window


def _refer(element: Element, name: str) -> None:
    element.text = name
    element.set("relativeToVRT", str(int(not name.startswith("<") and not Path(name).is_absolute())))


def _as_vrt(dataset: DatasetReader | WarpedVRT) -> Element:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), MemoryFile(ext="vrt") as memory:
        rasterio.shutil.copy(dataset, memory.name, driver="VRT")
        return fromstring(memory.read())


def _relative(file: Path, vrt: Path) -> str:
    """So that a folder can be moved whole. Windows has no relative path to another drive."""
    file, folder = file.resolve(), vrt.resolve().parent
    return Path(os.path.relpath(file, folder) if file.anchor == folder.anchor else file).as_posix()
