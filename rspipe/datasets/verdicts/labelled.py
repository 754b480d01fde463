"""Labels as verdicts: a file or folder of them with its images, or a training set."""

import logging
from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np

from rspipe.core import boxes
from rspipe.core.crs import LONLAT, is_on_earth, transform
from rspipe.core.errors import InputError
from rspipe.core.grid import Grid
from rspipe.core.progress import track
from rspipe.datasets.labels import Labels, label_files
from rspipe.datasets.labels.reading import are_vectors
from rspipe.datasets.labels.sets import CUT, FALSE, TURBINE, UNREVIEWED, labels_for, notes_for, set_facts
from rspipe.datasets.labels.table import listed
from rspipe.datasets.tiling.objects import labels_of
from rspipe.datasets.tiling.sources import find_sources
from rspipe.datasets.verdicts.sites import Marks, Site, cut_sites
from rspipe.io.raster import open_raster
from rspipe.io.raster_file import open_dataset
from rspipe.settings.tiling import TileSettings
from rspipe.settings.training import TrainSettings

log = logging.getLogger(__name__)

_MOST_EMPTY_TILES = 60


def labelled_sites(settings: TrainSettings, model_m: float) -> Generator[Site, None, None]:
    """Those of the labels `settings.data` on `settings.images`."""
    is_complete = settings.complete or not are_vectors(label_files(settings.data))
    if not settings.images:
        raise InputError(settings.data, "does not say where its images are; name them with --images")
    sources = find_sources([settings.images], TileSettings(bands=settings.bands), for_training=True)
    labels = labels_of(sources, settings.data, (), verdicts=True)
    turbines = _turbine_classes({name for each in labels.values() for name in each.classes}, settings.data)
    for source in track(sorted(labels, key=lambda source: -len(labels[source])), "Reading images", len(labels)):
        with open_raster(source.path, bands=settings.bands) as image:
            marks = _marks(labels[source], turbines, source.grid, source.path.stem)
            yield from cut_sites(image, marks, model_m, settings.resolution_m, is_complete)


def tile_sites(settings: TrainSettings, model_m: float, paths: Sequence[Path]) -> Generator[Site, None, None]:
    """Those of some tiles of the training set `settings.data`."""
    facts, tiles = set_facts(settings.data), {path: _labels_and_notes(path) for path in paths}
    names = {name for each in tiles.values() for name in each.classes}
    turbines = _turbine_classes(names | set(facts.get("classes", ())), settings.data)
    is_complete = settings.complete or facts.get("complete", True)
    paths = [paths[index] for index in np.random.default_rng(0).permutation(len(tiles))]
    marked = [path for path in paths if not set(tiles[path].classes) <= {UNREVIEWED, CUT}]
    marked.sort(key=lambda path: FALSE not in tiles[path].classes)
    empty = [path for path in paths if is_complete and not len(tiles[path])][:_MOST_EMPTY_TILES]
    for path in track(marked + empty, "Reading tiles", len(marked + empty)):
        with open_raster(path, bands=settings.bands) as image:
            marks = _marks(tiles[path], turbines, image.grid, path.stem)
            if image.grid.crs is None:  # tiles of one picture overlap
                marks.names[:] = path.stem.rsplit("__", 1)[0]
            given_m = settings.resolution_m or facts.get("resolution_m")
            yield from cut_sites(image, marks, model_m, given_m, is_complete)


def _labels_and_notes(tile: Path) -> Labels:
    """An unreviewed box is among both, and counts as the note says unless it has been redrawn."""
    with open_dataset(tile) as dataset:
        labels, notes = labels_for(tile, (dataset.width, dataset.height)), notes_for(tile)
    unreviewed = notes.corners[notes.classes == UNREVIEWED]
    label, note = np.indices((len(labels), len(unreviewed))).reshape(2, -1)
    same = label[boxes.iou(labels.corners[label], unreviewed[note]) > 0.5]
    return Labels.joined([labels[np.setdiff1d(np.arange(len(labels)), same)], notes])


def _turbine_classes(names: set[str], path: Path) -> list[str]:
    names = names - {FALSE, UNREVIEWED, CUT}
    turbines = [name for name in names if "turbine" in name or len(names) == 1]
    if names and not turbines:
        raise InputError(path, f"has several classes ({listed(names)}), and none with turbine in its name")
    if others := names - set(turbines):
        log.warning("Taken as no turbines: %s", listed(others))
    elif turbines and "turbine" not in turbines[0]:
        log.info("Taken as turbines: %s", turbines[0])
    return turbines


def _marks(labels: Labels, turbines: list[str], grid: Grid, image: str) -> Marks:
    """From labels in the pixels of `grid`. On the Earth an object is named by its place, to about 10 m."""
    is_known = np.isin(labels.classes, (UNREVIEWED, CUT))
    kinds = [is_known, labels.difficult, np.isin(labels.classes, turbines)]
    verdicts, outlines = np.select(kinds, [labels.classes, CUT, TURBINE], FALSE), grid.to_map(labels.corners)
    names = np.array([f"{image} {row}" for row in range(len(labels))], object)
    if is_on_earth(grid.crs) and len(labels):
        names[:] = [f"{lon:.4f} {lat:.4f}" for lon, lat in transform(outlines.mean(axis=1), grid.crs, LONLAT)]
    return Marks(outlines, verdicts, names, verdicts == FALSE)
