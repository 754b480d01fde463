"""Which objects each raster and each tile has.

The rule for an object that is cut, by a tile's edge or the scene's: it keeps its whole box, overhang and all, and
is marked difficult unless `WHOLE_FROM` of that box is to be seen.
"""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from rspipe.core import boxes
from rspipe.core.errors import InputError
from rspipe.datasets.labels import Labels, label_files, read_labels
from rspipe.datasets.labels.frames import flip, moved, to_crs
from rspipe.datasets.labels.reading import are_vectors
from rspipe.datasets.labels.table import listed
from rspipe.datasets.tiling.layout import Tile
from rspipe.datasets.tiling.sources import SourceRaster

WHOLE_FROM = 0.7
"""The share that DOTA's own splitter asks for."""

_LEAST_AREA = 1e-6  # of a pixel; less is a rounding error


def labels_of(
    sources: list[SourceRaster], path: Path, names: tuple[str, ...], verdicts: bool = False
) -> dict[SourceRaster, Labels]:
    """The objects of each source that is labelled, in the pixels of the grid that is cut. See `read_labels`."""
    sizes = {source.path.stem: (source.stored.width, source.stored.height) for source in sources}
    alone = len(sources) == 1 and path.is_file()
    # Where one file labels one raster, their names need not agree. Labels of other images are not used.
    fallback = sizes[sources[0].path.stem]
    paths = {source.path.stem: source.path for source in sources}
    labels = read_labels(
        path,
        names=names,
        image_size=lambda scene: sizes.get(scene, fallback),
        image_path=lambda scene: paths.get(scene, sources[0].path if alone else None),
        verdicts=verdicts,
    )
    vector = are_vectors(label_files(path))
    for source in sources:
        if vector and (labels.crs is None) != (source.grid.crs is None):
            has, lacks = (path, source.path) if labels.crs else (source.path, path)
            raise InputError(lacks, f"has no CRS, but {has.name} has one; assign it in QGIS")
    found = _by_place(sources, labels) if labels.crs else _by_name(sources, labels.by_scene(), alone, vector)
    if not found:
        where = "lie on none of" if labels.crs else "are named after none of"
        raise InputError(path, f"the labels {where} the rasters ({listed(sizes)})")
    return found


def share_out(labels: Labels, tiles: list[Tile]) -> Labels:
    """Give each tile of one source its objects, in its own pixels. Returns those that no tile has whole."""
    shapes, areas = shapely.polygons(labels.corners), boxes.area(labels.corners)
    bounds = np.array([tile.bounds for tile in tiles]).reshape(-1, 4)
    squares, footprint = shapely.box(*bounds.T), tiles[0].source.footprint
    view, shape = shapely.STRtree(shapes).query(squares)
    visible = boxes.intersection_area(boxes.upright(bounds[view].astype(float)), labels.corners[shape])
    # Only at the scene's edge is less than the square to be seen, and GEOS, which is far slower, needed.
    at_edge = ~shapely.covers(footprint, squares)
    squares[at_edge] = shapely.intersection(squares[at_edge], footprint)
    cut = at_edge[view] & (visible > _LEAST_AREA)
    visible[cut] = shapely.area(shapely.intersection(squares[view[cut]], shapes[shape[cut]]))
    points = np.flatnonzero(labels.is_point[shape])
    visible[points] = shapely.intersects_xy(squares[view[points]], *labels.corners[shape[points], 0].T)
    order = np.lexsort((shape, view))
    order = order[visible[order] > _LEAST_AREA]
    view, shape, whole = view[order], shape[order], (visible + _LEAST_AREA >= WHOLE_FROM * areas[shape])[order]
    copies = labels[shape]
    copies = replace(copies, corners=copies.corners - bounds[view, None, :2], difficult=copies.difficult | ~whole)
    firsts = np.searchsorted(view, np.arange(len(tiles) + 1))
    for index, tile in enumerate(tiles):
        tile.labels = copies[firsts[index] : firsts[index + 1]]
    return labels[np.setdiff1d(np.arange(len(labels)), shape[whole])]


def on_data(labels: Labels, has_data: np.ndarray) -> Labels:
    """Without the objects under which a tile has no data at all."""
    extents = boxes.extents(labels.corners) + labels.is_point[:, None] * np.array([-1, -1, 1, 1])
    windows = boxes.whole(extents).clip(0).tolist()
    return labels[np.array([has_data[top:bottom, left:right].any() for left, top, right, bottom in windows], bool)]


def _by_name(
    sources: list[SourceRaster], scenes: dict[str, Labels], alone: bool, vector: bool
) -> dict[SourceRaster, Labels]:
    if alone and len(scenes) == 1:
        scenes = {sources[0].path.stem: next(iter(scenes.values()))}
    found = {}
    for source in sources:
        if (labels := scenes.get(source.path.stem, scenes.get(source.scene))) is not None:
            on_map = moved(labels, flip if vector else source.stored.to_map, None)
            found[source] = moved(on_map, source.grid.to_pixels, None)
    return found


def _by_place(sources: list[SourceRaster], labels: Labels) -> dict[SourceRaster, Labels]:
    @functools.cache
    def indexed(crs: Any) -> tuple[Labels, shapely.STRtree]:
        there = to_crs(replace(labels, coverage={}), crs)
        return there, shapely.STRtree(shapely.polygons(there.corners))

    found = {}
    for source in sources:
        there, tree = indexed(source.grid.crs)
        rows = np.sort(tree.query(shapely.transform(source.footprint, source.grid.to_map), "intersects"))
        if len(rows) or source.scene in labels.coverage:
            found[source] = moved(there[rows], source.grid.to_pixels, None)
    return found
