"""Gaofen's Level-1A products: a TIFF, an XML and an RPB for each of -PAN and -MSS or -MUX."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rspipe.core.acquisition import Acquisition
from rspipe.core.errors import InputError
from rspipe.io.raster_file import open_dataset
from rspipe.io.raster_folder import is_raster
from rspipe.sensors.delivery import Delivery, gathered, home_of
from rspipe.sensors.pairing import assemble
from rspipe.sensors.product import Part, Product
from rspipe.sensors.readers.gaofen_xml import BANDS, Metadata, check_supported, read_metadata

_ROLES = {".tiff": "image", ".tif": "image", ".xml": "xml", ".rpb": "rpb"}
_PART = re.compile(r"(?P<stem>.*?)(?:(?:^|[-_])(?P<part>PAN|MSS|MUX)\d?)?", re.IGNORECASE | re.DOTALL)
_DELIVERED = re.compile(r"[A-Z0-9]+_[A-Z]+\d?_[EW][\d.]+_[NS][\d.]+_\d{8}_L1A\d+", re.IGNORECASE)
_MAX_SECONDS_APART = 2


def delivered_name(file: Path) -> str | None:
    """The name that the data centre gave the scene, if the file's name starts with one."""
    match = _DELIVERED.match(file.name)
    return match[0].upper() if match else None


def find(files: Sequence[Path]) -> list[Delivery]:
    """Products by their delivered names, and renamed ones by their XML. Files pair up by their exact stem."""
    converted = {
        file.with_suffix("") for file in files if file.suffix.lower() not in (*_ROLES, ".jpg") and is_raster(file)
    }
    groups = gathered(files, lambda file: _split(file)[0] if file.suffix.lower() in _ROLES else None)
    return [
        Delivery("product", delivered_name(first) or _split(first)[0] or home_of(first).name, first, group, read)
        for group in groups
        if _is_product(group, is_converted=(first := group[0]).with_suffix("") in converted)
    ]


def _is_product(group: Sequence[Path], is_converted: bool) -> bool:
    images, xmls, rpbs = ([file for file in group if _ROLES[file.suffix.lower()] == r] for r in ("image", "xml", "rpb"))
    is_delivered = bool(_DELIVERED.fullmatch(_split(group[0])[0]))
    if not images:
        return not is_converted and (is_delivered or bool(rpbs))
    if not (is_delivered or any(map(_may_be_gaofens, xmls))):
        return False
    with suppress(InputError), open_dataset(images[0]) as image:  # or an orthophoto that was made of one
        return bool(rpbs or image.tags(ns="RPC") or not image.crs)
    return True


def _may_be_gaofens(xml: Path) -> bool:
    with suppress(InputError):
        return read_metadata(xml) is not None
    return True


def read(delivery: Delivery) -> Product:
    """The product. The XML of the whole scene serves an image that lacks its own."""
    parts: list[Part] = []
    xmls: list[Metadata] = []
    for files in sorted(_by_part(delivery.files), key=lambda files: "image" not in files):
        if xml := read_metadata(files["xml"]) if "xml" in files else None:
            check_supported(xml, files["xml"])
        if "image" in files:
            parts.append(_part(files["image"], files.get("rpb"), xml))
        elif xml and not any(part.bands == xml.bands for part in parts):
            parts.append(Part.missing(files["xml"], xml.width, xml.height, xml.bands).with_own_rpc(files.get("rpb")))
        else:
            continue
        if xml:
            xmls.insert(0 if parts[-1].count > 1 else len(xmls), xml)
    if not parts:
        raise InputError(delivery.path, "its image, a .tiff of the same name, is missing")
    if not xmls:
        return assemble(delivery, parts, Acquisition())
    first, last, is_pair = xmls[0], xmls[-1], all(part.raster.files for part in parts)
    if is_pair and (first.camera != last.camera or abs(first.time - last.time).total_seconds() > _MAX_SECONDS_APART):
        how = "at different times" if first.camera == last.camera else "by different cameras"
        raise InputError(parts[0].path, f"is not of the same scene as {parts[-1].path.name}: they were taken {how}")
    acquisition = Acquisition(
        satellite=first.satellite,
        instrument=first.camera,
        time=first.time,
        stated_sun_zenith_deg=next((xml.sun_zenith_deg for xml in xmls if xml.sun_zenith_deg), None),
        stated_gains={band: gain for xml in xmls for band, gain in xml.gains.items()} or None,
    )
    return assemble(delivery, parts, acquisition, first.cloud_percent)


def _part(path: Path, rpb: Path | None, xml: Metadata | None) -> Part:
    with open_dataset(path) as image:
        if xml and image.dtypes[0] not in ("uint16", "int16"):
            raise InputError(path, f"holds {image.dtypes[0]} values, not counts; give the image as it was delivered")
    part = Part.of_file(path).with_own_rpc(rpb)
    if part.count not in BANDS:
        raise InputError(path, f"has {part.count} bands, where a product has 1 or 4; `rspipe ortho` takes any image")
    return replace(part, bands=BANDS[part.count])


def _by_part(group: Sequence[Path]) -> list[dict[str, Path]]:
    """For each image, its files by their roles."""
    parts: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in group:
        other = parts[_split(path)[1]].setdefault(_ROLES[path.suffix.lower()], path)
        if other != path:
            raise InputError(path, f"{other.name} has the same role in the product; move one of the two away")
    is_one_of_a_pair = len(parts) == 2 and "rpb" in parts.get("", {})  # such as scene.tif beside scene_pan.tif
    scene = {} if len(parts) == 1 or is_one_of_a_pair else parts.pop("", {})
    return [{"xml": scene["xml"]} | files if "xml" in scene else files for files in parts.values()]


def _split(path: Path) -> tuple[str, str]:
    """What the names of one product's files have in common, and the PAN, MSS or MUX that follows."""
    match = _PART.fullmatch(path.stem)
    assert match, "the pattern takes any text"
    return match["stem"], (match["part"] or "").upper()
