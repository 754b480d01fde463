"""`rspipe mosaic`."""

from pathlib import Path
from typing import Any

import click

from rspipe.cli.options import common, preprocessing
from rspipe.cli.options.regions import by_region
from rspipe.settings.mosaic import MosaicSettings
from rspipe.settings.preprocessing import Compression


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=common.PATH)
@common.output(None, "Boxes: .gpkg .shp .geojson .kml .kmz .csv .xlsx; DOTA: .txt or a folder. Rasters: .tif .vrt.")
@click.option("--crs", metavar="CRS", help="Of an export or a raster, such as EPSG:4538.")
@click.option("--points", is_flag=True, help="Export a point at each turbine's foot, not its box.")
@by_region
@click.option("--resolution", type=float, show_default="the finest", help="Of a raster mosaic, in metres.")
@preprocessing.compress
@common.threads
@common.overwrite
@common.as_json
@common.messages
def mosaic(
    inputs: tuple[Path, ...],
    output: Path,
    crs: str | None,
    points: bool,
    resolution: float | None,
    compress: Compression,
    threads: int | None,
    overwrite: bool,
    as_json: bool,
    **regions: Any,
) -> None:
    """Join GeoPackages without duplicates, or rasters into one.

    An INPUT is a file or a folder of them. GeoPackages give one row for each object, across scenes, dates and UTM
    zones. Rasters and tiles give a cloud-optimised GeoTIFF, or a VRT that points to them.
    """
    from rspipe.mosaic.files import write_mosaic

    settings = MosaicSettings(crs, resolution, compress, points, **regions)
    facts = write_mosaic(inputs, output, settings, threads=threads, overwrite=overwrite)
    common.show(output, {"output": output, **facts}, as_json)
