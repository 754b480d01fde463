"""GeoJSON."""

from io import BytesIO
from pathlib import Path

import pyogrio
from geopandas import GeoDataFrame

from rspipe.core.crs import LONLAT
from rspipe.core.errors import OutputError
from rspipe.io.output import writing


def write_geojson(table: GeoDataFrame, path: Path, layer: str) -> None:
    """In degrees as RFC 7946 has it, cut at the antimeridian. Any other CRS is named as in the form of 2008."""
    if table.crs.to_epsg() is None:
        raise OutputError(path, "GeoJSON can name only a CRS that has an EPSG code; write a .shp instead")
    text, options = BytesIO(), {"RFC7946": "YES" if table.crs == LONLAT else "NO", "COORDINATE_PRECISION": "8"}
    table = table.set_crs(table.crs.to_epsg(), allow_override=True)
    pyogrio.write_dataframe(table, text, layer=path.stem, driver="GeoJSON", layer_options=options)
    with writing(path) as draft:
        draft.write_bytes(text.getvalue())
