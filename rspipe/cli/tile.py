"""`rspipe tile`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from rspipe.cli.options import common
from rspipe.cli.options.labels import classes
from rspipe.cli.options.pipeline import pipeline_option
from rspipe.cli.options.preprocessing import compress
from rspipe.settings.tiling import FORMATS, SPLIT_BY, TileSettings


def _shares(_: click.Context, __: click.Parameter, text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.replace(",", ":").split(":")))
    except ValueError as error:
        raise click.BadParameter("give three shares for train, val and test, such as 8:1:1") from error


@click.command()
@click.argument("rasters", metavar="RASTER...", nargs=-1, required=True, type=common.PATH)
@common.output(None, "The folder to write.")
@click.option("--size", default=TileSettings.size, help="A tile's side, in pixels. The papers use 416 and 1024.")
@click.option("--overlap", type=int, show_default="1/5 of a tile", help="Between tiles, in pixels.")
@click.option("--resolution", "resolution_m", type=float, show_default="the raster's", help="Pixel size in metres.")
@common.bands
@compress
@click.option("--labels", type=common.PATH, help="A label file, or a folder of them: write a training set.")
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    default=TileSettings.format,
    help="Of a training set. yolo: 8-bit pictures, YOLO-OBB labels and data.yaml, for labelling tools.",
)
@classes
@click.option(
    "--split",
    metavar="TRAIN:VAL:TEST",
    default=":".join(map(str, TileSettings.split)),
    callback=_shares,
    help="The shares of a training set.",
)
@click.option(
    "--split-by",
    type=click.Choice(SPLIT_BY),
    default=TileSettings.split_by,
    help="What goes to one split as a whole. auto: scenes if there are ten or more.",
)
@click.option("--background", default=TileSettings.background, help="The share of the tiles without objects to keep.")
@click.option("--seed", default=TileSettings.seed, help="Decides the splits.")
@pipeline_option
@common.threads
@common.overwrite
@common.as_json
@common.messages
def tile(
    rasters: tuple[Path, ...],
    output: Path,
    labels: Path | None,
    threads: int | None,
    overwrite: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Cut rasters into GeoTIFF tiles; with --labels, into a training set.

    A RASTER may be a folder of rasters or photos. Labels are DOTA or YOLO text, VOC XML, LabelMe or COCO JSON,
    or a GeoPackage, shapefile or GeoJSON in any CRS, such as a reviewed detections file.
    """
    from rspipe.datasets.tiling.cutting import tile

    made = tile(rasters, output, TileSettings(**settings), labels=labels, overwrite=overwrite, threads=threads)
    common.show(output, {"output": output, **asdict(made)}, as_json)
