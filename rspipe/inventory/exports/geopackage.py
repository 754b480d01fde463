"""A GeoPackage of one plain layer, for handing over. It is replaced whole, and has no sightings and no journal."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element

import pyogrio
from geopandas import GeoDataFrame

from rspipe.core.errors import OutputError
from rspipe.inventory.geopackage import styles
from rspipe.inventory.geopackage.database import EXPORTED, columns_of, connect
from rspipe.inventory.geopackage.layers import VERSION
from rspipe.inventory.geopackage.names import BASELINE
from rspipe.inventory.geopackage.write import new_geopackage
from rspipe.inventory.schema import folded, set_aside


def write_layer(table: GeoDataFrame, path: Path, layer: str, style: Element | None = None) -> None:
    """With a `style` that QGIS opens it in."""
    taken = set(map(folded, table))
    own = {name: set_aside(name, taken) if name in taken else name for name in ("fid", "geom")}
    options = {"FID": own["fid"], "GEOMETRY_NAME": own["geom"], "DESCRIPTION": EXPORTED}
    with new_geopackage(path) as draft:
        pyogrio.write_dataframe(table, draft, layer, "GPKG", dataset_options=VERSION, layer_options=options)
        if style is not None:
            with connect(draft) as database:
                styles.store(database, {layer: style})


def check_replaceable(path: Path) -> None:
    """An inventory may hold an analyst's work, which --overwrite keeps everywhere else."""
    if path.is_file():
        with suppress(sqlite3.DatabaseError), connect(path) as database:
            if columns_of(database, BASELINE):
                raise OutputError(path, "holds an inventory, which would be lost; name another output with -o")
