"""The form in which QGIS shows a box, with its picture. It is made of expressions, and runs no Python."""

import json
import sqlite3
from xml.etree.ElementTree import Element, SubElement

from rspipe.inventory.schema import HEADINGS

PICTURES = "rspipe_box_pictures"
"""A view of each box's JPEG. An expression can read only layers, and a column of pictures would reach every export."""

_VIEW = f"""CREATE VIEW IF NOT EXISTS {PICTURES} AS SELECT box.id AS id, picture.jpeg AS jpeg
    FROM rspipe_baseline AS box JOIN rspipe_pictures AS picture ON picture.sighting = box.rspipe_sighting"""

_BESIDE_PICTURE = ("review", "change", "status", "reason", "confidence", "class", "date", "note")
"""QGIS passes over `note` until the first one has been written."""

_PICTURE_PX = 320

# Found by its source, because layers get any name, and those of several files the same one.
_JPEG = f"""with_variable('pictures',
    array_first(array_filter(@layers, decode_uri(@element, 'layerName') = '{PICTURES}'
        AND decode_uri(@element, 'path') = decode_uri(@layer, 'path'))),
    CASE WHEN @pictures IS NULL THEN '?' ELSE to_base64(attribute(get_feature(@pictures, 'id', "id"), 'jpeg')) END)"""

_HTML = f"""<div style="height: {_PICTURE_PX}px; font: 10pt sans-serif"><script>
var jpeg = expression.evaluate({json.dumps(_JPEG)});
document.write(jpeg == "?" ? "To see the picture, add this file's table {PICTURES} to the project."
    : jpeg ? '<img height="{_PICTURE_PX}" src="data:image/jpeg;base64,' + jpeg + '">' : "No picture");
</script></div>"""


def record_pictures(database: sqlite3.Connection) -> None:
    """Offer the pictures as a layer."""
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = ? AND type = 'table'", [PICTURES]).fetchone():
        database.execute(f"DROP TABLE {PICTURES}")  # which ogr2ogr makes of a view
        database.execute("DELETE FROM gpkg_ogr_contents WHERE table_name = ?", [PICTURES])
    database.execute(_VIEW)
    database.execute(
        "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier) VALUES (?, 'attributes', ?)",
        [PICTURES, PICTURES],
    )


def add_form(style: Element, layer: str, columns: list[str], file_name: str) -> None:
    """A tab with the picture, the verdict and the analyst's own columns, and one with all the others."""
    SubElement(style, "editorlayout").text = "tablayout"
    form = SubElement(style, "attributeEditorForm")
    added = [name for name in columns if name not in HEADINGS and name.lower() not in _BESIDE_PICTURE]
    first = [*_BESIDE_PICTURE, *added]
    tabs = {"Review": first, "Measurements": [name for name in columns if name in HEADINGS and name not in first]}
    for title, names in tabs.items():
        tab = SubElement(form, "attributeEditorContainer", name=title, columnCount="1", groupBox="0", showLabel="1")
        if title == "Review":
            picture = SubElement(tab, "attributeEditorHtmlElement", name="Picture", showLabel="0")
            picture.text = _HTML.replace("\n", " ")  # QGIS 3.22 escapes line breaks, even in a script.
        for name in names:
            SubElement(tab, "attributeEditorField", name=name, showLabel="1")
    _relate(style, layer, file_name)


def _relate(style: Element, layer: str, file_name: str) -> None:
    """QGIS adds a layer that a style is related to, from the same file, unless the project has one of that name."""
    name = f"pictures of {file_name}"
    relation = SubElement(
        SubElement(style, "referencedLayers"),
        "relation",
        id=f"{name}, {layer}",
        name="Picture",
        strength="Association",
        layerId=PICTURES,
        layerName=name,
        dataSource=f"{file_name}|layername={PICTURES}",
        providerKey="ogr",
    )
    SubElement(relation, "fieldRef", referencingField="id", referencedField="id")
