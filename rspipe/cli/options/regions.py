"""The options that ask for a table by region."""

from collections.abc import Callable

import click

from rspipe.cli.options import common


def by_region(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of `RegionSettings`."""
    for option in (
        click.option("--since", metavar="YYYY-MM-DD", help="Count only what is new or gone since then."),
        click.option("--region-column", metavar="NAME", help="The column of that file with their names."),
        click.option("--regions", type=common.PATH, metavar="FILE", help="Polygons to count the turbines by."),
    ):
        command = option(command)
    return command
