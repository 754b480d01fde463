"""Reading a training set that `rspipe tile --labels` wrote, and that a labelling tool may have worked on since."""

import tomllib
from pathlib import Path
from typing import Any

from rspipe.core.errors import InputError
from rspipe.datasets.labels.class_lists import class_list
from rspipe.datasets.labels.reading import read_labels
from rspipe.datasets.labels.table import Labels, class_name
from rspipe.io.text import read_text

DESCRIPTION = "dataset.toml"

NOTES = "notes"
"""The folder, beside `labels`, for what those cannot say: DOTA text with the classes `FALSE`, `UNREVIEWED`, `CUT`."""

TURBINE, FALSE, UNREVIEWED, CUT = "turbine", "false", "unreviewed", "cut"
"""What can be known of a place. Nothing is to be learnt from one that is `CUT`."""


def is_set(folder: Path) -> bool:
    """Whether a folder is laid out as a training set."""
    return (folder / "train" / "images").is_dir()


def set_facts(folder: Path) -> dict[str, Any]:
    """What `tile` recorded of a set, if anything. A data.yaml has the last word on the classes, as tools add to it."""
    path, facts = folder / DESCRIPTION, {}
    if path.exists():
        try:
            facts = tomllib.loads(read_text(path))
        except ValueError as error:
            raise InputError(path, "is damaged; run rspipe tile --labels again") from error
    if (folder / "data.yaml").exists():
        facts["classes"] = list(dict.fromkeys(map(class_name, class_list(folder))))
    return facts


def labels_for(image: Path, size: tuple[int, int]) -> Labels:
    """Those of one image, whose `size` is (width, height)."""
    return read_labels(label_file(image), image_size=lambda _: size)


def label_file(image: Path) -> Path:
    """JSON beside the image comes first, because labelling tools save their edits there."""
    folder = image.parent.with_name("labels")
    for path in (image.with_suffix(".json"), *(folder / f"{image.stem}.{kind}" for kind in ("json", "txt", "xml"))):
        if path.is_file():
            return path
    raise InputError(image, f"has no labels in {folder}; an image without objects takes an empty .txt file")


def notes_for(image: Path) -> Labels:
    """The `NOTES` on one image."""
    path = image.parent.with_name(NOTES) / f"{image.stem}.txt"
    return read_labels(path, image_path=lambda _: None) if path.is_file() else Labels.from_rows([])
