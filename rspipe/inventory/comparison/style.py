"""How QGIS shows a comparison."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from rspipe.inventory.comparison.results import COLUMNS, RESULTS
from rspipe.inventory.geopackage import styles
from rspipe.inventory.schema import HEADINGS

COLOURS = dict(zip(RESULTS, ("#00c853", "#ff9100", "#d50000", "#b0bec5"), strict=True))
_MARKERS = dict(zip(RESULTS, ("circle", "triangle", "square", "diamond"), strict=True))


def style_of(columns: Sequence[str]) -> Element:
    """Shapes differ as well as colours, for print."""
    style = Element("qgis", version="3.22.0", styleCategories="Symbology|Fields")
    renderer = SubElement(style, "renderer-v2", type="categorizedSymbol", attr="result")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for number, result in enumerate(RESULTS):
        SubElement(categories, "category", value=result, label=result, symbol=str(number), render="true")
        symbol = SubElement(symbols, "symbol", type="marker", name=str(number))
        marker = {"name": _MARKERS[result], "color": COLOURS[result], "size": "3.5" if number else "2"}
        styles.symbol_layer(symbol, "SimpleMarker", outline_color="#202020", **marker)
    aliases, headings = SubElement(style, "aliases"), HEADINGS | {column.name: column.heading for column in COLUMNS}
    for name in filter(headings.__contains__, columns):
        SubElement(aliases, "alias", field=name, name=headings[name])
    return style
