"""A copy of the screen in int8, which a turbine model carries for the CPU. It takes two thirds of the time.

The verifier stays in float32: rounding its activations to 8 bits moves a logit by about 1.
"""

import base64
import logging
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from scipy.spatial import KDTree

from rspipe.core.errors import InputError
from rspipe.core.sampling import sample
from rspipe.detection import graphs
from rspipe.detection.detector import load_detector
from rspipe.detection.model_image import model_image
from rspipe.detection.quantise import convert
from rspipe.detection.runtime import cpu_session
from rspipe.detection.spec import INT8_SCREEN_KEY
from rspipe.io.output import writing
from rspipe.io.raster import open_raster
from rspipe.io.raster_folder import RasterFiles, find_scenes
from rspipe.settings.detection import DetectSettings
from rspipe.turbines.key_points import FOOT
from rspipe.turbines.screen import screen_input
from rspipe.turbines.search import Grey, Search

log = logging.getLogger(__name__)

_SCENES, _TILES, _SIDE = 24, 32, 512
_HIGHEST_CELLS, _MOST_ERROR = 32, 0.15  # in each tile; and the root mean square of their logits' errors
_SAME_FOOT_PX = 12


def add_int8_screen(model: onnx.ModelProto, greys: Iterable[np.ndarray]) -> None:
    """Put it in the model's metadata, calibrated on grey pictures at the screen's resolution, unless it is inexact."""
    inputs = [screen_input(grey)[0] for grey in greys]
    with tempfile.TemporaryDirectory(prefix="rspipe-") as folder:
        exact, rounded = Path(folder, "exact.onnx"), Path(folder, "rounded.onnx")
        exact.write_bytes(graphs.stages(model.SerializeToString())[0])
        convert(exact, rounded, list(map(cpu_session(exact).feed, inputs)))
        sessions, text = (cpu_session(exact), cpu_session(rounded)), base64.b64encode(rounded.read_bytes()).decode()
    logits = ([session.run(each)[0, 0].ravel() for session in sessions] for each in inputs)
    errors = [(new - old)[np.argsort(old)[-_HIGHEST_CELLS:]] for old, new in logits]
    metadata = {entry.key: entry.value for entry in model.metadata_props if entry.key != INT8_SCREEN_KEY}
    if (error := np.sqrt(np.square(np.hstack(errors)).mean())) <= _MOST_ERROR:
        metadata[INT8_SCREEN_KEY] = text
    else:
        log.info("In int8 the screen's logits would be out by %.2f, so it stays in float32.", error)
    onnx.helper.set_model_props(model, metadata)


def quantise_turbines(model: Path, output: Path, images: str | Path) -> dict[str, int]:
    """Like `rspipe.detection.quantise.quantise`, but int8 and float32 are compared on whole images."""
    settings, scenes = DetectSettings(model=str(model), fp16=False), find_scenes(Path(images))
    scenes, spec, greys = scenes[:: -(-len(scenes) // _SCENES)], load_detector(settings).spec, []
    for scene in scenes:
        with open_raster(scene) as image:
            view = model_image(image, spec, settings)
            grid = view.grid.coarsened((spec.screen_resolution_m or 1) / (view.pixel_m or 1))
            greys += [pixels[0] for _, pixels in sample(Grey(view), grid, _SIDE, -(-_TILES // len(scenes)))]
    if not greys:
        raise InputError(images, "has no valid pixels to calibrate on")
    add_int8_screen(graph := onnx.load(model), greys)
    with writing(output) as draft:
        draft.write_bytes(graph.SerializeToString())
    before, after = _feet(scenes, settings), _feet(scenes, replace(settings, model=str(output), fp16=None))
    again = sum((KDTree(new).query(old)[0] < _SAME_FOOT_PX).sum() for old, new in zip(before, after, strict=True))
    boxes, added = sum(map(len, before)), max(sum(map(len, after)) - again, 0)
    return {"tiles": len(greys), "boxes": boxes, "found_again": int(again), "added": int(added)}


def _feet(scenes: list[RasterFiles], settings: DetectSettings) -> list[np.ndarray]:
    """The turbines in each scene."""
    detector, feet = load_detector(settings), []
    for scene in scenes:
        with open_raster(scene) as image:
            feet.append(np.reshape([each.points[FOOT] for each in Search(image, detector, settings).run()[0]], (-1, 2)))
    return feet
