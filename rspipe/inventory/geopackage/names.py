"""Whose a column or a layer is. An analyst's whose name rspipe has taken since keeps its values under another."""

import logging
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from rspipe.inventory.evidence import Field
from rspipe.inventory.geopackage.database import BOX_LAYERS, columns_of, geometry_columns, quoted
from rspipe.inventory.geopackage.fields import read_field, rename_field
from rspipe.inventory.geopackage.header import Header
from rspipe.inventory.schema import OURS, folded, set_aside

log = logging.getLogger(__name__)

BASELINE = "rspipe_baseline"


@dataclass(frozen=True)
class Names:
    """The columns of a file's boxes.

    Attributes:
        columns: For each box layer that is there, and for the baseline: from our name for a column to the file's.
            The shapes are `geometry`.
        fields: The analysts' columns.
        renamed: The new name for each that has one of rspipe's.
    """

    columns: dict[str, dict[str, str]]
    fields: dict[str, Field]
    renamed: dict[str, str]

    @classmethod
    def of(cls, database: sqlite3.Connection, header: Header) -> Self:
        """As the file has them."""
        shapes = {layer: column for layer, column in geometry_columns(database).items() if layer in BOX_LAYERS}
        shapes = dict(sorted(shapes.items())) | ({BASELINE: "geom"} if header.version else {})
        found = {table: [name for name in columns_of(database, table) if name != shapes[table]] for table in shapes}
        ours = {"id", *header.columns} & ({"id", *found[BASELINE]} if header.version else set(header.columns))
        spelt = {folded(name): name for names in reversed(found.values()) for name in names}
        taken = [name for name in spelt if (name in OURS or name == "geometry") and name not in ours]
        renamed = {name: set_aside(name, spelt) for name in taken}
        columns = {
            table: {renamed.get(folded(name), spelt[folded(name)]): name for name in names}
            | {"geometry": shapes[table]}
            for table, names in found.items()
        }
        if header.version:
            columns[BASELINE] = {"id": "id"} | columns[BASELINE]
        fields: dict[str, Field] = {}
        for layer in filter(columns.__contains__, BOX_LAYERS):
            added = {
                name: column
                for name, column in columns[layer].items()
                if name not in (*OURS, *ours, *fields, "geometry")
            }
            fields |= {name: read_field(database, layer, column) for name, column in added.items()}
        return cls(columns, fields, renamed)

    @property
    def layers(self) -> list[str]:
        """The box layers that are there."""
        return [layer for layer in BOX_LAYERS if layer in self.columns]

    def in_journal(self, column: str, header: Header) -> str:
        """Our name for a column that the file's journal names."""
        if folded(column) in OURS and folded(column) not in header.columns:
            return self.renamed.get(folded(column), set_aside(folded(column), ()))
        return column


def give_way(database: sqlite3.Connection, names: Names, header: Header, layers: Sequence[str]) -> None:
    """Rename the analysts' columns and layers that have the name of one of rspipe's columns, or of these `layers`."""
    for old, new in names.renamed.items():
        log.info("Your column %s is now called %s, since rspipe has one of that name.", old, new)
        for table in (table for table, columns in names.columns.items() if new in columns):
            rename_field(database, table, old, new)
    for layer in names.layers:
        for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [layer]).fetchall():
            if name != folded(name) and folded(name) in OURS:  # as some programs leave it
                rename_field(database, layer, name, folded(name))
    tables = {folded(row[0]): row[0] for row in database.execute("SELECT name FROM sqlite_master")}
    for layer in (layer for layer in layers if layer in tables and layer not in header.layers):
        log.info("Your layer %s is now called %s, since rspipe has one of that name.", layer, set_aside(layer, tables))
        _rename_layer(database, tables[layer], set_aside(layer, tables))


def _rename_layer(database: sqlite3.Connection, old: str, new: str) -> None:
    """GeoPackage names a layer's index and triggers after it, and lists it in several tables."""
    column = geometry_columns(database).get(old)
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? AND name LIKE '%' || ? || '%'"
    triggers = dict(database.execute(query, [old, old]))
    for trigger in triggers:
        database.execute(f"DROP TRIGGER {quoted(trigger)}")
    database.execute(f"ALTER TABLE {quoted(old)} RENAME TO {new}")
    if columns_of(database, f"rtree_{old}_{column}"):
        database.execute(f"ALTER TABLE {quoted(f'rtree_{old}_{column}')} RENAME TO {quoted(f'rtree_{new}_{column}')}")
    for statement in triggers.values():
        database.execute(statement.replace(old, new))
    query = """SELECT list.name, key.name FROM sqlite_master list, pragma_table_info(list.name) key
        WHERE list.type = 'table' AND (list.name LIKE 'gpkg%' OR list.name = 'layer_styles')
        AND key.name IN ('table_name', 'f_table_name', 'identifier')"""
    for table, key in database.execute(query).fetchall():
        database.execute(f"UPDATE {quoted(table)} SET {key} = ? WHERE {key} = ?", [new, old])
