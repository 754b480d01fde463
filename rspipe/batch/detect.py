"""`detect`: a raster, or a folder of them, to one GeoPackage."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rspipe.core.detections import Detections
from rspipe.core.errors import InputError
from rspipe.core.grid import PLAIN
from rspipe.core.parallel import ordered_map, thread_count
from rspipe.core.progress import track
from rspipe.detection.detector import Detector, load_detector
from rspipe.inventory.computed import Inventory
from rspipe.inventory.geopackage import check_geopackage, write_geopackage
from rspipe.inventory.runs import SOURCE
from rspipe.inventory.schema import concatenate
from rspipe.io.raster import open_raster
from rspipe.io.raster_file import open_dataset
from rspipe.io.raster_folder import RasterFiles, find_scenes
from rspipe.io.suffixes import SUFFIXES
from rspipe.scene.search import Timings, search
from rspipe.sensors.rpc import rpc_to_apply
from rspipe.settings.detection import DetectSettings

log = logging.getLogger(__name__)


def detect(
    source: str | Path,
    output: str | Path,
    settings: DetectSettings | None = None,
    *,
    overwrite: bool = False,
    on_failure: Callable[[InputError], None] | None = None,
) -> Inventory:
    """Find the objects in a raster, or a folder of tiles or of pictures, and write them to a GeoPackage.

    With `on_failure`, a bad file in a folder is told to it and stops no other. Without, the first one raises.
    """
    settings, on_failure = settings or DetectSettings(), on_failure if Path(source).is_dir() else None
    scenes = find_scenes(source, on_failure)
    check_geopackage(Path(output), overwrite=overwrite, inputs=[file for scene in scenes for file in scene.files])
    if unlike := [scene for scene in scenes if (scene.grid.crs is None) != (scenes[0].grid.crs is None)]:
        pair = f"{scenes[0].files[0].name} and {unlike[0].files[0].name}"
        raise InputError(source, f"only one of {pair} has a CRS, so they cannot share a result; move one kind away")
    _name_subfolders(Path(source))
    _name_ortho_ready(scenes)
    detector = load_detector(settings)
    assumed_m = None if settings.resolution_m else detector.spec.resolution_m
    if assumed_m and any(scene.grid.transform == PLAIN for scene in scenes):
        log.info("Without georeferencing, a pixel is taken as %g m; if it is not, give --resolution.", assumed_m)

    found = []
    for result in _find_in_each(scenes, detector, settings):
        if isinstance(result, Detections):
            found.append(result)
        elif on_failure and Path(result.path) != settings.model_path:
            on_failure(result)
        else:
            raise result
    if not found:
        raise InputError(source, "none of its rasters could be used")
    return write_geopackage(concatenate(found).with_facts({SOURCE: [str(Path(source).absolute())]}), output)


def _name_subfolders(source: Path) -> None:
    """They are not searched, since they often hold masks, or tiles of the same images."""
    folders = (path for path in sorted(source.glob("[!.]*")) if path.is_dir())
    if names := [path.name for path in folders if any(file.suffix.lower() in SUFFIXES for file in path.rglob("*"))]:
        log.warning(
            "Left out, as subfolders of %s: %s. Name each, or give the folder to `run`.", source, ", ".join(names)
        )


def _name_ortho_ready(scenes: list[RasterFiles]) -> None:
    for file in (scene.files[0] for scene in scenes if scene.grid.crs):
        with suppress(InputError), open_dataset(file) as dataset:
            if rpc_to_apply(dataset, None):
                log.warning(
                    "%s has RPCs and is not orthorectified, so hills displace its boxes; give it to `run`.", file
                )


def _find_in_each(
    scenes: list[RasterFiles], detector: Detector, settings: DetectSettings
) -> Iterator[Detections | InputError]:
    """For each scene, its boxes or what is wrong with it."""

    def find(scene: RasterFiles, settings: DetectSettings) -> Detections | InputError:
        try:
            with open_raster(scene, bands=settings.bands) as image:
                if not image.acquisition.day:
                    image.acquisition = replace(image.acquisition, stated_date=settings.date)
                return search(image, detector, settings, Timings())
        except InputError as error:  # a stage knows only the image's name
            is_one_file = error.path == scene.name and len(scene.files) == 1
            return InputError(scene.files[0], error.cause) if is_one_file else error

    if len(scenes) < 2 * thread_count(settings.threads):
        return (find(scene, settings) for scene in scenes)
    # A small picture has too few tiles to share between threads.
    results = ordered_map(lambda scene: find(scene, replace(settings, threads=1)), scenes, settings.threads)
    return track(results, "Pictures", len(scenes))
