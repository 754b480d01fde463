"""An image's RPCs, from a file beside it or from wherever else GDAL finds them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader
from rasterio.rpc import RPC

from rspipe.core.camera import Camera
from rspipe.core.crs import LONLAT, transform
from rspipe.core.errors import InputError
from rspipe.io.raster_file import grid_of
from rspipe.sensors.metadata import AGAIN, numbers, parsed_by_gdal, read_sidecar

_AXES = ("line", "samp", "lat", "long", "height")
KEYS = {f"{axis}_{key}".upper(): axis + word for key, word in (("off", "Offset"), ("scale", "Scale")) for axis in _AXES}
KEYS |= {f"{axis}_{half}_coeff".upper(): f"{axis}{half}Coef" for axis in _AXES[:2] for half in ("Num", "Den")}
"""GDAL's names for the values of an RPC, and an RPB's."""

_ENDINGS = (".rpb", "_rpc.txt", ".rpc", ".rpc.txt")
_MOST_MISS = 0.02
"""Of an image's diagonal, between where its map grid and its RPCs put its corners."""


def rpc_file(image: Path, files: Iterable[Path]) -> Path | None:
    """The likeliest of `files` that is named as the RPCs of `image`, in any letter case."""
    beside = {file.name.lower(): file for file in files if file.parent == image.parent}
    names = (f"{stem}{ending}".lower() for ending in _ENDINGS for stem in (image.stem, image.name))
    return next((beside[name] for name in names if name in beside), None)


def read_rpc_file(path: Path) -> RPC:
    """The RPCs in an RPB, or in a text file of `LINE_OFF: ...` lines, whatever it is called."""
    text = read_sidecar(path)
    if re.search(r"LINE_OFF\s*:", text, re.IGNORECASE):
        return checked_rpc(parsed_by_gdal(text, "_RPC.TXT"), path)
    # GDAL wants the group, the end mark and the commas that some tools leave out. It names no value that is missing
    # or cut short, so each is first set to a word.
    text = re.sub(r"(?i)\b(BEGIN|END)_GROUP\s*=\s*\w+;?|\bEND\b;?|\b\w+\s*=\s*(\([^()]*|[^\s;()]*)\Z", "", text)
    text = re.sub(r"(?<=\d)\s+(?=[-+.\d])", ",", text)
    unset = "".join(f"{name} = unset;\n" for name in KEYS.values())
    return checked_rpc(parsed_by_gdal(f"BEGIN_GROUP = IMAGE\n{unset}{text}\nEND_GROUP = IMAGE\nEND;\n", ".RPB"), path)


def checked_rpc(values: Mapping[str, str], path: Path) -> RPC:
    """The RPC with these values, which are under GDAL's names, if they are all there and possible."""
    fields: dict[str, float | list[float]] = {}
    for key, name in KEYS.items():
        found, is_list = numbers(re.sub("(?i)pixels|degrees|meters", "", values.get(key, ""))), key.endswith("COEFF")
        if len(found) != (20 if is_list else 1) or not (key.endswith("OFF") or any(found)):
            raise InputError(
                path, f"its RPCs are garbled: {name if values else 'a value'} is missing or garbled; {AGAIN}"
            )
        fields[key.lower()] = list(found) if is_list else found[0]
    rpc = RPC(**fields)
    if abs(rpc.lat_off) > 90 or abs(rpc.long_off) > 360:
        raise InputError(path, f"its latOffset and longOffset are not on the Earth; {AGAIN}")
    return rpc


def rpc_of(dataset: DatasetReader, sidecar: Path | None) -> RPC | None:
    """The RPCs of an image's own pixels, from `sidecar` if there is one."""
    if sidecar:
        return read_rpc_file(sidecar)
    if not (values := dataset.tags(ns="RPC")):
        return None
    rpc, tags = checked_rpc(values, Path(dataset.name)), dataset.tags()
    # A subset from ENVI, or a chip of a NITF, keeps the full image's RPCs. GDAL says where in that its corners lie.
    own, full = (
        numbers(
            " ".join(tags.get(f"ICHIP_{image}_{axis}_{corner}", "") for corner in (11, 22) for axis in ("COL", "ROW"))
        )
        for image in ("OP", "FI")
    )
    if len(own) == len(full) == 4 and full[2] != full[0]:
        scale = (own[2] - own[0]) / (full[2] - full[0])
        return moved(rpc, scale, own[0] - scale * full[0], own[1] - scale * full[1])
    return rpc


def rpc_to_apply(dataset: DatasetReader, sidecar: Path | None) -> RPC | None:
    """The same as `rpc_of`, if the image has still to be orthorectified with them."""
    rpc = rpc_of(dataset, sidecar)
    return rpc if rpc and _describes_pixels(rpc, dataset) else None


def _describes_pixels(rpc: RPC, dataset: DatasetReader) -> bool:
    """Whether `rpc` is of the pixels as they are now.

    An ortho-ready image is on a map at one height, where its RPCs agree with its grid. An orthophoto may carry the RPCs
    of the image that it was made from, and those do not.
    """
    if dataset.gcps[0] or dataset.driver == "ENVI" or not (grid := grid_of(dataset)).crs:
        return True  # ENVI writes a rough map grid beside RPCs, and drops them when it orthorectifies
    camera, corners = (
        Camera(rpc, grid.width, grid.height),
        np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * grid.shape[::-1],
    )
    lon, lat = transform(grid.to_map(corners), grid.crs, LONLAT).T
    with np.errstate(all="ignore"):
        middle, higher = (np.column_stack(camera.to_pixels(lon, lat, rpc.height_off + up_m)) for up_m in (0, 1))
        miss, per_m, reach_m = corners - middle, higher - middle, max(abs(rpc.height_scale), 500)
        up_m = np.nan_to_num((miss * per_m).sum() / np.square(per_m).sum()).clip(-reach_m, reach_m)
    return bool(np.abs(miss - up_m * per_m).max() < _MOST_MISS * np.hypot(*grid.shape))


def moved(rpc: RPC, scale: float = 1, cols: float = 0, rows: float = 0) -> RPC:
    """The model of the same view with `scale` times as many pixels a side, and then shifted."""
    fields = rpc.to_dict()
    for axis, shift in (("samp", cols), ("line", rows)):
        fields[f"{axis}_off"] = (fields[f"{axis}_off"] + 0.5) * scale - 0.5 + shift  # RPCs count from a pixel's centre
        fields[f"{axis}_scale"] *= scale
    return RPC(**fields)
