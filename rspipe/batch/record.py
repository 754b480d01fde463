"""What a scene's GeoPackage was made from. It is stored in that file, so the two can never disagree."""

import json
import logging
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from rspipe.batch import revisions
from rspipe.batch.digests import content, digest, held
from rspipe.core.errors import InputError
from rspipe.inventory.runs import RECORD
from rspipe.settings.detection import SPEED_ONLY
from rspipe.settings.preprocessing import DEM_WORDS, MAY_NAME_FILES, PreprocessSettings
from rspipe.settings.run import SceneSettings

log = logging.getLogger(__name__)

FORMAT = 2

_PLACING = ("dem", "gcps", "align_to")

# Format 1 listed every setting. These were the defaults.
_FORMAT_1: dict[str, dict[str, Any]] = {
    "preprocessing": {"radiometry": "sr", "aerosol": "continental", "fusion": "mtf"}
    | dict.fromkeys(["dem", "dem_heights", "aod", "water_vapour", "gains", "gcps", "aoi", "crs", "resolution"]),
    "detection": {"confidence": 0.5, "exhaustive": False},
    "rules": {"rules": "safe", "skip_rule": [], "reference_confidence": 0.8, "rule_class": ["wind-turbine"]},
}


@dataclass(frozen=True, kw_only=True)
class Record:
    """The product, and what else decides the result.

    Attributes:
        source: Where the product was.
        stamp: Of its files there, which is enough to recognise it without unpacking.
        content: Of its unpacked files, which recognises it in any other place or packing.
        preprocessing, detection, rules: The settings that are not at their defaults, and the revisions beyond the
            first. So a release that only adds a setting leaves finished scenes alone.
        missing_tiles: The corners of the Copernicus tiles that it was placed without.
        files: Where the files were that `preprocessing` knows by their digests.
    """

    format: int = FORMAT
    scene: str = ""
    source: str = ""
    stamp: str = ""
    content: str = ""
    preprocessing: dict[str, Any] = field(default_factory=dict)
    detection: dict[str, Any] = field(default_factory=dict)
    rules: dict[str, Any] = field(default_factory=dict)
    missing_tiles: list[tuple[int, int]] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)

    def finds_the_same(self, other: "Record") -> bool:
        """Whether the settings differ in no more than the rules."""
        return (self.preprocessing, self.detection) == (other.preprocessing, other.detection)

    def differences(self, other: "Record") -> tuple[str, ...]:
        """The options, and the stages of rspipe, in which two records differ."""
        ours, theirs = (each.preprocessing | each.detection | each.rules for each in (self, other))
        names = sorted(name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name))
        return tuple(f"rspipe's {name}" if " " in name else "--" + name.replace("_", "-") for name in names)

    def placed_better_by(self, other: "Record") -> list[str]:
        """The options that placed this scene on the map, and that `other` goes without."""
        has, lacks = (
            {name for name in _PLACING if each.preprocessing.get(name) not in (None, "builtin")}
            for each in (self, other)
        )
        lost = has - lacks - ({"gcps", "align_to"} if lacks - {"dem"} else set())
        return ["--" + name.replace("_", "-") for name in sorted(lost)]

    def has_rival_dem(self, other: "Record") -> bool:
        """Whether this was made on another DEM than `other` is, with errors that were estimated in the same way."""
        ours, theirs = self.preprocessing, other.preprocessing
        is_comparable = ours.get("geometry revision") == theirs.get("geometry revision")
        return is_comparable and ours.get("dem") not in (None, "builtin", theirs.get("dem"))

    def preprocess_settings(self, **changes: Any) -> PreprocessSettings:
        """Those that made the scene's pixels, but for `changes`."""
        names = {each.name for each in fields(PreprocessSettings)}
        stored: dict[str, Any] = self.preprocessing | self.files
        given = {name: stored[name] for name in self.preprocessing if name in names}
        tuples: dict[str, Any] = {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
        return PreprocessSettings(**(given | tuples | changes))

    def raster_digest(self, settings: SceneSettings) -> str:
        """Of all that decides the scene's raster. It is the same as under format 1, so that those rasters stand."""
        preprocessing = _FORMAT_1["preprocessing"] | self.preprocessing
        return digest([self.content, self.stamp, preprocessing, settings.compress, settings.cog])


def record_of(settings: SceneSettings) -> Record:
    """The record of a scene that is yet to be named. A file among the settings counts by what it holds."""
    files = {name: held(path) for name, path in files_in(settings).items()}
    detection = replace(settings.detection, model=content([settings.detection.model_path]))
    parts = {
        "preprocessing": _chosen(settings.preprocessing, revisions.PREPROCESSING) | files,
        "detection": _chosen(detection, revisions.DETECTION),
        "rules": _chosen(settings.rules, revisions.RULES),
        "files": files_in(settings),
    }
    return Record(**json.loads(json.dumps(parts, default=str)))  # as it will be when it is read back


def files_in(settings: SceneSettings) -> dict[str, Path]:
    """The preprocessing settings that name a file or a folder."""
    values = {name: getattr(settings.preprocessing, name) for name in MAY_NAME_FILES}
    paths = {name: Path(value) for name, value in values.items() if isinstance(value, str | Path)}
    return {name: path.absolute() for name, path in paths.items() if path.exists() and str(path) not in DEM_WORDS}


def read_record(path: Path) -> Record | None:
    """The record in a GeoPackage; None if there is no such file, or it has no place for one.

    One that was emptied or garbled gives only the scene's name. That scene stays in the inventory, and is done again.
    """
    if not path.is_file():
        return None
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            query = f"SELECT scene, {RECORD} FROM scenes WHERE scene IS NOT NULL ORDER BY {RECORD} IS NULL"
            row = database.execute(query).fetchone()
    except sqlite3.Error as error:
        if error.sqlite_errorname in ("SQLITE_ERROR", "SQLITE_NOTADB"):  # no such table or column; no database
            return None
        raise InputError(path, f"cannot be read: {error}; close it elsewhere, or move it away") from error
    return row and (parse_record(row[1], path) or Record(scene=row[0]))


def parse_record(text: Any, path: Path) -> Record | None:
    """That in a cell of the file at `path`; None if it was emptied or garbled."""
    try:
        return _parsed(json.loads(text), path)
    except (ValueError, TypeError, KeyError, AttributeError):
        log.debug("%s: the record of how it was made cannot be read", path)
        return None


def _parsed(stored: dict[str, Any], path: Path) -> Record:
    if stored["format"] > FORMAT:
        raise InputError(path, f"was written by a newer rspipe (format {stored['format']}); upgrade rspipe")
    if stored["format"] == 1:
        for part, defaults in _FORMAT_1.items():
            stored[part] = {name: value for name, value in stored[part].items() if value != defaults.get(name)}
    stored = {"missing_tiles": [], "files": {}} | stored
    return Record(**{each.name: stored[each.name] for each in fields(Record) if each.name != "format"})


def _chosen(settings: Any, stages: Mapping[str, int]) -> dict[str, Any]:
    defaults = asdict(type(settings)())
    values = {name: value for name, value in asdict(settings).items() if value != defaults[name]}
    revised = {f"{stage} revision": number for stage, number in stages.items() if number > 1}
    return {name: value for name, value in values.items() if name not in SPEED_ONLY} | revised
