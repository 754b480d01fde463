"""From rasters, and perhaps their labels, to a folder of tiles."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rspipe.core.errors import InputError, SettingError
from rspipe.datasets.labels import label_files
from rspipe.datasets.labels.sets import DESCRIPTION
from rspipe.datasets.tiling import dataset, layout, yolo
from rspipe.datasets.tiling.folder import check_folder, filling
from rspipe.datasets.tiling.layout import Tile
from rspipe.datasets.tiling.sources import find_sources
from rspipe.datasets.tiling.splits import SPLITS
from rspipe.datasets.tiling.writing import write_tiles
from rspipe.settings.tiling import TileSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TileSet:
    """What was written.

    Attributes:
        tiles: The number of tiles.
        splits: For a training set, each split's number of "tiles", and of "objects" on them that are not difficult.
        classes: For a training set, the classes on its tiles.
    """

    tiles: int
    splits: dict[str, dict[str, int]] = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)


def tile(
    rasters: str | Path | Sequence[str | Path],
    output: str | Path,
    settings: TileSettings | None = None,
    *,
    labels: str | Path | None = None,
    overwrite: bool = False,
    threads: int | None = None,
) -> TileSet:
    """Cut rasters, or folders of them, into GeoTIFF tiles in the folder `output`.

    With `labels`, a file or folder in any label format, they make a training set:
    {train,val,test}/{images,labels} and dataset.toml.
    """
    settings, output = settings or TileSettings(), Path(output)
    paths = [Path(rasters)] if isinstance(rasters, str | Path) else [Path(path) for path in rasters]
    if not paths:
        raise SettingError("name at least one raster")
    if settings.format == "yolo" and not labels:
        raise SettingError("--format yolo writes a training set; give --labels too")
    sources = find_sources(paths, settings, for_training=bool(labels))
    inputs = [source.path for source in sources] + (label_files(Path(labels)) if labels else [])
    check_folder(output, overwrite=overwrite, inputs=inputs)
    if labels:
        return _write_set(dataset.plan(sources, Path(labels), settings), Path(labels), output, settings, threads)
    tiles = [tile for source in sources for tile in layout.whole(source, settings).tiles]
    with filling(output) as draft:
        if not (written := write_tiles(tiles, draft, settings, threads)):
            raise InputError(paths[0], "has no valid pixels; check its nodata value")
    return TileSet(len(written))


def _write_set(tiles: list[Tile], labels: Path, output: Path, settings: TileSettings, threads: int | None) -> TileSet:
    description = dataset.describe(tiles, labels, settings)
    with filling(output) as draft:
        for split in SPLITS:
            (draft / split / "images").mkdir(parents=True)
            (draft / split / "labels").mkdir()
        written = write_tiles(tiles, draft, settings, threads, description["classes"])
        if not any(tile.objects for tile in written):
            raise InputError(tiles[0].source.path, "has no valid pixels under the labels; check its nodata value")
        if settings.format == "yolo":
            (draft / yolo.DESCRIPTION).write_text(yolo.data_yaml(description["classes"]), encoding="utf-8")
        (draft / DESCRIPTION).write_text(dataset.as_toml(description), encoding="utf-8")
    objects = {split: [tile.objects for tile in written if tile.split == split] for split in SPLITS}
    splits = {split: {"tiles": len(counts), "objects": sum(counts)} for split, counts in objects.items()}
    log.info("; ".join(f"{split}: {len(counts)} tiles, {sum(counts)} objects" for split, counts in objects.items()))
    return TileSet(len(written), splits, description["classes"])
