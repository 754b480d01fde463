"""A tour on a simulated product: everything that `run` does, with files to open at the end."""

import logging
from dataclasses import dataclass
from pathlib import Path

import cv2
import geopandas
import numpy as np
import shapely

from rspipe.batch.folder import OutputFolder
from rspipe.batch.run import run
from rspipe.core import boxes
from rspipe.core.errors import RspipeError
from rspipe.core.image import COLOURS
from rspipe.detection.normalise import normaliser
from rspipe.inventory.geopackage import check_geopackage, read_geopackage
from rspipe.io.output import as_output_error, writing
from rspipe.io.raster import open_raster
from rspipe.scene.chips import OUTLINE_BGR
from rspipe.settings.detection import DetectSettings
from rspipe.settings.preprocessing import PreprocessSettings
from rspipe.settings.run import RunSettings
from rspipe.simulation.product import write_product

_HIT_M = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demo:
    """The files to open, and how many of the simulated `turbines` were `found` among the `boxes`."""

    raster: Path
    geopackage: Path
    picture: Path
    report: Path
    turbines: int
    found: int
    boxes: int


def demo(output: str | Path, threads: int | None = None) -> Demo:
    """Simulate a small GF-2 product with a wind farm in the folder `output`, and run it."""
    folder = Path(output)
    results = OutputFolder(folder)
    check_geopackage(results.inventory, overwrite=True)
    log.info("Simulating a GF-2 product. Its ground and turbines are rendered, not photographed.")
    with as_output_error(folder):
        made = write_product(folder / "simulated", landscape="farmland", seed=1)
    settings = RunSettings(
        preprocessing=PreprocessSettings(dem=made.dem), detection=DetectSettings(threads=threads), keep_raster=True
    )
    if failed := run(made.folder, folder, settings).failed:
        raise RspipeError(failed[0].error)

    scene = made.folder.name
    raster, geopackage, picture = results.raster(scene, "sr"), results.geopackage(scene), folder / "demo.jpg"
    kept = read_geopackage(geopackage).kept
    _write_picture(raster, boxes.corners_of(kept.geometry.to_numpy()), picture)
    truth = geopandas.read_file(made.truth)
    feet, true_feet = (geopandas.points_from_xy(t["lon"], t["lat"], crs=4326).to_crs(kept.crs) for t in (kept, truth))
    found = shapely.dwithin(true_feet, shapely.union_all(feet), _HIT_M).sum()
    return Demo(raster, geopackage, picture, results.report, len(truth), int(found), len(kept))


def _write_picture(raster: Path, map_corners: np.ndarray, path: Path) -> None:
    with open_raster(raster) as image:
        grid = image.grid.coarsened(1.5)
        picture = cv2.merge(list(normaliser(image, "display", COLOURS[:3])(image.read(grid))))
    outlines = list(grid.to_pixels(map_corners).round().astype(np.int32))
    cv2.polylines(picture, outlines, True, OUTLINE_BGR, 1, cv2.LINE_AA)
    with writing(path) as draft:
        draft.write_bytes(cv2.imencode(".jpg", picture)[1].tobytes())
