"""A folder of tiles that changes only once all of them are written, and where nothing else is touched."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rspipe.core.errors import OutputError
from rspipe.datasets.labels.sets import DESCRIPTION, NOTES
from rspipe.datasets.tiling import yolo
from rspipe.datasets.tiling.splits import SPLITS
from rspipe.io.output import as_output_error, draft_folder

_TILE_FILE = re.compile(r".+__\d+_\d+\.(tif|png|(tif|png)\.aux\.xml|txt)")


def check_folder(folder: Path, *, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Refuse a folder in which tiles would lie among the inputs or, without `overwrite`, among anything."""
    if folder.exists() and not folder.is_dir():
        raise OutputError(folder, "this is a file; name a folder with -o")
    places = {place.resolve() for place in _places(folder)}
    if any(path.resolve().parent in places for path in inputs):
        raise OutputError(folder, "holds an input; name another folder with -o")
    if not overwrite and folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise OutputError(folder, "is not empty; add --overwrite to replace the tiles in it")
    if edited := next((path for place in places for path in place.glob("*__*_*.json")), None):
        raise OutputError(edited, "holds labels that were edited on the present tiles; name another folder with -o")


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the tiles in `folder` once the block has ended without an error."""
    is_new = not folder.exists()
    try:
        with as_output_error(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with draft_folder(folder, "tiles") as draft:
                yield draft
                _move_in(draft, folder)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # only succeeds if nothing was written


def _move_in(draft: Path, folder: Path) -> None:
    # The description goes first and comes last, so a set that has one is whole.
    if any(folder.glob("*/images/*__*_*.png")):
        (folder / yolo.DESCRIPTION).unlink(missing_ok=True)
    (folder / DESCRIPTION).unlink(missing_ok=True)
    for made, place in zip(_places(draft), _places(folder), strict=True):
        for old in list(place.glob("*")):
            if _TILE_FILE.fullmatch(old.name):
                old.unlink()
        if made.is_dir():
            place.mkdir(parents=True, exist_ok=True)
        for path in [*made.glob("*.tif"), *made.glob("*.png"), *made.glob("*.txt")]:
            path.replace(place / path.name)
    for name in (yolo.DESCRIPTION, DESCRIPTION):
        if (draft / name).exists():
            (draft / name).replace(folder / name)


def _places(folder: Path) -> list[Path]:
    return [folder, *(folder / split / kind for split in SPLITS for kind in ("images", "labels", NOTES))]
