"""The files of one scene on disk, before any of them is read."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rspipe.core.errors import InputError
from rspipe.sensors.product import Product

Kind = Literal["product", "rpc", "archive", "map", "unusable"]
"""A vendor's product; images with RPCs and no more; an archive of anything; an image on a map; none of these."""

_PART_FOLDER = re.compile(r"(.*[-_ ])?((PAN|MSS?|MUX|MUL)\d?|(P|MS)_\d{3})", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Delivery:
    """A scene as it was found. It can be sent to another process.

    Attributes:
        path: Stands for it in messages and records.
        files: All that its result depends on.
        read: Its reader's function. An archive has none, until it is unpacked.
        problem: Why it is unusable. That is reported in its turn, and stops no other scene.
        unpacked_in: Where an archive's files lie, if they were unpacked ahead.
    """

    kind: Kind
    name: str
    path: Path
    files: tuple[Path, ...]
    read: Callable[["Delivery"], Product] | None = None
    problem: InputError | None = None
    unpacked_in: Path | None = None


def unusable(path: Path, cause: str) -> Delivery:
    """An input that should have been a scene."""
    name = path.resolve().name if path.is_dir() else path.stem
    return Delivery("unusable", name, path, (), problem=InputError(path, cause))


def home_of(file: Path) -> Path:
    """The folder of a file's delivery. Vendors put PAN and MS in subfolders, as `IMG_PHR1A_P_001` or `..._MUL`."""
    folder = file.absolute().parent
    return folder.parent if is_part_folder(folder) else folder


def is_part_folder(folder: Path) -> bool:
    """Whether a folder is named as that of only the panchromatic, or only the multispectral, image."""
    return bool(_PART_FOLDER.fullmatch(folder.name))


def gathered(files: Iterable[Path], scene_of: Callable[[Path], str | None]) -> list[tuple[Path, ...]]:
    """The files for which `scene_of` gives a name, by that name and their home; copies, by their own folder."""
    groups = defaultdict(list)
    for file in sorted(files):
        if (scene := scene_of(file)) is not None:
            groups[home_of(file), scene.upper()].append(file)
    found = []
    for group in groups.values():
        if len(group) > 2 and len({file.name for file in group}) < len(group):  # two may be pan/a.tif and ms/a.tif
            folders = dict.fromkeys(file.parent for file in group)
            found += [tuple(file for file in group if file.parent == folder) for folder in folders]
        else:
            found.append(tuple(group))
    return found


def by_name(
    files: Iterable[Path], scene_of: Callable[[Path], str | None], read: Callable[[Delivery], Product]
) -> list[Delivery]:
    """The products of a vendor whose files all carry the scene's name."""
    return [Delivery("product", scene_of(group[0]) or "", group[0], group, read) for group in gathered(files, scene_of)]
