"""The QGIS styles that a GeoPackage opens with."""

import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from rspipe.core.detections import REVIEWS, STATUSES
from rspipe.inventory.geopackage.database import BOX_LAYERS, COVERAGE, REGIONS, columns_of, geometry_columns
from rspipe.inventory.geopackage.form import add_form, record_pictures
from rspipe.inventory.schema import CHANGES, HEADINGS

STATUS_COLOURS = dict(zip(STATUSES, ("#00c853", "#00b8ff", "#ffb300", "#ff3d57"), strict=True))
FALSE_COLOUR = "#8c8c8c"
CHANGE_COLOURS = dict(zip(CHANGES, ("#00a651", "#e53935", "#1f5fd1", "#ffb300"), strict=True))

Classes = dict[str, tuple[str, str]]
"""By its label in the legend, a condition and a colour."""

_OTHERS = {"reviewed as false": ("review = 'false'", FALSE_COLOUR), "drawn by hand": ("ELSE", "#d500f9")}
_BY_CHANGE = {
    name: (f"change = '{name}' AND review IS NOT 'false'", colour) for name, colour in CHANGE_COLOURS.items()
} | _OTHERS
_AREAS: dict[str, Classes] = {
    "scenes": {"scene": ("TRUE", "#5c6bc0")},
    COVERAGE: {"seen clear": ("proves_absence", "#3066bb6a"), "proves no absence": ("ELSE", "#20ffb300")},
    REGIONS: {"region": ("TRUE", "#6d4c41")},
}
_QGIS_NULL = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"  # how a drop-down names an empty cell

_NAME = "rspipe"
_DOTS_BEYOND_SCALE = 50_000  # There a box of 100 m is 2 mm long.

_TABLE = """CREATE TABLE IF NOT EXISTS layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256), f_table_schema TEXT(256),
    f_table_name TEXT(256), f_geometry_column TEXT(256), styleName TEXT(30), styleQML TEXT, styleSLD TEXT,
    useAsDefault BOOLEAN, description TEXT, owner TEXT(30), ui TEXT(30),
    update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')))"""

# QGIS finds no style whose schema is NULL. A default that an analyst saved stays the default.
_ROW = """INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName,
    styleQML, useAsDefault, update_time)
    SELECT '', '', :layer, 'geom', :name, :qml,
        NOT EXISTS (SELECT 1 FROM layer_styles WHERE f_table_name = :layer AND useAsDefault),
        strftime('%Y-%m-%dT%H:%M:%fZ', 'now')"""


def record(database: sqlite3.Connection, layers: Collection[str]) -> None:
    """Give these layers their styles."""
    record_pictures(database)
    file_name = Path(database.execute("SELECT file FROM pragma_database_list").fetchone()[0]).name
    columns, present = (
        {layer: _attributes(database, layer) for layer in BOX_LAYERS},
        geometry_columns(database).keys() & layers,
    )
    store(database, {layer: _box_style(layer, columns[layer], file_name, _by_status(layer)) for layer in BOX_LAYERS})
    store(database, {layer: _area_style(classes) for layer, classes in _AREAS.items() if layer in present})
    if "change" in columns["detections"]:
        by_change = _box_style("detections", columns["detections"], file_name, _BY_CHANGE)
        store(database, {"detections": by_change}, f"{_NAME}: change")


def store(database: sqlite3.Connection, styles: dict[str, Element], name: str = _NAME) -> None:
    """Give each layer its style, which it opens with unless it has a default already."""
    database.execute(_TABLE)
    database.execute(
        "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier) "
        "VALUES ('layer_styles', 'attributes', 'layer_styles')"
    )
    for layer, style in styles.items():
        # QGIS fills in the description when an analyst saves over our style, which then is theirs.
        ours = "f_table_name = ? AND styleName = ? AND description IS NULL"
        database.execute(f"DELETE FROM layer_styles WHERE {ours}", [layer, name])
        database.execute(_ROW, {"layer": layer, "name": name, "qml": tostring(style, "unicode")})


def _attributes(database: sqlite3.Connection, layer: str) -> list[str]:
    return [name for name in columns_of(database, layer) if name != geometry_columns(database)[layer]]


def _by_status(layer: str) -> Classes:
    statuses = STATUSES[-1:] if layer == "rejected" else STATUSES[:-1]
    classes = {
        status: (f"status = '{status}' AND review IS NOT 'false'", STATUS_COLOURS[status]) for status in statuses
    }
    return classes | _OTHERS


def _box_style(layer: str, columns: list[str], file_name: str, classes: Classes) -> Element:
    style = Element("qgis", version="3.22.0", styleCategories="Symbology|Fields|Forms|Relations|LayerConfiguration")
    for symbol, colour in _rules(style, classes):
        _outline(symbol, colour, 0.5)
        _add_dot(symbol, colour)
    aliases = SubElement(style, "aliases")
    for name in columns:
        if name in HEADINGS:
            SubElement(aliases, "alias", field=name, name=HEADINGS[name])
    fields = SubElement(style, "fieldConfiguration")
    # Or QGIS would offer it as a choice among the pictures.
    SubElement(SubElement(SubElement(fields, "field", name="id"), "editWidget", type="TextEdit"), "config")
    _drop_down(fields, "review", {name: name for name in REVIEWS})
    _drop_down(fields, "change", {name: name for name in CHANGES} | {"(as computed)": _QGIS_NULL})
    SubElement(SubElement(style, "defaults"), "default", field="review", expression=f"'{REVIEWS[0]}'")
    SubElement(style, "previewExpression").text = "concat(id, ' ', class, ' ', round(confidence, 2))"
    add_form(style, layer, columns, file_name)
    return style


def _area_style(classes: Classes) -> Element:
    """A colour of eight digits, of which the first two are its opacity, fills the area."""
    style = Element("qgis", version="3.22.0", styleCategories="Symbology")
    for symbol, colour in _rules(style, classes):
        _outline(symbol, f"#{colour[-6:]}", 0.4, colour if len(colour) > len("#rrggbb") else None)
    return style


def _rules(style: Element, classes: Classes) -> Iterator[tuple[Element, str]]:
    """An empty symbol for each class, with its colour."""
    renderer = SubElement(style, "renderer-v2", type="RuleRenderer")
    rules, symbols = SubElement(renderer, "rules", key="root"), SubElement(renderer, "symbols")
    for number, (label, (condition, colour)) in enumerate(classes.items()):
        SubElement(rules, "rule", key=f"rule{number}", symbol=str(number), label=label, filter=condition)
        yield SubElement(symbols, "symbol", type="fill", name=str(number)), colour


def _drop_down(fields: Element, name: str, values: dict[str, str]) -> None:
    config = SubElement(SubElement(SubElement(fields, "field", name=name), "editWidget", type="ValueMap"), "config")
    choices = SubElement(SubElement(config, "Option", type="Map"), "Option", name="map", type="List")
    for label, value in values.items():
        _options(choices, {label: value})


def _outline(symbol: Element, colour: str, width_mm: float, fill: str | None = None) -> None:
    inside = {"style": "solid", "color": fill} if fill else {"style": "no"}
    symbol_layer(symbol, "SimpleFill", **inside, outline_color=colour, outline_width=str(width_mm), joinstyle="miter")


def _add_dot(symbol: Element, colour: str) -> None:
    """A dot that stands in for a box when the map shows a whole scene."""
    fill = symbol_layer(symbol, "CentroidFill")
    marker = SubElement(fill, "symbol", type="marker", name=f"@{symbol.get('name')}@1")
    symbol_layer(marker, "SimpleMarker", name="circle", color=colour, outline_color="#202020", size="2")
    overrides = SubElement(SubElement(fill, "data_defined_properties"), "Option", type="Map")
    enabled = {"active": "true", "type": "3", "expression": f"@map_scale > {_DOTS_BEYOND_SCALE}"}
    _options(SubElement(overrides, "Option", name="properties", type="Map"), enabled).set("name", "enabled")


def symbol_layer(symbol: Element, kind: str, **properties: str) -> Element:
    """Add a layer of this `kind` to a symbol."""
    layer = SubElement(symbol, "layer", {"class": kind})
    _options(layer, properties)
    return layer


def _options(parent: Element, values: dict[str, str]) -> Element:
    options = SubElement(parent, "Option", type="Map")
    for name, value in values.items():
        SubElement(options, "Option", name=name, value=value, type="QString")
    return options
