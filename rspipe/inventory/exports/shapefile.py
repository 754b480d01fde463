"""An ESRI Shapefile, whose columns' names have at most 10 bytes, and whose text at most 254."""

import itertools
import logging
import re
from collections.abc import Iterable
from pathlib import Path

import pyogrio
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError

from rspipe.core.errors import OutputError
from rspipe.io.output import writing
from rspipe.io.vector_path import check_vector_path

log = logging.getLogger(__name__)

SIDECARS = (".shx", ".dbf", ".prj", ".cpg")
_INDEXES = (".qix", ".sbn", ".sbx")
_NAME_BYTES, _TEXT_BYTES = 10, 254


def write_shapefile(table: GeoDataFrame, path: Path, layer: str) -> None:
    """In UTF-8, with a .cpg that says so."""
    check_vector_path(path, OutputError)
    table = table.copy()
    for name in table.select_dtypes(["object", "str", "string"]):
        texts = table[name].map(str, na_action="ignore").astype("string")
        table[name] = texts.map(lambda text: _cut(text, _TEXT_BYTES), na_action="ignore").astype("string")
        if not table[name].equals(texts):
            log.warning(
                "%s: some text in %s is cut at %d bytes; the other formats keep it", path.name, name, _TEXT_BYTES
            )
    with writing(path) as draft:
        try:
            pyogrio.write_dataframe(table.rename(columns=short_names(table)), draft, encoding="UTF-8")
        except (DataSourceError, DataLayerError) as error:
            raise OutputError(path, f"cannot be written: {error}") from error
        path.unlink(missing_ok=True)  # an earlier one must never be seen with these sidecars
        for suffix in _INDEXES:
            path.with_suffix(suffix).unlink(missing_ok=True)
        for suffix in SIDECARS:
            draft.with_suffix(suffix).replace(path.with_suffix(suffix))
        draft.with_suffix(".shp").replace(draft)  # GDAL writes the suffix in lower case


def short_names(names: Iterable[str]) -> dict[str, str]:
    """A different name for each, from which the longest words lose letters first: `rot_diam_m`."""
    short: dict[str, str] = {}
    for name in sorted(names, key=lambda name: len(name.encode()) > _NAME_BYTES):
        words = re.findall(r"[^\W_]+", name) or ["column"]
        while len("_".join(words).encode()) > _NAME_BYTES and len(max(words, key=len)) > 1:
            longest = words.index(max(words, key=len))
            words[longest] = words[longest][:-1]
        taken, ends = set(map(str.lower, short.values())), itertools.chain([""], map(str, itertools.count(2)))
        options = (_cut("_".join(words), _NAME_BYTES - len(end)) + end for end in ends)
        short[name] = next(option for option in options if option.lower() not in taken)
    return short


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")
