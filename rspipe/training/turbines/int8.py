"""The copies in int8 that a turbine model carries of its two networks, for the CPU."""

import base64
import logging
import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnx

from rspipe.detection import graphs
from rspipe.detection.equalisation import equalise
from rspipe.detection.int8 import write_int8
from rspipe.detection.runtime import cpu_session
from rspipe.detection.spec import INT8_KEYS
from rspipe.training.turbines.rendered import render_scene
from rspipe.turbines import strips
from rspipe.turbines.screen import Network, screen, screen_input

log = logging.getLogger(__name__)

_PICTURES, _STRIPS = 16, 4  # strips from each picture
_HIGHEST_CELLS = 32  # of each heat map, which are compared
_MOST_ERRORS = (0.15, 0.35)  # root mean squares of the logits; moving a strip by one pixel changes its own by 0.5
_HEADROOMS = (1.6, 1.0)  # whichever gave the least error on real validation photos


def add_int8(model: onnx.ModelProto, screen_resolution_m: float) -> None:
    """Put both copies in the model's metadata, unless one is inexact.

    They are calibrated on rendered farms, which can stand for any image since both see only local contrast.
    """
    metadata = {entry.key: entry.value for entry in model.metadata_props if entry.key not in INT8_KEYS}
    stages = graphs.stages(model.SerializeToString())
    inputs = _inputs(cpu_session(Path("screen"), stages[0]).run_all, screen_resolution_m)
    copies, errors = zip(*map(_in_int8, stages, inputs, _HEADROOMS), strict=True)
    if np.less_equal(errors, _MOST_ERRORS).all():
        metadata |= {key: base64.b64encode(copy).decode() for key, copy in zip(INT8_KEYS, copies, strict=True)}
    else:
        log.info("In int8 the logits would be out by %.2f and %.2f, so the model stays in float32.", *errors)
    onnx.helper.set_model_props(model, metadata)


def _inputs(network: Network, screen_resolution_m: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """What each network would be given, with strips at a spread of the screen's highest peaks."""
    contrasts, cut = [], []
    for seed in range(_PICTURES):
        photo = render_scene(np.random.default_rng(seed), grounds=[])
        pixels, resolution_m = photo.pixels, photo.resolution_m
        scale, grey = resolution_m / screen_resolution_m, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        contrasts.append(screen_input(grey)[0])
        peaks = screen(network, grey, 1e-6)
        for row in peaks[np.argsort(-peaks[:, 2])[: 2 * _STRIPS : 2]]:
            strip = strips.cut_strip(pixels, row[:2] / scale, strips.axes(row[3:] + 1e-6, resolution_m))
            cut.append(strips.standardised(strip).transpose(2, 0, 1)[None])
    return contrasts, cut


def _in_int8(stage: bytes, batches: list[np.ndarray], headroom: float) -> tuple[bytes, float]:
    """A network in int8, and the error of its highest logits on every fourth batch, which it is not calibrated on."""
    tests, batches = batches[::4], [each for index, each in enumerate(batches) if index % 4]
    with tempfile.TemporaryDirectory(prefix="rspipe-") as folder:
        (path := Path(folder, "stage.onnx")).write_bytes(stage)
        exact, model = cpu_session(path), graphs.simplified(path)
        write_int8(model, equalise(model, batches, headroom), list(map(exact.feed, batches)), path)
        rounded, errors = cpu_session(path, copy := path.read_bytes()), []
    for batch in tests:
        old, new = (np.ravel(np.atleast_2d(session.run(batch))[0, 0]) for session in (exact, rounded))
        errors += list((new - old)[np.argsort(old)[-_HIGHEST_CELLS:]])
    return copy, float(np.sqrt(np.square(errors).mean()))
