"""ONNX Runtime's quantiser, set so that its models are right on any x86 processor."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from rspipe.core.progress import track


def write_int8(model: onnx.ModelProto, nodes: list[str], feeds: list[dict[str, np.ndarray]], target: Path) -> None:
    """Write `model` with the `nodes` of these names in int8."""
    with _quiet():
        quantization.quantize_static(
            model,
            target,
            _Feeds(feeds),
            nodes_to_quantize=nodes,
            per_channel=True,
            reduce_range=True,  # with 8-bit weights, x86 processors without VNNI overflow
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            calibration_providers=["CPUExecutionProvider"],
        )


class _Feeds(quantization.CalibrationDataReader):
    def __init__(self, feeds: list[dict[str, np.ndarray]]) -> None:
        self._feeds = iter(track(feeds, "Calibrating", len(feeds)))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


@contextmanager
def _quiet() -> Iterator[None]:
    """ONNX Runtime's quantiser gives advice through the root logger, which then gets a handler unless it has one."""
    logging.root.addHandler(handler := logging.NullHandler())
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
        logging.root.removeHandler(handler)
