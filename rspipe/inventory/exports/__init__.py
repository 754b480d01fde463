"""The inventory in formats for other programs. Each format's module writes the same table."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
import shapely
from geopandas import GeoDataFrame

from rspipe.core.crs import LONLAT, in_area_of, parse_crs, transform
from rspipe.core.detections import Detections, in_crs
from rspipe.core.errors import OutputError
from rspipe.inventory.computed import Inventory
from rspipe.inventory.exports import geojson, geopackage, kml, shapefile, sheets
from rspipe.inventory.geopackage import check_geopackage
from rspipe.inventory.schema import added_columns, is_counted
from rspipe.io.output import check_output

log = logging.getLogger(__name__)

WRITERS: dict[str, Callable[[GeoDataFrame, Path, str], None]] = {
    ".gpkg": geopackage.write_layer,
    ".csv": sheets.write_csv,
    ".xlsx": sheets.write_excel,
    ".geojson": geojson.write_geojson,
    ".shp": shapefile.write_shapefile,
    ".kml": kml.write_kml,
    ".kmz": kml.write_kmz,
}
"""By the output's suffix. Each takes a table, a path, and the name of the layer or sheet."""

_LAYER = "detections"
_WITHOUT_MAP = (".csv", ".xlsx")


def check_export(path: Path, *, overwrite: bool, inputs: Sequence[Path]) -> None:
    """Like `check_output`, for all the files of an export."""
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise OutputError(path, f"its name must end in one of {', '.join(WRITERS)}")
    (check_geopackage if suffix == ".gpkg" else check_output)(path, overwrite=overwrite, inputs=inputs)
    if suffix == ".gpkg":
        geopackage.check_replaceable(path)
    for sidecar in shapefile.SIDECARS if suffix == ".shp" else ():
        check_output(path.with_suffix(sidecar), overwrite=overwrite, inputs=inputs)


def exported(detections: Detections) -> GeoDataFrame:
    """What every export holds: the boxes that are neither rejected nor false."""
    return detections.boxes[is_counted(detections.boxes)]


def export(detections: Detections, path: Path, *, crs: str | None = None, points: bool = False) -> None:
    """Write boxes, or `points` at their positions. With a `crs`, the columns `x` and `y` give those in it."""
    table, suffix = exported(detections), path.suffix.lower()
    if binary := [name for name in added_columns(table) if bytes in set(map(type, table[name]))]:
        log.warning("%s: left out, as binary data: %s", path.name, ", ".join(binary))
        table = table.drop(columns=binary)
    # Whole numbers stay whole beside empty cells. As floats, long ones would be rounded.
    table = table.assign(**{name: pd.array(table[name].tolist()) for name in added_columns(table)})
    if table.crs is None:
        if crs or points or suffix not in _WITHOUT_MAP:
            raise OutputError(path, "these boxes have no georeferencing; write .csv, .xlsx or .txt, as they are")
        return WRITERS[suffix](table, path, _LAYER)
    target = parse_crs(crs).to_wkt() if crs else LONLAT
    table, xy = in_crs(table, target), transform(table[["lon", "lat"]].to_numpy(float), LONLAT, target)
    if (abs(xy) == float("inf")).any():
        raise OutputError(path, "some objects lie beyond the reach of --crs; choose one that suits their place")
    if crs:
        if not in_area_of(crs, table[["lon", "lat"]].to_numpy(float)).all():
            log.warning("%s: some objects lie far outside the area that %s is meant for", path.name, crs)
        for name, values in zip("xy", xy.round(8 if table.crs.is_geographic else 3).T, strict=True):
            table[f"{name}_in_crs" if name in table.columns.str.lower() else name] = values
    table = table.set_geometry(shapely.points(xy), crs=table.crs) if points else table
    if suffix == ".xlsx" and isinstance(detections, Inventory):
        return sheets.write_excel(table, path, _LAYER, detections.regions)
    return WRITERS[suffix](table, path, _LAYER)
