"""Where blocks and tiles lie."""

import math
from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np
import shapely

from rspipe.core import boxes
from rspipe.core.grid import Grid
from rspipe.datasets.labels import Labels
from rspipe.datasets.tiling.sources import SourceRaster
from rspipe.settings.tiling import TileSettings

Bounds = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

_WANTED_BLOCKS = 30  # enough for shares of a tenth
_MOST_TILES_ALONG_A_BLOCK = 5
_NO_NOTES = Labels.from_rows([])


@dataclass(eq=False)
class Tile:
    """A square that shows `bounds` of its source from its top left corner. The rest of it, if any, has no data.

    Its `notes` are the boxes of a detections file that are false or unreviewed.
    """

    source: SourceRaster
    bounds: Bounds
    labels: Labels | None = None
    split: str = ""
    notes: Labels = field(default_factory=lambda: _NO_NOTES)

    @property
    def name(self) -> str:
        """The stem of its files."""
        return f"{self.source.path.stem}__{self.bounds[0]}_{self.bounds[1]}"

    @property
    def objects(self) -> int:
        """How many of its labels are not difficult."""
        return 0 if self.labels is None else int(np.count_nonzero(~self.labels.difficult))


@dataclass(eq=False)
class Block:
    """A part of a source, or all of it, with the tiles that cover it and do not reach out of it."""

    source: SourceRaster
    bounds: Bounds
    tiles: list[Tile] = field(default_factory=list)


def starts(first: int, end: int, size: int, step: int) -> list[int]:
    """Where tiles start so as to cover `first` to `end`, spread evenly and at most `step` apart."""
    room = max(end - first - size, 0)
    gaps = math.ceil(room / step)
    return [first + room * index // max(gaps, 1) for index in range(gaps + 1)]


def whole(source: SourceRaster, settings: TileSettings) -> Block:
    """A source as one block."""
    return _block(source, (0, 0, source.grid.width, source.grid.height), settings)


def blocks(sources: list[SourceRaster], settings: TileSettings) -> list[Block]:
    """Sources in blocks of a few tiles a side. In one CRS, the blocks of all have the same edges on the ground."""
    side = math.sqrt(sum(source.footprint.area for source in sources) / _WANTED_BLOCKS)
    steps = min(max(int((side - settings.size) / settings.step), 0), _MOST_TILES_ALONG_A_BLOCK - 1)
    side = settings.size + steps * settings.step
    largest = {source.grid.crs: source.grid for source in sorted(sources, key=lambda source: source.footprint.area)}
    found = []
    for source in sources:
        cols, rows = _edges(source.grid, largest[source.grid.crs] if source.grid.crs else source.grid, side)
        for (top, bottom), (left, right) in product(pairwise(rows), pairwise(cols)):
            found.append(_block(source, (left, top, right, bottom), settings))
    return [block for block in found if block.tiles]


def around(corners: np.ndarray, blocks: list[Block], size: int) -> list[Tile]:
    """More tiles of one source, centred on objects that its tiles cut. They join blocks only within one split."""
    edges = np.array([block.bounds for block in blocks])
    spans = boxes.extents(corners)
    sides = spans[:, 2:] - spans[:, :2]
    spans = spans[((sides > 0) & (sides <= size)).all(axis=1)]
    taken = {tile.bounds[:2] for block in blocks for tile in block.tiles}
    tree, is_served = shapely.STRtree(shapely.box(*spans.T)), np.zeros(len(spans), bool)
    tiles = []
    for row, span in enumerate(spans):
        if is_served[row]:
            continue
        met = np.flatnonzero(((edges[:, :2] < span[2:]) & (edges[:, 2:] > span[:2])).all(axis=1))
        split, *others = {blocks[index].tiles[0].split if blocks[index].tiles else "" for index in met} or {""}
        if others or not split:
            continue
        first, end = edges[met, :2].min(axis=0), edges[met, 2:].max(axis=0)
        start = np.maximum(np.minimum(np.rint((span[:2] + span[2:] - size) / 2).astype(int), end - size), first)
        (left, top), (right, bottom) = start.tolist(), np.minimum(start + size, end).tolist()
        if (left, top) not in taken:
            taken.add((left, top))
            tiles.append(Tile(blocks[0].source, (left, top, right, bottom), split=split))
            is_served[tree.query(shapely.box(left, top, left + size, top + size), "covers")] = True
    return tiles


def _edges(grid: Grid, pattern: Grid, side: int) -> list[list[int]]:
    """The columns and rows at which `grid` meets the lattice that cuts `pattern` into equal blocks, `side` or more."""
    extent = np.array([pattern.width, pattern.height])
    pitch = np.maximum(extent / np.maximum(extent // side, 1), side)
    origins, ends = grid.to_pixels(pattern.to_map(np.array([(0, 0), pitch])))
    edges = []
    for origin, gap, length in zip(origins, np.abs(ends - origins), (grid.width, grid.height), strict=True):
        inner = np.arange(origin % gap, length, gap) if gap > side / 4 else np.arange(0, length, side)
        edges.append(sorted({0, *np.rint(inner).astype(int).tolist(), length}))
    return edges


def _block(source: SourceRaster, bounds: Bounds, settings: TileSettings) -> Block:
    left, top, right, bottom = bounds
    size, step = settings.size, settings.step
    squares = [
        (col, row, min(col + size, right), min(row + size, bottom))
        for row, col in product(starts(top, bottom, size, step), starts(left, right, size, step))
    ]
    shapely.prepare(source.footprint)
    has_data = shapely.intersects(source.footprint, shapely.box(*np.transpose(squares)))
    return Block(source, bounds, [Tile(source, square) for square, keep in zip(squares, has_data, strict=True) if keep])
