"""Find the objects in an image: run the model on overlapping tiles, and merge what they show."""

import math

import numpy as np

from rspipe.core.detections import Detections, tabulate
from rspipe.core.image import Image
from rspipe.detection import layouts, seams, windows
from rspipe.detection.detector import Detector
from rspipe.detection.model_image import model_image
from rspipe.detection.viewer import Merger, Viewer
from rspipe.settings.detection import DetectSettings

_ROTATED_IOU, _UPRIGHT_IOU = 0.3, 0.5  # upright boxes of neighbours overlap where the objects do not


def scan(image: Image, detector: Detector, settings: DetectSettings, merger: Merger = seams.BY_OVERLAP) -> Detections:
    """The boxes in `image` with `settings.confidence` or more, the most confident first."""
    viewer = viewer_of(image, detector, settings, merger)
    seen, looked_at = viewer.scan(viewer.tiles(), "Detecting")
    if not len(looked_at):
        viewer.check_empty()
    seen = merger.across_windows(seen, looked_at, viewer)
    seen = seen[seen["confidence"] >= settings.confidence]
    seen = seen[np.argsort(-seen["confidence"], kind="stable")]
    grid, names = viewer.grid, np.array(detector.spec.classes)[seen["class"]]
    facts = viewer.facts(detector, settings)
    return tabulate(
        image, grid.to_map(seen["corners"]), seen["confidence"], names, grid.to_map(seen["position"]), facts
    )


def viewer_of(image: Image, detector: Detector, settings: DetectSettings, merger: Merger = seams.BY_OVERLAP) -> Viewer:
    """The detector pointed at `image`, at the model's own resolution."""
    spec = detector.spec
    side, unit = min(detector.fixed_shape or [spec.tile_size]), math.lcm(spec.stride, 32)
    return Viewer(
        **vars(model_image(image, spec, settings)),
        detector=detector,
        overlap=windows.overlap(settings.overlap, side, usual=math.ceil(side / 8 / unit) * unit),
        threshold=min(settings.confidence, spec.screen_confidence or 1),  # a faint candidate gets a second look
        iou=settings.nms_iou or (_UPRIGHT_IOU if spec.layout in layouts.UPRIGHT else _ROTATED_IOU),
        merger=merger,
        threads=settings.threads,
    )
