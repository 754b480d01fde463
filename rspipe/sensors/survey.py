"""What a raster is that no vendor's reader has claimed, from its name and its header."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rasterio.io import DatasetReader

from rspipe.core.crs import metres_per_unit
from rspipe.core.errors import InputError
from rspipe.core.grid import PLAIN
from rspipe.io.raster_file import grid_of, open_dataset, prj_of
from rspipe.sensors.rpc import rpc_file, rpc_to_apply

_Kind = Literal["rpc", "map", "plain", "other", "unusable"]
_WORDS = r"(?<![a-z])({})(?![a-z])"
_NO_IMAGE = re.compile(_WORDS.format("dem|dsm|dtm|srtm|height|elevation|hillshade|slope|aod|mask|clouds?"), re.I)
_BROWSE = re.compile(_WORDS.format("browse|preview|quick_?look|ql|thumb(nail)?|icon"), re.I)
_COARSEST_PAN_M = 20


@dataclass(frozen=True)
class Surveyed:
    """A raster, and what it takes to put it on the map.

    Attributes:
        kind: It has RPCs; it is on a map; it is neither; it is no scene at all; or it should be one, and is not.
        why: For the last three, the reason.
        files: The raster, and then the files beside it that place it.
        has_counts: Its values are not those of a picture.
        is_picture: It is a JPEG or a PNG.
        made_from: The scene that rspipe made it from.
    """

    kind: _Kind
    why: str = ""
    files: tuple[Path, ...] = ()
    count: int = 0
    has_counts: bool = False
    is_picture: bool = False
    made_from: str | None = None


def survey(path: Path, beside: Collection[Path]) -> Surveyed:
    """What the raster at `path` is. `beside` holds at least the files whose names start as its name does."""
    try:
        with open_dataset(path) as dataset:
            return _survey(dataset, path, rpc_file(path, beside))
    except InputError as error:
        if _NO_IMAGE.search(path.stem) or _BROWSE.search(path.stem):
            return Surveyed("other", error.cause)
        is_own = Path(error.path).absolute() == path.absolute()
        return Surveyed("unusable", error.cause if is_own else f"{Path(error.path).name}: {error.cause}")


def _survey(dataset: DatasetReader, path: Path, rpb: Path | None) -> Surveyed:
    tags, is_picture = dataset.tags(), dataset.driver in ("JPEG", "PNG")
    # QGIS leaves statistics in a GeoTIFF's .aux.xml, but that of another format may hold its CRS.
    passing = (".ovr", ".sta", ".aux.xml") if dataset.driver == "GTiff" else (".ovr", ".sta")
    read = [path.with_name(name) for file in dataset.files if not (name := Path(file).name).lower().endswith(passing)]
    files = tuple(dict.fromkeys([path, *filter(Path.is_file, read), *filter(None, [rpb, prj_of(dataset)])]))

    def found(kind: _Kind, why: str = "") -> Surveyed:
        made_from = tags.get("SCENE") if "RSPIPE_FORMAT" in tags else None
        return Surveyed(kind, why, files, dataset.count, dataset.dtypes[0] != "uint8", is_picture, made_from)

    if dataset.dtypes[0] == "uint8" and _BROWSE.search(path.stem):
        return found("other", "is named as a browse picture")
    if not is_picture and rpc_to_apply(dataset, rpb):
        return found("rpc")
    grid = grid_of(dataset)
    if dataset.count == 1 and (dataset.descriptions[0] or "").lower() not in ("pan", "panchromatic"):
        is_named = _NO_IMAGE.search(f"{path.stem} {dataset.descriptions[0]}") or dataset.units[0]
        is_coarse = grid.crs and grid.resolution * metres_per_unit(grid.crs) > _COARSEST_PAN_M
        if is_named or is_coarse or not dataset.dtypes[0].startswith("uint"):
            return found("other", "looks like a DEM or a mask; if it is an image, describe its band as `pan`")
    if grid.crs:
        return found("map")
    if grid.transform != PLAIN:
        return found("unusable", "has a map grid but no CRS; assign one with gdal_edit, or give it to `rspipe detect`")
    return found("plain", "has neither georeferencing nor RPCs; `rspipe detect` takes plain pictures")
