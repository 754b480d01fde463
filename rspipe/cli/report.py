"""`rspipe report`."""

from pathlib import Path
from typing import Any

import click

from rspipe.cli.options import common
from rspipe.cli.options.regions import by_region
from rspipe.settings.regions import RegionSettings


@click.command()
@click.argument("source", metavar="FOLDER|FILE.gpkg", type=common.PATH)
@common.output("<name>.html")
@by_region
@common.overwrite
@common.as_json
@common.messages
def report(source: Path, output: Path | None, overwrite: bool, as_json: bool, **regions: Any) -> None:
    """A page of the boxes, as one file that needs no raster and no network."""
    from rspipe.review.page import write_report

    output = write_report(source, output, RegionSettings(**regions), overwrite=overwrite)
    common.show(output, {"output": output}, as_json)
