"""A turbine model whose int8 copies are calibrated on the user's own images, and tried on them."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
from scipy.spatial import KDTree

from rspipe.core.errors import InputError
from rspipe.core.sampling import sample
from rspipe.detection.detector import load_detector
from rspipe.detection.model_image import model_image
from rspipe.io.output import writing
from rspipe.io.raster import open_raster
from rspipe.io.raster_folder import RasterFiles, find_scenes
from rspipe.settings.detection import DetectSettings
from rspipe.turbines.int8 import add_int8
from rspipe.turbines.key_points import FOOT
from rspipe.turbines.search import Search

_SCENES, _PICTURES, _SIDE = 24, 16, 768
_SAME_FOOT_PX = 12


def quantise_turbines(model: Path, output: Path, images: str | Path) -> dict[str, int]:
    """Like `rspipe.detection.quantise.quantise`, but int8 and float32 are compared on whole images."""
    settings, scenes = DetectSettings(model=str(model), fp16=False), find_scenes(Path(images))
    scenes, spec, pictures = scenes[:: -(-len(scenes) // _SCENES)], load_detector(settings).spec, []
    for scene in scenes:
        with open_raster(scene) as image:
            view = model_image(image, replace(spec, normalisation="display"), settings)
            parts = sample(view.image, view.grid, _SIDE, -(-_PICTURES // len(scenes)))
            pictures += [(cv2.merge(list(view.normalise(pixels))), view.pixel_m or 1) for _, pixels in parts]
    if not pictures:
        raise InputError(images, "has no valid pixels to calibrate on")
    add_int8(graph := onnx.load(model), pictures, spec.screen_resolution_m or 1)
    with writing(output) as draft:
        draft.write_bytes(graph.SerializeToString())
    before, after = _feet(scenes, settings), _feet(scenes, replace(settings, model=str(output), fp16=None))
    again = sum((KDTree(new).query(old)[0] < _SAME_FOOT_PX).sum() for old, new in zip(before, after, strict=True))
    boxes, added = sum(map(len, before)), max(sum(map(len, after)) - again, 0)
    return {"tiles": len(pictures), "boxes": boxes, "found_again": int(again), "added": int(added)}


def _feet(scenes: list[RasterFiles], settings: DetectSettings) -> list[np.ndarray]:
    """The turbines in each scene."""
    detector, feet = load_detector(settings), []
    for scene in scenes:
        with open_raster(scene) as image:
            feet.append(np.reshape([each.points[FOOT] for each in Search(image, detector, settings).run()[0]], (-1, 2)))
    return feet
