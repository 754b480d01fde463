"""Images with RPCs and no vendor's metadata: a PAN and multispectral pair, or one alone."""

import functools
import itertools
import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rspipe.core.errors import InputError
from rspipe.io.raster_date import acquisition_of
from rspipe.io.raster_file import open_dataset
from rspipe.sensors.delivery import Delivery, gathered
from rspipe.sensors.pairing import assemble, difference
from rspipe.sensors.product import Part, Product
from rspipe.sensors.rpc import rpc_file
from rspipe.sensors.survey import Surveyed

_PART_WORD = re.compile(r"(^|[-_. ])(PAN(CHROMATIC)?|P|MSS?|MUX|MUL(TI(SPECTRAL)?)?|XS)\d?(?=$|[-_. ])", re.IGNORECASE)
_SAME_VIEW_DEG = 2


def _stem(image: Path) -> str:
    """The name without its suffix and without the word that tells PAN from MS."""
    return _PART_WORD.sub("", image.stem).strip("-_. ")


def find(rasters: Mapping[Path, Surveyed]) -> list[Delivery]:
    """Pairs by their names, such as `a_pan.tif` and `a_ms.tif`; then by their cameras, where that leaves no doubt."""
    groups = []
    candidates = [path for path, raster in rasters.items() if raster.kind in ("rpc", "plain")]
    for images in gathered(candidates, _stem):
        placed = [image for image in images if rasters[image].kind == "rpc"]
        # An image of counts beside one with RPCs has lost its own, and is no browse picture.
        pair = placed if len(placed) == 2 else [each for each in images if each in placed or rasters[each].has_counts]
        if placed and sorted(rasters[image].count == 1 for image in pair) == [False, True]:
            groups.append(tuple(pair))
        else:
            groups += [(image,) for image in placed]
    for alone in gathered((group[0] for group in list(groups) if len(group) == 1), lambda _: ""):
        for both in _pairs_by_camera(alone, rasters):
            groups = [group for group in groups if group[0] not in both] + [both]
    return [_delivery(group, rasters) for group in groups]


def _delivery(images: tuple[Path, ...], rasters: Mapping[Path, Surveyed]) -> Delivery:
    files = tuple(file for image in images for file in rasters[image].files)
    return Delivery("rpc", _name(images), images[0], files, functools.partial(_read, images))


def _pairs_by_camera(images: tuple[Path, ...], rasters: Mapping[Path, Surveyed]) -> list[tuple[Path, ...]]:
    pans, others = ([image for image in images if (rasters[image].count == 1) == is_pan] for is_pan in (True, False))
    cameras = {}
    for image in images if pans and others else ():
        with suppress(InputError):
            if camera := _part(image, rasters[image].files).camera:
                cameras[image] = camera.checked(image)
    views = {image: camera.view_angles_deg(camera.rpc.height_off)[0] for image, camera in cameras.items()}
    pairs = [
        (pan, ms)
        for pan, ms in itertools.product(pans, others)
        if {pan, ms} <= cameras.keys() and abs(views[pan] - views[ms]) < _SAME_VIEW_DEG
        if not difference(cameras[pan], cameras[ms])
    ]
    uses = Counter(itertools.chain(*pairs))
    return [tuple(sorted(pair)) for pair in pairs if uses[pair[0]] == uses[pair[1]] == 1]


def _name(images: tuple[Path, ...]) -> str:
    shared = os.path.commonprefix(list(map(_stem, images)))  # noqa: RUF071 - these are names, not paths
    return shared.strip("-_. ") or Path(os.path.commonpath([image.parent for image in images])).resolve().name


def _read(images: tuple[Path, ...], delivery: Delivery) -> Product:
    """The product, with whatever its images' tags say of the acquisition."""
    parts = [_part(image, delivery.files) for image in images]
    with open_dataset(max(parts, key=lambda part: part.count).path) as dataset:
        return assemble(delivery, parts, acquisition_of(dataset))


def _part(image: Path, files: tuple[Path, ...]) -> Part:
    return Part.of_file(image).with_own_rpc(rpc_file(image, files))
