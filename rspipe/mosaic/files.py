"""A mosaic from files to a file: the output's suffix says what to make."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rspipe.batch.empty_places import picture_empty_places
from rspipe.core.errors import SettingError
from rspipe.core.progress import track
from rspipe.inventory import exports
from rspipe.inventory.computed import inventory_of
from rspipe.inventory.evidence import Evidence
from rspipe.inventory.folder import check_alike, evidence_at, join_all
from rspipe.inventory.geopackage.write import check_geopackage, tell_conflicts, write_joined
from rspipe.inventory.regions import by_regions
from rspipe.inventory.runs import merged_file
from rspipe.io.output import check_output
from rspipe.mosaic.dota import write_dota
from rspipe.mosaic.rasters import mosaic_rasters
from rspipe.settings.mosaic import MosaicSettings

log = logging.getLogger(__name__)

_RASTERS = (".tif", ".tiff", ".vrt")
_EXPORTS = tuple(exports.WRITERS)
_DOTA = (".txt", "")
_MOST_REGIONS_SHOWN = 40


def write_mosaic(
    inputs: Sequence[str | Path],
    output: str | Path,
    settings: MosaicSettings | None = None,
    *,
    threads: int | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Join GeoPackages or rasters, or folders of them, and return a few facts about the result.

    Boxes go to a .gpkg, .shp, .geojson, .kml, .kmz, .csv or .xlsx with one row for each object, or as DOTA text to a
    .txt (one scene) or a folder (a file for each scene). Rasters go to a cloud-optimised .tif, or a .vrt.
    """
    paths, output, settings = [Path(path) for path in inputs], Path(output), settings or MosaicSettings()
    suffix = "" if output.is_dir() else output.suffix.lower()
    if suffix not in (*_RASTERS, *_EXPORTS, *_DOTA) or not paths:
        raise SettingError(f"give inputs, and an output ending in {', '.join(_EXPORTS)}, .txt, .tif or .vrt")
    _check_settings(settings, suffix)
    if suffix in _RASTERS:
        grid = mosaic_rasters(paths, output, settings, threads=threads, overwrite=overwrite)
        return {"width": grid.width, "height": grid.height}
    # An inventory is boxes in degrees, so a GeoPackage that is asked for in any other form is an export.
    is_export = suffix in _EXPORTS and (suffix != ".gpkg" or settings.points or bool(settings.crs))
    files = [path for path in paths if not path.is_dir()]
    if is_export:
        exports.check_export(output, overwrite=overwrite, inputs=files)
    elif suffix:
        (check_geopackage if suffix == ".gpkg" else check_output)(output, overwrite=overwrite, inputs=files)
    with_regions, parts = by_regions(settings), dict[Path, Evidence]()
    for path in track(paths, "Reading", len(paths)):
        # An export needs the ids of a folder's new objects to be stored, but nothing of a file.
        for_keeps = bool(merged_file(path)) if is_export else suffix == ".gpkg"
        parts |= evidence_at(path, output=output, for_keeps=for_keeps)
    if suffix in _DOTA:
        return {"scenes": write_dota(list(map(inventory_of, parts.values())), output, overwrite, in_folder=not suffix)}
    if is_export:
        inventory = inventory_of(with_regions(join_all(parts)))
        exports.export(inventory, output, crs=settings.crs, points=settings.points)
        tell_conflicts(output, inventory.conflicts)
        log.info("%s: %d objects", output.name, len(exports.exported(inventory)))
    else:
        check_alike(parts)
        inventory = write_joined(list(parts.values()), output, across_scenes=True, then=with_regions)
        picture_empty_places(inventory, output, threads)
        log.info("%s: %s", output.name, inventory.summary)
    facts = {"scenes": len(inventory.scenes), **inventory.counts(), "conflicts": list(map(str, inventory.conflicts))}
    return facts if inventory.regions is None else facts | {"regions": _told(inventory.regions, inventory.counted)}


def _told(table: pd.DataFrame, counted: pd.DataFrame) -> list[dict[str, Any]]:
    """Show the table by region, and return its rows."""
    table = table.drop(columns="since")
    log.info("%s", table.to_string(index=False, max_rows=_MOST_REGIONS_SHOWN))
    if outside := (~counted["region"].isin(table["region"])).sum():
        log.warning("%d of %d objects lie in no region, and so are not in the table.", outside, len(counted))
    return table.to_dict("records")


def _check_settings(settings: MosaicSettings, suffix: str) -> None:
    if suffix not in _RASTERS and (settings.resolution or settings.compress != MosaicSettings.compress):
        raise SettingError("--resolution and --compress are for rasters")
    if suffix in (*_RASTERS, *_DOTA) and (settings.regions or settings.since):
        raise SettingError("--regions and --since are for an inventory or its export, not for rasters or DOTA text")
    if suffix not in _EXPORTS and (settings.points or (settings.crs and suffix not in _RASTERS)):
        raise SettingError(f"--points, and --crs for boxes, need one of {', '.join(_EXPORTS)}")
