"""Reads labelled images once, into 8-bit arrays on disk that the loader maps into memory."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely

from rspipe.core import boxes
from rspipe.core.errors import InputError
from rspipe.core.parallel import ordered_map
from rspipe.core.progress import track
from rspipe.datasets.labels.sets import CUT, labels_for, notes_for
from rspipe.training.recipe import Inputs, LabelledImages, Recipe

_PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp")
_RASTER_SUFFIXES = (".tif", ".tiff")


@dataclass(frozen=True)
class LabelledImage:
    """An array file (row, col, band) with its rectangles, their class indices, and which of them are difficult."""

    array: Path
    corners: np.ndarray
    classes: np.ndarray
    difficult: np.ndarray
    weight: float


def find_images(folder: Path, images: LabelledImages) -> list[Path]:
    """The images of one set, in a fixed order."""
    found = (path for path in folder.glob(images.pattern) if not path.name.startswith("."))
    return sorted(path for path in found if path.suffix.lower() in _PHOTO_SUFFIXES + _RASTER_SUFFIXES)


def load_sets(folder: Path, recipe: Recipe, scratch: Path) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """A recipe's images for training, and for validation."""
    images = load_images(folder, recipe.labelled.train, recipe.inputs, scratch / "train")
    if not any(np.any(~image.difficult) for image in images):
        names = " or ".join(recipe.inputs.classes)
        raise InputError(folder, f"holds no labelled {names} to train on; points serve only with --weights turbines")
    return images, load_images(folder, recipe.labelled.validation, recipe.inputs, scratch / "validation")


def load_images(folder: Path, sets: tuple[LabelledImages, ...], inputs: Inputs, scratch: Path) -> list[LabelledImage]:
    """The images of `sets`, with arrays in `scratch`. Objects of classes that the model lacks are background."""
    scratch.mkdir()
    entries = [(path, images) for images in sets for path in find_images(folder, images)]

    def load(index: int) -> LabelledImage:
        path, images = entries[index]
        pixels = read_pixels(path, inputs)
        np.save(scratch / f"{index}.npy", pixels)
        labels, notes = labels_for(path, (pixels.shape[1], pixels.shape[0])), notes_for(path)
        names = np.array([images.rename.get(name, name) for name in labels.classes], object)
        kept = np.isin(names, inputs.classes) & (boxes.area(labels.corners) >= 1)
        corners = boxes.enclosing(shapely.polygons(labels.corners[kept]))
        classes = np.array([inputs.classes.index(name) for name in names[kept]], int)
        cut = notes.corners[notes.classes == CUT]
        return LabelledImage(
            scratch / f"{index}.npy",
            np.concatenate([corners, cut]),
            np.r_[classes, np.zeros(len(cut), int)],
            np.r_[labels.difficult[kept], np.ones(len(cut), bool)],
            images.weight,
        )

    return list(track(ordered_map(load, range(len(entries)), None), "Reading images", len(entries)))


def read_photo(path: Path) -> np.ndarray:
    """A JPEG or PNG in blue, green and red, as its pixels are stored, which is how GDAL and labels see them."""
    data = np.fromfile(path, np.uint8)
    pixels = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION) if data.size else None
    if pixels is None:
        raise InputError(path, "is damaged, or not a picture")
    return pixels


def read_pixels(path: Path, inputs: Inputs) -> np.ndarray:
    """An image as the model will be given it in detection. Only GeoTIFFs need GDAL."""
    if path.suffix.lower() in _PHOTO_SUFFIXES and inputs.bands == ("red", "green", "blue"):
        return cv2.cvtColor(read_photo(path), cv2.COLOR_BGR2RGB)
    from rspipe.detection.normalise import normaliser
    from rspipe.io.raster import open_raster

    with open_raster(path) as image:
        planes = normaliser(image, inputs.normalisation, inputs.bands)(image.read(image.grid))
    return np.ascontiguousarray(planes.transpose(1, 2, 0))
