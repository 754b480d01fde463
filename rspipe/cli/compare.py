"""`rspipe compare`."""

from pathlib import Path

import click

from rspipe.cli.options import common


@click.command()
@click.argument("inventory", type=common.PATH)
@click.argument("register", type=common.PATH)
@common.output(None, "A .gpkg with the layer 'comparison'; or .xlsx .csv .shp .geojson .kml .kmz.")
@click.option(
    "--distance",
    metavar="M",
    type=float,
    show_default="by the stated errors, at least 75",
    help="How far apart a pair may lie once the common offset is taken out.",
)
@click.option("--register-crs", metavar="CRS", help="Of a register that names none, such as EPSG:4538.")
@click.option("--layer", "layers", metavar="NAME", multiple=True, help="A sheet or layer of the register, or 'all'.")
@common.overwrite
@common.as_json
@common.messages
def compare(
    inventory: Path,
    register: Path,
    output: Path,
    distance: float | None,
    register_crs: str | None,
    layers: tuple[str, ...],
    overwrite: bool,
    as_json: bool,
) -> None:
    """Pair an inventory's turbines with the rows of a register.

    INVENTORY is a GeoPackage or the folder of a run. REGISTER is a vector file, or CSV or Excel with columns such as
    lon and lat. The result of each is matched, unregistered, missing (its ground was seen clear) or unseen.
    """
    from rspipe.inventory.comparison.compare import compare

    found = compare(
        inventory, register, output, distance=distance, register_crs=register_crs, layers=layers, overwrite=overwrite
    )
    common.show(output, {"output": output, **found.counts(), "offset_m": found.offset_m}, as_json)
