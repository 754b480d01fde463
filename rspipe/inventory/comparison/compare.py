"""From an inventory and a register to the file of their differences."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from rspipe.core.errors import SettingError
from rspipe.inventory import exports
from rspipe.inventory.absence import seen_empty
from rspipe.inventory.comparison import mistakes
from rspipe.inventory.comparison.objects import read_objects
from rspipe.inventory.comparison.offsets import common_offset, farm_offsets, moved
from rspipe.inventory.comparison.pairing import pair, turbines_of
from rspipe.inventory.comparison.register import Register, read_register
from rspipe.inventory.comparison.results import RESULTS, tabulate
from rspipe.inventory.comparison.style import style_of
from rspipe.inventory.evidence import Evidence
from rspipe.inventory.exports.geopackage import write_layer
from rspipe.inventory.schema import GONE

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
    with ThreadPoolExecutor(1) as pool:
        listed = pool.submit(read_register, register, register_crs, [layers] if isinstance(layers, str) else layers)
        boxes, evidence = read_objects(source, output)
    comparison = _compare(boxes, evidence, listed.result(), register, distance)
    if output and output.suffix.lower() == ".gpkg":
        write_layer(comparison.table, output, LAYER, style_of(list(comparison.table)))
    elif output:
        exports.WRITERS[output.suffix.lower()](comparison.table, output, LAYER)
    log.info("%s", ", ".join(f"{count} {result}" for result, count in comparison.counts().items()))
    return comparison


def _compare(
    boxes: pd.DataFrame, evidence: Evidence, register: Register, path: Path, distance_m: float | None
) -> Comparison:
    turbines = turbines_of(boxes, float(np.median(register.error_m)))
    mistakes.check_axes(path, register.lonlat, turbines.lonlat)
    common = mistakes.checked_offset(path, common_offset(turbines, register.lonlat), turbines, distance_m)
    log.debug("The register lies %.0f m east and %.0f m north of the inventory", common.real, common.imag)
    offsets = farm_offsets(turbines, register.lonlat, common, distance_m)
    is_present = (boxes["change"] != GONE).to_numpy(bool) if "change" in boxes else np.ones(len(boxes), bool)
    partners, free = np.full(len(boxes), -1), np.arange(len(register.rows))
    for chosen in (is_present, ~is_present):  # a row that no standing turbine takes may be that of one that is gone
        rows = pair(turbines.at(chosen), register.lonlat[free], offsets[chosen], distance_m)
        partners[chosen], free = np.append(free, -1)[rows], np.delete(free, rows[rows >= 0])
    was_seen = np.zeros(len(register.rows), bool)
    was_seen[free] = seen_empty(evidence, moved(register.lonlat[free], -common), register.error_m[free])
    if len(free) and not any(scene.coverage and scene.coverage.proves_absence for scene in evidence.scenes.values()):
        log.info("No scene is known to have seen its ground clear, so no row can be missing.")
    table = tabulate(boxes, is_present, register, partners, was_seen)
    return Comparison(table, (round(common.real, 1), round(common.imag, 1)))
