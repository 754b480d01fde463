"""Maxar's deliveries: an IMD, an RPB and an image for each of PAN and MS, and a TIL where the image is in tiles."""

import re
from collections.abc import Sequence
from pathlib import Path

from rspipe.core.acquisition import Acquisition
from rspipe.core.errors import InputError
from rspipe.sensors.delivery import Delivery, gathered, home_of
from rspipe.sensors.metadata import AGAIN, number, parsed_by_gdal, read_sidecar, utc
from rspipe.sensors.pairing import assemble
from rspipe.sensors.product import Part, Product

_DELIVERED = re.compile(
    r"(\d\d[A-Z]{3}\d\d)(\d\d)(\d\d)(\d\d)-[A-Z]\d[A-Z]{2}(?:_R\d+C\d+)?-(\d+_\d+_P\d+)", re.IGNORECASE
)
_TILE = re.compile(r"_R\d+C\d+", re.IGNORECASE)
_IMAGES = (".tif", ".tiff", ".ntf", ".jp2")
_BANDS = {
    "P": "pan", "C": "coastal", "B": "blue", "G": "green", "Y": "yellow", "R": "red", "RE": "rededge", "N": "nir",
    "N2": "nir2",
}  # fmt: skip
_MAX_SECONDS_APART = 3


def delivered_name(file: Path) -> str | None:
    """The time and the order, without the code that tells PAN from MS."""
    match = _DELIVERED.match(file.name)
    return "{}{}{}{}-{}".format(*match.groups()).upper() if match else None


def find(files: Sequence[Path]) -> list[Delivery]:
    """A scene for each IMD, or for two of one order: PAN and MS start a second apart, and stereo views a minute."""
    wanted = (file for file in files if file.suffix.lower() in (*_IMAGES, ".imd", ".rpb", ".til"))
    scenes: dict[tuple[object, ...], tuple[Path, ...]] = {}
    for group in gathered(wanted, _stem):
        if imd := _with_suffix(group, ".imd"):
            keys: list[tuple[object, ...]] = [(imd,)]
            if match := _DELIVERED.match(imd.name.upper()):
                second = 3600 * int(match[2]) + 60 * int(match[3]) + int(match[4])
                near = (0, *range(-_MAX_SECONDS_APART, _MAX_SECONDS_APART + 1))
                keys = [(home_of(imd), match[1], match[5], second + apart) for apart in near]
            key = next(filter(scenes.__contains__, keys), keys[0])
            scenes[key] = scenes.get(key, ()) + group
    return [
        Delivery("product", delivered_name(each[0]) or _stem(each[0]), each[0], each, read) for each in scenes.values()
    ]


def read(delivery: Delivery) -> Product:
    """The product. Basic and ortho-ready ones are placed by their RPCs, and the others are on a map."""
    parts = []
    gains: dict[str, float] = {}
    for files in gathered(delivery.files, _stem):
        imd = next(file for file in files if file.suffix.lower() == ".imd")
        facts = _read_keywords(imd)
        groups = {
            _BANDS.get(key[5:-13], key[5:-13].lower()): key[:-13] for key in facts if key.endswith(".ABSCALFACTOR")
        }
        if not groups:
            raise InputError(imd, f"not a whole IMD file: it lists no bands; {AGAIN}")
        parts.append(_part(facts, imd, files, list(groups)))
        # Radiance = count * absCalFactor / effectiveBandwidth, unless the pixels were stretched for the eye.
        if facts.get("BITSPERPIXEL") == "16" and facts.get("RADIOMETRICENHANCEMENT", "Off") == "Off":
            for band, group in groups.items():
                factor, width = (number(facts.get(f"{group}.{key}")) for key in ("ABSCALFACTOR", "EFFECTIVEBANDWIDTH"))
                gains |= {band: factor / width} if factor and width and min(factor, width) > 0 else {}
    sun_deg, view_deg = (number(facts.get(f"IMAGE_1.MEAN{body}EL")) for body in ("SUN", "SAT"))
    time = facts.get("IMAGE_1.FIRSTLINETIME") or facts.get("MAP_PROJECTED_PRODUCT.EARLIESTACQTIME", "")
    cloud = number(facts.get("IMAGE_1.CLOUDCOVER"))
    acquisition = Acquisition(
        satellite=facts.get("IMAGE_1.SATID"),
        instrument="WV110",
        time=utc(imd, "firstLineTime", time),
        stated_sun_zenith_deg=sun_deg and 90 - sun_deg,
        stated_gains=gains or None,
        view_zenith_deg=view_deg and 90 - view_deg,
        view_azimuth_deg=number(facts.get("IMAGE_1.MEANSATAZ")),
    )
    return assemble(delivery, parts, acquisition, None if cloud is None or cloud < 0 else 100 * cloud)


def _part(facts: dict[str, str], imd: Path, files: Sequence[Path], bands: list[str]) -> Part:
    images = {file.stem.upper(): file for file in files if file.suffix.lower() in _IMAGES}
    rpb, til = _with_suffix(files, ".rpb"), _with_suffix(files, ".til")
    if not images:
        width, height = (int(number(facts.get(key)) or 0) for key in ("NUMCOLUMNS", "NUMROWS"))
        return Part.missing(imd, width, height, bands).with_own_rpc(rpb)
    if whole := images.get(imd.stem.upper()):
        part = Part.of_file(whole, bands)
    elif til:
        part = Part.of_tiles(_corners(til, images), bands)
    else:
        raise InputError(imd, f"its image is in tiles, and the .TIL that places them is missing; {AGAIN}")
    # A standard product has an RPB too, but a coarse DEM has already moved its pixels.
    if part.raster.grid.crs and not re.search("Basic|OR", facts.get("IMAGEDESCRIPTOR", "")):
        return part
    return part.with_own_rpc(rpb)


def _corners(til: Path, images: dict[str, Path]) -> dict[Path, tuple[int, int]]:
    facts, corners = _read_keywords(til), {}
    for tile in (f"TILE_{n + 1}" for n in range(int(number(facts.get("NUMTILES")) or 1))):
        name, col, row = (facts.get(f"{tile}.{key}", "") for key in ("FILENAME", "ULCOLOFFSET", "ULROWOFFSET"))
        if not ((image := images.get(Path(name).stem.upper())) and col.isdigit() and row.isdigit()):
            raise InputError(til, f"its tile {name or tile} is missing; {AGAIN}")
        corners[image] = (int(col), int(row))
    return corners


def _read_keywords(path: Path) -> dict[str, str]:
    """An IMD's or a TIL's values, by "GROUP.KEY" in capitals."""
    return {key.upper(): text.strip('"') for key, text in parsed_by_gdal(read_sidecar(path), ".IMD").items()}


def _with_suffix(files: Sequence[Path], suffix: str) -> Path | None:
    return next((file for file in files if file.suffix.lower() == suffix), None)


def _stem(file: Path) -> str:
    return _TILE.sub("", file.stem)
