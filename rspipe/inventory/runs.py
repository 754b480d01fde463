"""Telling the files of a run from others. It imports nothing heavy, so that any command can ask."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

MERGED_FILE = "detections.gpkg"

RECORD = "recipe"
"""The column of the layer `scenes` in which `run` records how a scene was made."""

SOURCE = "source"
"""That in which `detect` records where its input was: a list in JSON, which can hold any path."""


def geopackages(folder: Path) -> list[Path]:
    """Those directly in a folder."""
    names = sorted(os.listdir(folder))  # noqa: PTH208 - many, and only names count
    return [folder / name for name in names if name.lower().endswith(".gpkg") and not name.startswith(".")]


def merged_file(folder: Path) -> Path | None:
    """That of a folder which `run` wrote."""
    path = folder / MERGED_FILE
    return path if path.is_file() and _recorded_scenes(path, strict=False) is not None else None


def is_scene_file(path: Path, *, strict: bool = False) -> bool:
    """Whether `run` wrote it under this name. A copy that an analyst keeps beside it has another.

    If `strict`, a file that SQLite cannot read raises its error.
    """
    return path.name != MERGED_FILE and path.is_file() and path.stem in (_recorded_scenes(path, strict) or ())


def is_copy(path: Path) -> bool:
    """Whether it is a copy of a scene's file that lies beside it."""
    scenes = _recorded_scenes(path, strict=False) or []
    return len(scenes) == 1 and scenes != [path.stem] and is_scene_file(path.parent / f"{scenes[0]}.gpkg")


def is_run_folder(path: Path) -> bool:
    """Whether it holds results of `run`, merged or not."""
    return path.is_dir() and bool(merged_file(path) or any(map(is_scene_file, geopackages(path))))


def _recorded_scenes(path: Path, strict: bool) -> list[str] | None:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            return [scene for scene, _ in database.execute(f"SELECT scene, typeof({RECORD}) FROM scenes")]
    except sqlite3.Error as error:
        if strict and error.sqlite_errorname != "SQLITE_ERROR":  # which is for no such table or column
            raise
        return None
