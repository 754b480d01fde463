"""KML and KMZ, for Google Earth. They are always in longitude and latitude.

GDAL's drivers would make an analyst's column `description` the HTML of a balloon, and fill each box with white.
"""

import html
import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pandas as pd
import shapely
from geopandas import GeoDataFrame

from rspipe.core.crs import LONLAT
from rspipe.core.detections import in_crs
from rspipe.io.output import writing

_START = """<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>{}</name>
<Style id="box">
<LineStyle><color>ff3cebff</color><width>2</width></LineStyle><PolyStyle><fill>0</fill></PolyStyle></Style>
"""
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TYPES = {"f": "double", "i": "int"}


def write_kml(table: GeoDataFrame, path: Path, layer: str) -> None:
    """A placemark for each object, named by its id."""
    with writing(path) as draft:
        draft.write_text(_document(table, layer), encoding="utf-8")


def write_kmz(table: GeoDataFrame, path: Path, layer: str) -> None:
    """The same, zipped."""
    with writing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("doc.kml", _document(table, layer))


def _document(table: GeoDataFrame, layer: str) -> str:
    values = pd.DataFrame(table.drop(columns="geometry"))
    names = list(map(quoteattr, values))
    fields = "".join(
        f'<SimpleField name={name} type="{_type(values[column])}"/>' for name, column in zip(names, values, strict=True)
    )
    rows = zip(*(_cells(name, values[column]) for name, column in zip(names, values, strict=True)), strict=True)
    parts = [_START.format(layer), f'<Schema name="{layer}" id="columns">{fields}</Schema>\n']
    ids = values["id"].astype("string").fillna("")
    for id_, row, shape in zip(ids, rows, in_crs(table, LONLAT).geometry, strict=True):
        data, shapes = "".join(row), list(_shapes(shape))
        parts.append(
            f'<Placemark><name>{id_}</name><styleUrl>#box</styleUrl><ExtendedData><SchemaData schemaUrl="#columns">'
            f"{data}</SchemaData></ExtendedData>"
            + ("<MultiGeometry>{}</MultiGeometry>" if len(shapes) > 1 else "{}").format("".join(shapes))
            + "</Placemark>\n"
        )
    return _NOT_IN_XML.sub("", "".join(parts)) + "</Document></kml>\n"


def _cells(name: str, column: pd.Series) -> list[str]:
    texts = column.tolist() if column.dtype.kind in "fiub" else [html.escape(str(cell)) for cell in column.tolist()]
    is_filled = column.notna().tolist()
    return [
        f"<SimpleData name={name}>{text}</SimpleData>" if has else ""
        for text, has in zip(texts, is_filled, strict=True)
    ]


def _type(column: pd.Series) -> str:
    kind = _TYPES.get(column.dtype.kind, "string")
    return "string" if kind == "int" and (column.abs() >= 2**31).any() else kind


def _shapes(shape: shapely.Geometry | None) -> Iterator[str]:
    for part in getattr(shape, "geoms", [shape] if shape else []):
        is_polygon = isinstance(part, shapely.Polygon)
        lonlat = shapely.get_coordinates(part.exterior if is_polygon else part).tolist()
        points = " ".join([f"{math.remainder(lon, 360):.8f},{lat:.8f}" for lon, lat in lonlat])
        if is_polygon:
            ring = f"<LinearRing><coordinates>{points}</coordinates></LinearRing>"
            yield f"<Polygon><outerBoundaryIs>{ring}</outerBoundaryIs></Polygon>"
        else:
            yield f"<{part.geom_type}><coordinates>{points}</coordinates></{part.geom_type}>"
