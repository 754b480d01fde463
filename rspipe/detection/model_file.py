"""The `ModelSpec` of any ONNX file: its own, or one pieced together from its metadata, its shapes and the settings."""

import logging
from dataclasses import replace

import numpy as np

from rspipe.core.errors import InputError, ModelSettingError
from rspipe.detection import layouts
from rspipe.detection.session import Session
from rspipe.detection.spec import METADATA_KEY, ModelSpec
from rspipe.settings.detection import DetectSettings

log = logging.getLogger(__name__)

_BANDS = {1: ("pan",), 3: ("red", "green", "blue"), 4: ("red", "green", "blue", "nir")}
_PROBE_PX = 256


def read_spec(session: Session, settings: DetectSettings) -> ModelSpec:
    """How to use the model in `session`. What `settings` give wins over what the file says."""
    try:
        if METADATA_KEY in session.metadata:
            spec = ModelSpec.from_json(session.metadata[METADATA_KEY])
        else:
            spec = _foreign_spec(session, settings.classes)
    except ValueError as error:
        raise InputError(session.path, f"its metadata cannot be used: {error}") from error
    if settings.classes:
        if len(settings.classes) != len(spec.classes):
            raise ModelSettingError(f"{session.path} has {len(spec.classes)} classes, not {len(settings.classes)}")
        spec = replace(spec, classes=settings.classes)
    if settings.tile_size and settings.tile_size != spec.tile_size:
        if session.shape[2]:
            raise ModelSettingError(
                f"{session.path} takes only tiles of {spec.tile_size} pixels; leave out --tile-size"
            )
        spec = replace(spec, tile_size=-(-settings.tile_size // spec.stride) * spec.stride)
    if settings.model_resolution_m:
        screen_m = spec.screen_resolution_m
        if screen_m and spec.resolution_m:
            screen_m *= settings.model_resolution_m / spec.resolution_m
        spec = replace(spec, resolution_m=settings.model_resolution_m, screen_resolution_m=screen_m)
    return spec


def _foreign_spec(session: Session, given_classes: tuple[str, ...] | None) -> ModelSpec:
    batch, channels, height, width = session.shape
    unknown = f"({session.signature}) is not a detector of a layout that rspipe knows"
    if (channels or 3) not in _BANDS or (height is None) != (width is None):
        raise InputError(session.path, unknown)
    # Free sizes hide the output's shape, so a small tile is run to see it.
    size = (height or _PROBE_PX, width or _PROBE_PX)
    shapes = session.output_shapes(np.zeros((batch or 1, channels or 3, *size), np.uint8))
    own_names = layouts.class_names(session.metadata)
    names = own_names or given_classes
    try:
        layout, count = layouts.recognise(shapes, size, session.metadata, len(names) if names else None)
    except ValueError as error:
        raise InputError(session.path, f"{unknown}: {error}") from error
    if own_names and count != len(own_names):
        raise InputError(
            session.path, f"{unknown}: it has other values besides the scores of its {len(own_names)} classes"
        )
    if count is None:
        raise InputError(session.path, "does not name its classes; name them in order with --classes")
    if not names:
        log.info("%s does not name its classes, so they are numbered; --classes names them", session.path)
    stride = max(_largest(layouts.literal(session.metadata, "stride")) or 64, 32)
    side = _largest(layouts.literal(session.metadata, "imgsz")) or ModelSpec.tile_size
    return ModelSpec(
        classes=names if names and len(names) == count else tuple(map(str, range(count))),
        tile_size=max(size) if height else -(-side // stride) * stride,
        stride=1 if height else stride,
        bands=_BANDS[channels or 3],
        layout=layout,
    )


def _largest(value: object) -> int | None:
    """Of a size that is given as one number or as several."""
    sizes = value if isinstance(value, list | tuple) else [value]
    return max((int(size) for size in sizes if isinstance(size, int | float) and 0 < size <= 4096), default=None)
