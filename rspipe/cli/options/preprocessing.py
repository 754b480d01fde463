"""Options of the raster stages. Each group hands its command one settings object."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from rspipe.cli.options import common
from rspipe.cli.options.common import PATH, Decorator
from rspipe.cli.options.pipeline import pipeline_option
from rspipe.settings.clouds import CloudSettings
from rspipe.settings.preprocessing import (
    Aerosol,
    Compression,
    CorrectSettings,
    Fusion,
    Heights,
    HeightUnit,
    Level,
    OrthoSettings,
    PansharpenSettings,
    PreprocessSettings,
    WriteSettings,
)


def _number_or_path(_ctx: click.Context, _option: click.Parameter, text: str | None) -> float | Path | None:
    if text is None:
        return None
    try:
        return float(text)
    except ValueError:
        return Path(text)


def _numbers(_ctx: click.Context, _option: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        return tuple(float(word) for word in text.split(","))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not numbers with commas between them") from None


def _choice(name: str, choices: object, default: str | None, text: str) -> Decorator:
    return click.option(name, type=click.Choice(get_args(choices)), default=default, help=text)


compress = _choice(
    "--compress", Compression, WriteSettings.compress, "All are lossless. Older programs cannot read zstd."
)
cog = click.option("--cog", is_flag=True, help="Write a cloud-optimised GeoTIFF, with every level of overview.")

_OPTIONS = {
    "dem": click.option(
        "--dem", metavar="FILE|FOLDER|copernicus|builtin",
        show_default="RSPIPE_DEM, else the tiles in the cache, else a coarse world terrain",
        default=lambda: os.environ.get("RSPIPE_DEM") or None,  # click's `envvar` would overrule a pipeline
        help="Ground heights. `copernicus` downloads GLO-30 tiles; `builtin` is coarse, and accepts any error.",
    ),
    "dem_heights": _choice(
        "--dem-heights", Heights, None, "What the DEM's heights are above: the geoid, unless its CRS says otherwise."
    ),
    "dem_unit": _choice("--dem-unit", HeightUnit, None, "The unit of the DEM's heights. m also skips their check."),
    "gcps": click.option(
        "--gcps", type=PATH, metavar="FILE|FOLDER", help="Control points (CSV, GeoJSON, QGIS) that correct the RPC."
    ),
    "align_to": click.option(
        "--align-to", type=PATH, metavar="IMAGE|FOLDER", help="A georeferenced image, of 0.5 to 10 m, to align to."
    ),
    "aoi": click.option("--aoi", metavar="FILE|W,S,E,N", help="Only this area: a vector file, or bounds in degrees."),
    "crs": click.option("--crs", metavar="CRS", show_default="the scene's UTM zone", help="Such as EPSG:4326."),
    "resolution": click.option("--resolution", type=float, show_default="the sensor's", help="Pixel size in metres."),
    "radiometry": _choice(
        "--radiometry", Level, CorrectSettings.radiometry, "Surface or top-of-atmosphere reflectance, or counts."
    ),
    "aod": click.option(
        "--aod", metavar="NUMBER|FILE", callback=_number_or_path, show_default="from the image",
        help="Aerosol optical depth at 550 nm, or a raster of it.",
    ),
    "aerosol": _choice("--aerosol", Aerosol, CorrectSettings.aerosol, "The kind of aerosol."),
    "water_vapour": click.option(
        "--water-vapour", type=float, show_default="from latitude, season and height", help="In g/cm2."
    ),
    "gains": click.option(
        "--gains", metavar="B,G,R,NIR", callback=_numbers, show_default="the XML's, else the table's",
        help="Radiance of one count in each band, in W/m2/sr/um.",
    ),
    "fusion": _choice(
        "--fusion", Fusion, PansharpenSettings.fusion, "mtf keeps the reflectance; pansharp is component substitution."
    ),
    "bands": common.bands,
    "scale": click.option("--scale", type=float, show_default="the file's", help="The reflectance of one stored unit."),
    "date": common.date,
    "compress": compress,
    "cog": cog,
    "threads": common.threads,
}  # fmt: skip


ortho_options = common.options_of(OrthoSettings, "settings", _OPTIONS)
correct_options = common.options_of(CorrectSettings, "settings", _OPTIONS)
pansharpen_options = common.options_of(PansharpenSettings, "settings", _OPTIONS)
cloud_options = common.options_of(CloudSettings, "settings", _OPTIONS)
preprocess_options = common.options_of(PreprocessSettings, "preprocessing", _OPTIONS)


def raster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """What every command that writes one raster takes besides its settings: `how`, `overwrite` and `as_json`."""
    how = common.options_of(WriteSettings, "how", _OPTIONS)
    for option in reversed([how, pipeline_option, common.overwrite, common.as_json, common.messages]):
        command = option(command)
    return command
