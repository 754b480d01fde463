"""The images in which an inventory's scenes were searched."""

import functools
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

from rspipe.batch.folder import OutputFolder
from rspipe.batch.record import Record, parse_record
from rspipe.core.errors import InputError
from rspipe.core.image import Image, Radiometry
from rspipe.inventory.runs import RECORD, SOURCE
from rspipe.io.raster import open_raster
from rspipe.io.raster_folder import RasterFiles, find_scenes
from rspipe.scene.preprocess import preprocessed
from rspipe.sensors import Delivery, find_deliveries, open_product
from rspipe.settings.preprocessing import DEM_WORDS, MAY_NAME_FILES, PreprocessSettings

Item = TypeVar("Item")


class Imagery:
    """Looks in `images` if that is given; else for a raster that `run` kept, and then where the inventory says."""

    def __init__(self, inventory: Path, images: Path | None, bands: tuple[str, ...] | None, scenes: int) -> None:
        self._inventory, self._images, self._bands, self._is_alone = inventory, images, bands, scenes == 1
        self._rasters, self._deliveries = functools.cache(_rasters), functools.cache(_deliveries)

    @contextmanager
    def open(self, scene: str, facts: Mapping[str, Any]) -> Iterator[tuple[Image, list[str]]]:
        """The scene with these `facts` in its row, and the options whose files placed it then and are lost now."""
        record = parse_record(facts.get(RECORD), self._inventory)
        named = record.source if record else _source_in(facts.get(SOURCE))
        source = self._images or self._named(scene, named)
        was_run_on_it = bool(record) and source == Path(named)
        rasters = {} if was_run_on_it else self._rasters(source)
        rasters = {name: each for name, each in rasters.items() if each.grid.crs or not record}  # no product's parts
        deliveries = self._deliveries(source) if record and scene not in rasters else {}
        # `run` may have given a scene a longer name, and a user may have given a raster another.
        if record and (delivery := deliveries.get(scene) or (was_run_on_it and _only(deliveries))):
            settings, lost = _settings_of(record)
            with open_product(delivery) as product, preprocessed(product, settings) as image:
                yield image, lost
        elif raster := rasters.get(scene) or ((self._is_alone or not self._images) and _only(rasters)):
            with open_raster(raster, bands=self._bands) as image:
                yield image, []
        else:
            raise InputError(source, f"holds no image of the scene {scene}; name the folder that does with --images")

    def _named(self, scene: str, source: str) -> Path:
        folder = OutputFolder(self._inventory if self._inventory.is_dir() else self._inventory.parent)
        kept = (folder.raster(scene, radiometry) for radiometry in get_args(Radiometry))
        if path := next((path for path in (*kept, *[Path(source)] * bool(source)) if path.exists()), None):
            return path
        cause = f"was made from {source}, which is gone" if source else f"does not say where the scene {scene} is"
        raise InputError(self._inventory, f"{cause}; name the imagery with --images")


def _source_in(cell: Any) -> str:
    """An analyst can empty or garble a cell."""
    with suppress(TypeError, ValueError, LookupError):
        return str(json.loads(cell)[0])
    return ""


def _only(found: dict[str, Item]) -> Item | None:
    return next(iter(found.values())) if len(found) == 1 else None


def _rasters(source: Path) -> dict[str, RasterFiles]:
    if not source.exists():
        raise InputError(source, "no such file or folder")
    with suppress(InputError):  # as for an archive
        return {each.name: each for each in find_scenes(source, lambda _: None)}
    return {}


def _deliveries(source: Path) -> dict[str, Delivery]:
    return {each.name: each for each in find_deliveries([source]) if not each.problem}


def _settings_of(record: Record) -> tuple[PreprocessSettings, list[str]]:
    """For the whole scene, and without the files that are gone; and which of those placed it."""
    named = [name for name in MAY_NAME_FILES if isinstance(record.preprocessing.get(name), str)]
    named = [name for name in named if record.preprocessing[name] not in DEM_WORDS]
    gone = [name for name in named if name not in record.files or not Path(record.files[name]).exists()]
    changes: dict[str, Any] = dict.fromkeys([*gone, "aoi"])
    if "dem" in gone:
        changes |= {"dem": "builtin", "dem_heights": None, "dem_unit": None}
    lost = ["--" + name.replace("_", "-") for name in gone if name not in ("aoi", "aod")]
    return record.preprocess_settings(**changes), lost
