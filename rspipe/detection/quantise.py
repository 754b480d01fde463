"""A model in int8, calibrated on the user's own tiles, which runs faster on a CPU."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from rspipe.core import boxes
from rspipe.core.errors import InputError
from rspipe.core.progress import track
from rspipe.core.sampling import sample
from rspipe.detection import graphs
from rspipe.detection.candidates import candidates, meeting, one_per_box
from rspipe.detection.detector import Detector, load_detector
from rspipe.detection.int8 import write_int8
from rspipe.detection.scan import viewer_of
from rspipe.io.output import writing
from rspipe.io.raster import open_raster
from rspipe.io.raster_folder import find_scenes
from rspipe.settings.detection import DetectSettings

log = logging.getLogger(__name__)

_TILES = 48  # of which every third is kept back to compare the two models on
_SAME_IOU = 0.5
_LOWEST_OPSET = 13  # the first with a scale for each channel


def quantise(
    model: str | Path, output: str | Path, tiles: str | Path, settings: DetectSettings | None = None
) -> dict[str, Any]:
    """Write the ONNX `model` with int8 convolutions to `output`, calibrated on a raster or a folder of images.

    Returns how many `tiles` were read, the `boxes` that the original finds on those that were kept out of the
    calibration, how many of them the new model finds too (`found_again`), and how many it `added`.
    """
    settings = replace(settings or DetectSettings(), model=str(model), gpu=None, fp16=None)
    original = load_detector(settings)
    sampled = _calibration_tiles(Path(tiles), original, settings)
    calibration = (original.padded([tile]) for index, tile in enumerate(sampled) if index % 3 != 2)
    with writing(Path(output)) as draft:
        _convert(settings.model_path, draft, list(map(original.session.feed, calibration)))
        converted = load_detector(replace(settings, model=str(draft)))
        facts = _agreement(original, converted, sampled[2::3], settings.confidence)
    log.info(
        "on tiles kept out of the calibration, int8 finds %(found_again)d of %(boxes)d boxes, and adds %(added)d", facts
    )
    return {"tiles": len(sampled), **facts}


def _calibration_tiles(source: Path, detector: Detector, settings: DetectSettings) -> list[np.ndarray]:
    """Tiles with data as the model would get them, drawn evenly from the scenes."""
    scenes, side, tiles = find_scenes(source), min(detector.fixed_shape or [detector.spec.tile_size]), []
    for index in np.random.default_rng(0).permutation(len(scenes))[:_TILES]:
        with open_raster(scenes[index], bands=settings.bands) as image:
            viewer = viewer_of(image, detector, settings)
            parts = sample(viewer.image, viewer.grid, side, -(-_TILES // len(scenes)))
            tiles += [viewer.normalise(pixels) for _, pixels in parts]
    if not tiles:
        raise InputError(source, "has no valid pixels to calibrate on")
    return tiles[:_TILES]


def _convert(source: Path, target: Path, feeds: list[dict[str, np.ndarray]]) -> None:
    """Write the model at `source` with int8 convolutions, whose ranges are those that the inputs `feeds` give."""
    model = onnx.load(source)
    if graphs.is_quantised(model) or graphs.is_half(model):
        raise InputError(source, "is in reduced precision already; start from its float32 export")
    model = graphs.simplified(source)
    if next(opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")) < _LOWEST_OPSET:
        model = onnx.version_converter.convert_version(model, _LOWEST_OPSET)
    # With only a few bands the first layer is slower in int8, and one scale would coarsen the last one's positions.
    nodes = sorted(graphs.inner_layers(model))
    if not nodes:
        raise InputError(source, "has no inner convolutions to quantise")
    write_int8(model, nodes, feeds, target)


def _agreement(original: Detector, converted: Detector, tiles: list[np.ndarray], confidence: float) -> dict[str, int]:
    counts = np.zeros(3, int)
    for tile in track(tiles, "Comparing", len(tiles)):
        before, after = (
            one_per_box(candidates(detector.find([tile], confidence)[0], np.zeros(2), np.zeros(4)), _SAME_IOU)
            for detector in (original, converted)
        )
        old, new = meeting(before["extent"], after["extent"])
        same = boxes.iou(before["corners"][old], after["corners"][new]) > _SAME_IOU
        counts += len(before), len(set(old[same])), len(after) - len(set(new[same]))
    return dict(zip(("boxes", "found_again", "added"), counts.tolist(), strict=True))
