"""`rspipe clouds`."""

from pathlib import Path

import click

from rspipe.cli.options import common
from rspipe.cli.options.preprocessing import cloud_options
from rspipe.settings.clouds import CloudSettings


@click.command()
@click.argument("source", metavar="INPUT", type=common.PATH)
@common.output("<name>_clouds.tif")
@cloud_options
@common.threads
@common.overwrite
@common.as_json
@common.messages
def clouds(
    source: Path, output: Path | None, settings: CloudSettings, threads: int | None, overwrite: bool, as_json: bool
) -> None:
    """Write a mask: 0 no data, 1 clear, 2 cloud, 3 its shadow.

    INPUT is a product, or a raster of reflectance with blue, green, red and NIR.
    """
    from rspipe.scene.clouds import mask_clouds

    written = mask_clouds(source, output, settings, threads=threads, overwrite=overwrite)
    common.show(written.output, written._asdict(), as_json)
