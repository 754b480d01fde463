"""What a file says of itself: its format, when rspipe last wrote it, and which of its names were then rspipe's."""

import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rspipe.core.errors import InputError
from rspipe.inventory.geopackage.database import LAYERS, columns_of, geometry_columns, modified_us, records
from rspipe.inventory.journal import as_us
from rspipe.inventory.schema import OURS

FORMAT = 2

_TABLES = {
    1: ("rspipe_baseline", "rspipe_edits"),
    2: ("rspipe_baseline", "rspipe_sightings", "rspipe_journal", "rspipe_ids", "rspipe_scenes"),
}

_COLUMNS_1 = (
    *("id", "scene", "date", "class", "confidence", "length_m", "width_m", "azimuth_deg", "lon", "lat"),
    *("position_error_m", "status", "reason", "review", "area_m2", "aspect", "blue_pixels", "body_brightness"),
    *("glcm_contrast", "glcm_homogeneity", "glcm_dissimilarity", "glcm_entropy", "glcm_asm", "glcm_correlation"),
    *("shadow_azimuth_deg", "shadow_depth", "ground_brightness", "valid_share", "cloud_share"),
    *("sightings", "first_date", "last_date", "seen_in"),
)


class Header(NamedTuple):
    """The table `rspipe_format`.

    Attributes:
        version: None for a copy that has only the layers, as ogr2ogr and QGIS make.
        written_us: When the baseline was last brought up to date.
        revision, rewritten: How often rspipe has changed the file, and the last time that it wrote all of it.
        crs: That of the sightings and the baseline.
        columns, layers, scene_columns: The names that were rspipe's. Any other is an analyst's, also if a later
            release takes it.
        sources, failures, damaged: As in `Evidence`.
    """

    version: int | None
    written_us: int = 0
    revision: int = 0
    rewritten: int = 0
    crs: str = ""
    is_merged: bool = False
    columns: Sequence[str] = _COLUMNS_1
    layers: Sequence[str] = ("detections", "rejected", "scenes")
    scene_columns: Sequence[str] = ()
    sources: dict[str, str] = {}  # noqa: RUF012 - never changed in place
    failures: Sequence[str] = ()
    damaged: Sequence[str] = ()


_AS_JSON = Header._fields[Header._fields.index("columns") :]


def read_header(database: sqlite3.Connection, path: Path) -> Header:
    """Refuses a newer format."""
    rows = records(database, "SELECT * FROM rspipe_format") if columns_of(database, "rspipe_format") else []
    version = rows[0]["version"] if rows else 0
    if version > FORMAT:
        raise InputError(path, f"was written by a newer rspipe (format {version}, not {FORMAT}); upgrade rspipe")
    if version not in _TABLES or not all(columns_of(database, table) for table in _TABLES[version]):
        names = columns_of(database, "detections")
        header = Header(None, is_merged="seen_in" in names)
        return header._replace(columns=list(OURS), layers=LAYERS) if "image_col" in names else header
    header = Header(**{name: json.loads(cell) if name in _AS_JSON else cell for name, cell in rows[0].items()})
    if version == 1:
        is_merged = "seen_in" in columns_of(database, "rspipe_baseline")
        return header._replace(written_us=_styled_us(database), is_merged=is_merged)
    return header._replace(is_merged=bool(header.is_merged))


def write_header(database: sqlite3.Connection, header: Header) -> None:
    """In this release's format, and with its names."""
    header = header._replace(version=FORMAT, columns=list(OURS))
    if list(columns_of(database, "rspipe_format")) != list(Header._fields):
        database.execute("DROP TABLE IF EXISTS rspipe_format")
        database.execute(f"CREATE TABLE rspipe_format ({', '.join(Header._fields)})")
    cells = [json.dumps(cell) if name in _AS_JSON else cell for name, cell in header._asdict().items()]
    database.execute("DELETE FROM rspipe_format")
    database.execute(f"INSERT INTO rspipe_format VALUES ({', '.join('?' * len(cells))})", cells)


def last_change_us(database: sqlite3.Connection, path: Path, header: Header) -> int:
    """When the boxes were last edited. GDAL notes that in the file, where it outlasts a copy; else the file's time."""
    query = "SELECT max(last_change) FROM gpkg_contents WHERE table_name IN ('detections', 'rejected')"
    noted_us = _parsed(database.execute(query).fetchone()[0]) if geometry_columns(database) else 0
    return min(noted_us, modified_us(path)) if noted_us > header.written_us else modified_us(path)


def _styled_us(database: sqlite3.Connection) -> int:
    """Format 1 wrote its styles last, and noted no other time."""
    if not columns_of(database, "layer_styles"):
        return 1
    query = "SELECT max(update_time) FROM layer_styles WHERE styleName = 'rspipe' AND description IS NULL"
    return _parsed(database.execute(query).fetchone()[0]) or 1


def _parsed(time: object) -> int:
    try:
        return as_us(str(time))
    except ValueError:
        return 0
