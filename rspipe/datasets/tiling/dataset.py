"""A training set: which tiles go in which split, and the dataset.toml that describes it."""

import json
import logging
import statistics
from collections import defaultdict
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from rspipe.core.errors import InputError
from rspipe.datasets.labels import Labels, label_files
from rspipe.datasets.labels.reading import are_vectors
from rspipe.datasets.labels.sets import FALSE, UNREVIEWED
from rspipe.datasets.labels.table import listed
from rspipe.datasets.tiling import layout, splits, yolo
from rspipe.datasets.tiling.layout import Block, Tile
from rspipe.datasets.tiling.objects import WHOLE_FROM, labels_of, share_out
from rspipe.datasets.tiling.sources import SourceRaster
from rspipe.settings.tiling import TileSettings

log = logging.getLogger(__name__)

FORMAT = 1

_ENOUGH_SCENES = 10  # for shares of a tenth


def plan(sources: list[SourceRaster], labels_path: Path, settings: TileSettings) -> list[Tile]:
    """The tiles of the labelled sources, each with its objects and its split."""
    labels = labels_of(sources, labels_path, settings.classes)
    if unlabelled := [source.path.name for source in sources if source not in labels]:
        log.info("Left out, because they have no labels (an empty label file makes background): %s", listed(unlabelled))
    if settings.format == "yolo" and any(each.is_point[~each.difficult].any() for each in labels.values()):
        raise InputError(labels_path, "holds points, and YOLO's labels are boxes; leave out --format yolo")
    reviewed = labels_of(sources, labels_path, settings.classes, True) if _are_drawn(labels_path) else {}
    groups = _groups(list(labels), settings)
    blocks: dict[SourceRaster, list[Block]] = defaultdict(list)
    for block in chain.from_iterable(groups):
        blocks[block.source].append(block)
    cut = {source: share_out(labels[source], _tiles(own)) for source, own in blocks.items()}
    for source, own in blocks.items():
        _note(reviewed.get(source), _tiles(own))
    _deal(groups, settings)
    tiles, lost = [], 0
    for source, own in blocks.items():
        if extra := layout.around(cut[source].corners, own, settings.size):
            share_out(labels[source], extra)
            _note(reviewed.get(source), extra)
            cut[source] = share_out(cut[source], [replace(tile) for tile in extra])
        tiles += sorted(_tiles(own) + extra, key=lambda tile: tile.bounds[1::-1])
        lost += len(cut[source])
    if not any(tile.objects for tile in tiles):
        raise InputError(labels_path, "no object fits in a tile; check the labels, or raise --size or --resolution")
    if lost:
        total = sum(map(len, labels.values()))
        log.info("%d of %d objects are not %.0f%% inside any tile, or have no area", lost, total, 100 * WHOLE_FROM)
    if len({tile.split for tile in tiles if tile.objects}) < np.count_nonzero(settings.split):
        log.info("The objects lie too close together to give every split some; label more, or lower --size")
    return tiles


def describe(tiles: list[Tile], labels_path: Path, settings: TileSettings) -> dict[str, Any]:
    """What training needs to know of the set. Refuses rasters that one model cannot learn from together."""
    sources = list(dict.fromkeys(tile.source for tile in tiles))
    first, *others = sorted(sources, key=lambda source: len(source.bands) == 1)
    bands = list(first.bands)
    for source in others:
        if source.radiometry != first.radiometry:
            kinds = f"{source.radiometry}, and {first.path.name} holds {first.radiometry}"
            raise InputError(source.path, f"holds {kinds}; make a set of each kind")
        bands = [band for band in bands if band in source.bands or len(source.bands) == 1]  # one band serves as grey
        if not bands:
            raise InputError(source.path, f"shares no band with {first.path.name}; name the bands with --bands")
    description = {
        "format": FORMAT,
        "classes": sorted({name for tile in tiles if tile.labels for name in tile.labels.classes}),
        "bands": bands,
        "radiometry": first.radiometry,
        "resolution_m": _resolution_m(sources),
        "tile_size": settings.size,
        "complete": False if _are_drawn(labels_path) else None,
    }
    pictures = {"bands": yolo.BANDS, "radiometry": "display", "normalisation": "display"}
    return description | pictures if settings.format == "yolo" else description


def as_toml(description: dict[str, Any]) -> str:
    """JSON's numbers, strings and lists are also TOML's."""
    pairs = ((key, json.dumps(value, ensure_ascii=False)) for key, value in description.items() if value is not None)
    return "".join(f"{key} = {value}\n" for key, value in pairs)


def _are_drawn(labels: Path) -> bool:
    """A layer in a GIS may cover any part of an image, while a label file stands for the whole of its own."""
    return are_vectors(label_files(labels))


def _note(reviewed: Labels | None, tiles: list[Tile]) -> None:
    if reviewed is not None and len(notes := reviewed[np.isin(reviewed.classes, (FALSE, UNREVIEWED))]):
        copies = [replace(tile) for tile in tiles]
        share_out(notes, copies)
        for tile, copy in zip(tiles, copies, strict=True):
            tile.notes = copy.labels or tile.notes


def _groups(sources: list[SourceRaster], settings: TileSettings) -> list[list[Block]]:
    """Blocks in groups that each go to one split."""
    from rspipe.datasets.tiling.grouping import (
        on_shared_ground,  # SciPy and pandas would double the start-up of plain tiling
    )

    groups = on_shared_ground([layout.whole(source, settings) for source in sources])
    too_few = len(groups) < _ENOUGH_SCENES and np.count_nonzero(settings.split) > 1
    if settings.split_by == "block" or (settings.split_by == "auto" and too_few):
        log.debug("Splitting by block")
        return on_shared_ground(layout.blocks(sources, settings))
    return groups


def _deal(groups: list[list[Block]], settings: TileSettings) -> None:
    """Thin out the background, and give each tile its group's split."""
    random = np.random.default_rng(settings.seed)
    for block in chain.from_iterable(groups):
        block.tiles = [
            tile
            for tile in block.tiles
            if tile.labels or random.random() < settings.background or FALSE in tile.notes.classes
        ]
    weighed = [(tiles, sum(tile.objects > 0 for tile in tiles)) for tiles in map(_tiles, groups) if tiles]
    # Groups with objects are dealt apart from the others, so that val and test get their share of both.
    for kind in ([pair for pair in weighed if pair[1]], [(tiles, len(tiles)) for tiles, count in weighed if not count]):
        dealt = splits.deal([weight for _, weight in kind], settings.split, random)
        for (tiles, _), split in zip(kind, dealt, strict=True):
            for tile in tiles:
                tile.split = split


def _tiles(blocks: list[Block]) -> list[Tile]:
    return [tile for block in blocks for tile in block.tiles]


def _resolution_m(sources: list[SourceRaster]) -> float | None:
    known = [source.resolution_m for source in sources if source.resolution_m]
    if len(known) < len(sources):
        return None
    if max(known) > 1.1 * min(known):
        log.info("Pixels range from %.3g to %.3g m; --resolution would make them alike", min(known), max(known))
        return None
    return float(f"{statistics.median(known):.3g}")
