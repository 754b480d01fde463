"""From an inventory and a register to the file of their differences."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from rspipe.core.crs import is_on_earth
from rspipe.core.errors import InputError, SettingError
from rspipe.inventory import exports
from rspipe.inventory.absence import seen_empty
from rspipe.inventory.comparison import mistakes
from rspipe.inventory.comparison.offsets import common_offset, farm_offsets, moved
from rspipe.inventory.comparison.pairing import pair, turbines_of
from rspipe.inventory.comparison.register import Register, read_register
from rspipe.inventory.comparison.results import RESULTS, tabulate
from rspipe.inventory.comparison.style import style_of
from rspipe.inventory.computed import Inventory, inventory_of
from rspipe.inventory.exports.geopackage import write_layer
from rspipe.inventory.folder import evidence_at, join_all
from rspipe.inventory.runs import merged_file

log = logging.getLogger(__name__)

LAYER = "comparison"

_MOST_DISTANCE_M = 5000


@dataclass(frozen=True)
class Comparison:
    """An inventory against a register.

    Attributes:
        table: The layer `comparison`.
        offset_m: How far east and north of the turbines the register lies as a whole.
    """

    table: GeoDataFrame
    offset_m: tuple[float, float]

    def counts(self) -> dict[str, int]:
        """The number of rows with each result."""
        return {result: int((self.table["result"] == result).sum()) for result in RESULTS}


def compare(
    inventory: str | Path,
    register: str | Path,
    output: str | Path | None = None,
    *,
    distance: float | None = None,
    register_crs: str | None = None,
    layers: Sequence[str] = (),
    overwrite: bool = False,
) -> Comparison:
    """Pair the turbines of a GeoPackage or a run's folder with the rows of a register, one to one.

    Args:
        register: CSV, a workbook or a vector file.
        output: A .gpkg, or a format that `mosaic` exports. None writes nothing.
        distance: How far apart a pair may lie once the offset is taken out, in metres. None: by the stated errors.
        register_crs: That of a register which names none and is not in degrees on WGS 84.
        layers: Which of the register's sheets or layers to read, or ["all"].
    """
    source, register, output = Path(inventory), Path(register), Path(output) if output else None
    if distance is not None and not 0 < distance <= _MOST_DISTANCE_M:
        raise SettingError(f"--distance is in metres, above 0 and up to {_MOST_DISTANCE_M}, not {distance:g}")
    if output:
        exports.check_export(output, overwrite=overwrite, inputs=[source, register])
    listed = read_register(register, register_crs, [layers] if isinstance(layers, str) else layers)
    # The ids of a folder's new objects are handed on, so they have to be stored.
    found = inventory_of(join_all(evidence_at(source, output=output, for_keeps=bool(merged_file(source)))))
    if not is_on_earth(found.boxes.crs):
        raise InputError(source, "has no georeferencing, so it cannot be compared with a register")
    comparison = _compare(found, listed, register, distance)
    if output and output.suffix.lower() == ".gpkg":
        write_layer(comparison.table, output, LAYER, style_of(list(comparison.table)))
    elif output:
        exports.WRITERS[output.suffix.lower()](comparison.table, output, LAYER)
    log.info("%s", ", ".join(f"{count} {result}" for result, count in comparison.counts().items()))
    return comparison


def _compare(found: Inventory, register: Register, path: Path, distance_m: float | None) -> Comparison:
    boxes = pd.DataFrame(exports.exported(found)).dropna(subset=["lon", "lat"]).reset_index(drop=True)
    is_present = (boxes["change"] != "gone").to_numpy(bool) if "change" in boxes else np.ones(len(boxes), bool)
    turbines = turbines_of(boxes, float(np.median(register.error_m)))
    mistakes.check_axes(path, register.lonlat, turbines.lonlat)
    common = mistakes.checked_offset(path, common_offset(turbines, register.lonlat), turbines, distance_m)
    offsets, partners = farm_offsets(turbines, register.lonlat, common), np.full(len(boxes), -1)
    for chosen in (is_present, ~is_present):  # a row that no standing turbine takes may be that of one that is gone
        free = np.delete(np.arange(len(register.rows)), partners[partners >= 0])
        rows = pair(turbines.at(chosen), register.lonlat[free], offsets[chosen], distance_m)
        partners[chosen] = np.append(free, -1)[rows]
    was_seen, free = (
        np.zeros(len(register.rows), bool),
        np.delete(np.arange(len(register.rows)), partners[partners >= 0]),
    )
    was_seen[free] = seen_empty(found.evidence, moved(register.lonlat[free], -common), register.error_m[free])
    log.debug("The register lies %.0f m east and %.0f m north of the inventory", common.real, common.imag)
    table = tabulate(boxes, is_present, register, partners, was_seen)
    return Comparison(table, (round(common.real, 1), round(common.imag, 1)))
