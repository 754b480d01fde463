"""`export --int8` for a turbine model, which has its int8 copies already: they are tried on the user's own images."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from rspipe.core.errors import InputError
from rspipe.detection.detector import load_detector
from rspipe.detection.runtime import cpu_session
from rspipe.detection.spec import INT8_KEYS
from rspipe.io.output import writing
from rspipe.io.raster import open_raster
from rspipe.io.raster_folder import RasterFiles, find_scenes
from rspipe.settings.detection import DetectSettings
from rspipe.turbines.key_points import FOOT
from rspipe.turbines.search import Search

_SCENES, _SAME_FOOT_PX = 24, 12


def quantise_turbines(model: Path, output: Path, images: str | Path) -> dict[str, int]:
    """Copy the model, and return what `rspipe.detection.quantise.quantise` does, with whole images for `tiles`."""
    if not cpu_session(model).metadata.keys() >= set(INT8_KEYS):
        raise InputError(model, "would lose accuracy in int8; leave out --int8")
    settings, scenes = DetectSettings(model=str(model)), find_scenes(Path(images))
    scenes = scenes[:: -(-len(scenes) // _SCENES)]
    before, after = _feet(scenes, replace(settings, fp16=False)), _feet(scenes, settings)
    again = sum((KDTree(new).query(old)[0] < _SAME_FOOT_PX).sum() for old, new in zip(before, after, strict=True))
    boxes, added = sum(map(len, before)), max(sum(map(len, after)) - again, 0)
    with writing(output) as draft:
        shutil.copyfile(model, draft)
    return {"tiles": len(scenes), "boxes": boxes, "found_again": int(again), "added": int(added)}


def _feet(scenes: list[RasterFiles], settings: DetectSettings) -> list[np.ndarray]:
    """The turbines in each scene."""
    detector, feet = load_detector(settings), []
    for scene in scenes:
        with open_raster(scene) as image:
            feet.append(np.reshape([each.points[FOOT] for each in Search(image, detector, settings).run()[0]], (-1, 2)))
    return feet
