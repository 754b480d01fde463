"""One way in for every label format."""

import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from rspipe.core.errors import InputError
from rspipe.datasets.labels import json_labels, text, voc
from rspipe.datasets.labels.class_lists import NAME_FILES, class_list
from rspipe.datasets.labels.images import Images
from rspipe.datasets.labels.orientation import Turned
from rspipe.datasets.labels.table import Labels, Row, Size, class_name, convex, listed
from rspipe.inventory.runs import geopackages, is_run_folder

log = logging.getLogger(__name__)

_PIXEL_SUFFIXES = (".txt", ".xml")
_VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson", ".fgb", ".kml")
_VECTOR_IF_NAMED = (".json", ".zip")  # in a folder, they are more often something else
_NOT_LABELS = (*NAME_FILES, "readme.txt", "license.txt", "source.txt", "imgnamefile.txt")

ImageSize = Callable[[str], tuple[int, int]]
"""Gives the (width, height) of the scene with a name."""

ImagePath = Callable[[str], Path | None]
"""Gives its file, if that is at hand."""


def read_labels(
    path: str | Path,
    *,
    names: Sequence[str] = (),
    names_near: Path | None = None,
    image_size: ImageSize | None = None,
    image_path: ImagePath | None = None,
    scored: bool = False,
    verdicts: bool = False,
) -> Labels:
    """Read a label file, or a folder of them.

    Args:
        path: DOTA or YOLO text, DOTA's Task1 results, VOC or CVAT XML, LabelMe or COCO JSON, or a
            GeoPackage, shapefile or GeoJSON.
        names: What the class numbers 0, 1, ... stand for. By default, a `classes.txt` or `data.yaml` nearby says.
        names_near: Other labels, whose list of classes serves if these have none.
        image_size: For YOLO text, whose values are shares of it. By default the image is looked for nearby.
        image_path: For the image's EXIF orientation. With neither of the two, it is looked for nearby too.
        scored: Read a detector's output, with its confidences and without an analyst's review.
        verdicts: Also read the boxes that are `false` or `unreviewed`, with that word as their class.

    Example:
        >>> labels = read_labels("set/train/labels/scene__0_0.txt")
        >>> labels.corners[~labels.difficult]  # (n, 4, 2), in pixels
    """
    path = Path(path)
    files = label_files(path)
    if are_vectors(files):
        from rspipe.datasets.labels.vector import read_vectors

        with _as_files(path, files) as layers:
            labels = read_vectors(layers, scored, verdicts)
    else:
        nearby = Images(path, None)
        image_path = image_path or ((lambda _: None) if image_size else nearby.get)
        labels = _read_pixels(files, functools.cache(image_size or nearby.size), image_path, scored)
    distinct = set(labels.classes)
    numbers = {label: int(label) for label in distinct if label.isdecimal() and len(label) < 10}
    if numbers and not names:
        names = class_list(path) or (class_list(names_near) if names_near else [])
    given = {label: names[number] for label, number in numbers.items() if number < len(names) and names[number].strip()}
    if names and (unnamed := numbers.keys() - given.keys()):
        log.warning("%s: the list of classes has no name for %s; check it, or give --classes", path, listed(unnamed))
    named = {label: class_name(given.get(label, label)) for label in distinct}
    classes = np.array([named[label] for label in labels.classes], object)
    return replace(labels, corners=convex(labels.corners), classes=classes)


def label_files(path: Path) -> list[Path]:
    """The label files that `path` stands for: itself, or those directly in the folder, which must be of one kind."""
    if not path.exists():
        raise InputError(path, "no such file or folder")
    if not path.is_dir():
        if path.suffix.lower() not in _PIXEL_SUFFIXES + _VECTOR_SUFFIXES + _VECTOR_IF_NAMED:
            raise InputError(
                path, "is not a label file: give DOTA or YOLO .txt, VOC .xml, .json, .gpkg, .shp or .geojson"
            )
        return [path]
    try:
        if is_run_folder(path):
            return geopackages(path)
        names = sorted(filter(_may_hold_labels, (file.name for file in path.iterdir())))
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    for suffixes in (_PIXEL_SUFFIXES, _VECTOR_SUFFIXES, (".json",)):
        if found := [path / name for name in names if name.lower().endswith(suffixes)]:
            if len({file.stem for file in found}) < len(found):
                raise InputError(path, "holds the labels of one image in two formats; keep one format in a folder")
            return found
    raise InputError(
        path, "holds no label files (.txt, .xml, .json, .gpkg, .shp or .geojson); name the folder that does"
    )


def are_vectors(files: list[Path]) -> bool:
    """Whether what `label_files` found comes from a GIS, and is not in each image's pixels."""
    if files[0].suffix.lower() == ".json":
        with files[0].open("rb") as file:
            return b'"Feature' in file.read(2**16)
    return files[0].suffix.lower() not in _PIXEL_SUFFIXES


@contextmanager
def _as_files(path: Path, files: list[Path]) -> Iterator[list[Path]]:
    """The folder of a run means its inventory, which has each object once."""
    if not is_run_folder(path):
        yield files
        return
    from rspipe.inventory.folder import as_layers

    with as_layers(path) as merged:
        yield [merged]


def _may_hold_labels(name: str) -> bool:
    name = name.lower()
    return not (name.startswith(".") or name in _NOT_LABELS or name.endswith((".aux.xml", ".shp.xml")))


def _read_pixels(files: list[Path], image_size: ImageSize, image_path: ImagePath, scored: bool) -> Labels:
    turned = functools.cache(lambda scene: Turned.of(image_path(scene)))

    def shown_size(scene: str) -> Size:
        return picture.shown if (picture := turned(scene)) else image_size(scene)

    parts = []
    rows: list[Row] = []
    sizes: dict[str, Size | None] = {}
    for file in files:
        if file.suffix.lower() == ".txt":
            sheet = text.read_sheet(file, functools.partial(shown_size, file.stem), scored)
        else:
            sheet = (voc if file.suffix.lower() == ".xml" else json_labels).read_sheet(file)
        rows += sheet.rows
        sizes |= sheet.sizes
        if len(rows) > 10_000:  # as arrays, they take a fifth of the memory
            parts.append(Labels.from_rows(rows))
            rows = []
    labels = Labels.joined([*parts, Labels.from_rows(rows)])
    for scene in set(labels.scenes):
        if picture := turned(scene):
            own = labels.scenes == scene
            labels.corners[own] = picture.to_stored(labels.corners[own], sizes.get(scene))
    # A detector writes no file, and no line, for an image on which it found nothing.
    if scored or any(map(text.is_results, files)):
        return labels
    return replace(labels, coverage=dict.fromkeys(sizes))
